"""Finds the single chain of layers in a Keras model, and names their weights."""

import collections
from collections.abc import Iterator, Sequence
from typing import Any

import keras

from lockstep._keras.translate.options import Options, keras_name, name_of, refuse

_ONE_CHAIN = "lockstep trains a single chain of layers"


def place_of(layer: Any) -> str:
    return f"layer {layer.name!r} ({name_of(layer)})"


def _is_functional(model: Any) -> bool:
    return name_of(model) == "Functional" and type(model).__module__.startswith("keras.")


def check_kind(model: Any) -> None:
    if type(model) is not keras.Sequential and not _is_functional(model):
        refuse(
            f"{name_of(model)} {getattr(model, 'name', '')!r}",
            "is not a plain Sequential or functional model, and lockstep cannot run a subclass's "
            "code; build it with keras.Sequential or keras.Model(inputs, outputs)",
        )


def chain_of(model: Any) -> list[Any]:
    """The layers from input to output, with those of nested models in their place."""
    layers = list(_walk(model))
    for layer, uses in collections.Counter(layers).items():
        if uses > 1:
            _refuse_shared(layer)
    return layers


def _refuse_shared(layer: Any) -> None:
    refuse(place_of(layer), f"is shared, but {_ONE_CHAIN}; make a new layer for each use")


def _walk(model: Any) -> Iterator[Any]:
    check_kind(model)
    if model.activity_regularizer is not None:
        refuse(place_of(model), "activity_regularizer is not supported")
    if _is_functional(model):
        _check_graph(model)
    for layer in model.layers:
        if isinstance(layer, keras.Model):
            yield from _walk(layer)
        elif not isinstance(layer, keras.layers.InputLayer):
            yield layer


def check_input(model: Any) -> None:
    (tensor,) = model.inputs
    if tensor.sparse or getattr(tensor, "ragged", False):
        refuse(f"input {tensor.name!r}", "sparse and ragged inputs are not supported")
    if tensor.dtype not in ("float32", "float64", "bool") and "int" not in tensor.dtype:
        refuse(f"input {tensor.name!r}", f"dtype={tensor.dtype!r} is not supported; use float32")


def _check_graph(model: Any) -> None:
    """With one output, and one input to each layer, there can be no branch."""
    for side in ("inputs", "outputs"):
        if len(getattr(model, side)) != 1:
            refuse(
                f"model {model.name!r}", f"has {len(getattr(model, side))} {side}, but {_ONE_CHAIN}"
            )
    for operation in model.operations:
        if not isinstance(operation, keras.Layer):
            refuse(
                f"operation {operation.name!r} ({name_of(operation)})", f"is no layer; {_ONE_CHAIN}"
            )
        if isinstance(operation, keras.Model):
            chain_of(operation)
        elif keras_name(operation, keras.layers) is None:
            refuse(place_of(operation), "is a custom layer, and lockstep cannot run its code")
    for config in model.get_config()["layers"]:
        layer, calls = model.get_layer(config["name"]), config["inbound_nodes"]
        if len(calls) > 1:
            _refuse_shared(layer)
        for call in calls:
            arguments = [
                *call["args"],
                *(call["kwargs"].get(key) for key in ("inputs", "sequences")),
            ]
            if _count_tensors(arguments) != 1:
                refuse(place_of(layer), f"joins branches, but {_ONE_CHAIN}")
            for key, value in call["kwargs"].items():
                if value and key not in ("inputs", "sequences"):
                    refuse(place_of(layer), f"is called with `{key}`, which is not supported")


def _count_tensors(value: Any) -> int:
    if isinstance(value, dict):
        is_tensor = value.get("class_name") == "__keras_tensor__"
        return 1 if is_tensor else _count_tensors(list(value.values()))
    return sum(map(_count_tensors, value)) if isinstance(value, list | tuple) else 0


def layer_options(layer: Any) -> Options:
    """Checks the options that every layer has, and returns the rest."""
    place = place_of(layer)
    options = Options(layer, place)
    options.ignore("dtype", "trainable")
    if layer.dtype_policy.name != "float32":
        refuse(place, f"the dtype policy {layer.dtype_policy.name!r} is not supported; use float32")
    if layer.activity_regularizer is not None:
        refuse(place, "activity_regularizer is not supported; penalise the weights instead")
    for weight in layer.weights:
        if not (layer.trainable and (weight.trainable or weight.name.startswith("moving_"))):
            refuse(place, "is frozen (trainable=False), but lockstep trains every weight")
        if weight.constraint is not None:
            refuse(place, f"{weight.name}_constraint={name_of(weight.constraint)} is not supported")
    return options


def layer_names(kinds: Sequence[str]) -> list[str]:
    """Names the layers as a model file does: dense, dense_1, and so on."""
    return [
        f"{kind}_{earlier}" if (earlier := kinds[:index].count(kind)) else kind
        for index, kind in enumerate(kinds)
    ]


def named_weights(layer: Any, name: str) -> dict[str, Any]:
    """The layer's variables, under the names that they have in a model file."""
    if isinstance(layer, keras.layers.Bidirectional):
        return named_weights(layer.forward_layer, f"{name}/forward") | named_weights(
            layer.backward_layer, f"{name}/backward"
        )
    return {f"{name}/{weight.name}": weight for weight in layer.weights}
