"""Deals with the parameters of Horovod's `KerasEstimator` that lockstep has no use for."""

from collections.abc import Mapping
from typing import Any

from lockstep._errors import UnsupportedError

# These change only how fast Horovod reads its data.
_IGNORED = (
    "val_batch_size",
    "shuffle_buffer_size",
    "partitions_per_process",
    "train_reader_num_workers",
    "val_reader_num_workers",
    "reader_pool_type",
    "inmemory_cache_all",
    "mp_start_method",
)
# What to do in place of each of these.
_REFUSED = {
    "backend": "set num_proc, or call fit within lockstep.on_spark",
    "backend_env": "set the executors' environment with spark.executorEnv",
    "custom_objects": "none of your code runs on the workers; use Keras's own layers and losses",
    "gradient_compression": "lockstep sends exact gradients; leave it out",
    "transformation_fn": "transform the DataFrame in an earlier stage",
    "validation_steps_per_epoch": "lockstep validates on all the rows; set fewer aside",
    "label_shapes": "the shapes come from the model; leave it out",
    "checkpoint_callback": "put a ModelCheckpoint among the callbacks, or set job_keys' checkpoint",
}


def without_unused(params: Mapping[str, Any]) -> dict[str, Any]:
    """Drops those that would not change the model, and refuses those that would."""
    for name, advice in _REFUSED.items():
        if params.get(name):
            raise UnsupportedError(f"{name} is not supported: {advice}")
    if params.get("shuffle") is False:
        raise UnsupportedError(
            "shuffle=False is not supported: lockstep always shuffles, in an order that "
            "random_seed decides"
        )
    unused = {*_IGNORED, *_REFUSED, "shuffle"}
    return {name: value for name, value in params.items() if name not in unused}
