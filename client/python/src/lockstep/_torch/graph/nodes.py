"""Builds the nodes of a `graph` layer. docs/formats.md lists their ops."""

import dataclasses
import itertools
import math
from collections.abc import Iterable, Sequence

from lockstep._torch.refusals import Place

Shape = tuple[int, ...]
# Every whole number up to this one is a float32.
EXACT = 1 << 24
LARGEST = 3.4028234663852886e38
# The inputs of these ops through which no gradient flows.
_WITHOUT_GRADIENT = {
    "less": (0, 1),
    "equal": (0, 1),
    "stop_gradient": (0,),
    "select": (0,),
    "gather": (1,),
    "cross_entropy": (1,),
}


@dataclasses.dataclass(eq=False)
class Value:
    """An input, a label, a weight, or the result of a node. Its shape leaves out the rows."""

    graph: "Graph" = dataclasses.field(repr=False)
    op: str
    inputs: tuple["Value", ...] = dataclasses.field(repr=False)
    shape: Shape
    has_rows: bool
    integers: Shape = ()
    number: float = 0.0
    # Values are numbered in the order in which they were added.
    order: int = 0
    # If set, each element is known to be one of the whole numbers below this.
    limit: int | None = None
    # The value that this one has the whole part of.
    truncates: "Value | None" = None
    # If it is a log-softmax along its last axis, its input.
    logits: "Value | None" = None
    place: Place | None = None

    @property
    def count(self) -> int:
        return math.prod(self.shape)


class Graph:
    """Equal nodes become one, so training and evaluation share what they have in common."""

    def __init__(self) -> None:
        self._nodes: dict[tuple[object, ...], Value] = {}
        self._order = itertools.count()

    def leaf(
        self, op: str, shape: Shape, has_rows: bool, *inputs: Value, number: float = 0
    ) -> Value:
        """A value that equals no other, such as an input or a random draw."""
        return Value(self, op, inputs, shape, has_rows, (), number, next(self._order))

    def add(
        self,
        op: str,
        inputs: Sequence[Value],
        shape: Sequence[int],
        integers: Iterable[int] = (),
        number: float = 0,
        has_rows: bool | None = None,
    ) -> Value:
        integers = tuple(map(int, integers))
        key = (op, *inputs, integers, float(number).hex())
        if key not in self._nodes:
            rows = any(each.has_rows for each in inputs) if has_rows is None else has_rows
            self._nodes[key] = self.leaf(op, tuple(shape), rows, *inputs, number=float(number))
            self._nodes[key].integers = integers
        return self._nodes[key]

    def constant(self, number: float) -> Value:
        if abs(number) <= LARGEST:
            return self.add("constant", [], (), number=number)
        # A job holds only finite numbers.
        sign = 0.0 if math.isnan(number) else math.copysign(1, number)
        return self.add("div", [self.constant(sign), self.constant(0)], ())


def number_in(value: Value) -> float | None:
    """The number that `Graph.constant` made the value from, if it did."""
    if value.op == "constant":
        return value.number
    if value.op == "div" and [each.op for each in value.inputs] == ["constant"] * 2:
        return value.inputs[0].number * math.inf if value.inputs[1].number == 0 else None
    return None


def reshape(x: Value, shape: Sequence[int]) -> Value:
    if x.op == "reshape":
        x = x.inputs[0]
    return x if x.shape == tuple(shape) else x.graph.add("reshape", [x], shape, shape)


def transpose(x: Value, axes: Sequence[int]) -> Value:
    return x.graph.add("transpose", [x], [x.shape[axis] for axis in axes], axes)


def broadcast(x: Value, shape: Sequence[int]) -> Value:
    return x if x.shape == tuple(shape) else x.graph.add("broadcast", [x], shape, shape)


def with_rows(x: Value) -> Value:
    """Gives each row a copy of a value that has none."""
    if x.has_rows:
        return x
    return x.graph.add("broadcast_to_rows", [x], x.shape, x.shape, has_rows=True)


def resized(shape: Shape, axis: int, size: int) -> Shape:
    return (*shape[:axis], size, *shape[axis + 1 :])


def slice_of(x: Value, axis: int, start: int, count: int, step: int = 1) -> Value:
    if (start, count) == (0, x.shape[axis]) and (step == 1 or count == 1):
        return x
    if x.op == "concat" and x.integers == (axis,) and step == 1:
        first = start
        for part in x.inputs:
            if 0 <= first <= part.shape[axis] - count:
                return slice_of(part, axis, first, count)
            first -= part.shape[axis]
    return x.graph.add("slice", [x], resized(x.shape, axis, count), (axis, start, count, step))


def concat(parts: Sequence[Value], axis: int) -> Value:
    if len(parts) == 1:
        return parts[0]
    if any(part.has_rows for part in parts):
        parts = [with_rows(part) for part in parts]
    size = sum(part.shape[axis] for part in parts)
    return parts[0].graph.add("concat", parts, resized(parts[0].shape, axis, size), [axis])


def behind(results: Iterable[Value], gradient: bool = False) -> list[Value]:
    """All that `results` depend on, in order. With `gradient`, only what theirs reaches."""
    seen = set(results)
    waiting = list(seen)
    while waiting:
        value = waiting.pop()
        skipped = _WITHOUT_GRADIENT.get(value.op, ()) if gradient else ()
        for index, each in enumerate(value.inputs):
            if index not in skipped and each not in seen:
                seen.add(each)
                waiting.append(each)
    return sorted(seen, key=lambda value: value.order)
