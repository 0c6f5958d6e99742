"""Brings several tensors into one order of elements, for an op that reads them side by side."""

import itertools
from collections.abc import Sequence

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
    reshaped,
    size_of,
    strides_of,
)
from lockstep._torch.refusals import MIXES_ROWS, Refused


def _cuts(dim: Dim) -> set[int]:
    """The sizes of its inner ends. Those that hold the rows are negative."""
    return {size_of(dim[index:]) for index in range(len(dim))}


def _slots(dims: Sequence[Dim]) -> list[int]:
    """Sizes that split each of these equal dimensions into whole parts, or else the first."""
    for cuts in (set().union(*map(_cuts, dims)), _cuts(dims[0])):
        rising = [1, *sorted(cuts, key=lambda cut: (cut < 0, abs(cut)))]
        pairs = list(itertools.pairwise(rising))
        sizes = [outer // inner for inner, outer in pairs]
        if all(outer % inner == 0 for inner, outer in pairs) and min(sizes, default=1) >= -1:
            break
    return sizes[::-1]


def broadcast_shape(shapes: Sequence[Sequence[int]]) -> list[int]:
    columns = itertools.zip_longest(*(shape[::-1] for shape in shapes), fillvalue=1)
    return [next((size for size in sizes if size != 1), 1) for sizes in columns][::-1]


class Aligned:
    """Broadcasts the leading dimensions of some tensors, and splits them into common *slots*.

    Each tensor keeps its last `own` dimensions out of that. The slots lie in the order that the
    `leader` has, by default the largest tensor, and those in which all repeat take no memory.
    """

    def __init__(self, tensors: Sequence[Tensor], own: int = 0, leader: int | None = None) -> None:
        shape = broadcast_shape([x.shape[: x.rank - own] for x in tensors])
        self.leading_shape = shape
        tensors = [expanded(x, [*shape, *x.shape[x.rank - own :]]) for x in tensors]
        ranked = sorted(
            range(len(tensors)),
            key=lambda i: (
                i != leader,
                not tensors[i].varies,
                -size_of(in_memory(tensors[i].parts)),
            ),
        )
        self._slots = [
            self._slots_of(dim, [tensors[i] for i in ranked]) for dim in range(len(shape))
        ]
        self._sizes = [size for slots in self._slots for size in slots]
        self.tensors = [self._split(x, shape) for x in tensors]
        strides = [
            [max(part.stride for part in x.dims[slot]) for x in self.tensors]
            for slot in range(len(self._sizes))
        ]
        self._order = [slot for slot, each in enumerate(strides) if any(each)]
        if all(strides[slot][ranked[0]] for slot in self._order):
            self._order.sort(key=lambda slot: -strides[slot][ranked[0]])
        self.shape = tuple(self._sizes[slot] for slot in self._order)

    @staticmethod
    def _slots_of(dim: int, tensors: Sequence[Tensor]) -> list[int]:
        # A dimension in which a tensor only repeats can be split in any way.
        firm = [x.dims[dim] for x in tensors if _is_firm(x, dim)]
        return _slots(firm or [tensors[0].dims[dim]])

    def _split(self, x: Tensor, shape: Sequence[int]) -> Tensor:
        dims = [
            x.dims[dim] if _is_firm(x, dim) else sum(map(dim_of, self._slots[dim]), ())
            for dim in range(len(shape))
        ]
        x = Tensor(x.source, (*dims, *x.dims[len(shape) :]))
        return reshaped(x, [*self._sizes, *x.shape[len(shape) :]])

    def value(
        self, index: int, full: bool = False, own_axis: int | None = None, flipped: bool = False
    ) -> Value:
        """That tensor's slots, with an axis for each of its own dimensions last or at `own_axis`.

        Unless `full`, a slot in which it repeats has the size 1, or no axis if it comes first.
        `flipped` reverses the order of its own dimensions.
        """
        x = self.tensors[index]
        dims = [x.dims[slot] if full or in_memory(x.dims[slot]) else () for slot in self._order]
        if not full:
            dims = list(itertools.dropwhile(lambda dim: not dim, dims))
        at = len(dims) if own_axis is None else own_axis
        dims[at:at] = x.dims[len(self._sizes) :][:: -1 if flipped else 1]
        return laid_out(x, sum(dims, ()), [abs(size_of(dim)) for dim in dims])

    def tensor(self, value: Value, own: Sequence[Dim] = ()) -> Tensor:
        """The tensor that a value is which has all the slots, and then the dimensions `own`."""
        return self._tensor(value, strides_of(value.shape)[: len(self.shape)], own)

    def with_axis(self, value: Value, axis: int) -> Tensor:
        """The same for a value whose one axis among the slots is the last dimension."""
        strides = strides_of(value.shape)
        own = dim_of(value.shape[axis], strides.pop(axis))
        return self._tensor(value, strides, [own])

    def _tensor(self, value: Value, strides: Sequence[int], own: Sequence[Dim]) -> Tensor:
        known = dict(zip(self._order, strides, strict=True))
        parts = (Part(size, known.get(slot, 0)) for slot, size in enumerate(self._sizes))
        dims = (*(tuple(itertools.islice(parts, len(slots))) for slots in self._slots), *own)
        if sum(dim.count(ROWS) for dim in dims) > 1:
            raise Refused(MIXES_ROWS)
        return Tensor(value, dims)


def _is_firm(x: Tensor, dim: int) -> bool:
    return bool(in_memory(x.dims[dim])) or (x.varies and ROWS in x.dims[dim])
