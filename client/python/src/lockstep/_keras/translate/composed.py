"""Translates the layers and options that a job lacks into several layers that it has.

Each rule takes the layer's inputs, and pops from `kwargs` the arguments that it understands.
"""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from lockstep._keras.described import Described, Layer, Weight, leaves, weight_names
from lockstep._keras.translate.activations import layer_options
from lockstep._keras.translate.calls import (
    LayerCall,
    Value,
    check_no_arguments,
    inputs_of,
    weights_of,
)
from lockstep._keras.translate.layers import penalty
from lockstep._keras.translate.nodes import Node, Nodes, Untranslatable
from lockstep._keras.translate.operations import matmul, truth
from lockstep._keras.translate.options import Choice, as_written

_Rule = Callable[[list[Value], dict[str, Any]], list[Value]]
_MERGE_MODES = {"sum": "add", "mul": "multiply", "ave": "add"}


class ComposedCall:
    def __init__(self, nodes: Nodes, version: int, layer: Layer, training: bool | None) -> None:
        """`training` is False if the layer predicts even while the model trains."""
        self._nodes = nodes
        self._version = version
        self._layer = layer
        self._training = training

    def results(self, args: Sequence[Any], kwargs: dict[str, Any]) -> list[Value]:
        """A layer that a job has as it is goes to `LayerCall`."""
        if (rule := self._rule()) is None:
            return [self._call(self._layer, args, kwargs)]
        inputs = inputs_of(args, kwargs, several=rule in (self._attention, self._scaled_residual))
        for index, mask in enumerate(leaves(kwargs.pop("mask", None))):
            if isinstance(mask, Value):
                inputs[index] = Value(inputs[index].node, truth(self._nodes, mask.node))
        results = rule(inputs, kwargs)
        check_no_arguments(args, kwargs)
        return results

    def _rule(self) -> _Rule | None:
        """It depends only on the layer, so that all its calls have the same weights."""
        options = self._layer.options
        match self._layer.known_kind:
            case "Attention" | "AdditiveAttention":
                return self._attention
            case "PReLU":
                return self._prelu
            case "LayerScale":
                return self._layer_scale
            case "CustomScaleLayer":
                return self._scaled_residual
            case "CategoryEncoding":
                return self._category_encoding
            case "Dropout" if options.get("noise_shape") is not None:
                return self._shaped_dropout
            case "LSTM" | "GRU" if options.get("dropout") or options.get("go_backwards"):
                return self._one_way
            case "Bidirectional" if options["merge_mode"] != "concat" or any(
                way.options.get("dropout") for way in _ways(self._layer)
            ):
                return self._both_ways
        return self._channels_first if options.get("data_format") == "channels_first" else None

    def _call(self, layer: Layer, args: Sequence[Any], kwargs: dict[str, Any]) -> Value:
        return LayerCall(self._nodes, self._version, layer, self._training).result(args, kwargs)

    def _dropped(self, kind: str, x: Node, rate: float) -> Node:
        if not rate or self._training is False:
            return x
        return self._nodes.layer(kind, {"rate": as_written(rate)}, [x], mask=x.mask)

    def _parameter(self, weight: Weight, regularizer: Choice | None = None) -> Node:
        """A weight as a value, which is what a dense layer makes of the number 1."""
        nodes, kernel = self._nodes, weight.value.reshape(1, -1)
        keys: Choice = {"units": kernel.size, "use_bias": False}
        if regularizer and (weight.trainable or self._version == 2):
            keys["kernel_regularizer"] = regularizer
        node = nodes.layer(
            "dense",
            keys,
            [nodes.constant([1])],
            weights={"kernel": dataclasses.replace(weight, value=kernel)},
            owner=weight,
            trainable=weight.trainable,
        )
        return nodes.reshape(node, weight.value.shape) if weight.value.ndim > 1 else node

    def _prelu(self, inputs: list[Value], kwargs: dict[str, Any]) -> list[Value]:
        nodes, (x,) = self._nodes, inputs
        options = layer_options(self._layer, self._layer.place)
        regularizer = penalty(options, "alpha_regularizer")
        # The weight's shape tells them.
        options.ignore("shared_axes")
        options.finish()
        alpha = self._parameter(weights_of(self._layer)["alpha"], regularizer)
        above = nodes.activation(x.node, {"relu": {}})
        below = nodes.activation(nodes.math("negative", x.node), {"relu": {}})
        return [Value(nodes.math("subtract", above, nodes.math("multiply", below, alpha)), x.mask)]

    def _layer_scale(self, inputs: list[Value], kwargs: dict[str, Any]) -> list[Value]:
        """A part of keras.applications.ConvNeXt."""
        options = layer_options(self._layer, self._layer.place)
        options.ignore("init_values", "projection_dim")
        options.finish()
        gamma = self._parameter(weights_of(self._layer)["gamma"])
        return [Value(self._nodes.math("multiply", inputs[0].node, gamma))]

    def _scaled_residual(self, inputs: list[Value], kwargs: dict[str, Any]) -> list[Value]:
        """A part of keras.applications.InceptionResNetV2."""
        nodes, (x, branch) = self._nodes, inputs
        options = layer_options(self._layer, self._layer.place)
        scaled = nodes.math("multiply", branch.node, options.take("scale"))
        options.finish()
        return [Value(nodes.math("add", x.node, scaled))]

    def _attention(self, inputs: list[Value], kwargs: dict[str, Any]) -> list[Value]:
        """Returns the result and the scores."""
        nodes, (query, value, key) = self._nodes, [*inputs, inputs[1]][:3]
        if any(len(each.node.shape) != 2 for each in inputs):
            raise Untranslatable(
                "is supported only on sequences; reshape each input to [steps, values]"
            )
        options = layer_options(self._layer, self._layer.place)
        rate = options.take("dropout")
        options.ignore("use_scale", "score_mode")
        is_causal = options.take("causal") or kwargs.get("use_causal_mask")
        options.finish()
        kwargs |= {"use_causal_mask": None, "return_attention_scores": None}

        scores = self._scores(query.node, key.node)
        allowed = None if value.mask is None else nodes.expand(value.mask, 0)
        if is_causal:
            queries, keys = scores.shape
            if queries is None or keys is None:
                raise Untranslatable("needs its input's sizes; give them to keras.Input")
            places = (
                nodes.constant(np.arange(keys)),
                nodes.constant(np.arange(queries)[:, None] + 1),
            )
            past = nodes.math("less", *places)
            allowed = past if allowed is None else nodes.math("minimum", allowed, past)
        if allowed is not None:
            scores = nodes.math("where", allowed, scores, nodes.math("subtract", scores, 1e9))
        shares = self._dropped("dropout", nodes.activation(scores, {"softmax": {}}), rate)
        result = matmul(nodes, shares, value.node)
        return [Value(self._zeroed(result, query.mask), query.mask), Value(shares)]

    def _scores(self, query: Node, key: Node) -> Node:
        nodes, weights = self._nodes, weights_of(self._layer)

        def scaled(x: Node, name: str) -> Node:
            if name not in weights:
                return x
            return nodes.math("multiply", x, self._parameter(weights[name]))

        is_additive = self._layer.kind == "AdditiveAttention"
        if not is_additive and self._layer.options.get("score_mode", "dot") == "dot":
            return scaled(matmul(nodes, query, key, transpose_b=True), "scale")
        pairs = nodes.math("add", nodes.expand(query, 1), nodes.expand(key, 0))
        if is_additive:
            return nodes.reduce("sum", scaled(nodes.activation(pairs, {"tanh": {}}), "scale"), [2])
        terms = nodes.activation(scaled(pairs, "scale"), {"tanh": {}})
        return scaled(nodes.reduce("sum", terms, [2]), "concat_score_weight")

    def _zeroed(self, steps: Node, mask: Node | None) -> Node:
        if mask is None:
            return steps
        return self._nodes.math("where", self._nodes.expand(mask, 1), steps, 0)

    def _category_encoding(self, inputs: list[Value], kwargs: dict[str, Any]) -> list[Value]:
        nodes, x = self._nodes, inputs[0].node
        options = layer_options(self._layer, self._layer.place)
        tokens, mode = np.arange(options.take("num_tokens")), options.take("output_mode")
        options.finish()
        if mode != "one_hot" and len(x.shape) != 1:
            raise Untranslatable(f"with output_mode={mode!r}, it needs a list of ids in each row")
        if x.shape[-1:] != (1,) or mode != "one_hot":
            x = nodes.expand(x, len(x.shape))
        # Keras cuts off an id's fraction.
        hot = nodes.math(
            "subtract", *(nodes.math("less", x, each) for each in (tokens + 1, tokens))
        )
        if mode == "one_hot":
            return [Value(hot)]
        return [Value(nodes.reduce("sum" if mode == "count" else "max", hot, [0]))]

    def _shaped_dropout(self, inputs: list[Value], kwargs: dict[str, Any]) -> list[Value]:
        nodes, (x,) = self._nodes, inputs
        options = layer_options(self._layer, self._layer.place)
        rate, shape = options.take("rate"), tuple(options.take("noise_shape"))
        options.finish()
        if len(shape) != len(x.node.shape) + 1 or shape[0] is not None:
            raise Untranslatable(
                f"noise_shape={shape} is not supported; give it a size for each axis, and None for "
                "the batch's"
            )
        corner = x.node
        for place, size in enumerate(shape[1:]):
            corner = nodes.slice(corner, place, slice(1)) if size == 1 else corner
        factors = self._dropped("dropout", nodes.filled(corner, 1), rate)
        return [Value(nodes.math("multiply", x.node, factors), x.mask)]

    def _channels_first(self, inputs: list[Value], kwargs: dict[str, Any]) -> list[Value]:
        """Kernels have the same shape either way, so only the values need to move."""
        nodes, (x,), rank = self._nodes, inputs, len(inputs[0].node.shape)
        if x.mask is not None:
            raise Untranslatable("data_format='channels_first' is not supported with a mask")
        moved = nodes.permute(x.node, np.roll(range(rank), -1).tolist())
        layer = self._layer.with_options(data_format="channels_last")
        y = self._call(layer, [Value(moved)], {}).node
        return [Value(nodes.permute(y, np.roll(range(len(y.shape)), 1).tolist()))]

    def _one_way(self, inputs: list[Value], kwargs: dict[str, Any]) -> list[Value]:
        (x,), options = inputs, self._layer.options
        y = self._recurrent(self._layer, x, options.get("zero_output_for_mask", False))
        # Keras does not reverse the mask, even where it reverses the steps.
        return [Value(y, x.mask if options["return_sequences"] else None)]

    def _recurrent(self, layer: Layer, x: Value, zeroes: bool) -> Node:
        """The steps come out in the order in which they were read."""
        nodes, node, mask = self._nodes, x.node, x.mask
        if layer.options.get("go_backwards"):
            node, mask = nodes.reversed(node), mask and nodes.reversed(mask)
        # Keras drops the same values in all steps.
        node = self._dropped("spatial_dropout1d", node, layer.options.get("dropout", 0))
        plain = layer.with_options(dropout=0, go_backwards=False, zero_output_for_mask=False)
        y = self._call(plain, [Value(node, mask)], {})
        return self._zeroed(y.node, y.mask) if zeroes else y.node

    def _both_ways(self, inputs: list[Value], kwargs: dict[str, Any]) -> list[Value]:
        """Each way is a layer of its own, and so has its own dropout."""
        nodes, layer, (x,) = self._nodes, self._layer, inputs
        options = layer_options(layer, layer.place)
        mode = options.take("merge_mode")
        options.ignore("layer", "backward_layer")
        options.finish()
        if any(way.known_kind not in ("LSTM", "GRU") for way in _ways(layer)):
            raise Untranslatable("is supported only around LSTM or GRU")
        weights, parts = list(weights_of(layer).values()), []
        for way in _ways(layer):
            count = len(weight_names(way))
            own = Layer(way.kind, way.options, way.defaults, True, layer.name, weights[:count])
            weights = weights[count:]
            parts.append(nodes.with_mask(self._recurrent(own, x, True), None))
        mask = None
        if len(parts[1].shape) == 2:
            parts[1], mask = nodes.reversed(parts[1]), x.mask
        if mode == "concat":
            parts = [nodes.concatenate(parts, len(parts[0].shape) - 1)]
        elif mode is not None:
            merged = nodes.math(_MERGE_MODES[mode], *parts)
            parts = [nodes.math("multiply", merged, 0.5) if mode == "ave" else merged]
        return [Value(each, mask) for each in parts]


def _ways(layer: Layer) -> tuple[Described, Described]:
    """The two layers in a Bidirectional. A file leaves out the second if it is the usual one."""
    forward: Described = layer.options["layer"]
    usual = forward.with_options(go_backwards=not forward.options.get("go_backwards"))
    return forward, layer.options.get("backward_layer") or usual
