"""Dropout and noise. Each row draws its numbers from the job's seed and its place in the run."""

import math
from typing import Any

from lockstep._torch.graph.arithmetic import Term, add, apply, less, mul
from lockstep._torch.graph.nodes import Value
from lockstep._torch.graph.tensors import Tensor, for_each_row, whole
from lockstep._torch.refusals import Refused
from lockstep._torch.rules.table import Call, rule


def _check_training(call: Call) -> None:
    if not call.training:
        raise Refused(
            "is random in evaluation too, but a row must always get the same prediction; make it "
            "depend on self.training"
        )


def dropped(call: Call, x: Tensor, rate: float) -> Tensor:
    if rate == 0:
        return x
    _check_training(call)
    if rate == 1:
        return mul(x, 0)
    x = for_each_row(x)
    assert isinstance(x.source, Value)
    return Tensor(call.graph.leaf("dropout", x.source.shape, True, x.source, number=rate), x.dims)


@rule("native_dropout")
def _dropout(call: Call, x: Tensor, p: float, train: bool | None) -> list[Tensor]:
    return [dropped(call, x, 0 if train is False else p)]


def _uniform(call: Call) -> Tensor:
    _check_training(call)
    if min(call.shape, default=1) > 0:
        raise Refused("draws once for the whole batch, and lockstep draws only for each row")
    value = call.graph.leaf("uniform", tuple(abs(n) for n in call.shape if abs(n) > 1), True)
    value.integers = value.shape
    return whole(value, call.shape)


@rule("rand", "rand_like")
def _rand(call: Call, *_: Any, **__: Any) -> Tensor:
    return _uniform(call)


@rule("uniform")
def _between(call: Call, _: Tensor, least: float = 0, most: float = 1, **__: Any) -> Tensor:
    return add(mul(_uniform(call), most - least), least)


@rule("bernoulli")
def _bernoulli(call: Call, x: Tensor, p: Term | None = None, **_: Any) -> Tensor:
    if p is None:
        p = x if call.op.__name__ == "bernoulli.default" else 0.5
    return less(_uniform(call), p)


@rule("randn", "randn_like")
def _randn(call: Call, *_: Any, **__: Any) -> Tensor:
    """By the method of Box and Muller."""
    radius = apply("sqrt", mul(apply("log", _uniform(call)), -2))
    return mul(radius, apply("cos", mul(_uniform(call), 2 * math.pi)))


@rule("normal_functional")
def _normal(call: Call, _: Tensor, mean: float = 0, std: float = 1, **__: Any) -> Tensor:
    return add(mul(_randn(call), std), mean)
