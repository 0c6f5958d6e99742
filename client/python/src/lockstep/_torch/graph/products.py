"""Matrix products of tensors."""

from lockstep._torch.graph import nodes
from lockstep._torch.graph.alignment import Aligned
from lockstep._torch.graph.movement import resized
from lockstep._torch.graph.nodes import Value
from lockstep._torch.graph.tensors import (
    ROWS,
    Dim,
    Part,
    Tensor,
    dim_of,
    expanded,
    in_memory,
    laid_out,
    merged,
    moved,
    restrided,
    settled,
    size_of,
    squeezed,
    strides_of,
    unsqueezed,
)
from lockstep._torch.refusals import MIXES_ROWS, Refused


def transposed(x: Tensor) -> Tensor:
    return moved(x, -1, -2)


def _lies_inside(inner: Dim, outer: Dim) -> bool:
    strides = [min((part.stride for part in in_memory(dim)), default=0) for dim in (inner, outer)]
    return 0 < strides[0] < strides[1]


def _is_one_matrix(x: Tensor) -> bool:
    others = [part for dim in x.dims[:-2] for part in dim]
    return not x.varies and not in_memory(others) and ROWS not in x.dims[-1] + x.dims[-2]


def times_matrix(x: Tensor, matrix: Tensor) -> Tensor:
    """Multiplies the last dimension of x by a matrix without rows."""
    if ROWS in x.dims[-1]:
        raise Refused(MIXES_ROWS)
    # The terms are summed in the order in which x has them, so only the matrix has to fit.
    own = merged(x.dims[-1])
    order = sorted(range(len(own)), key=lambda index: -own[index].stride)
    others = in_memory(part for dim in x.dims[:-1] for part in dim)
    outer, (terms, width) = [part.size for part in others], matrix.shape
    left = laid_out(x, [*others, *(own[index] for index in order)], [*outer, terms])

    matrix = resized(settled(matrix), 0, *(part.size for part in own))
    down, across = sum((matrix.dims[index] for index in order), ()), matrix.dims[-1]
    flips = isinstance(matrix.source, Value) and _lies_inside(down, across)
    if flips:
        right = laid_out(matrix, across + down, (width, terms))
    else:
        right = laid_out(matrix, down + across, (terms, width))
    value = x.graph.add("matmul", [left, right], (*outer, width), [flips])
    new = dict(zip(others, map(Part, outer, strides_of(value.shape)), strict=True))
    dims = (tuple(new.get(part, part) for part in dim) for dim in x.dims[:-1])
    return Tensor(value, (*dims, dim_of(width, 1)))


def matmul(a: Tensor, b: Tensor) -> Tensor:
    """As torch.matmul."""
    if b.rank == 1:
        return squeezed(matmul(a, unsqueezed(b, 1)), [-1])
    if a.rank == 1:
        return squeezed(matmul(unsqueezed(a, 0), b), [-2])
    if ROWS in a.dims[-1] + b.dims[-2]:
        raise Refused(MIXES_ROWS)
    aligned = Aligned([a, b], own=2)
    if _is_one_matrix(b):
        stack = aligned.leading_shape
        return times_matrix(expanded(a, [*stack, *a.shape[-2:]]), Tensor(b.source, b.dims[-2:]))
    if _is_one_matrix(a):
        return transposed(matmul(transposed(b), transposed(a)))
    flips = [_lies_inside(x.dims[-2], x.dims[-1]) for x in aligned.tensors]
    values = [aligned.value(index, full=True, flipped=flips[index]) for index in (0, 1)]
    if any(value.has_rows for value in values):
        values = [nodes.with_rows(value) for value in values]
    down, across = a.dims[-2], b.dims[-1]
    height, width = abs(size_of(down)), abs(size_of(across))
    value = a.graph.add("batch_matmul", values, (*aligned.shape, height, width), flips)
    return aligned.tensor(value, [restrided(down, width), restrided(across, 1)])
