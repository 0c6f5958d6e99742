"""The ops that reshape, cut, join, pad, fill or convert tensors."""

import itertools
from collections.abc import Sequence
from typing import Any

import torch

from lockstep._torch.graph import arithmetic
from lockstep._torch.graph.movement import flipped, joined, padded, picked, sliced
from lockstep._torch.graph.tensors import (
    ROWS,
    Tensor,
    dim_of,
    expanded,
    filled,
    permuted,
    reshaped,
    unsqueezed,
)
from lockstep._torch.graph.totals import Rows, Total
from lockstep._torch.refusals import MIXES_ROWS, Refused
from lockstep._torch.rules.elementwise import exactly, truth
from lockstep._torch.rules.table import Call, rule, rule_for_totals

_RESHAPES = ("view.default", "_unsafe_view", "squeeze.dim", "squeeze.dims", "unsqueeze")
_COPIES = ("alias", "clone", "lift_fresh_copy")


@rule(*_RESHAPES, *_COPIES)
def _reshape(call: Call, x: Tensor, *_: Any, **__: Any) -> Tensor:
    return reshaped(x, call.shape)


@rule_for_totals(*_RESHAPES, *_COPIES, "_to_copy")
def _same_total(call: Call, x: Total, *_: Any, **__: Any) -> Total:
    if (
        call.dtype == torch.bool
        or call.input_dtypes[0].is_floating_point > call.dtype.is_floating_point
    ):
        raise x.refusal()
    return x


@rule_for_totals("cat", "stack")
def _join_totals(_: Call, parts: Sequence[Any], dim: int = 0) -> Total:
    first = next(each for each in parts if isinstance(each, Total))
    if not all(isinstance(each, Total) for each in parts):
        raise first.refusal()
    terms = tuple(term for each in parts for term in each.linear())
    return Total(terms, first.place, sum(each.width for each in parts))


@rule("permute")
def _permute(_: Call, x: Tensor, dims: Sequence[int]) -> Tensor:
    return permuted(x, dims)


@rule("expand")
def _expand(call: Call, x: Tensor, *_: Any, **__: Any) -> Tensor:
    return expanded(x, call.shape)


@rule("repeat")
def _repeat(call: Call, x: Tensor, repeats: Sequence[int | Rows]) -> Tensor:
    own = [()] * (len(repeats) - x.rank) + list(x.dims)
    times = [-int(each.times) if isinstance(each, Rows) else each for each in repeats]
    return Tensor(x.source, tuple(dim_of(n) + dim for n, dim in zip(times, own, strict=True)))


def converted(call: Call, x: Tensor, dtype: torch.dtype) -> Tensor:
    """Gives x, which has that type, the type of the call's result."""
    if call.dtype == torch.bool and dtype != torch.bool:
        result = truth(x)
        assert isinstance(result, Tensor)
        return result
    is_cut = dtype.is_floating_point and not call.dtype.is_floating_point
    x = arithmetic.truncated(x) if is_cut else x
    # PyTorch would wrap around what a narrow integer cannot hold.
    return (
        exactly(call, x) if call.dtype.itemsize < 4 and dtype not in (call.dtype, torch.bool) else x
    )


@rule("_to_copy")
def _to_copy(call: Call, x: Tensor, **_: Any) -> Tensor:
    return converted(call, x, call.input_dtypes[0])


@rule("copy")
def _copy(call: Call, _: Tensor, x: Tensor, non_blocking: bool = False) -> Tensor:
    return expanded(converted(call, x, call.input_dtypes[1]), call.shape)


@rule("full", "full_like", "fill.Scalar")
def _full(call: Call, _: Any, number: float, **__: Any) -> Tensor:
    return filled(call.graph, call.cast(number), call.shape)


@rule("empty", "empty_like", "empty_strided", "empty_permuted")
def _empty(call: Call, *_: Any, **__: Any) -> Tensor:
    return filled(call.graph, 0, call.shape)


@rule("arange")
def _row_numbers(call: Call, *bounds: int | Rows, **_: Any) -> Tensor:
    """Only an index may read these, which then picks each row's own."""
    if bounds not in ((Rows(1),), (0, Rows(1)), (0, Rows(1), 1)):
        raise Refused(MIXES_ROWS)
    numbers = call.graph.leaf("row_number", (), True)
    numbers.place = call.place
    return Tensor(numbers, ((ROWS,),))


def _positions(size: int, start: Any, end: Any, step: int) -> range:
    if size < 0 or isinstance(start, Rows) or isinstance(end, Rows):
        raise Refused(MIXES_ROWS)
    return range(size)[start:end:step]


@rule("slice.Tensor")
def _slice(
    call: Call, x: Tensor, dim: int = 0, start: Any = None, end: Any = None, step: int = 1
) -> Tensor:
    if call.shape == x.shape:
        return x
    taken = _positions(x.shape[dim], start, end, step)
    return sliced(x, dim, taken.start, len(taken), step)


@rule("select.int")
def _select(_: Call, x: Tensor, dim: int, index: int) -> Tensor:
    if x.shape[dim] < 0 and not x.varies and x.dims[dim] == (ROWS,):
        return Tensor(x.source, tuple(each for each in x.dims if ROWS not in each))
    return picked(x, dim, index % abs(x.shape[dim]))


@rule("split_with_sizes")
def _split(_: Call, x: Tensor, sizes: Sequence[int], dim: int = 0) -> list[Tensor | None]:
    if x.shape[dim] < 0:
        raise Refused(MIXES_ROWS)
    starts = itertools.accumulate(sizes, initial=0)
    return [sliced(x, dim, at, n) if n else None for at, n in zip(starts, sizes, strict=False)]


@rule("flip")
def _flip(_: Call, x: Tensor, dims: Sequence[int]) -> Tensor:
    for dim in dims:
        x = flipped(x, dim)
    return x


@rule("cat")
def _cat(_: Call, parts: Sequence[Tensor | None], dim: int = 0) -> Tensor:
    return joined([each for each in parts if each is not None], dim)


@rule("stack")
def _stack(_: Call, parts: Sequence[Tensor], dim: int = 0) -> Tensor:
    """PyTorch would make it of a `cat` along the rows."""
    dim %= parts[0].rank + 1
    return joined([unsqueezed(each, dim) for each in parts], dim)


@rule("slice_scatter")
def _slice_scatter(
    call: Call,
    x: Tensor,
    part: Tensor,
    dim: int = 0,
    start: Any = None,
    end: Any = None,
    step: int = 1,
) -> Tensor:
    if part.shape == x.shape:
        return part
    size = x.shape[dim]
    taken = _positions(size, start, end, step)
    if step == 1:
        before = [sliced(x, dim, 0, taken.start)] if taken.start else []
        after = [sliced(x, dim, taken.stop, size - taken.stop)] if taken.stop < size else []
        return joined([*before, part, *after], dim)
    dim %= x.rank
    spaced = padded(unsqueezed(part, dim + 1), dim + 1, 0, step - 1)
    spaced = reshaped(spaced, [*x.shape[:dim], len(taken) * step, *x.shape[dim + 1 :]])
    spaced = sliced(padded(spaced, dim, taken.start, size), dim, 0, size)
    is_taken = torch.zeros(size, *[1] * (x.rank - dim - 1))
    is_taken[taken.start : taken.stop : step] = 1
    return arithmetic.select(call.constants.tensor(is_taken), spaced, x)


@rule("select_scatter")
def _select_scatter(call: Call, x: Tensor, part: Tensor, dim: int, index: int) -> Tensor:
    index %= abs(x.shape[dim])
    return _slice_scatter(call, x, unsqueezed(part, dim % x.rank), dim, index, index + 1)


@rule("constant_pad_nd")
def _pad(call: Call, x: Tensor, pad: Sequence[int], value: float = 0) -> Tensor:
    for index, (before, after) in enumerate(zip(pad[::2], pad[1::2], strict=True)):
        dim = x.rank - 1 - index
        if min(before, after) < 0:
            first = max(-before, 0)
            x = sliced(x, dim, first, x.shape[dim] - first + min(after, 0))
        before, after = max(before, 0), max(after, 0)
        if value == 0:
            x = padded(x, dim, before, after)
            continue
        ends = [
            [filled(call.graph, call.cast(value), (*x.shape[:dim], n, *x.shape[dim + 1 :]))]
            if n
            else []
            for n in (before, after)
        ]
        x = joined([*ends[0], x, *ends[1]], dim)
    return x
