"""A job's layers while they are being made, and the small ones that operations are built from."""

import dataclasses
import json
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from lockstep._keras.described import Shape, Weight
from lockstep._keras.translate.options import decimal
from lockstep._keras.translate.shapes import broadcast, shape_of, with_unknown_sizes

# No activation has this value in all its channels, and float32 holds it exactly.
_MASKED = 2.0**100


class Untranslatable(Exception):
    """The caller, which knows the layer or the operation, makes a refusal of this."""


@dataclasses.dataclass(eq=False)
class Node:
    """One of a job's layers, or one of its inputs."""

    kind: str
    keys: dict[str, Any]
    inputs: list["Node"]
    # As in Keras. Where that is (), the job has [1].
    shape: Shape
    weights: dict[str, Weight] = dataclasses.field(default_factory=dict)
    # Nodes that have the same one share their weights.
    owner: Hashable = None
    trainable: bool = True
    # The mask that lockstep keeps with this value, as a node of ones and zeros.
    mask: "Node | None" = None


class Nodes:
    """Makes nodes, in order. Those that no output needs are left out of the job later."""

    def __init__(self) -> None:
        self.all: list[Node] = []
        # The inputs that an operation casts as a whole.
        self.cast_to_integers: set[Node] = set()
        self._made: dict[Hashable, Node] = {}
        self._stacked: dict[Node, Sequence[Node]] = {}

    def layer(self, kind: str, keys: dict[str, Any], inputs: Sequence[Node], **rest: Any) -> Node:
        if "shape" not in rest:
            rest["shape"] = shape_of(kind, keys, [each.shape for each in inputs])
        self.all.append(Node(kind, keys, list(inputs), **rest))
        return self.all[-1]

    def pure(self, kind: str, keys: dict[str, Any], inputs: Sequence[Node], shape: Shape) -> Node:
        """The same layer on the same inputs gives the same node, so masks can be compared."""
        key = (kind, json.dumps(keys), *inputs, shape)
        if key not in self._made:
            self._made[key] = self.layer(kind, keys, inputs, shape=shape)
        return self._made[key]

    def constant(self, value: Any) -> Node:
        array = np.asarray(value, np.float32)
        if not np.isfinite(array).all():
            raise Untranslatable("has a constant that is not finite; use a large number")
        keys: dict[str, Any] = {"value": [decimal(each) for each in array.flat]}
        node = self.pure("constant", keys | {"shape": list(array.shape or [1])}, [], array.shape)
        if array.size > 1:
            node.weights = {"value": Weight(array)}
        return node

    def math(self, kind: str, *operands: Any) -> Node:
        """An operand is a node, or a constant without the batch's axis."""
        nodes = [each if isinstance(each, Node) else self.constant(each) for each in operands]
        if kind in ("maximum", "minimum") and nodes[0] is nodes[1]:
            return nodes[0]
        shape = with_unknown_sizes(broadcast, *(each.shape for each in nodes))
        return self.pure("math", {kind: {}}, nodes, shape)

    def not_equal(self, x: Any, y: Any) -> Node:
        return self.math("equal", self.math("equal", x, y), 0)

    def filled(self, like: Node, value: float) -> Node:
        return self.math("where", like, value, value)

    def reshape(self, x: Node, shape: Shape) -> Node:
        if shape.count(None) > 1:
            raise Untranslatable("needs its input's sizes; give them to keras.Input")
        target = [-1 if size is None else size for size in shape] or [1]
        return self.pure("reshape", {"target_shape": target}, [x], shape)

    def expand(self, x: Node, place: int) -> Node:
        """Adds an axis. Here and below, a place counts from 0 after the batch's axis."""
        return self.reshape(x, (*x.shape[:place], 1, *x.shape[place:]))

    def permute(self, x: Node, places: Sequence[int]) -> Node:
        if list(places) == sorted(places):
            return x
        shape = tuple(x.shape[each] for each in places)
        return self.pure("permute", {"dims": [each + 1 for each in places]}, [x], shape)

    def slice(self, x: Node, place: int, part: slice) -> Node:
        given = {"start": part.start, "stop": part.stop, "step": part.step}
        keys = {key: int(each) for key, each in given.items() if each is not None}
        if not keys:
            return x
        shape = with_unknown_sizes(
            lambda s: (*s[:place], len(range(s[place])[part]), *s[place + 1 :]), x.shape
        )
        return self.pure("slice", {"axis": place + 1, **keys}, [x], shape)

    def reversed(self, x: Node) -> Node:
        """Along the first axis after the batch's. So are `step` and `stack`."""
        return self.slice(x, 0, slice(None, None, -1))

    def step(self, x: Node, index: int) -> Node:
        if x in self._stacked:
            return self._stacked[x][index]
        return self.pure("slice", {"axis": 1, "index": index}, [x], x.shape[1:])

    def stack(self, steps: Sequence[Node]) -> Node:
        node = self.concatenate([self.expand(each, 0) for each in steps], 0)
        self._stacked[node] = steps
        return node

    def reduce(self, kind: str, x: Node, places: Sequence[int], keepdims: bool = False) -> Node:
        kept = tuple(1 if i in places else size for i, size in enumerate(x.shape))
        rest = tuple(size for i, size in enumerate(x.shape) if i not in places)
        keys = {"axis": sorted(each + 1 for each in places), "keepdims": keepdims or not rest}
        node = self.pure("reduce", {kind: keys}, [x], kept if keys["keepdims"] else rest)
        return node if keepdims or rest else self.reshape(node, ())

    def concatenate(self, parts: Sequence[Node], place: int) -> Node:
        keys = {"axis": place + 1}
        shape = shape_of("concatenate", keys, [each.shape for each in parts])
        inputs = [self.with_mask(each, None) for each in parts]
        return inputs[0] if len(inputs) == 1 else self.pure("concatenate", keys, inputs, shape)

    def activation(self, x: Node, choice: dict[str, Any], place: int | None = None) -> Node:
        """`place` is the axis of a softmax, and by default the last."""
        order = list(range(len(x.shape)))
        if place is not None:
            order[place], order[-1] = order[-1], order[place]
        x = self.permute(self.with_mask(x, None), order)
        return self.permute(self.pure("activation", choice, [x], x.shape), order)

    def with_mask(self, x: Node, mask: Node | None) -> Node:
        """Gives `x` that mask, or none. If it gets a new one, the masked steps become 0."""
        if x.mask is mask:
            return x
        if mask is None:
            return self.reshape(x, x.shape)
        if len(mask.shape) != len(x.shape) - 1:
            raise Untranslatable(f"has a mask of the shape {mask.shape} for values of {x.shape}")
        marked = self.math("where", self.expand(mask, len(mask.shape)), x, _MASKED)
        node = self.pure("masking", {"mask_value": _MASKED}, [marked], x.shape)
        node.mask = mask
        return node
