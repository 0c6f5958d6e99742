"""Turns optimizers of torch.optim into the groups of a job's optimizer `torch`."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import optim

from lockstep._data.tables import as_list
from lockstep._errors import BadInputError
from lockstep._torch.refusals import Refusals

_KINDS = {
    optim.SGD: "sgd",
    optim.Adam: "adam",
    optim.AdamW: "adamw",
    optim.SparseAdam: "sparse_adam",
    optim.RMSprop: "rmsprop",
    optim.Adagrad: "adagrad",
    optim.Adadelta: "adadelta",
}
_SAME_NAMES = (
    "lr",
    "momentum",
    "eps",
    "weight_decay",
    "dampening",
    "lr_decay",
    "initial_accumulator_value",
)
_FLAGS = ("nesterov", "amsgrad", "centered", "maximize")


def as_optimizers(given: Any) -> list[optim.Optimizer]:
    optimizers = as_list(given)
    if not optimizers or not all(isinstance(each, optim.Optimizer) for each in optimizers):
        raise BadInputError(
            "optimizer: must be made already, as in torch.optim.AdamW(module.parameters()), or be "
            "a list of those, or a job's"
        )
    return optimizers


def groups_of(optimizers: Sequence[optim.Optimizer]) -> list[dict[str, Any]]:
    return [group for each in optimizers for group in each.param_groups]


def momentum_of(group: dict[str, Any]) -> float:
    return float(group["betas"][0] if "betas" in group else group.get("momentum", 0))


def translate_groups(
    optimizers: Sequence[optim.Optimizer], refusals: Refusals
) -> list[dict[str, Any]]:
    """The job's keys for each of `groups_of`."""
    translated, seen = [], set[torch.Tensor]()
    for optimizer in optimizers:
        place = f"The optimizer {type(optimizer).__name__}"
        if type(optimizer) not in _KINDS:
            known = ", ".join(each.__name__ for each in _KINDS)
            refusals.add(place, f"is none of those of torch.optim that lockstep has: {known}")
        if any(float(state.get("step", 1)) for state in optimizer.state.values() if state):
            refusals.add(place, "has taken steps, and its state cannot come along; make a new one")
        if optimizer._optimizer_step_pre_hooks or optimizer._optimizer_step_post_hooks:
            refusals.add(place, "has a hook, which cannot run on the workers")
        for group in optimizer.param_groups:
            if not seen.isdisjoint(group["params"]):
                refusals.add(place, "has a parameter that another optimizer has too")
            seen.update(group["params"])
            translated.append(_keys_of(_KINDS.get(type(optimizer), ""), group, optimizer))
    return translated


def _keys_of(kind: str, group: dict[str, Any], optimizer: optim.Optimizer) -> dict[str, Any]:
    keys: dict[str, Any] = {"kind": "adamw" if group.get("decoupled_weight_decay") else kind}
    if not kind:
        return keys
    # Adagrad fills its sums when it is made, and so ignores a group's own first value.
    own = group | {k: v for k, v in optimizer.defaults.items() if k == "initial_accumulator_value"}
    keys |= {name: float(own[name]) for name in _SAME_NAMES if own.get(name) or name == "lr"}
    keys |= {name: True for name in _FLAGS if group.get(name)}
    if "betas" in group:
        keys |= {"momentum": momentum_of(group), "smoothing": float(group["betas"][1])}
    elif kind in ("rmsprop", "adadelta"):
        keys["smoothing"] = float(group["alpha" if kind == "rmsprop" else "rho"])
    return keys
