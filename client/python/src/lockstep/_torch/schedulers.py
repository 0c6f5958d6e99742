"""Turns PyTorch's schedulers into curves, by stepping a copy through the run before it starts."""

import collections
import copy
import itertools
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from torch import optim
from torch.optim import lr_scheduler

from lockstep._data.tables import Array, as_list
from lockstep._errors import BadInputError, UnsupportedError
from lockstep._torch.optimizers import groups_of, momentum_of

# A job's size limits the points of all its curves.
_MOST_POINTS = 15_000
# A curve with more values than this keeps only as many as stay within the tolerance of its peak.
_MOST_EXACT, _TOLERANCE = 2000, 1e-6
# A scheduler that grows ends at this rate.
_LARGEST = 1e9
# How far past the end of the run a curve goes, so that the run can be resumed for longer.
_SPARE = {"epoch": 1000, "step": 100_000}


def as_schedulers(given: Any, optimizers: Sequence[optim.Optimizer]) -> list[Any]:
    schedulers = as_list(given)
    for each in schedulers:
        if not isinstance(each, lr_scheduler.LRScheduler) or each.optimizer not in optimizers:
            raise BadInputError(
                "scheduler: must be one of torch.optim.lr_scheduler's, made for the optimizer that "
                "fit gets"
            )
    return schedulers


def interval_of(schedulers: Sequence[Any], asked: str | None) -> str:
    if asked not in (None, *_SPARE):
        raise BadInputError(f"scheduler_interval: must be 'epoch' or 'step', not {asked!r}")

    def counts_steps(scheduler: Any) -> bool:
        functions = [getattr(each, "func", each) for each in getattr(scheduler, "lr_lambdas", ())]
        return (
            isinstance(scheduler, lr_scheduler.OneCycleLR | lr_scheduler.CyclicLR)
            or any(each.__module__.startswith("transformers") for each in functions)
            or any(map(counts_steps, getattr(scheduler, "_schedulers", ())))
        )

    return asked or ("step" if any(map(counts_steps, schedulers)) else "epoch")


def is_plateau(schedulers: Sequence[Any]) -> bool:
    return any(isinstance(each, lr_scheduler.ReduceLROnPlateau) for each in schedulers)


def translate_plateau(
    schedulers: Sequence[Any], groups: Sequence[dict[str, Any]], monitor: str
) -> dict[str, Any]:
    """Returns the job's schedule, and gives each group its least rate."""
    [plateau, *others] = schedulers
    if others or len(groups) != len(plateau.optimizer.param_groups):
        raise UnsupportedError(
            "scheduler: ReduceLROnPlateau goes with one optimizer, and with no other scheduler"
        )
    if plateau.last_epoch > 0:
        raise UnsupportedError("scheduler: ReduceLROnPlateau has taken steps; make a new one")
    for group, least in zip(groups, plateau.min_lrs, strict=True):
        rate = group["lr"]
        while rate - (lower := max(rate * plateau.factor, least)) > plateau.eps:
            rate = lower
        group["min_lr"] = rate
    # PyTorch counts both spans one epoch longer than Keras.
    keys = {
        "monitor": monitor,
        "mode": plateau.mode,
        "factor": plateau.factor,
        "patience": plateau.patience + 1,
        "cooldown": plateau.cooldown + 1,
        "min_delta": plateau.threshold,
        "relative": plateau.threshold_mode == "rel",
    }
    return {"reduce_on_plateau": keys}


def _values_of(schedulers: Sequence[Any], optimizers: Sequence[Any], count: int) -> Array:
    """[time, group, (rate, momentum)]. It ends sooner if a scheduler does."""
    kept: dict[int, Any] = {id(p): p for group in groups_of(optimizers) for p in group["params"]}
    kept |= {id(each.state): collections.defaultdict(dict) for each in optimizers}
    schedulers, optimizers = copy.deepcopy((schedulers, optimizers), kept)
    values = np.empty((count, len(groups_of(optimizers)), 2))
    # They warn that the optimizer has not stepped.
    with warnings.catch_warnings(action="ignore"):
        for time in range(count):
            values[time] = [(float(g["lr"]), momentum_of(g)) for g in groups_of(optimizers)]
            if not 0 <= values[time].min() <= values[time].max() < _LARGEST:
                return values[:time]
            try:
                for each in schedulers:
                    each.step()
            except (ValueError, LookupError, ArithmeticError):
                return values[: time + 1]
    return values


def _corners(factors: Array, needed: int) -> list[int]:
    """Points whose straight lines follow the factors."""
    tolerance = _TOLERANCE if needed > _MOST_EXACT else 1e-9
    corners, spans = {0, len(factors) - 1}, [(0, len(factors) - 1)]
    while spans:
        first, last = spans.pop()
        line = np.linspace(factors[first], factors[last], last - first + 1)
        errors = np.abs(factors[first : last + 1] - line)
        if errors.max() > tolerance:
            corners.add(middle := first + int(errors.argmax()))
            spans += [(first, middle), (middle, last)]
    return sorted(corners)


def translate_curves(
    schedulers: Sequence[Any],
    optimizers: Sequence[optim.Optimizer],
    groups: Sequence[dict[str, Any]],
    interval: str,
    needed: int,
) -> list[dict[str, Any]]:
    """Returns curves for a run of `needed` epochs or steps, and points the groups at them."""
    spare = _SPARE[interval] if interval == "epoch" else min(2 * needed, _SPARE[interval])
    values = _values_of(schedulers, optimizers, needed + spare)
    if not len(values):
        raise BadInputError("scheduler: gives a learning rate that is negative or not finite")
    shapes: list[Array] = []
    for (index, group), (side, key) in itertools.product(
        enumerate(groups), enumerate(("lr", "momentum"))
    ):
        own = values[:, index, side]
        if own.min() == own.max() and len(values) == needed + spare:
            continue
        # The run's own peak sets the tolerance.
        group[key] = peak = float(own[:needed].max() or own.max())
        if peak:
            same = [np.allclose(own / peak, each, rtol=1e-9, atol=1e-12) for each in shapes]
            group[f"{key}_curve"] = same.index(True) if True in same else len(shapes)
            shapes += [] if True in same else [own / peak]
    for length in (len(values), needed):
        corners = [_corners(each[:length], needed) for each in shapes]
        if sum(map(len, corners)) <= _MOST_POINTS:
            return [
                {
                    "at": at,
                    "factors": [float(f"{factor:.10g}") for factor in each[at]],
                    "by_epoch": interval == "epoch",
                }
                for at, each in zip(corners, shapes, strict=True)
            ]
    raise UnsupportedError(
        f"scheduler: bends too often, and would need over {_MOST_POINTS:,} points in the job; "
        "step it once an epoch, or give it fewer cycles"
    )
