"""Translates Keras's layers into a job's."""

from typing import Any

import keras
import numpy as np

from lockstep._keras.translate.chain import layer_options, place_of
from lockstep._keras.translate.options import Options, keras_name, name_of, refuse

# A job's choice of one case: its name and its options.
Choice = dict[str, Any]

_CONVOLUTION = ("filters", "kernel_size", "strides", "padding", "use_bias")
_POOLING = ("pool_size", "strides", "padding")
# Keras's class, the job's name for it, and the options that the two share.
LAYERS: dict[str, tuple[str, tuple[str, ...]]] = {
    "Dense": ("dense", ("units", "use_bias")),
    "Conv1D": ("conv1d", _CONVOLUTION),
    "Conv2D": ("conv2d", _CONVOLUTION),
    "MaxPooling1D": ("max_pooling1d", _POOLING),
    "MaxPooling2D": ("max_pooling2d", _POOLING),
    "AveragePooling1D": ("average_pooling1d", _POOLING),
    "AveragePooling2D": ("average_pooling2d", _POOLING),
    "GlobalMaxPooling1D": ("global_max_pooling1d", ()),
    "GlobalMaxPooling2D": ("global_max_pooling2d", ()),
    "GlobalAveragePooling1D": ("global_average_pooling1d", ()),
    "GlobalAveragePooling2D": ("global_average_pooling2d", ()),
    "LSTM": ("lstm", ("units", "return_sequences")),
    "GRU": ("gru", ("units", "return_sequences")),
    "Bidirectional": ("bidirectional", ()),
    "Embedding": ("embedding", ("input_dim", "output_dim")),
    "LayerNormalization": ("layer_normalization", ("epsilon",)),
    "BatchNormalization": ("batch_normalization", ("epsilon", "momentum")),
    "Flatten": ("flatten", ()),
    "Reshape": ("reshape", ("target_shape",)),
    "Dropout": ("dropout", ("rate",)),
}
_ACTIVATION_LAYERS = ("Activation", "ELU", "Identity", "LeakyReLU", "ReLU", "Softmax")
_FUNCTIONS = ("linear", "relu", "leaky_relu", "tanh", "sigmoid", "softmax", "gelu", "silu", "elu")
_PENALISED = ("dense", "conv1d", "conv2d", "lstm", "gru", "embedding")
_INITIALIZED = ("kernel", "recurrent", "bias", "embeddings", "beta", "gamma")
_MOVING = ("moving_mean", "moving_variance")


def kind_of(choice: Choice) -> str:
    return next(iter(choice))


def translate_layer(layer: Any, backwards: bool = False) -> Choice:
    name = keras_name(layer, keras.layers)
    if name in _ACTIVATION_LAYERS:
        return {"activation": _activation(layer, place_of(layer))}
    if name not in LAYERS:
        _refuse_layer(layer, name)
    kind, shared = LAYERS[str(name)]
    options = layer_options(layer)
    keys = options.copy(*shared)
    # The weights come along, so how they began no longer matters.
    options.ignore("unit_forget_bias", *(f"{n}_initializer" for n in (*_INITIALIZED, *_MOVING)))
    options.require("data_format", "channels_last")
    options.require("dilation_rate", 1, (1,), (1, 1))
    if kind in _PENALISED:
        keys |= _penalties(layer, options)
    if kind in ("dense", "conv1d", "conv2d"):
        options.ignore("activation")
        keys["activation"] = _activation(layer.activation, options.place)
    elif kind in ("lstm", "gru"):
        _check_recurrent(layer, options, backwards)
    elif kind == "bidirectional":
        keys = _both_ways(layer, options)
    elif kind.endswith("normalization"):
        _require_last_axis(layer, options)
    options.finish()
    return {kind: keys}


def _refuse_layer(layer: Any, name: str | None) -> None:
    if name is None or name == "Lambda":
        refuse(place_of(layer), "is code, and a job is only data; prepare such features beforehand")
    if name == "Rescaling":
        refuse(place_of(layer), "is supported only as the first layer")
    if name == "Normalization":
        refuse(place_of(layer), "is not supported; remove it, and give fit standardize=True")
    known = ", ".join([*LAYERS, *_ACTIVATION_LAYERS])
    refuse(place_of(layer), f"is not supported; the layers are {known}")


def _activation(activation: Any, place: str) -> Choice:
    """Translates an activation function, or a layer that stands for one."""
    if (function := keras_name(activation, keras.activations)) in _FUNCTIONS:
        return {str(function): {}}
    name = keras_name(activation, keras.layers)
    if name not in _ACTIVATION_LAYERS:
        refuse(
            place,
            f"the activation {name_of(activation)} is not supported; those of keras.activations "
            f"that are: {', '.join(_FUNCTIONS)}",
        )
    options = layer_options(activation)
    choice: Choice = {"linear": {}}
    if name == "Activation":
        options.ignore("activation")
        choice = _activation(activation.activation, place)
    elif name == "ELU":
        choice = {"elu": options.copy("alpha")}
    elif name == "Softmax":
        _require_last_axis(activation, options)
        choice = {"softmax": {}}
    elif name != "Identity":
        slope = options.copy("negative_slope")
        choice = {"leaky_relu": slope} if slope["negative_slope"] else {"relu": {}}
    options.finish()
    return choice


def _require_last_axis(layer: Any, options: Options) -> None:
    try:
        last = len(layer.input.shape) - 1
    except (AttributeError, ValueError):
        last = -1
    options.require("axis", -1, [-1], last, [last])


def _penalties(layer: Any, options: Options) -> Choice:
    """A variable's own penalty is the one that Keras applies, whatever the config says."""
    options.ignore(*(f"{name}_regularizer" for name in _INITIALIZED))
    keys = {}
    for weight in layer.weights:
        if weight.regularizer is None:
            continue
        key = f"{weight.name.replace('recurrent_kernel', 'recurrent')}_regularizer"
        if keras_name(weight.regularizer, keras.regularizers) not in ("L1", "L2", "L1L2"):
            refuse(
                options.place,
                f"{key}={name_of(weight.regularizer)} is not supported; use L1, L2 or L1L2",
            )
        keys[key] = {n: float(value) for n, value in weight.regularizer.get_config().items()}
    return keys


def _check_recurrent(layer: Any, options: Options, backwards: bool) -> None:
    options.require("go_backwards", backwards)
    # These matter only with masks or dropout, or only to the speed.
    options.ignore("zero_output_for_mask", "seed", "unroll", "use_cudnn")
    for key, function in (("activation", "tanh"), ("recurrent_activation", "sigmoid")):
        options.ignore(key)
        if (given := getattr(layer, key)) is not getattr(keras.activations, function):
            refuse(options.place, f"{key}={name_of(given)} is not supported; use {function!r}")


def _both_ways(layer: Any, options: Options) -> Choice:
    options.ignore("layer", "backward_layer")
    forward = translate_layer(layer.forward_layer)
    if translate_layer(layer.backward_layer, backwards=True) != forward:
        refuse(options.place, "a backward_layer that differs from the forward one is not supported")
    return forward


def divisor_of(layer: Any) -> float:
    """The job's `divide_by` for a leading Rescaling layer."""
    options = layer_options(layer)
    options.ignore("scale")
    if np.ndim(layer.scale) != 0 or not layer.scale > 0:
        refuse(options.place, f"scale={layer.scale} is not supported; use one positive number")
    options.finish()
    return 1 / float(layer.scale)


def last_activation(layers: list[Choice]) -> tuple[str, list[str]]:
    """The name of a model's last activation, and the kinds of layer that follow it."""
    after: list[str] = []
    for layer in reversed(layers):
        kind = kind_of(layer)
        if kind in ("dense", "conv1d", "conv2d"):
            return kind_of(layer[kind]["activation"]), after
        if kind in ("lstm", "gru", "bidirectional"):
            return "tanh", after
        if kind == "embedding" or kind.endswith("normalization"):
            break
        if kind != "activation":
            after.insert(0, kind)
        elif kind_of(layer[kind]) != "linear":
            return kind_of(layer[kind]), after
    return "linear", after
