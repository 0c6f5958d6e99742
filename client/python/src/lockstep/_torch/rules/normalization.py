"""Layer, group, instance, RMS and batch normalization."""

import math
from collections.abc import Sequence
from typing import Any

import torch

from lockstep._torch.graph.arithmetic import add, apply, div, mul, sub
from lockstep._torch.graph.movement import flattened, reduced, resized
from lockstep._torch.graph.tensors import (
    Arranged,
    Tensor,
    for_each_row,
    laid_out,
    reshaped,
    whole,
)
from lockstep._torch.refusals import Refused
from lockstep._torch.rules.table import Call, rule


def _normalized(x: Tensor, first: int, eps: float) -> Tensor:
    """Over the dimensions from `first` on."""
    own = Arranged(flattened(x, first, x.rank - first), [-1], last=True)
    value = x.graph.add("normalize", [own.value], own.value.shape, number=eps)
    return reshaped(own.tensor(value), x.shape)


def _affine(x: Tensor, weight: Tensor | None, bias: Tensor | None) -> Tensor:
    x = x if weight is None else mul(x, weight)
    return x if bias is None else add(x, bias)


def _by_channel(x: Tensor, values: Tensor | None) -> Any:
    return None if values is None else reshaped(values, [x.shape[1], *[1] * (x.rank - 2)])


@rule("layer_norm")
def _layer_norm(
    _: Call,
    x: Tensor,
    shape: Sequence[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
    cudnn_enable: bool = True,
) -> Tensor:
    return _affine(_normalized(x, x.rank - len(shape), eps), weight, bias)


@rule("rms_norm")
def _rms_norm(
    _: Call, x: Tensor, shape: Sequence[int], weight: Tensor | None = None, eps: float | None = None
) -> Tensor:
    squares = reduced("reduce_sum", mul(x, x), range(x.rank - len(shape), x.rank))
    least = torch.finfo(torch.float32).eps if eps is None else eps
    return _affine(div(x, apply("sqrt", add(div(squares, math.prod(shape)), least))), weight, None)


@rule("group_norm")
def _group_norm(
    _: Call,
    x: Tensor,
    groups: int,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
    cudnn_enabled: bool = True,
) -> Tensor:
    grouped = _normalized(resized(x, 1, groups, x.shape[1] // groups), 2, eps)
    return _affine(reshaped(grouped, x.shape), _by_channel(x, weight), _by_channel(x, bias))


@rule("_native_batch_norm_legit_no_training")
def _frozen_batch_norm(
    _: Call,
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    mean: Tensor,
    variance: Tensor,
    momentum: float,
    eps: float,
) -> list[Tensor]:
    scale = div(1 if weight is None else weight, apply("sqrt", add(variance, eps)))
    deviations, shift = sub(x, _by_channel(x, mean)), _by_channel(x, bias)
    return [apply("fma", deviations, _by_channel(x, scale), 0 if shift is None else shift)]


@rule("_native_batch_norm_legit_functional")
def _batch_norm(
    call: Call,
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    mean: Tensor | None,
    variance: Tensor | None,
    training: bool,
    momentum: float,
    eps: float,
) -> list[Tensor | None]:
    if not training and mean is not None and variance is not None:
        y = _frozen_batch_norm(call, x, weight, bias, mean, variance, momentum, eps)[0]
        return [y, None, None, mean, variance]
    if not call.training:
        raise Refused(
            "uses the batch's statistics in evaluation too, but a row's prediction cannot depend "
            "on other rows; give it track_running_stats=True"
        )
    graph, channels = call.graph, x.shape[1]
    own = Arranged(for_each_row(x), [1], last=True)
    factors = [
        graph.constant(otherwise) if each is None else laid_out(each, each.parts, [channels])
        for each, otherwise in ((weight, 1), (bias, 0))
    ]
    value = graph.add("batch_norm", [own.value, *factors], own.value.shape, number=eps)

    def moved_on(old: Tensor | None, op: str) -> Tensor | None:
        new = whole(graph.add(op, [value], [channels], has_rows=False), [channels])
        return None if old is None else add(mul(old, 1 - momentum), mul(new, momentum))

    averages = moved_on(mean, "batch_mean"), moved_on(variance, "batch_variance")
    return [own.tensor(value), None, None, *averages]


@rule("_native_batch_norm_legit.no_stats")
def _batch_norm_without_averages(
    call: Call, x: Tensor, weight: Tensor | None, bias: Tensor | None, *options: Any
) -> list[Tensor | None]:
    return _batch_norm(call, x, weight, bias, None, None, *options)
