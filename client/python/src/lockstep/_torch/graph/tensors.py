"""A PyTorch tensor as a view of a value of the graph.

A value holds one row, in whichever order suits the kernel that made it: an image has its channels
last. PyTorch's tensors have the batch's rows in any dimension, or merged with others, and reorder
their dimensions freely. So each dimension of a `Tensor` is a list of `Part`s, outermost first, each
with a stride into the value, and one part stands for the rows. Permuting, reshaping and expanding
only change those lists. A node moves elements when an op needs them in another order, and a weight
is simply stored in the order that its first reader wants.

A size is an int. A negative one, -k, stands for k times the batch's rows.
"""

import dataclasses
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import torch

from lockstep._torch.graph import nodes
from lockstep._torch.graph.nodes import Graph, Shape, Value
from lockstep._torch.refusals import MIXES_ROWS, Refused


class Part(NamedTuple):
    size: int
    # 0 if the elements repeat.
    stride: int


ROWS = Part(-1, 0)
Dim = tuple[Part, ...]


@dataclasses.dataclass(eq=False)
class Stored:
    """A parameter, a buffer or a constant. Strides into it are those of its contiguous form."""

    graph: Graph
    data: torch.Tensor
    # Whether it never changes, so that rules may look at its data.
    is_fixed: bool
    # The weight, once something has read it, and the order in which that has its parts.
    value: Value | None = None
    layout: Dim = ()

    def settle(self, layout: Dim, shape: Shape) -> Value:
        self.layout, self.value = layout, self.graph.leaf("weight", shape or (1,), False)
        return self.value


@dataclasses.dataclass(frozen=True, eq=False)
class Tensor:
    source: Value | Stored
    dims: tuple[Dim, ...]

    @property
    def graph(self) -> Graph:
        return self.source.graph

    @property
    def shape(self) -> Shape:
        return tuple(map(size_of, self.dims))

    @property
    def rank(self) -> int:
        return len(self.dims)

    @property
    def parts(self) -> list[Part]:
        return [part for dim in self.dims for part in dim]

    @property
    def rows_dim(self) -> int | None:
        return next((index for index, dim in enumerate(self.dims) if ROWS in dim), None)

    @property
    def varies(self) -> bool:
        """Whether its rows may differ."""
        return isinstance(self.source, Value) and self.source.has_rows

    @property
    def number(self) -> float | None:
        """The number that all its elements are known to be."""
        return nodes.number_in(self.source) if isinstance(self.source, Value) else None

    def constant(self) -> torch.Tensor | None:
        """Its elements for a batch of one row, if they are known."""
        sizes = [abs(size) for size in self.shape]
        if self.number is not None:
            return torch.full(sizes, self.number)
        if not (isinstance(self.source, Stored) and self.source.is_fixed):
            return None
        parts = [part for part in self.parts if part != ROWS]
        flat = self.source.data.contiguous().view(-1)
        return flat.as_strided([p.size for p in parts], [p.stride for p in parts]).reshape(sizes)


def size_of(parts: Iterable[Part]) -> int:
    return math.prod(part.size for part in parts)


def strides_of(sizes: Sequence[int]) -> list[int]:
    return [math.prod(sizes[index + 1 :]) for index in range(len(sizes))]


def dim_of(size: int, stride: int = 0) -> Dim:
    own = (Part(abs(size), stride),) if abs(size) > 1 else ()
    return (ROWS, *own) if size < 0 else own


def whole(source: Value | Stored, shape: Sequence[int]) -> Tensor:
    """The tensor whose elements lie in `source` in its own order."""
    strides = strides_of([abs(size) for size in shape])
    return Tensor(source, tuple(map(dim_of, shape, strides)))


def filled(graph: Graph, number: float, shape: Sequence[int] = ()) -> Tensor:
    return Tensor(graph.constant(number), tuple(map(dim_of, shape)))


def in_memory(parts: Iterable[Part]) -> list[Part]:
    """Those that do not repeat, in the order in which they lie."""
    return sorted((part for part in parts if part.stride), key=lambda part: -part.stride)


def merged(parts: Iterable[Part]) -> list[Part]:
    """Joins neighbours that move together."""
    result: list[Part] = []
    for part in parts:
        if (
            result
            and ROWS not in (part, result[-1])
            and result[-1].stride == part.size * part.stride
        ):
            part = Part(result.pop().size * part.size, part.stride)
        result.append(part)
    return result


def settled(x: Tensor) -> Tensor:
    """A view of the weight that a stored tensor has become, if it has."""
    stored = x.source
    if not isinstance(stored, Stored) or stored.value is None:
        return x
    places = dict(zip(stored.layout, strides_of([p.size for p in stored.layout]), strict=True))
    flat = tuple(Part(part.size, places[part]) for part in in_memory(stored.layout))
    own = in_memory(x.parts)
    split = reshaped(Tensor(stored.value, (flat,)), [part.size for part in own])
    moved = dict(zip(own, split.dims, strict=True))
    dims = (tuple(new for part in dim for new in moved.get(part, (part,))) for dim in x.dims)
    return Tensor(split.source, tuple(dims))


def laid_out(x: Tensor, order: Iterable[Part], shape: Sequence[int]) -> Value:
    """A value with the parts of x in that order. It may leave out those that repeat."""
    parts = merged(part for part in order if part != ROWS)
    own = [part for part in parts if part.stride]
    if isinstance(x.source, Value):
        value = x.source
    elif x.source.value is None:
        is_all = len(own) == len(parts)
        value = x.source.settle(tuple(own), tuple(shape) if is_all else (size_of(own),))
        own = []
    else:
        view = settled(Tensor(x.source, (tuple(parts),)))
        return laid_out(view, view.parts, shape)
    if own != (lying := in_memory(own)):
        value = nodes.reshape(value, [part.size for part in lying])
        value = nodes.transpose(value, [lying.index(part) for part in own])
    if any(part.stride == 0 for part in parts):
        if value.shape:
            value = nodes.reshape(value, [part.size if part.stride else 1 for part in parts])
        value = nodes.broadcast(value, [part.size for part in parts])
    return nodes.reshape(value, shape)


def restrided(dim: Dim, stride: int) -> Dim:
    """The same parts, lying end to end with that stride for the innermost."""
    strides = strides_of([abs(part.size) for part in dim])
    return tuple(
        part if part == ROWS else Part(part.size, own * stride)
        for part, own in zip(dim, strides, strict=True)
    )


def contiguous(x: Tensor) -> Tensor:
    """The same tensor, with a value that has every element in the tensor's own order."""
    sizes = [abs(size) for size in x.shape]
    value = laid_out(x, x.parts, [size for size in sizes if size > 1])
    return Tensor(value, tuple(map(restrided, x.dims, strides_of(sizes))))


def _regrouped(parts: Sequence[Part], shape: Sequence[int]) -> tuple[Dim, ...] | None:
    rest, dims = merged(parts), list[Dim]()
    for size in reversed(shape):
        dim: Dim = ()
        while size != 1:
            part = rest.pop()
            if part == ROWS and size > 0:
                return None
            if part != ROWS and size % part.size:
                if size < 0 or part.size % size:
                    return None
                rest.append(Part(part.size // size, part.stride * size))
                part = Part(size, part.stride)
            dim, size = (part, *dim), size // part.size
        dims.insert(0, dim)
    return tuple(dims)


def reshaped(x: Tensor, shape: Sequence[int]) -> Tensor:
    if tuple(shape) == x.shape:
        return x
    assert math.prod(shape) == math.prod(x.shape)
    if not x.varies and not in_memory(x.parts):
        return Tensor(x.source, tuple(map(dim_of, shape)))
    if (dims := _regrouped(x.parts, shape)) is None:
        x = contiguous(x)
        if (dims := _regrouped(x.parts, shape)) is None:
            raise Refused(MIXES_ROWS)
    return Tensor(x.source, dims)


def permuted(x: Tensor, order: Iterable[int]) -> Tensor:
    return Tensor(x.source, tuple(x.dims[index] for index in order))


def moved(x: Tensor, dim: int, to: int) -> Tensor:
    dims = list(x.dims)
    dims.insert(to % x.rank, dims.pop(dim))
    return Tensor(x.source, tuple(dims))


def unsqueezed(x: Tensor, dim: int) -> Tensor:
    dim %= x.rank + 1
    return Tensor(x.source, (*x.dims[:dim], (), *x.dims[dim:]))


def squeezed(x: Tensor, dims: Iterable[int]) -> Tensor:
    gone = {dim % x.rank for dim in dims}
    return Tensor(x.source, tuple(dim for index, dim in enumerate(x.dims) if index not in gone))


def expanded(x: Tensor, shape: Sequence[int]) -> Tensor:
    if sum(size < 0 for size in shape) > 1:
        raise Refused(MIXES_ROWS)
    own = [()] * (len(shape) - x.rank) + list(x.dims)
    return Tensor(x.source, tuple(dim or dim_of(n) for dim, n in zip(own, shape, strict=True)))


def for_each_row(x: Tensor) -> Tensor:
    """The same tensor, in which no element stands for several, not even for several rows."""
    if x.rows_dim is None:
        raise Refused(
            "works on a tensor without the batch's rows, but lockstep has it only for each row"
        )
    if any(part.stride == 0 for part in x.parts if part != ROWS) or isinstance(x.source, Stored):
        x = contiguous(x)
    assert isinstance(x.source, Value)
    return Tensor(nodes.with_rows(x.source), x.dims)


class Arranged:
    """A tensor's value with one axis for each of some dimensions, next to each other.

    The other parts keep their order. They all come first if `last`, and otherwise as many as can.
    """

    def __init__(self, x: Tensor, dims: Sequence[int], last: bool = False) -> None:
        self._x, self._dims = x, [dim % x.rank for dim in dims]
        own = [part for dim in self._dims for part in x.dims[dim]]
        if ROWS in own:
            raise Refused(MIXES_ROWS)
        self._others = in_memory(part for part in x.parts if part not in own)
        top = max((part.stride for part in own), default=0) or math.inf
        self.axis = sum(last or part.stride > top for part in self._others)
        before, after = self._others[: self.axis], self._others[self.axis :]
        sizes = [x.shape[dim] for dim in self._dims]
        shape = [*(p.size for p in before), *sizes, *(p.size for p in after)]
        self.value = laid_out(x, [*before, *own, *after], shape)

    def tensor(self, value: Value) -> Tensor:
        """The tensor that `value` is, which may differ from its own in the sizes of those axes."""
        strides = strides_of(value.shape)
        ours = range(self.axis, self.axis + len(self._dims))
        theirs = [stride for axis, stride in enumerate(strides) if axis not in ours]
        new = {p: Part(p.size, stride) for p, stride in zip(self._others, theirs, strict=True)}
        dims = [tuple(new.get(part, part) for part in dim) for dim in self._x.dims]
        for dim, axis in zip(self._dims, ours, strict=True):
            dims[dim] = dim_of(value.shape[axis], strides[axis])
        return Tensor(value, tuple(dims))
