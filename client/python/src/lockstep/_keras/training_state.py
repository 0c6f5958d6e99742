"""Gives a Keras model the weights and the optimizer's state that a model or a checkpoint has."""

import json
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from lockstep._data.tables import Array
from lockstep._errors import BadInputError
from lockstep._keras.described import Weight
from lockstep._keras.reading.in_memory import check_kind, read_model, version_of
from lockstep._keras.translate.network import Network
from lockstep._model import Model, header_of
from lockstep._ports import ONLY_INPUT
from lockstep._proto import job_pb2

# For each of lockstep's slots in order: the optimizer's list of such variables, their name in a
# legacy optimizer of Keras 2, and the sign that they have in the list.
_SLOTS: dict[str, list[tuple[str, str, int]]] = {
    "SGD": [("momentums", "momentum", 1)],
    "Adam": [("_momentums", "m", 1), ("_velocities", "v", 1)],
    "AdamW": [("_momentums", "m", 1), ("_velocities", "v", 1)],
    "RMSprop": [("_velocities", "rms", 1), ("_momentums", "momentum", -1)],
    "Adadelta": [
        ("_accumulated_grads", "accum_grad", 1),
        ("_accumulated_delta_vars", "accum_var", 1),
    ],
    "Adagrad": [("_accumulators", "accumulator", 1)],
}
_AVERAGE = ("_model_variables_moving_average", "", 1)


def variables_of(model: Any, job: job_pb2.JobSpec | None = None) -> dict[str, Any]:
    """A built model's variables, under their names in the files of `job`."""
    return {name: each.variable for name, each in _weights_of(model, job).items()}


def _weights_of(model: Any, job: job_pb2.JobSpec | None) -> dict[str, Weight]:
    described = read_model(model)
    # An input's name is not free for a layer, so it can change the names of the tensors.
    names = [each.name for each in job.data.inputs] if job else []
    if len(names) != len(described.inputs):
        names = [f"{ONLY_INPUT} {index}" for index in range(len(described.inputs))]
    network = Network(described, names)
    return {key: w for key, w in network.weights.items() if w.variable is not None}


def copy_weights(trained: Model, model: Any) -> None:
    check_kind(model)
    if not getattr(model, "inputs", None):
        _build(model, trained._input_shapes()[0])
    weights, shapes = _weights_of(model, trained._info.job), _stored_shapes(trained)
    fixed = ("mean", "variance", "value")
    for name in [*weights, *(each for each in shapes if each.rpartition("/")[2] not in fixed)]:
        ours = shapes.get(name)
        theirs = weights[name].value.shape if name in weights else None
        if ours is None or theirs is None or _squeezed(ours) != _squeezed(theirs):
            raise BadInputError(
                f"model {model.name!r}: has the shape {theirs} for {name}, and the trained "
                f"model has {ours}; give the model that fit got, or call to_keras()"
            )
    _assign({name: each.variable for name, each in weights.items()}, trained._tensors())


def _build(model: Any, shape: tuple[int, ...]) -> None:
    """A Sequential model without an Input has no weights until it first sees data."""
    try:
        model.build((None, *shape))
    except ValueError as error:
        raise BadInputError(
            f"model {model.name!r}: has no weights yet, and cannot be built for rows of the shape "
            f"{shape}; give the model that fit got, or call to_keras()"
        ) from error


def _squeezed(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(size for size in shape if size != 1)


def _assign(variables: Mapping[str, Any], tensors: Mapping[str, Array]) -> None:
    for name, variable in variables.items():
        variable.assign(tensors[name].reshape(variable.shape))


def build_optimizer(model: Any) -> None:
    build = getattr(model.optimizer, "build", None) or model.optimizer._create_all_weights
    build(model.trainable_variables)


def restore(model: Any, variables: Mapping[str, Any], checkpoint: Model, rate: float) -> None:
    """`variables` are the model's, under their names in a model file.

    The model's optimizer must be built, if it has one. It takes `rate` unless it has a schedule.
    """
    tensors, shapes = checkpoint._tensors(), _stored_shapes(checkpoint)
    # The named tensors may be those of an earlier epoch, or an average.
    if (latest := tensors.get("training/weights")) is not None:
        tensors |= _split(latest, shapes)
    _assign(variables, tensors)
    if (optimizer := getattr(model, "optimizer", None)) is None:
        return
    optimizer.iterations.assign(checkpoint._info.outcome.steps)
    is_legacy = hasattr(optimizer, "_hyper")
    if hasattr(
        optimizer._hyper["learning_rate"] if is_legacy else optimizer._learning_rate, "assign"
    ):
        optimizer.learning_rate = rate
    if "training/slots" not in tensors:
        return
    slots = tensors["training/slots"].reshape(-1, sum(map(math.prod, shapes.values())))
    kinds = _SLOTS[type(optimizer).__name__]
    if getattr(optimizer, "use_ema", False):
        kinds = [*kinds[: len(slots) - 1], _AVERAGE]
    trained = {id(each) for each in model.trainable_weights}
    for (attribute, legacy_name, sign), slot in zip(kinds, slots, strict=True):
        # Lockstep's sum of squares starts at 0.
        start = (
            optimizer.get_config()["initial_accumulator_value"]
            if legacy_name == "accumulator"
            else 0
        )
        for name, values in _split(slot, shapes).items():
            if name in variables and id(variables[name]) in trained:
                own = _slot(model, attribute, legacy_name, variables[name])
                if own is not None:
                    own.assign((sign * values + start).reshape(own.shape))


def _slot(model: Any, attribute: str, legacy_name: str, variable: Any) -> Any:
    """None where the optimizer has none, as RMSprop has no momentums unless it uses them."""
    optimizer = model.optimizer
    if hasattr(optimizer, "_hyper"):
        has_slot = legacy_name in optimizer.get_slot_names()
        return optimizer.get_slot(variable, legacy_name) if has_slot else None
    if not (own := getattr(optimizer, attribute)):
        return None
    if version_of(model) == 2:
        return own[optimizer._index_dict[optimizer._var_key(variable)]]
    return own[optimizer._get_variable_index(variable)]


def _stored_shapes(model: Model) -> dict[str, tuple[int, ...]]:
    """The network's tensors, in the order in which flat vectors hold them."""
    header = header_of(model._contents)
    if graph := header.pop("__metadata__").get("graph"):
        return {
            w["name"]: tuple(map(int, w.get("shape", []))) for w in json.loads(graph)["weights"]
        }
    own = [name for name in header if not name.startswith(("training/", "encoder/"))]
    own.sort(key=lambda name: header[name]["data_offsets"])
    return {name: tuple(header[name]["shape"]) for name in own}


def _split(flat: Array, shapes: Mapping[str, tuple[int, ...]]) -> dict[str, Array]:
    ends = np.cumsum([math.prod(shape) for shape in shapes.values()])
    assert ends[-1] == len(flat)
    return dict(zip(shapes, np.split(flat, ends[:-1]), strict=True))
