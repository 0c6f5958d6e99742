"""Slices, joins, pads and reduces tensors along dimensions."""

import itertools
import math
import operator
from collections.abc import Callable, Iterable, Sequence

from lockstep._torch.graph import arithmetic, nodes
from lockstep._torch.graph.alignment import Aligned
from lockstep._torch.graph.nodes import Value
from lockstep._torch.graph.tensors import (
    ROWS,
    Arranged,
    Part,
    Tensor,
    dim_of,
    in_memory,
    laid_out,
    moved,
    reshaped,
    size_of,
    squeezed,
    strides_of,
)
from lockstep._torch.refusals import MIXES_ROWS, Refused


def resized(x: Tensor, dim: int, *sizes: int) -> Tensor:
    """Reshapes one dimension into several."""
    dim %= x.rank
    return reshaped(x, [*x.shape[:dim], *sizes, *x.shape[dim + 1 :]])


def flattened(x: Tensor, first: int, count: int) -> Tensor:
    """Makes one dimension of `count` neighbours."""
    return Tensor(
        x.source,
        (*x.dims[:first], sum(x.dims[first : first + count], ()), *x.dims[first + count :]),
    )


def sliced(x: Tensor, dim: int, start: int, count: int, step: int = 1) -> Tensor:
    dim %= x.rank
    if x.shape[dim] > 0 and not in_memory(x.dims[dim]):
        return Tensor(x.source, (*x.dims[:dim], dim_of(count), *x.dims[dim + 1 :]))
    if (start, count, step) == (0, x.shape[dim], 1):
        return x
    own = Arranged(x, [dim])
    return own.tensor(nodes.slice_of(own.value, own.axis, start, count, step))


def flipped(x: Tensor, dim: int) -> Tensor:
    return sliced(x, dim, x.shape[dim] - 1, x.shape[dim], -1)


def picked(x: Tensor, dim: int, index: int) -> Tensor:
    return squeezed(sliced(x, dim, index, 1), [dim])


def joined(parts: Sequence[Tensor], dim: int) -> Tensor:
    if len(parts) == 1:
        return parts[0]
    if any(x.shape[dim] < 0 for x in parts):
        raise Refused(MIXES_ROWS)
    aligned = Aligned([moved(x, dim, -1) for x in parts], own=1)
    # The new axis goes where the largest part has it, so that nothing has to move.
    largest = max(aligned.tensors, key=lambda x: size_of(in_memory(x.parts)))
    top = max((part.stride for part in largest.dims[-1]), default=0)
    outer = size_of(part for part in in_memory(largest.parts) if part.stride > top > 0)
    axis = sum(size <= outer for size in itertools.accumulate(aligned.shape, operator.mul))
    values = [aligned.value(index, full=True, own_axis=axis) for index in range(len(parts))]
    return moved(aligned.with_axis(nodes.concat(values, axis), axis), -1, dim)


def padded(x: Tensor, dim: int, before: int, after: int) -> Tensor:
    """With zeros."""
    if before == after == 0:
        return x
    own = Arranged(x, [dim])
    shape = nodes.resized(own.value.shape, own.axis, x.shape[dim] + before + after)
    return own.tensor(x.graph.add("pad", [own.value], shape, (own.axis, before, after)))


def reduced(op: str, x: Tensor, dims: Iterable[int]) -> Tensor:
    """`op` is reduce_sum, reduce_max or reduce_norm. The dimensions stay, with the size 1."""
    gone = {dim % x.rank for dim in dims}
    own = [part for dim in gone for part in x.dims[dim]]
    if ROWS in own:
        raise Refused(MIXES_ROWS)
    lying = in_memory(x.parts)
    value = laid_out(x, lying, [part.size for part in lying])
    runs = [
        [axis for axis, _ in run]
        for is_gone, run in itertools.groupby(enumerate(lying), lambda each: each[1] in own)
        if is_gone
    ]
    for run in reversed(runs):
        shape = [1 if axis in run else size for axis, size in enumerate(value.shape)]
        value = x.graph.add(op, [value], shape, (run[0], run[-1] + 1))
    new = dict(zip(lying, map(Part, value.shape, strides_of(value.shape)), strict=True))
    result = Tensor(
        value,
        tuple(
            () if index in gone else tuple(new.get(part, part) for part in dim)
            for index, dim in enumerate(x.dims)
        ),
    )
    repeats = size_of(part for part in own if part.stride == 0)
    if op == "reduce_norm":
        return arithmetic.mul(result if runs else arithmetic.apply("abs", result), repeats**0.5)
    return arithmetic.mul(result, repeats) if op == "reduce_sum" else result


def for_each_item(x: Value, rank: int, op: Callable[[Value], Value]) -> Value:
    """Applies an op that takes only `rank` axes to each item of a stack, as to a clip's frames."""
    stack, item = x.shape[: len(x.shape) - rank], x.shape[len(x.shape) - rank :]
    if not stack:
        return op(x)
    items = nodes.reshape(x, (math.prod(stack), *item))
    results = [
        op(nodes.reshape(nodes.slice_of(items, 0, index, 1), item))
        for index in range(items.shape[0])
    ]
    return nodes.reshape(nodes.concat(results, 0), (*stack, *results[0].shape))


def last_summed(x: Tensor) -> Tensor:
    """The sums along the last dimension, which goes."""
    return squeezed(reduced("reduce_sum", x, [-1]), [-1])


def row_sums(x: Tensor) -> Tensor:
    """For each row, the sum of all its elements."""
    own = Tensor(x.source, ((ROWS,), tuple(part for part in x.parts if part != ROWS)))
    return last_summed(own)
