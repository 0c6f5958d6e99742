"""Translates one use of a layer: its weights, its arguments, and what it does with masks.

Keras has a mask beside a tensor, and lockstep has one beside a layer's output. The two follow the
same rules in the common cases. Where they part, as after attention in Keras 3 or after a merge in
Keras 2, the job gets the layers that give it Keras's mask.
"""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from lockstep._keras.described import Layer, Weight, is_state, leaves, refuse, weight_names
from lockstep._keras.translate.layers import MERGES, translate_layer
from lockstep._keras.translate.nodes import Node, Nodes, Untranslatable
from lockstep._keras.translate.operations import truth
from lockstep._keras.translate.options import decimal

_KEEPS_MASK = (
    *("activation", "dense", "dropout", "spatial_dropout1d", "spatial_dropout2d"),
    *("layer_normalization", "batch_normalization", "group_normalization", "unit_normalization"),
)
_ATTENTION_ARGUMENTS = ("query", "value", "key")
_MORE_THAN_INPUT = "is called with more than its input, which is not supported"


@dataclasses.dataclass(eq=False)
class Value:
    """A tensor of Keras's."""

    node: Node
    # The mask that Keras has beside it. The node's own may differ.
    mask: Node | None = None


def inputs_of(args: Sequence[Any], kwargs: dict[str, Any], several: bool = False) -> list[Value]:
    """The tensors in a call's first argument, which it pops if that has a keyword."""
    first = args[0] if args else kwargs.pop("sequences", None) or kwargs.pop("inputs")
    inputs = list(leaves(first))
    if not all(isinstance(each, Value) for each in inputs):
        raise Untranslatable("is called on a constant; use an operator, such as x + constant")
    if len(inputs) > 1 and not several:
        raise Untranslatable(_MORE_THAN_INPUT)
    return inputs


def check_no_arguments(args: Sequence[Any], kwargs: dict[str, Any]) -> None:
    """Refuses those after the first that are set."""
    if any(each is not None for each in args[1:]):
        raise Untranslatable(_MORE_THAN_INPUT)
    for key, value in kwargs.items():
        if any(each is not None and each is not False for each in leaves(value)):
            raise Untranslatable(f"is called with `{key}`, which is not supported")


def weights_of(layer: Layer) -> dict[str, Weight]:
    names = weight_names(layer)
    if len(names) != len(layer.weights):
        raise Untranslatable(f"has {len(layer.weights)} weights, and should have {names}")
    if len(_trainable_states(layer)) > 1:
        raise Untranslatable("is frozen in part; freeze all its weights or none")
    return dict(zip(names, layer.weights, strict=True))


def _trainable_states(layer: Layer) -> set[bool]:
    pairs = zip(weight_names(layer), layer.weights, strict=True)
    states = {each.trainable for name, each in pairs if not is_state(name)}
    return states | ({layer.trainable} if layer.kind == "BatchNormalization" else set())


class LayerCall:
    def __init__(self, nodes: Nodes, version: int, layer: Layer, training: bool | None) -> None:
        """`training` is False if the layer predicts even while the model trains."""
        self._nodes = nodes
        self._version = version
        self._layer = layer
        self._training = training
        # Not the layer, which may be a copy with other options.
        self._owner = tuple(layer.weights)

    def result(self, args: Sequence[Any], kwargs: dict[str, Any]) -> Value:
        layer = self._layer
        if layer.known_kind == "MultiHeadAttention":
            kwargs = dict(zip(_ATTENTION_ARGUMENTS, args, strict=False)) | kwargs
            args = [kwargs.pop("query"), *args[3:]]
        inputs = inputs_of(args, kwargs, several=True)
        x = inputs[0]
        ((kind, keys),) = translate_layer(layer, layer.place, len(x.node.shape)).items()
        is_merge = kind in (*MERGES, "concatenate", "dot")
        if len(inputs) > 1 and not is_merge:
            raise Untranslatable(_MORE_THAN_INPUT)

        if kind == "multi_head_attention":
            result = self._attention(keys, x, kwargs)
        elif is_merge:
            result = self._merge(kind, keys, inputs)
        else:
            given = kwargs.pop("mask", None)
            mask = truth(self._nodes, given.node) if isinstance(given, Value) else x.mask
            result = self._single(kind, keys, x.node, mask)
        check_no_arguments(args, kwargs)
        return result

    def _add(self, kind: str, keys: dict[str, Any], inputs: Sequence[Node], **rest: Any) -> Node:
        weights, states = weights_of(self._layer), _trainable_states(self._layer)
        if weights:
            rest |= {"weights": weights, "owner": self._owner, "trainable": False not in states}
        if False in states and self._version == 3:
            keys = _without_penalties(keys)
        return self._nodes.layer(kind, keys, inputs, **rest)

    def _single(self, kind: str, keys: dict[str, Any], x: Node, mask: Node | None) -> Value:
        nodes = self._nodes
        if kind in ("rescaling", "normalization"):
            node = self._rescaling(keys, x) if kind == "rescaling" else self._normalization(keys, x)
            return Value(node, mask if self._version == 3 else None)
        if kind in ("embedding", "masking"):
            return self._new_mask(kind, keys, x)
        if kind in ("lstm", "gru", "bidirectional"):
            return self._recurrent(kind, keys, nodes.with_mask(x, mask))
        if kind == "global_average_pooling1d":
            x = nodes.with_mask(x, mask)
        if "dropout" in kind and self._training is False:
            keys = {"rate": 0}
        if mask is not None and (
            self._layer.kind == "Softmax" or (kind == "group_normalization" and self._version == 2)
        ):
            raise Untranslatable("is given a mask, which is not supported; give it x * 1")
        if kind == "batch_normalization" and self._layer.trainable:
            if self._training is False:
                return Value(self._on_moving_averages(keys, x), mask)
            if mask is not None and x.mask is not mask:
                raise Untranslatable(
                    "is given a mask that its input has lost, which is not supported; use "
                    "LayerNormalization"
                )
            x = nodes.with_mask(x, mask)

        # Keras 2's hard_sigmoid has a slope of 1/5, and that of Keras 3 and of a job has 1/6.
        activation = keys if kind == "activation" else keys.get("activation", {})
        steeper = self._version == 2 and "hard_sigmoid" in activation
        if steeper:
            keys = {"linear": {}} if kind == "activation" else keys | {"activation": {"linear": {}}}
        node = self._add(kind, keys, [x], mask=x.mask if kind in _KEEPS_MASK else None)
        if steeper:
            node = nodes.activation(nodes.math("multiply", node, 1.2), {"hard_sigmoid": {}})
        keeps = kind in _KEEPS_MASK and (self._version, self._layer.kind) != (2, "Identity")
        return Value(node, mask if keeps else None)

    def _new_mask(self, kind: str, keys: dict[str, Any], x: Node) -> Value:
        nodes, mask = self._nodes, None
        if kind == "masking":
            mask = nodes.reduce("max", nodes.not_equal(x, keys["mask_value"]), [len(x.shape) - 1])
        elif keys.get("mask_zero"):
            mask = nodes.not_equal(x, 0)
        if x.shape:
            return Value(self._add(kind, keys, [x], mask=mask), mask)
        # The job has one id in a list, where Keras has it alone.
        node = self._add(kind, keys, [x], shape=(1, keys["output_dim"]))
        return Value(nodes.reshape(node, node.shape[1:]), mask)

    def _recurrent(self, kind: str, keys: dict[str, Any], x: Node) -> Value:
        inner = next(iter(keys.values())) if kind == "bidirectional" else keys
        mask = x.mask if inner["return_sequences"] else None
        if mask is not None and self._layer.options.get("zero_output_for_mask"):
            raise Untranslatable("zero_output_for_mask=True is not supported")
        return Value(self._add(kind, keys, [x], mask=mask), mask)

    def _on_moving_averages(self, keys: dict[str, Any], x: Node) -> Node:
        """A frozen normalization, and then a convolution of width 1 that trains gamma and beta."""
        nodes, weights = self._nodes, weights_of(self._layer)
        if not keys["scale"] or keys["axis"] not in (-1, len(x.shape)):
            raise Untranslatable("with training=False, it needs scale=True and the last axis")
        frozen = nodes.layer(
            "batch_normalization",
            {"epsilon": keys["epsilon"], "center": False, "scale": False},
            [x],
            weights={name: each for name, each in weights.items() if is_state(name)},
            owner=self._owner,
            trainable=False,
        )
        gamma = weights["gamma"]
        own = {"kernel": dataclasses.replace(gamma, value=gamma.value.reshape(1, -1, 1))}
        own |= {"bias": weights["beta"]} if keys["center"] else {}
        options = {"kernel_size": 1, "padding": "valid", "use_bias": keys["center"]}
        for key, name in (("depthwise", "gamma"), ("bias", "beta")):
            if f"{name}_regularizer" in keys:
                options[f"{key}_regularizer"] = keys[f"{name}_regularizer"]
        steps = nodes.reshape(frozen, (None, x.shape[-1]))
        scaled = nodes.layer(
            "depthwise_conv1d",
            options,
            [steps],
            weights=own,
            owner=gamma,
            trainable=gamma.trainable,
        )
        return nodes.reshape(scaled, x.shape)

    def _rescaling(self, keys: dict[str, Any], x: Node) -> Node:
        nodes = self._nodes
        scale, offset = (np.asarray(keys.get(key, 0), np.float64) for key in ("scale", "offset"))
        if scale.ndim == offset.ndim == 0:
            own = {"scale": float(scale), "offset": float(offset)}
            return nodes.layer("rescaling", own, [x], mask=x.mask)
        scale, offset = (each[0] if each.ndim > len(x.shape) else each for each in (scale, offset))
        return nodes.math("add", nodes.math("multiply", x, scale), offset)

    def _normalization(self, keys: dict[str, Any], x: Node) -> Node:
        nodes = self._nodes
        keys = {name: each.value for name, each in weights_of(self._layer).items()} | keys
        rank = len(x.shape)
        kept = [] if keys["axis"] is None else [a % (rank + 1) - 1 for a in np.ravel(keys["axis"])]
        if -1 in kept:
            raise Untranslatable("keeps the batch's axis, which is not supported; use axis=None")
        mean, variance = np.broadcast_arrays(np.float32(keys["mean"]), np.float32(keys["variance"]))
        if mean.size == 1 or kept == [rank - 1]:
            lists = {"mean": mean.ravel(), "variance": variance.ravel()}
            return nodes.layer(
                "normalization",
                {name: list(map(decimal, each)) for name, each in lists.items()}
                | {"invert": bool(keys.get("invert"))},
                [x],
                mask=x.mask,
                weights={name: Weight(each) for name, each in lists.items()},
            )
        shape = [1] * rank
        for place, size in zip(sorted(kept, reverse=True), reversed(mean.shape), strict=False):
            shape[place] = size
        mean, spread = mean.reshape(shape), np.maximum(np.sqrt(variance), 1e-7).reshape(shape)
        if keys.get("invert"):
            return nodes.math("add", nodes.math("multiply", x, spread), mean)
        return nodes.math("divide", nodes.math("subtract", x, mean), spread)

    def _merge(self, kind: str, keys: dict[str, Any], inputs: Sequence[Value]) -> Value:
        nodes = self._nodes
        masks = [each.mask for each in inputs if each.mask is not None]
        mask = None
        if masks and kind == "concatenate":
            # In Keras 3, an input without a mask then keeps every step.
            is_last = keys["axis"] in (-1, len(inputs[0].node.shape))
            if self._version == 2 or not is_last or len(masks) == len(inputs):
                mask = self._concatenated_masks(keys["axis"], inputs)
        elif masks and kind != "dot" and self._version == 2:
            mask = functools.reduce(functools.partial(nodes.math, "minimum"), masks)
        elif len(masks) == len(inputs) and kind != "dot":
            mask = functools.reduce(functools.partial(nodes.math, "maximum"), masks)

        if self._version == 3 and all(each.mask in (None, each.node.mask) for each in inputs):
            parts = [nodes.with_mask(each.node, each.mask) for each in inputs]
            return Value(self._add(kind, keys, parts, mask=mask), mask)
        if self._version == 3 and kind in ("multiply", "maximum", "minimum"):
            raise Untranslatable("is not supported with this mask; use an operator, such as x * y")
        parts = [nodes.with_mask(each.node, None) for each in inputs]
        return Value(self._add(kind, keys, parts), mask)

    def _concatenated_masks(self, axis: int, inputs: Sequence[Value]) -> Node:
        """The very steps that Keras takes, so that it is the node which those give too."""
        nodes, rank = self._nodes, len(inputs[0].node.shape)
        parts = [
            nodes.filled(each.node, 1)
            if each.mask is None
            else nodes.math(
                "maximum", nodes.expand(each.mask, rank - 1), nodes.filled(each.node, 0)
            )
            for each in inputs
        ]
        joined = nodes.concatenate(parts, axis % (rank + 1) - 1)
        return nodes.reduce("max" if self._version == 3 else "min", joined, [rank - 1])

    def _attention(self, keys: dict[str, Any], query: Value, kwargs: dict[str, Any]) -> Value:
        nodes, place = self._nodes, self._layer.place
        value = kwargs.pop("value")
        given = [query, value, kwargs.pop("key", None) or value]
        masks = [each.mask for each in given]
        for index, name in enumerate(_ATTENTION_ARGUMENTS):
            # Keras 3 overwrites the query's.
            if isinstance(own := kwargs.pop(f"{name}_mask", None), Value) and index > 0:
                masks[index] = truth(nodes, own.node)
        keys["use_causal_mask"] = bool(kwargs.pop("use_causal_mask", False))
        # The network refuses any use of the scores.
        kwargs.pop("return_attention_scores", None)
        if self._training is False:
            keys["dropout"] = 0

        allowed = kwargs.pop("attention_mask", None)
        if allowed is not None:
            if not isinstance(allowed, Value) and np.ndim(allowed) == 3 and len(allowed) == 1:
                allowed = allowed[0]
            allowed = allowed.node if isinstance(allowed, Value) else nodes.constant(allowed)
            if len(allowed.shape) == 3 and allowed.shape[0] == 1:
                allowed = nodes.reshape(allowed, allowed.shape[1:])
            if len(allowed.shape) != 2:
                refuse(place, "needs its attention_mask to be [rows, queries or 1, keys]")
        inputs = []
        for index, (each, mask) in enumerate(zip(given, masks, strict=True)):
            if mask is not None and each.node.mask is not mask:
                spread = nodes.expand(mask, 1 if index == 0 else 0)
                allowed = spread if allowed is None else nodes.math("multiply", allowed, spread)
                mask = None
            inputs.append(nodes.with_mask(each.node, mask))
        if allowed is not None and allowed.shape[1] == 1:
            keys_in_a_row = nodes.permute(nodes.slice(inputs[2], 1, slice(0, 1)), [1, 0])
            allowed = nodes.math("multiply", allowed, nodes.filled(keys_in_a_row, 1))
        inputs += [] if allowed is None else [allowed]
        node = self._add("multi_head_attention", keys, inputs, mask=inputs[0].mask)
        if self._version == 3:
            # Keras 3 takes the masks off the tensors that it is given, for all their later uses.
            for each in given:
                each.mask = None
        return Value(node, masks[0])


def _without_penalties(keys: dict[str, Any]) -> dict[str, Any]:
    """Keras 3 does not count those of frozen weights."""
    return {
        key: _without_penalties(each) if key in ("lstm", "gru") else each
        for key, each in keys.items()
        if not key.endswith("_regularizer")
    }
