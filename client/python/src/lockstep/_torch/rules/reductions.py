"""Sums, means, extremes, norms and running sums along dimensions."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import torch

from lockstep._torch.graph import totals
from lockstep._torch.graph.arithmetic import apply, div, equal, mul, neg, negated, select, sub
from lockstep._torch.graph.movement import flattened, picked, reduced
from lockstep._torch.graph.tensors import (
    Tensor,
    in_memory,
    laid_out,
    moved,
    reshaped,
    size_of,
    squeezed,
)
from lockstep._torch.graph.totals import Rows, Total
from lockstep._torch.refusals import MIXES_ROWS, Refused
from lockstep._torch.rules.elementwise import exactly
from lockstep._torch.rules.indexing import along, chosen, hits, positions
from lockstep._torch.rules.layout import converted
from lockstep._torch.rules.table import Call, rule, rule_for_totals

Dims = int | Sequence[int] | None


def _dims_of(x: Tensor, dim: Dims) -> list[int]:
    given = [dim] if isinstance(dim, int) else dim
    return sorted({each % x.rank for each in given}) if given and x.rank else list(range(x.rank))


def _average_pool(x: Tensor, dims: Sequence[int]) -> Tensor | None:
    """A mean over all but the innermost part is a job's global average pooling."""
    own, lying = [part for dim in dims for part in x.dims[dim]], in_memory(x.parts)
    if not x.varies or not own or sorted(own) != sorted(lying[:-1]):
        return None
    count, channels = size_of(own), lying[-1].size
    image = laid_out(x, lying, (count, 1, channels))
    value = x.graph.add("average_pool", [image], (1, 1, channels), (count, 1, 1, 1, 0, 0, 1, 1))
    return Tensor(value, tuple(() if index in dims else dim for index, dim in enumerate(x.dims)))


def summed(call: Call, x: Tensor, dims: Sequence[int], mean: bool = False) -> Tensor | Total:
    """The result has the shape of the call's."""
    count = math.prod(x.shape[dim] for dim in dims)
    if mean and (pooled := _average_pool(x, dims)) is not None:
        return reshaped(pooled, call.shape)
    if count > 0:
        return div(reshaped(reduced("reduce_sum", x, dims), call.shape), count if mean else 1)
    total = totals.total_of(x, call.place, math.prod(call.shape))
    return totals.div(total, Rows(-count)) if mean else total


@rule("sum", "mean")
def _sum(call: Call, x: Tensor, dim: Dims = None, keepdim: bool = False, **_: Any) -> Any:
    x = converted(call, x, call.input_dtypes[0])
    return summed(call, x, _dims_of(x, dim), call.op.__name__.startswith("mean"))


@rule_for_totals("sum", "mean")
def _sum_of_totals(call: Call, x: Total, *_: Any, **__: Any) -> Total:
    width = math.prod(call.shape)
    fewer = dataclasses.replace(x, width=width)
    is_mean = call.op.__name__.startswith("mean") and width < x.width
    return totals.div(fewer, x.width // width) if is_mean else fewer


def _extreme(call: Call, x: Tensor, dims: Sequence[int]) -> Tensor:
    """The maximum or, if the op's name says so, the minimum. Equal ones share the gradient."""
    if "min" in call.op.__name__:
        return neg(reduced("reduce_max", neg(x), dims))
    return reduced("reduce_max", x, dims)


@rule("amax", "amin", "max.default", "min.default")
def _amax(call: Call, x: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    return reshaped(_extreme(call, x, _dims_of(x, dim)), call.shape)


@rule("max.dim", "min.dim")
def _max(call: Call, x: Tensor, dim: int, keepdim: bool = False) -> list[Tensor]:
    """The first of equal elements wins, and alone gets the gradient."""
    x = moved(x, dim, -1)
    count, best = x.shape[-1], _extreme(call, x, [-1])
    countdown = mul(equal(x, best), sub(count, positions(call, count)))
    index = squeezed(sub(count, reduced("reduce_max", countdown, [-1])), [-1])
    value = chosen(hits(call, index, count), x) if call.training else best
    return [reshaped(each, call.shape) for each in (value, index)]


@rule("argmax", "argmin")
def _argmax(call: Call, x: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    return _max(call, flattened(x, 0, x.rank) if dim is None else x, dim or 0)[1]


@rule("any", "all")
def _any(call: Call, x: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    dims = _dims_of(x, dim)
    if call.op.__name__.startswith("all"):
        return reshaped(negated(reduced("reduce_max", negated(x), dims)), call.shape)
    return reshaped(reduced("reduce_max", negated(negated(x)), dims), call.shape)


@rule("prod.dim_int")
def _prod(call: Call, x: Tensor, dim: int, keepdim: bool = False, **_: Any) -> Tensor:
    x = converted(call, x, call.input_dtypes[0])
    result = picked(x, dim, 0)
    for index in range(1, x.shape[dim]):
        result = mul(result, picked(x, dim, index))
    return exactly(call, reshaped(result, call.shape))


def _deviations(x: Tensor, dims: Sequence[int], correction: float | None) -> tuple[Tensor, float]:
    """Those from the mean, and their degrees of freedom."""
    count = math.prod(x.shape[each] for each in dims)
    free = max(count - (1 if correction is None else correction), 0)
    return sub(x, div(reduced("reduce_sum", x, dims), count)), free


@rule("var.correction")
def _var(
    call: Call, x: Tensor, dim: Dims = None, correction: float | None = None, keepdim: bool = False
) -> Tensor:
    dims = _dims_of(x, dim)
    deviations, free = _deviations(x, dims, correction)
    return div(reshaped(reduced("reduce_sum", mul(deviations, deviations), dims), call.shape), free)


@rule("std.correction")
def _std(
    call: Call, x: Tensor, dim: Dims = None, correction: float | None = None, keepdim: bool = False
) -> Tensor:
    """As a norm, so that it has a gradient where all elements are equal."""
    dims = _dims_of(x, dim)
    deviations, free = _deviations(x, dims, correction)
    return div(reshaped(reduced("reduce_norm", deviations, dims), call.shape), math.sqrt(free))


@rule("var_mean.correction", "std_mean.correction")
def _spread_and_mean(call: Call, x: Tensor, dim: Dims = None, **options: Any) -> list[Any]:
    spread = _var if call.op.__name__.startswith("var") else _std
    return [spread(call, x, dim, **options), summed(call, x, _dims_of(x, dim), mean=True)]


def _power(x: Tensor, exponent: float) -> Tensor:
    """Its slope at 0 is 0, as in a norm."""
    return select(x, apply("pow", select(x, x, 1), exponent), 0 if exponent > 0 else math.inf)


@rule("linalg_vector_norm")
def _norm(
    call: Call, x: Tensor, ord: float = 2, dim: Dims = None, keepdim: bool = False, **_: Any
) -> Tensor | Total:
    dims, size = _dims_of(x, dim), apply("abs", x)
    if ord in (0, 1):
        return summed(call, size if ord else negated(negated(x)), dims)
    if ord == 2:
        result = reduced("reduce_norm", x, dims)
    elif math.isinf(ord):
        sign = math.copysign(1, ord)
        result = mul(reduced("reduce_max", mul(size, sign), dims), sign)
    else:
        result = _power(reduced("reduce_sum", _power(size, ord), dims), 1 / ord)
    return reshaped(result, call.shape)


@rule("cumsum")
def _cumsum(call: Call, x: Tensor, dim: int, **_: Any) -> Tensor:
    if (count := x.shape[dim]) < 0:
        raise Refused(MIXES_ROWS)
    return along(
        call, converted(call, x, call.input_dtypes[0]), dim, torch.ones(count, count).triu()
    )
