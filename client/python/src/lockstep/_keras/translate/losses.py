"""Translates the loss of one output."""

import dataclasses
import math
from typing import Any

import numpy as np

from lockstep._job import CLASS_LOSSES, ONE_CLASS_LOSSES
from lockstep._keras.described import Described, refuse
from lockstep._keras.translate.nodes import Node
from lockstep._keras.translate.options import Options, kind_of

_ENTROPY = ("from_logits", "label_smoothing")
_FOCAL = (*_ENTROPY, "gamma", "alpha")
# Keras's class, the job's name for the loss, and the options that the two share.
LOSSES: dict[str, tuple[str, tuple[str, ...]]] = {
    "MeanSquaredError": ("mse", ()),
    "MeanAbsoluteError": ("mae", ()),
    "Huber": ("huber", ("delta",)),
    "Poisson": ("poisson", ()),
    "CosineSimilarity": ("cosine_similarity", ()),
    "BinaryCrossentropy": ("binary_cross_entropy", _ENTROPY),
    "CategoricalCrossentropy": ("cross_entropy", _ENTROPY),
    "SparseCategoricalCrossentropy": ("cross_entropy", ("from_logits",)),
    "BinaryFocalCrossentropy": ("binary_focal_cross_entropy", (*_FOCAL, "apply_class_balancing")),
    "CategoricalFocalCrossentropy": ("focal_cross_entropy", _FOCAL),
}
# From the names of Keras's functions, and its short names, without case and underscores.
_CLASSES = {name.lower(): name for name in LOSSES} | {
    "mse": "MeanSquaredError",
    "mae": "MeanAbsoluteError",
    "huberloss": "Huber",
    "bce": "BinaryCrossentropy",
}
# After these, the activation before them is still the model's last.
_MOVING = ("flatten", "reshape", "permute", "slice", "repeat_vector", "cropping", "up_sampling")


@dataclasses.dataclass(frozen=True)
class Objective:
    """An output's loss, and what it makes of the output's values."""

    kind: str
    keys: dict[str, Any]
    # How many values a row has, in all and along the last axis.
    outputs: int
    width: int

    @property
    def logits(self) -> bool:
        return bool(self.keys.get("from_logits"))


def translate_loss(given: Described | str, output: Node) -> Objective:
    loss = Described(given) if isinstance(given, str) else given
    outputs, width = math.prod(size or 1 for size in output.shape), (1, *output.shape)[-1] or 1
    place, name = f"loss {loss.kind}", loss.kind.lower().replace("_", "")
    if name in ("crossentropy", "ce"):
        name = "bce" if width == 1 else "categoricalcrossentropy"
    if not loss.builtin or name not in _CLASSES:
        refuse(place, f"is not supported; the losses are Keras's own {', '.join(LOSSES)}")
    kind, shared = LOSSES[_CLASSES[name]]
    options = Options(loss, place)
    options.require("reduction", "sum_over_batch_size", "mean", "auto")
    options.require("axis", -1, len(output.shape))
    options.require("dtype", "float32", None)
    # Keras 2 saves the function that the class calls.
    options.ignore("fn")
    keys = ({"from_logits": False} if kind in CLASS_LOSSES else {}) | options.copy(*shared)
    if _CLASSES[name].startswith("Sparse") and any(n != 1 for n in output.shape[:-1]):
        keys["class_indices"] = True
        if (ignored := options.take("ignore_class")) is not None:
            keys["ignore_class"] = int(ignored)
    options.finish()
    if np.ndim(keys.get("alpha", 0)) > 0:
        refuse(place, "an alpha for each class is not supported; give one, and fit class_weight=")
    objective = Objective(kind, keys, outputs, width)
    if kind in CLASS_LOSSES:
        _check_last_activation(objective, output, place)
    return objective


def _last_activation(node: Node) -> tuple[str | None, list[Node]]:
    """Its name, or None where it has none, as after a merge. And the layers after it."""
    after: list[Node] = []
    while True:
        activation = node.keys if node.kind == "activation" else node.keys.get("activation")
        passes = node.kind.startswith(_MOVING) or "pooling" in node.kind or "dropout" in node.kind
        if passes:
            after.insert(0, node)
        elif activation != {"linear": {}} or node.kind != "activation":
            break
        node = node.inputs[0]
    if activation:
        return kind_of(activation), after
    is_recurrent = node.kind in ("lstm", "gru", "bidirectional")
    return "tanh" if is_recurrent else "linear" if node.weights else None, after


def _commutes(node: Node, activation: str) -> bool:
    """Whether the activation gives the same before and after this layer."""
    if activation == "sigmoid":
        return node.kind.startswith(_MOVING)
    return node.kind in ("flatten", "reshape") and node.shape[-1:] == node.inputs[0].shape[-1:]


def _check_last_activation(objective: Objective, output: Node, place: str) -> None:
    """Lockstep takes the logits before a last softmax or sigmoid, and does the rest on those."""
    last, after = _last_activation(output)
    wanted = "softmax" if objective.kind in ONE_CLASS_LOSSES else "sigmoid"
    if objective.logits:
        if last in ("softmax", "sigmoid", "hard_sigmoid"):
            refuse(place, f"has from_logits=True, but the model ends in {last}; keep only one")
    elif last in ("linear", "softmax", "sigmoid") and last != wanted:
        refuse(
            place,
            f"takes probabilities, but the model's last activation is {last}; end it in "
            f"{wanted}, or without an activation and give the loss from_logits=True",
        )
    later = [node.kind for node in after if not _commutes(node, wanted)]
    if last == wanted and later:
        refuse(place, f"needs the {wanted} at the model's end, but {later[0]} follows it")
