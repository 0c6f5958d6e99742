"""Translates a model's graph into a job's layers, and names their weights."""

import collections
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from lockstep._job import MOST_LAYERS
from lockstep._keras.described import (
    NOT_SEQUENTIAL,
    DescribedModel,
    Graph,
    Layer,
    Tensor,
    Weight,
    leaves,
    map_leaves,
    refuse,
)
from lockstep._keras.translate.calls import Value, check_no_arguments, inputs_of
from lockstep._keras.translate.composed import ComposedCall
from lockstep._keras.translate.nodes import Node, Nodes, Untranslatable
from lockstep._keras.translate.operations import translate_operation, truth
from lockstep._keras.translate.options import Choice
from lockstep._keras.translate.time_distributed import time_distributed
from lockstep._ports import ONLY_INPUT


def job_name(name: str) -> str:
    """Keras 2 allows slashes in a name, and a job does not."""
    return name.replace("/", "_")


class Network:
    """A model's layers as a job has them, and its weights by their names in a model file.

    Layers are named by their kind and order. Keras's own names come from counters that the whole
    process shares, and a name decides a layer's random numbers.
    """

    def __init__(
        self, model: DescribedModel, input_names: Sequence[str] | None, divides: bool = False
    ) -> None:
        """`input_names` are those under the job's `inputs`, if it has that key.

        With `divides`, a first Rescaling is left to the job's `divide_by`, and becomes `divisor`.
        """
        self._version = model.version
        self._nodes = Nodes()
        for each in model.inputs:
            if each.dtype not in ("float32", "float64", "bool") and "int" not in each.dtype:
                refuse(
                    f"input {each.name!r}", f"dtype={each.dtype!r} is not supported; use float32"
                )
        inputs = [Node("input", {}, [], each.shape) for each in model.inputs]
        results = self._run(model.graph, [Value(each) for each in inputs], None)
        # The outputs as Keras computes them, and then with the masks that its losses see.
        self.ends = [each.node for each in results]
        self.outputs = [self._nodes.with_mask(each.node, each.mask) for each in results]
        used = self._used()
        for each, node in zip(model.inputs, inputs, strict=True):
            if not any(node in user.inputs for user in used):
                refuse(f"input {each.name!r}", "leads to no output; leave it out of the model")

        # For each input, whether Keras would cut off its fractions, which a job cannot.
        self.takes_integers = [
            "int" in each.dtype or node in self._nodes.cast_to_integers
            for each, node in zip(model.inputs, inputs, strict=True)
        ]
        self.divisor = None
        if divides and not input_names and (first := self._first_division(used, inputs[0])):
            self.divisor = 1 / first.keys["scale"]
            used.remove(first)
            inputs = [first]
        if len(used) > MOST_LAYERS:
            refuse(
                f"model {model.name!r}",
                f"comes to {len(used):,} layers and operations, and lockstep takes "
                f"{MOST_LAYERS:,}; a layer in TimeDistributed may count once for each step",
            )
        self.names = dict(zip(inputs, input_names or [ONLY_INPUT], strict=True))
        self.weights: dict[str, Weight] = {}
        self.layers = self._written(used, inputs)

    def _run(self, graph: Graph, inputs: Sequence[Value], training: bool | None) -> list[Value]:
        values = dict(zip(graph.inputs, inputs, strict=True))

        def value_of(argument: Any) -> Any:
            if isinstance(argument, Tensor) and argument not in values:
                assert argument.call.layer is not None
                refuse(argument.call.layer.place, "only its first result is supported")
            return values[argument] if isinstance(argument, Tensor) else argument

        for call in graph.calls():
            assert call.layer is not None
            args, kwargs = map_leaves(value_of, [call.args, call.kwargs])
            results = self._call(call.layer, args, kwargs, training)
            values |= {Tensor(call, index): each for index, each in enumerate(results)}
        return [value_of(each) for each in graph.outputs]

    def _call(
        self, layer: Layer, args: list[Any], kwargs: dict[str, Any], training: bool | None
    ) -> list[Value]:
        try:
            return self._translate(layer, args, kwargs, training)
        except Untranslatable as error:
            refuse(layer.place, str(error))

    def _translate(
        self, layer: Layer, args: list[Any], kwargs: dict[str, Any], training: bool | None
    ) -> list[Value]:
        if layer.is_operation:
            args, kwargs = map_leaves(
                lambda each: each.node if isinstance(each, Value) else each, [args, kwargs]
            )
            return [Value(each) for each in translate_operation(self._nodes, layer, args, kwargs)]
        asked = kwargs.pop("training", None)
        if asked:
            raise Untranslatable("is called with `training`=True, but lockstep predicts without")
        # Keras 3 overrides this argument when the model trains.
        if asked is not None and self._version == 2:
            training = False
        if layer.known_kind == "TimeDistributed":
            return [self._time_distributed(layer, args, kwargs, training)]
        if layer.graph is None:
            return ComposedCall(self._nodes, self._version, layer, training).results(args, kwargs)

        given = args[0] if args else kwargs.pop("inputs")
        masks = kwargs.pop("mask", None)
        if len(args) > 1 or any(each is not None for each in kwargs.values()):
            raise Untranslatable("is called with more than its inputs, which is not supported")
        inputs = _in_order(given, layer.graph)
        if len(inputs) != len(layer.graph.inputs):
            raise Untranslatable(f"is called on {len(inputs)} tensors, {NOT_SEQUENTIAL}")
        for each, mask in zip(inputs, _in_order(masks, layer.graph), strict=False):
            if mask is not None:
                each.mask = mask.node
        return self._run(layer.graph, inputs, training)

    def _time_distributed(
        self, layer: Layer, args: list[Any], kwargs: dict[str, Any], training: bool | None
    ) -> Value:
        (x,) = inputs_of(args, kwargs)
        if isinstance(mask := kwargs.pop("mask", None), Value):
            x = Value(x.node, truth(self._nodes, mask.node))
        check_no_arguments(args, kwargs)

        def apply(inner: Layer, step: Value) -> Value:
            result, *others = self._call(inner, [step], {}, training)
            if others:
                raise Untranslatable("is not supported around a layer with several results")
            return result

        return time_distributed(self._nodes, self._version, layer, x, apply)

    def _used(self) -> list[Node]:
        needed = set(self.outputs)
        for node in reversed(self._nodes.all):
            if node in needed:
                needed.update(node.inputs)
        return [node for node in self._nodes.all if node in needed]

    def _first_division(self, used: Sequence[Node], source: Node) -> Node | None:
        first, *others = (node for node in used if source in node.inputs)
        if others or first.kind != "rescaling" or first in self.outputs:
            return None
        return first if first.keys["offset"] == 0 and first.keys["scale"] > 0 else None

    def _written(self, used: Sequence[Node], inputs: Sequence[Node]) -> list[Choice]:
        counts: collections.Counter[str] = collections.Counter()
        taken = set(self.names.values())
        owners: dict[Hashable, str] = {}
        layers: list[Choice] = []
        is_chain = len(inputs) == len(self.outputs) == 1
        for before, node in zip([inputs[0], *used], used, strict=False):
            name = ""
            while not name or name in taken:
                name = f"{node.kind}_{counts[node.kind]}" if counts[node.kind] else node.kind
                counts[node.kind] += 1
            self.names[node] = name
            layer: Choice = {node.kind: node.keys, "name": name}
            if node.inputs and (node.inputs != [before] or not (layers or len(inputs) == 1)):
                layer["input"] = [self.names[each] for each in node.inputs]
            if node.owner in owners:
                layer["same_weights_as"] = owners[node.owner]
            else:
                owners |= {} if node.owner is None else {node.owner: name}
                layer |= {} if node.trainable else {"trainable": False}
                self.weights |= {f"{name}/{key}": each for key, each in node.weights.items()}
            is_chain = is_chain and not {"input", "same_weights_as"} & set(layer)
            layers.append(layer)
        # A job names the layers of a chain in the same way by itself.
        for layer in layers if is_chain else ():
            del layer["name"]
        return layers


def _in_order(given: Any, graph: Graph) -> list[Any]:
    """A nested model's inputs, or their masks."""
    if isinstance(given, Mapping) and set(graph.input_names) <= set(given):
        return [given[name] for name in graph.input_names or given]
    return list(leaves(given))
