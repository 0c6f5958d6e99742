"""Translates TimeDistributed, which applies a layer or a model to each step."""

from collections.abc import Callable, Iterator

import numpy as np

from lockstep._keras.described import Layer
from lockstep._keras.translate.activations import ACTIVATION_LAYERS, layer_options
from lockstep._keras.translate.calls import Value
from lockstep._keras.translate.nodes import Nodes, Untranslatable

Apply = Callable[[Layer, Value], Value]


def time_distributed(nodes: Nodes, version: int, layer: Layer, x: Value, apply: Apply) -> Value:
    """`apply` translates one call of a layer or a nested model."""
    options = layer_options(layer, layer.place)
    inner: Layer = options.take("layer")
    options.finish()
    if whole := _for_all_steps(inner, version, len(x.node.shape)):
        for each in whole:
            x = Value(apply(each, x).node, x.mask)
        return x

    if x.mask is not None:
        raise Untranslatable(f"is not supported around {inner.kind} with a mask; remove mask_zero")
    if (count := x.node.shape[0]) is None:
        raise Untranslatable("needs its input's sizes; give them to keras.Input")
    if version == 2 and any(e.kind == "BatchNormalization" and e.trainable for e in _within(inner)):
        raise Untranslatable(
            "is not supported around a model that trains a BatchNormalization; freeze that layer, "
            "or wrap each layer by itself"
        )
    steps = [apply(inner, Value(nodes.step(x.node, index))) for index in range(count)]
    if steps[0].mask is not None:
        raise Untranslatable("is not supported around a layer whose result has a mask")
    return Value(nodes.stack([each.node for each in steps]))


def _within(layer: Layer) -> Iterator[Layer]:
    yield layer
    inner = [call.layer for call in layer.graph.calls()] if layer.graph else []
    for each in (*inner, layer.options.get("layer")):
        if isinstance(each, Layer):
            yield from _within(each)


def _for_all_steps(layer: Layer, version: int, rank: int) -> list[Layer] | None:
    """Layers that do the same to the whole sequence at once, if there are such."""
    if layer.graph and layer.kind == "Sequential":
        inner = [call.layer for call in layer.graph.calls() if call.layer]
        parts = [_for_all_steps(each, version, rank) for each in inner]
        return None if None in parts else [each for part in parts for each in part or ()]
    kind = layer.known_kind
    if kind in ("Softmax", "LayerNormalization", "BatchNormalization"):
        # Keras 3 takes a batch's statistics in each step apart, and Keras 2 in all together.
        is_apart = kind == "BatchNormalization" and version == 3 and layer.trainable
        axes = [axis % rank + 1 for axis in np.ravel(layer.options["axis"]).tolist()]
        return None if is_apart else [layer.with_options(axis=axes)]
    is_plain_dropout = kind == "Dropout" and layer.options.get("noise_shape") is None
    return [layer] if kind in ("Dense", *ACTIVATION_LAYERS) or is_plain_dropout else None
