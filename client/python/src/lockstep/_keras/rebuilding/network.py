"""Calls Keras's layers and operations in the way that a job's layers are wired."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from keras import ops

from lockstep._data.tables import Array
from lockstep._errors import BadInputError
from lockstep._keras.rebuilding.layers import (
    activate,
    activation_layer,
    activation_of,
    keras_layer,
    mask_of,
    new_layer,
    variables,
    with_mask,
)
from lockstep._keras.rebuilding.wiring import Wired, Wiring, kind_of
from lockstep._keras.translate.layers import MERGES
from lockstep._ports import features_of, text_of
from lockstep._proto import layers_pb2, plan_pb2

# Where one of these changes nothing, Keras gives back the very tensor, which still has its mask.
_MAY_DO_NOTHING = ("reshape", "permute", "slice", "cropping", "up_sampling", "zero_padding")


class KerasNetwork:
    """`tensors` has each layer's output, and `variables` the weights by their names in a file."""

    def __init__(
        self,
        wiring: Wiring,
        encoding: plan_pb2.Encoding,
        weights: Mapping[str, Array],
        inputs: Sequence[Any],
        split: set[Wired],
    ) -> None:
        """The layers in `split` get their activation as a layer of its own."""
        self._wiring = wiring
        self._encoding = encoding
        self._weights = weights
        self._split = split
        self._layers: dict[str, Any] = {}
        self.tensors = dict(zip(wiring.inputs, inputs, strict=True))
        self.before_activation: dict[Wired, Any] = {}
        self.variables: dict[str, Any] = {}
        for wired in wiring.layers:
            self.tensors[wired] = self.call(wired, [self.tensors[each] for each in wired.inputs])

    def call(self, wired: Wired, inputs: Sequence[Any]) -> Any:
        kind, spec = wired.kind, wired.options
        assert wired.spec is not None
        if (activation := activation_of(wired.spec)) is not None:
            return self._activated(wired, activation, inputs[0])
        if kind.startswith(_MAY_DO_NOTHING) and mask_of(inputs[0]) is not None:
            inputs = [inputs[0] * 1.0]
        if kind in _OPERATIONS:
            return _OPERATIONS[kind](spec, *inputs)
        match kind:
            case "constant":
                return self._constant(spec)
            case "embedding":
                return self._embedding(wired, inputs[0])
            case "position_embedding":
                return self._positions(wired, inputs[0])
            case "multi_head_attention":
                layer = self._layer(wired, "", lambda name: keras_layer(kind, spec, name))
                return self._attend(wired, "", layer, inputs, spec.use_causal_mask)
            case "transformer_encoder":
                return self._transformer(wired, inputs[0])
            case "softmax":
                return self._softmax(wired, inputs[0])
            case "identity":
                return new_layer("Identity", name=self._name(wired))(inputs[0])
            case "residual":
                return new_layer("Add", name=self._name(wired))(list(inputs))
        is_merge = kind in (*MERGES, "concatenate", "dot")
        x = list(inputs) if is_merge else inputs[0]
        return self._apply(wired, "", lambda name: keras_layer(kind, spec, name), x)

    def _name(self, wired: Wired, part: str = "") -> str:
        """A layer that is made again for a classifier's logits needs another."""
        is_first = not part and wired not in self.tensors
        return wired.name if is_first else self._wiring.new_name(f"{wired.name}_{part or 'again'}")

    def _layer(self, wired: Wired, part: str, make: Callable[[str], Any]) -> Any:
        """Makes a Keras layer, or finds the one that `wired` shares its weights with."""
        key = ((wired.owner or wired).name + "/" + part).rstrip("/")
        if key not in self._layers:
            self._layers[key] = make(self._name(wired, part))
            self._layers[key].trainable = wired.trainable
        elif wired.owner and _settings(wired) != _settings(wired.owner):
            raise BadInputError(
                f"to_keras: {wired.name} has the weights of {wired.owner.name} but other options, "
                "which Keras cannot express; export the model to ONNX"
            )
        return self._layers[key]

    def _note_variables(self, wired: Wired, part: str, layer: Any) -> None:
        self.variables |= variables(layer, f"{(wired.owner or wired).name}/{part}".rstrip("/"))

    def _apply(self, wired: Wired, part: str, make: Callable[[str], Any], x: Any) -> Any:
        layer = self._layer(wired, part, make)
        y = layer(x)
        self._note_variables(wired, part, layer)
        return y

    def _activated(self, wired: Wired, activation: layers_pb2.Activation, x: Any) -> Any:
        kind, spec, name = wired.kind, wired.options, kind_of(activation)
        if not hasattr(spec, "activation"):
            self.before_activation[wired] = x
            return activate(activation, x, self._name(wired))
        # Layers that share their weights may still differ in their activations.
        family = [w for w in self._wiring.layers if (w.owner or w) is (wired.owner or wired)]
        is_apart = activation.gelu.approximate or any(
            each in self._split or each.options.activation != activation for each in family
        )
        has_options = name in ("leaky_relu", "elu") or activation.relu.ListFields()
        own = None if is_apart else activation_layer(activation) if has_options else name
        y = self._apply(wired, "", lambda name: keras_layer(kind, spec, name, activation=own), x)
        self.before_activation[wired] = y
        return activate(activation, y, self._name(wired, name)) if is_apart else y

    def _softmax(self, wired: Wired, x: Any) -> Any:
        """Keras's layer cannot take the mask of a sequence."""
        layer, mask = (
            new_layer("Softmax", axis=wired.options.axis, name=self._name(wired)),
            mask_of(x),
        )
        if mask is None:
            return layer(x)
        is_last = wired.options.axis == len(x.shape) - 1
        lowest = float(np.finfo(np.float32).min)
        x = x * 1.0 if is_last else ops.where(ops.expand_dims(mask, -1), x, lowest)
        return with_mask(layer(x), mask)

    def _constant(self, spec: layers_pb2.ConstantTensor) -> Any:
        """Every value in Keras has the batch's axis, which this takes from the first input."""
        shape = tuple(spec.shape) or (len(spec.value),)
        first = self.tensors[self._wiring.inputs[0]]
        rows = ops.zeros_like(first[(slice(None), *[0] * (len(first.shape) - 1))])
        values = np.resize(np.array(spec.value, np.float32), shape)
        return ops.add(ops.reshape(rows, (-1, *[1] * len(shape))), values)

    def _embedding(self, wired: Wired, x: Any) -> Any:
        spec, source = wired.options, wired.inputs[0]
        rows = len(self._weights[f"{(wired.owner or wired).name}/embeddings"])

        def embed(ids: Any) -> Any:
            return self._apply(
                wired, "", lambda name: keras_layer("embedding", spec, name, input_dim=rows), ids
            )

        if source not in self._wiring.inputs:
            return embed(x)
        index = self._wiring.inputs.index(source)
        columns = [each.ids for each in features_of(self._encoding, index) if each.HasField("ids")]
        if columns and rows > 2**24:
            raise BadInputError(
                f"to_keras: the table of {wired.name} has over {2**24:,} rows, which Keras's "
                "float32 inputs cannot tell apart; use predict"
            )
        if columns:
            y = embed(ops.maximum(x, 0) if columns[0].bag else x)
            if columns[0].bag:
                present = ops.expand_dims(ops.cast(ops.greater_equal(x, 0), "float32"), -1)
                y = ops.sum(y * present, axis=-2)
                if spec.combiner == layers_pb2.Embedding.COMBINER_MEAN:
                    y = y / ops.maximum(ops.sum(present, axis=-2), 1)
            return ops.squeeze(y, -2) if len(columns) == 1 and len(y.shape) > 2 else y
        text, width = text_of(self._encoding, index), math.prod(x.shape[1:])
        if not text.length or x.shape[1:] == (text.length,):
            return embed(x)
        # The values that come after a text's ids follow each word's embedding.
        row = ops.reshape(x, (-1, width))
        words = embed(row[:, : text.length])
        if width == text.length:
            return words
        others = new_layer("RepeatVector", n=text.length)(row[:, text.length :])
        return with_mask(ops.concatenate([words, others], -1), mask_of(words))

    def _positions(self, wired: Wired, x: Any) -> Any:
        rows, width = self._weights[f"{(wired.owner or wired).name}/embeddings"].shape
        positions = ops.zeros_like(x[:, :, 0]) + np.arange(x.shape[1], dtype=np.float32)
        options = {"input_dim": rows, "output_dim": width}
        table = self._apply(
            wired, "", lambda name: new_layer("Embedding", name=name, **options), positions
        )
        return with_mask(x + table, mask_of(x))

    def _attend(
        self, wired: Wired, part: str, layer: Any, inputs: Sequence[Any], causal: bool
    ) -> Any:
        # Keras takes the masks off the tensors that attention is given, so it gets copies.
        copies = {id(x): _as_steps(x) for x in inputs[:3]}
        given = [copies[id(x)] for x in inputs[:3]]
        query, value, key = (given[min(index, len(given) - 1)] for index in range(3))
        more: dict[str, Any] = {"use_causal_mask": True} if causal else {}
        if key is not value:
            more["key"] = key
        if len(inputs) == 4:
            allowed = ops.not_equal(inputs[3], 0)
            more["attention_mask"] = allowed[:, None] if len(allowed.shape) == 2 else allowed
        # On JAX, Keras takes a value_dim of its own only if it is asked for the scores too.
        if layer.value_dim != layer.key_dim:
            y, _ = layer(query, value, return_attention_scores=True, **more)
        else:
            y = layer(query, value, **more)
        self._note_variables(wired, part, layer)
        shape = inputs[0].shape
        return y if len(shape) == 3 else ops.reshape(y, (-1, *shape[1:-1], y.shape[-1]))

    def _transformer(self, wired: Wired, x: Any) -> Any:
        spec, width = wired.options, x.shape[-1]

        def part(name: str, class_name: str, y: Any, **options: Any) -> Any:
            return self._apply(wired, name, lambda n: new_layer(class_name, name=n, **options), y)

        def attention(y: Any) -> Any:
            options = {"num_heads": spec.num_heads, "key_dim": width // spec.num_heads}
            layer = self._layer(
                wired,
                "self_attention",
                lambda n: new_layer("MultiHeadAttention", name=n, dropout=spec.dropout, **options),
            )
            return self._attend(wired, "self_attention", layer, [y], spec.use_causal_mask)

        def feedforward(y: Any) -> Any:
            relu = layers_pb2.Activation(relu={})
            y = part("intermediate", "Dense", y, units=spec.intermediate_dim)
            y = activate(spec.activation if spec.HasField("activation") else relu, y)
            return part("output", "Dense", y, units=width)

        for name, branch in (("self_attention", attention), ("feedforward", feedforward)):
            norm = {"class_name": "LayerNormalization", "epsilon": spec.layer_norm_epsilon}
            y = branch(part(f"{name}_norm", y=x, **norm) if spec.normalize_first else x)
            x = new_layer("Add")([x, new_layer("Dropout", rate=spec.dropout)(y)])
            x = x if spec.normalize_first else part(f"{name}_norm", y=x, **norm)
        return x


def _settings(wired: Wired) -> list[tuple[str, Any]]:
    """The options that are part of its Keras layer, and not of one call."""
    apart = (
        "activation",
        "use_causal_mask",
        "combiner",
        "input_dim",
        "_initializer",
        "_regularizer",
    )
    fields = [each for each in wired.options.DESCRIPTOR.fields if not each.name.endswith(apart)]
    return [(each.name, getattr(wired.options, each.name)) for each in fields]


def _as_steps(x: Any) -> Any:
    """The positions of an image count as steps."""
    if len(x.shape) == 3:
        return x if mask_of(x) is None else new_layer("Rescaling", scale=1.0)(x)
    steps = math.prod(x.shape[1:-1])
    mask = None if mask_of(x) is None else ops.reshape(mask_of(x), (-1, steps))
    return with_mask(ops.reshape(x, (-1, steps, x.shape[-1])), mask)


def _math(spec: layers_pb2.Math, *inputs: Any) -> Any:
    rank = max(len(x.shape) for x in inputs)
    inputs = tuple(
        x if len(x.shape) == rank else x[(slice(None), *[None] * (rank - len(x.shape)))]
        for x in inputs
    )
    kind = kind_of(spec)
    if kind == "where":
        return ops.where(ops.not_equal(inputs[0], 0), *inputs[1:])
    result = getattr(ops, kind)(*inputs)
    return ops.cast(result, "float32") if kind in ("less", "equal") else result


def _reduce(spec: layers_pb2.Reduction, x: Any) -> Any:
    axes = getattr(spec, kind_of(spec))
    return getattr(ops, kind_of(spec))(x, axis=list(axes.axis), keepdims=axes.keepdims)


def _slice(spec: layers_pb2.Slice, x: Any) -> Any:
    ends = (getattr(spec, key) if spec.HasField(key) else None for key in ("start", "stop", "step"))
    part = spec.index if spec.HasField("index") else slice(*ends)
    return x[(*[slice(None)] * (spec.axis % len(x.shape)), part)]


_OPERATIONS: dict[str, Callable[..., Any]] = {"math": _math, "reduce": _reduce, "slice": _slice}
