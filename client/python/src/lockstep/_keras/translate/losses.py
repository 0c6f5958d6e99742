"""Translates a compiled model's loss."""

import dataclasses
import math
from typing import Any

import keras

from lockstep._job import CLASS_LOSSES
from lockstep._keras.translate.layers import Choice, last_activation
from lockstep._keras.translate.options import Options, keras_name, name_of, refuse

# From Keras's class or function to the job's name for the loss.
_LOSSES = {
    "MeanSquaredError": "mse",
    "mean_squared_error": "mse",
    "MeanAbsoluteError": "mae",
    "mean_absolute_error": "mae",
    "Huber": "huber",
    "huber": "huber",
    "BinaryCrossentropy": "binary_cross_entropy",
    "binary_crossentropy": "binary_cross_entropy",
    "CategoricalCrossentropy": "cross_entropy",
    "categorical_crossentropy": "cross_entropy",
    "SparseCategoricalCrossentropy": "cross_entropy",
    "sparse_categorical_crossentropy": "cross_entropy",
}


@dataclasses.dataclass(frozen=True)
class Objective:
    """The loss, and what it makes of the model's outputs."""

    kind: str
    keys: dict[str, Any]
    outputs: int

    @property
    def logits(self) -> bool:
        return bool(self.keys.get("from_logits"))


def for_the_output(model: Any, value: Any, argument: str) -> Any:
    """What an argument of `compile` gives the model's one output, if it names outputs."""
    if not isinstance(value, dict):
        return value
    names = {model.layers[-1].name, *getattr(model, "output_names", ())}
    if isinstance(outputs := getattr(model, "output", None), dict):
        names |= set(outputs)
    if len(value) != 1 or not set(value) <= names:
        refuse(argument, f"names {list(value)}, but the model's one output is {sorted(names)[0]!r}")
    return next(iter(value.values()))


def only_item(value: Any) -> Any:
    return value[0] if isinstance(value, list | tuple) and len(value) == 1 else value


def translate_loss(model: Any, given: Any, layers: list[Choice]) -> Objective:
    loss = only_item(for_the_output(model, given, "loss"))
    if loss is None:
        refuse("loss", "the model was compiled without one")
    outputs = math.prod(size or 1 for size in model.outputs[0].shape[1:])
    if isinstance(loss, str):
        if loss.lower() in ("crossentropy", "ce"):
            loss = "binary_crossentropy" if outputs == 1 else "categorical_crossentropy"
        loss = keras.losses.get(loss)
    place = f"loss {name_of(loss)}"
    kind = _LOSSES.get(keras_name(loss, keras.losses) or "")
    if kind is None:
        known = ", ".join(name for name in _LOSSES if name[0].isupper())
        refuse(place, f"is not supported; the losses are Keras's own {known}")
    keys: dict[str, Any] = {"from_logits": False} if kind in CLASS_LOSSES else {}
    if isinstance(loss, keras.losses.Loss):
        options = Options(loss, place)
        options.require("reduction", "sum_over_batch_size", "mean")
        keys = options.copy(*keys, *(["delta"] if kind == "huber" else []))
        options.finish()
        if loss.dtype != "float32":
            refuse(place, f"dtype={loss.dtype!r} is not supported; use float32")
    objective = Objective(kind, keys, outputs)
    if kind in CLASS_LOSSES:
        _check_last_activation(objective, layers, place)
    return objective


def _check_last_activation(objective: Objective, layers: list[Choice], place: str) -> None:
    """Lockstep takes the logits before a last softmax or sigmoid, and otherwise the outputs."""
    last, after = last_activation(layers)
    wanted = "softmax" if objective.kind == "cross_entropy" else "sigmoid"
    if objective.logits:
        if last in ("softmax", "sigmoid"):
            refuse(place, f"has from_logits=True, but the model ends in {last}; keep only one")
    elif last != wanted:
        refuse(
            place,
            f"takes probabilities, but the model's last activation is {last}; end it in "
            f"{wanted}, or without an activation and give the loss from_logits=True",
        )
    elif later := [k for k in after if wanted == "softmax" or k not in ("flatten", "reshape")]:
        refuse(place, f"needs the {wanted} at the model's end, but {later[0]} follows it")
