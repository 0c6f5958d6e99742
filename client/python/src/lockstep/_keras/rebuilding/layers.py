"""Makes the Keras layer for each of a job's layers that has one."""

from collections.abc import Callable, Sequence
from typing import Any

import keras
import numpy as np

from lockstep._errors import BadInputError
from lockstep._keras.rebuilding.wiring import kind_of
from lockstep._keras.translate.layers import LAYERS
from lockstep._proto import layers_pb2

_CLASSES = {kind: (name, shared) for name, (kind, shared) in LAYERS.items()}
_WITH_CHANNELS = (
    "Conv",
    "Pooling",
    "Flatten",
    "SpatialDropout2D",
    "UpSampling2D",
    "ZeroPadding",
    "Cropping2D",
)
# A job has lists for these, and Keras takes a lone number only as such.
_NEVER_ONE_NUMBER = ("target_shape", "dims")
_UNNAMED = "lockstep_unnamed"


def new_layer(class_name: str, **options: Any) -> Any:
    """Keras's global settings must not change what the layer computes."""
    if any(word in class_name for word in _WITH_CHANNELS):
        options["data_format"] = "channels_last"
    options["name"] = options.get("name") or _UNNAMED
    return getattr(keras.layers, class_name)(dtype="float32", **options)


def _operations_before(outputs: Sequence[Any]) -> list[Any]:
    """The layers and operations that lead to `outputs`, each once."""
    found, seen, tensors = {}, set(), list(outputs)
    while tensors:
        operation, index, _ = tensors.pop()._keras_history
        if (id(operation), index) in seen:
            continue
        seen.add((id(operation), index))
        tensors += operation._inbound_nodes[index].input_tensors
        found[id(operation)] = operation
    return list(found.values())


def name_the_rest(outputs: Sequence[Any], new_name: Callable[[str], str]) -> None:
    """Names the operations and the unnamed layers. Keras's own names could clash with a job's."""
    for operation in _operations_before(outputs):
        if operation.name == _UNNAMED or not isinstance(operation, keras.Layer):
            operation.name = new_name(f"{type(operation).__name__.lower()}_op")


def with_names(
    outputs: Sequence[Any], names: Sequence[str], new_name: Callable[[str], str]
) -> list[Any]:
    """Keras calls an output by its last layer, so that takes the name from any other layer.

    Only an input keeps such a name. `new_name` must give none of `names`.
    """
    names = list(names)
    for operation in _operations_before(outputs):
        if operation.name in names and isinstance(operation, keras.layers.InputLayer):
            names[names.index(operation.name)] = new_name(f"{operation.name}_output")
        elif operation.name in names:
            operation.name = new_name(f"{operation.name}_layer")
    named = []
    for y, name in zip(outputs, names, strict=True):
        last = y._keras_history[0]
        is_own = (
            isinstance(last, keras.Layer)
            and not isinstance(last, keras.layers.InputLayer)
            and sum(each._keras_history[0] is last for each in outputs) == 1
        )
        if name and not is_own:
            y = new_layer("Identity", name=name)(y)
        elif name:
            last.name = name
        named.append(y)
    return named


def activation_of(spec: layers_pb2.Layer) -> layers_pb2.Activation | None:
    """The activation that a layer is, or ends in. None if it has no such option."""
    kind = kind_of(spec)
    options = getattr(spec, kind)
    if kind == "activation":
        return spec.activation
    if kind == "softmax":
        return layers_pb2.Activation(softmax={}) if options.axis == -1 else None
    if kind in layers_pb2.Activation.DESCRIPTOR.fields_by_name:
        activation = layers_pb2.Activation(**{kind: options})
        if kind == "leaky_relu" and not options.HasField("negative_slope"):
            activation.leaky_relu.negative_slope = 0.3
        return activation
    return None if kind == "transformer_encoder" else getattr(options, "activation", None)


def activate(activation: layers_pb2.Activation, x: Any, name: str | None = None) -> Any:
    kind = kind_of(activation)
    if kind == "gelu" and activation.gelu.approximate:
        # Unlike a layer, the operation keeps no mask.
        return with_mask(keras.ops.gelu(x, approximate=True), mask_of(x))
    return activation_layer(activation, name)(x)


def activation_layer(activation: layers_pb2.Activation, name: str | None = None) -> Any:
    kind = kind_of(activation)
    spec = getattr(activation, kind)
    if kind == "leaky_relu":
        slope = spec.negative_slope if spec.HasField("negative_slope") else 0.2
        return new_layer("LeakyReLU", negative_slope=slope, name=name)
    if kind == "elu":
        return new_layer("ELU", alpha=spec.alpha, name=name)
    if kind == "relu" and spec.ListFields():
        return new_layer("ReLU", name=name, **{key.name: each for key, each in spec.ListFields()})
    return new_layer("Activation", activation=kind, name=name)


def mask_of(x: Any) -> Any:
    return getattr(x, "_keras_mask", None)


def with_mask(x: Any, mask: Any) -> Any:
    """No other layer of Keras's own takes a mask, keeps it and leaves the values as they are."""
    if mask is None:
        return x
    options = {"center": False, "scale": False, "epsilon": 1e-30, "trainable": False}
    return new_layer("BatchNormalization", **options)(x, mask=mask)


def penalties(spec: Any) -> dict[str, Any]:
    return {
        field.name: keras.regularizers.L1L2(value.l1, value.l2)
        for field, value in spec.ListFields()
        if field.name.endswith("_regularizer")
    }


def keras_layer(kind: str, spec: Any, name: str, **more: Any) -> Any:
    """`more` replaces options. An activation that is left out there is left to the caller."""
    if kind == "bidirectional":
        inner = keras_layer(kind_of(spec), getattr(spec, kind_of(spec)), kind_of(spec))
        return new_layer("Bidirectional", layer=inner, name=name)
    if kind not in _CLASSES:
        raise BadInputError(f"the layer {name} has no Keras form; export the model to ONNX")
    class_name, shared = _CLASSES[kind]
    options = penalties(spec) | ({"pool_size": 2} if "pool_size" in shared else {})
    for key in shared:
        field, value = spec.DESCRIPTOR.fields_by_name[key], getattr(spec, key)
        if field.enum_type is not None:
            options[key] = field.enum_type.values_by_number[value].name.partition("_")[2].lower()
        elif isinstance(value, int | float):
            if value or key not in ("value_dim", "output_shape"):
                options[key] = value
        elif len(value) == 4 and key in ("padding", "cropping"):
            options[key] = tuple(map(tuple, np.reshape(value, (2, 2)).tolist()))
        elif value:
            is_one = len(value) == 1 and key not in _NEVER_ONE_NUMBER
            options[key] = value[0] if is_one else tuple(value)
    if np.max(options.get("strides", 1)) > 1 and np.max(options.get("dilation_rate", 1)) > 1:
        raise BadInputError(
            f"to_keras: {name} has both strides and dilation_rate above 1, which Keras cannot "
            "express; export the model to ONNX"
        )
    if kind == "normalization":
        lists = np.broadcast_arrays(options["mean"], options["variance"])
        options |= {"mean": lists[0].tolist(), "variance": lists[1].tolist()}
        options["axis"] = -1 if lists[0].ndim else None
    return new_layer(class_name, name=name, **options | more)


def variables(layer: Any, name: str) -> dict[str, Any]:
    """The layer's variables, under the names that they have in a model file."""
    if isinstance(layer, keras.layers.Bidirectional):
        parts = {"forward": layer.forward_layer, "backward": layer.backward_layer}
    elif isinstance(layer, keras.layers.MultiHeadAttention):
        parts = {"query": layer.query_dense, "key": layer.key_dense, "value": layer.value_dense}
        parts["attention_output"] = layer.output_dense
    else:
        return {f"{name}/{weight.name}": weight for weight in layer.weights}
    return {
        k: v for part, each in parts.items() for k, v in variables(each, f"{name}/{part}").items()
    }
