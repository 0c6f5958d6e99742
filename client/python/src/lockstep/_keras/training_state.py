"""Gives a Keras model the weights and the optimizer's state that a checkpoint has."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import keras

from lockstep._data.tables import Array
from lockstep._model import Model

# For each of lockstep's slots in order, Keras's variables and the sign that they have there.
_SLOTS: dict[str, list[tuple[str, int]]] = {
    "SGD": [("momentums", 1)],
    "Adam": [("_momentums", 1), ("_velocities", 1)],
    "AdamW": [("_momentums", 1), ("_velocities", 1)],
    "RMSprop": [("_velocities", 1), ("_momentums", -1)],
    "Adadelta": [("_accumulated_grads", 1), ("_accumulated_delta_vars", 1)],
}


def restore(model: Any, variables: Mapping[str, Any], checkpoint: Model, rate: float) -> None:
    """`variables` are the model's, layer by layer, under their names in a model file.

    The model's optimizer must be built, if it has one. It takes `rate` unless it has a schedule.
    """
    tensors = checkpoint._tensors()
    # Under early stopping the named tensors may be those of an earlier epoch.
    if (latest := tensors.get("training/weights")) is not None:
        tensors |= zip(variables, _split(latest, variables), strict=True)
    for name, variable in variables.items():
        variable.assign(tensors[name])
    if not model.compiled:
        return
    optimizer = model.optimizer
    optimizer.iterations.assign(checkpoint._info.outcome.steps)
    if isinstance(optimizer._learning_rate, keras.Variable):
        optimizer.learning_rate = rate
    if "training/slots" not in tensors:
        return
    kinds = _SLOTS[type(optimizer).__name__]
    slots = tensors["training/slots"].reshape(len(kinds), -1)
    for (attribute, sign), slot in zip(kinds, slots, strict=True):
        # RMSprop has no momentums unless it uses them.
        if not (own := getattr(optimizer, attribute)):
            continue
        for variable, values in zip(variables.values(), _split(slot, variables), strict=True):
            if variable.trainable:
                own[optimizer._get_variable_index(variable)].assign(sign * values)


def _split(flat: Array, variables: Mapping[str, Any]) -> Iterator[Array]:
    start = 0
    for variable in variables.values():
        end = start + math.prod(variable.shape)
        yield flat[start:end].reshape(variable.shape)
        start = end
    assert start == len(flat)
