"""The arguments that `fit` has for those who come from Keras or PyTorch."""

from typing import Any

from lockstep._errors import BadInputError, UnsupportedError

# Keras's names for what `lockstep.fit` has too.
_OTHER_NAMES = {"x": "data", "sample_weight": "weight", "validation_data": "validation"}
# The values that ask for what lockstep does anyway, and what to say about any other.
_FIXED: dict[str, tuple[tuple[Any, ...], str]] = {
    "shuffle": ((True,), "lockstep always shuffles, in an order that seed= decides"),
    "initial_epoch": ((0,), "to train a run for longer, call its resume(epochs=...)"),
    "validation_steps": ((), "lockstep validates on all the rows; give fewer as validation"),
    "validation_freq": ((1,), "lockstep validates after every epoch"),
}
# These change only the speed of Keras.
_IGNORED = ("validation_batch_size", "max_queue_size", "use_multiprocessing")
KERAS_ARGUMENTS = [*_OTHER_NAMES, "verbose", *_FIXED, *_IGNORED]
# Those of `fit` that go only with an optimizer of PyTorch's, and all that go only with a module.
TORCH_OPTIMIZER_ARGUMENTS = (
    "scheduler",
    "scheduler_interval",
    "scheduler_monitor",
    "clip_grad_norm",
    "clip_grad_value",
)
TORCH_ARGUMENTS = (*TORCH_OPTIMIZER_ARGUMENTS, "loss_weights", "example", "soft_labels")


def with_own_names(keys: dict[str, Any], data: Any, progress: bool) -> tuple[Any, bool]:
    """Replaces Keras's arguments in `keys`, and returns `fit`'s `data` and `progress`."""
    keys["data"] = data
    for theirs, ours in _OTHER_NAMES.items():
        if (value := keys.pop(theirs, None)) is not None:
            if keys.get(ours) is not None:
                raise BadInputError(f"{theirs}: is another name for `{ours}`; give only one")
            keys[ours] = value
    for key, (allowed, advice) in _FIXED.items():
        if (value := keys.pop(key, None)) is not None and value not in allowed:
            raise UnsupportedError(f"{key}={value!r} is not supported: {advice}")
    for key in _IGNORED:
        keys.pop(key, None)
    return keys.pop("data"), keys.pop("verbose", "auto") != 0 and progress
