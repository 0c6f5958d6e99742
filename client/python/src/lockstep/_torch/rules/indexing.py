"""The ops that pick elements by their indices, and embeddings."""

import math
from collections.abc import Sequence
from typing import Any

import torch

from lockstep._torch.graph import arithmetic, nodes
from lockstep._torch.graph.movement import flattened, joined, last_summed, resized, sliced
from lockstep._torch.graph.nodes import EXACT, Value
from lockstep._torch.graph.products import times_matrix
from lockstep._torch.graph.tensors import (
    ROWS,
    Arranged,
    Tensor,
    expanded,
    laid_out,
    moved,
    permuted,
    reshaped,
    unsqueezed,
    whole,
)
from lockstep._torch.refusals import MIXES_ROWS, Refused
from lockstep._torch.rules.table import Call, rule

# Beyond this many slices, a matrix of ones and zeros picks the elements.
_MOST_SLICES = 64
_MOVES = ("reshape", "slice", "transpose")


def positions(call: Call, count: int) -> Tensor:
    return whole(call.graph.add("range", [], (count,), [count]), [count])


def hits(call: Call, index: Tensor, count: int) -> Tensor:
    """The one-hot form of the index, along a new last dimension."""
    return arithmetic.equal(unsqueezed(index, -1), positions(call, count))


def chosen(is_chosen: Tensor, x: Tensor) -> Tensor:
    """The element along the last dimension that a one-hot tensor marks."""
    return last_summed(arithmetic.select(is_chosen, x, 0))


def along(call: Call, x: Tensor, dim: int, matrix: torch.Tensor) -> Tensor:
    """Multiplies a dimension by a constant matrix."""
    return moved(times_matrix(moved(x, dim, -1), call.constants.tensor(matrix)), -1, dim)


def taken(call: Call, x: Tensor, dim: int, indices: Sequence[int]) -> Tensor:
    """The positions of a dimension that a list names."""
    runs: list[list[int]] = []
    for index in indices:
        if runs and (len(runs[-1]) == 1 or index - runs[-1][-1] == runs[-1][1] - runs[-1][0]):
            runs[-1].append(index)
        else:
            runs.append([index])
    if len(runs) <= _MOST_SLICES:
        return joined([_run_of(x, dim, run) for run in runs], dim)
    if x.shape[dim] < 0 or x.shape[dim] * len(indices) > EXACT:
        raise Refused("picks too many scattered elements; use slices, or an embedding")
    return along(call, x, dim, torch.arange(x.shape[dim])[:, None] == torch.tensor(indices))


def _run_of(x: Tensor, dim: int, run: Sequence[int]) -> Tensor:
    if step := run[-1] - run[0] and run[1] - run[0]:
        return sliced(x, dim, run[0], len(run), step)
    one = sliced(x, dim, run[0], 1)
    return expanded(one, nodes.resized(one.shape, dim % x.rank, len(run)))


def _known(index: Tensor, count: int, first: int) -> list[int] | None:
    """The indices of a constant, from 0 on."""
    if (data := index.constant()) is None:
        return None
    if data.min() < first or data.max() >= count:
        raise Refused(f"has an index outside a dimension of the size {count}")
    return [int(each) % count for each in data.reshape(-1).tolist()]


def _spread(x: Tensor, dim: int, shape: Sequence[int]) -> Tensor:
    """Gives a dimension the shape of a constant index, which is the same for all rows."""
    x = resized(x, dim, *map(abs, shape))
    return expanded(x, [*x.shape[:dim], *shape, *x.shape[dim + len(shape) :]])


def _input_behind(value: Value) -> Value | None:
    """The input that the value only has some elements of."""
    while value.op in _MOVES:
        value = value.inputs[0]
    return value if value.op == "input" else None


def looked_up(call: Call, table: Tensor, ids: Tensor) -> Tensor:
    """The rows of a matrix that the ids name, along a new last dimension."""
    entries, width = table.shape
    if (known := _known(ids, entries, 0)) is not None:
        return _spread(taken(call, table, 0, known), 0, ids.shape)
    if not ids.varies:
        return times_matrix(hits(call, ids, entries), table)
    if entries > EXACT:
        raise Refused(f"has over {EXACT:,} rows, which ids in float32 cannot tell apart")
    assert isinstance(ids.source, Value)
    own = Arranged(unsqueezed(ids, -1), [-1], last=True)
    flat = nodes.reshape(own.value, own.value.shape[:-1])
    # The job checks such ids as it reads them, and names the cell of one that is wrong.
    if (source := _input_behind(flat)) is not None:
        call.findings.tables.append((source, entries))
    else:
        call.check_range(ids, 0, entries)
    matrix = laid_out(table, table.parts, table.shape)
    return own.tensor(call.graph.add("gather", [matrix, flat], (*flat.shape, width)))


@rule("embedding")
def _embedding(
    call: Call,
    table: Tensor,
    ids: Tensor,
    padding_idx: int = -1,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
) -> Tensor:
    if scale_grad_by_freq or table.rows_dim is not None:
        raise Refused(MIXES_ROWS + " (here, through scale_grad_by_freq)" * scale_grad_by_freq)
    vectors = looked_up(call, table, ids)
    if padding_idx < 0 or not call.training:
        return vectors
    is_padding = unsqueezed(arithmetic.equal(ids, padding_idx), -1)
    return arithmetic.select(is_padding, arithmetic.detached(vectors), vectors)


@rule("one_hot")
def _one_hot(call: Call, index: Tensor, num_classes: int = -1) -> Tensor:
    call.check_range(index, 0, call.shape[-1])
    return hits(call, index, call.shape[-1])


def _is_row_numbers(index: Tensor) -> bool:
    return isinstance(index.source, Value) and index.source.op == "row_number"


def _flat_index(call: Call, indices: Sequence[Tensor], sizes: Sequence[int]) -> Tensor:
    """One index into those dimensions as a whole."""
    known = [_known(index, size, -size) for index, size in zip(indices, sizes, strict=True)]
    if all(each is not None for each in known):
        flat = torch.zeros((), dtype=torch.int64)
        for each, index, size in zip(known, indices, sizes, strict=True):
            flat = flat * size + torch.tensor(each).view([abs(n) for n in index.shape])
        return call.constants.tensor(flat)
    result: arithmetic.Term = 0
    for index, size in zip(indices, sizes, strict=True):
        call.check_range(index, -size, size)
        own = arithmetic.select(arithmetic.less(index, 0), arithmetic.add(index, size), index)
        result = arithmetic.add(own, arithmetic.mul(result, size) if result else 0)
    assert isinstance(result, Tensor)
    return result


@rule("index.Tensor", "_unsafe_index")
def _index(call: Call, x: Tensor, indices: Sequence[Tensor | None]) -> Tensor:
    given = {dim: index for dim, index in enumerate(indices) if index is not None}
    if torch.bool in call.input_dtypes[1:]:
        raise Refused("picks elements by a mask; use torch.where, or index by their positions")
    rest = [dim for dim in range(x.rank) if dim not in given]
    rank = len(call.shape) - len(rest)
    # As in NumPy, the indices' dimensions come first unless the indexed ones are neighbours.
    at = min(given) if max(given) - min(given) < len(given) else 0
    by_rows = x.rows_dim in given
    if x.rows_dim is not None and by_rows:
        numbers = given.pop(x.rows_dim)
        if not _is_row_numbers(numbers) or min(numbers.shape) < -1 or x.dims[x.rows_dim] != (ROWS,):
            raise Refused(MIXES_ROWS)
    own = flattened(permuted(x, [*rest, *given]), len(rest), len(given))
    index = _flat_index(call, list(given.values()), [x.shape[dim] for dim in given])
    index = reshaped(index, [1] * (rank - index.rank) + list(index.shape))
    rows = [(ROWS,) if by_rows and size < 0 else () for size in call.shape[at : at + rank]]

    if (known := _known(index, own.shape[-1], 0)) is not None:
        if by_rows:
            own = Tensor(x.source, (*own.dims, (ROWS,)))
        found = resized(taken(call, own, len(rest), known), len(rest), *index.shape)
        dims = found.dims[len(rest) : len(rest) + rank]
        spread = [mark + dim for mark, dim in zip(rows, dims, strict=True)]
        found = Tensor(found.source, (*found.dims[: len(rest)], *spread))
    elif x.rows_dim is None:
        table = flattened(moved(own, -1, 0), 1, len(rest))
        found = resized(looked_up(call, table, index), -1, *own.shape[:-1])
        found = Tensor(found.source, found.dims[rank:] + found.dims[:rank])
    else:
        own = Tensor(own.source, (*own.dims[:-1], *rows, own.dims[-1]))
        found = chosen(hits(call, index, own.shape[-1]), own)
    others, picks = found.dims[: len(rest)], found.dims[len(rest) :]
    return expanded(Tensor(found.source, (*others[:at], *picks, *others[at:])), call.shape)


@rule("index_select")
def _index_select(call: Call, x: Tensor, dim: int, index: Tensor) -> Tensor:
    return _index(call, x, [*[None] * (dim % x.rank), reshaped(index, [math.prod(index.shape)])])


@rule("unfold")
def _unfold(call: Call, x: Tensor, dimension: int, size: int, step: int) -> Tensor:
    dim = dimension % x.rank
    return joined(
        [unsqueezed(sliced(x, dim, first, call.shape[dim], step), -1) for first in range(size)], -1
    )


@rule("diagonal")
def _diagonal(call: Call, x: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Tensor:
    pair = [dim1 % x.rank, dim2 % x.rank]
    width = x.shape[dim2]
    own = flattened(permuted(x, [d for d in range(x.rank) if d not in pair] + pair), x.rank - 2, 2)
    return sliced(own, -1, max(offset, -offset * width), call.shape[-1], width + 1)


def _cut_to(x: Tensor, index: Tensor, dim: int) -> Tensor:
    """An index may be smaller than its tensor in the other dimensions."""
    for other, size in enumerate(index.shape):
        if other != dim % x.rank and size != x.shape[other]:
            if size < 0:
                raise Refused(MIXES_ROWS)
            x = sliced(x, other, 0, size)
    return x


@rule("gather")
def _gather(call: Call, x: Tensor, dim: int, index: Tensor, sparse_grad: bool = False) -> Tensor:
    if (count := x.shape[dim]) < 0:
        raise Refused(MIXES_ROWS)
    call.check_range(index, 0, count)
    return chosen(hits(call, index, count), _swapped_last(_cut_to(x, index, dim), dim))


def _swapped_last(x: Tensor, dim: int) -> Tensor:
    """Moves a dimension to a new last place, and leaves the size 1 in its own."""
    dim %= x.rank
    return Tensor(x.source, (*x.dims[:dim], (), *x.dims[dim + 1 :], x.dims[dim]))


@rule("scatter.value", "scatter.src", "scatter_add")
def _scatter(call: Call, x: Tensor, dim: int, index: Tensor, source: Any) -> Tensor:
    dim %= x.rank
    if x.shape[dim] < 0 or nodes.resized(index.shape, dim, x.shape[dim]) != x.shape:
        raise Refused(MIXES_ROWS if x.shape[dim] < 0 else "needs an index for all other dimensions")
    call.check_range(index, 0, x.shape[dim])
    # Its dimension `dim` is that of x, and its last one the index's.
    is_hit = permuted(
        hits(call, index, x.shape[dim]), [*range(dim), x.rank, *range(dim + 1, x.rank), dim]
    )
    if isinstance(source, Tensor):
        part = sliced(_cut_to(source, index, dim), dim, 0, index.shape[dim])
        source = chosen(is_hit, _swapped_last(part, dim))
    else:
        source = call.cast(source)
    if call.op.__name__.startswith("scatter_add"):
        return arithmetic.add(x, source)
    count = last_summed(is_hit)
    if isinstance(source, Tensor) and index.shape[dim] > 1:
        # PyTorch leaves open which of two elements for one place wins.
        call.check_range(count, 0, 2)
    return arithmetic.select(count, source, x)


@rule("index_put")
def _index_put(
    call: Call, x: Tensor, indices: Sequence[Tensor | None], new: Tensor, accumulate: bool = False
) -> Tensor:
    *skipped, mask = indices
    if any(skipped) or mask is None or call.input_dtypes[1] != torch.bool or any(new.dims):
        raise Refused("is taken only as x[mask] = number; use slices, torch.where or scatter")
    mask = reshaped(mask, [*mask.shape, *[1] * (x.rank - len(skipped) - mask.rank)])
    new = reshaped(new, ())
    return arithmetic.select(mask, arithmetic.add(x, new) if accumulate else new, x)
