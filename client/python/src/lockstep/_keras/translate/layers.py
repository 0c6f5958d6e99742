"""Translates the options of Keras's layers into those of a job's."""

from typing import Any

import numpy as np

from lockstep._keras.described import IS_CODE, Described, refuse
from lockstep._keras.translate.activations import (
    ACTIVATION_LAYERS,
    layer_options,
    translate_activation,
)
from lockstep._keras.translate.options import Choice, Options, as_written, kind_of
from lockstep._proto import layers_pb2

_WINDOW = ("kernel_size", "strides", "padding", "dilation_rate", "use_bias")
_POOLING = ("pool_size", "strides", "padding")
_RECURRENT = ("units", "return_sequences")
_AFFINE = ("epsilon", "center", "scale")
_ATTENTION = ("num_heads", "key_dim", "value_dim", "dropout", "use_bias", "output_shape")
_WITH_RANK = {
    "Conv{}D": ("conv{}d", ("filters", "groups", *_WINDOW)),
    "Conv{}DTranspose": ("conv{}d_transpose", ("filters", *_WINDOW)),
    "DepthwiseConv{}D": ("depthwise_conv{}d", ("depth_multiplier", *_WINDOW)),
    "SeparableConv{}D": ("separable_conv{}d", ("filters", "depth_multiplier", *_WINDOW)),
    "MaxPooling{}D": ("max_pooling{}d", _POOLING),
    "AveragePooling{}D": ("average_pooling{}d", _POOLING),
    "GlobalMaxPooling{}D": ("global_max_pooling{}d", ("keepdims",)),
    "GlobalAveragePooling{}D": ("global_average_pooling{}d", ("keepdims",)),
    "ZeroPadding{}D": ("zero_padding{}d", ("padding",)),
    "Cropping{}D": ("cropping{}d", ("cropping",)),
    "SpatialDropout{}D": ("spatial_dropout{}d", ("rate",)),
}
MERGES = ("add", "subtract", "multiply", "average", "maximum", "minimum")
# Keras's class, the job's name for it, and the options that the two share.
LAYERS: dict[str, tuple[str, tuple[str, ...]]] = {
    "Dense": ("dense", ("units", "use_bias")),
    **{
        name.format(rank): (kind.format(rank), shared)
        for name, (kind, shared) in _WITH_RANK.items()
        for rank in (1, 2)
    },
    "UpSampling1D": ("up_sampling1d", ("size",)),
    "UpSampling2D": ("up_sampling2d", ("size", "interpolation")),
    "LSTM": ("lstm", _RECURRENT),
    "GRU": ("gru", _RECURRENT),
    "Bidirectional": ("bidirectional", ()),
    "Embedding": ("embedding", ("input_dim", "output_dim", "mask_zero")),
    "Masking": ("masking", ("mask_value",)),
    "MultiHeadAttention": ("multi_head_attention", _ATTENTION),
    "LayerNormalization": ("layer_normalization", ("axis", *_AFFINE)),
    "BatchNormalization": ("batch_normalization", ("axis", "momentum", *_AFFINE)),
    "GroupNormalization": ("group_normalization", ("groups", *_AFFINE)),
    "RMSNormalization": ("rms_normalization", ("epsilon",)),
    "UnitNormalization": ("unit_normalization", ("axis",)),
    "Normalization": ("normalization", ("mean", "variance", "invert")),
    "Rescaling": ("rescaling", ("scale", "offset")),
    "Flatten": ("flatten", ()),
    "Reshape": ("reshape", ("target_shape",)),
    "Permute": ("permute", ("dims",)),
    "RepeatVector": ("repeat_vector", ("n",)),
    "Dropout": ("dropout", ("rate",)),
    **{kind.title(): (kind, ()) for kind in MERGES},
    "Concatenate": ("concatenate", ("axis",)),
    "Dot": ("dot", ("axes", "normalize")),
}
# A job has no such layers, and gets several others in their place.
_COMPOSED = ("AdditiveAttention", "Attention", "CategoryEncoding", "PReLU", "TimeDistributed")


def fields_of(kind: str) -> list[str]:
    """The keys that a job's layer of this kind has."""
    message = layers_pb2.Layer.DESCRIPTOR.fields_by_name[kind].message_type
    assert message is not None
    return list(message.fields_by_name)


def translate_layer(layer: Described, place: str, rank: int, backwards: bool = False) -> Choice:
    """`rank` counts the axes of the layer's first input, after the batch's."""
    if layer.known_kind == "Softmax":
        options = layer_options(layer, place)
        axis = _only(options.take("axis"), "axis", place)
        options.finish()
        return (
            {"activation": {"softmax": {}}} if axis in (-1, rank) else {"softmax": {"axis": axis}}
        )
    if layer.known_kind in ACTIVATION_LAYERS:
        return {"activation": translate_activation(layer, place, rank)}
    if not layer.builtin:
        refuse(place, IS_CODE)
    if layer.kind not in LAYERS:
        refuse(place, f"is not supported; {_advice(layer.kind)}")
    kind, shared = LAYERS[layer.kind]
    options = layer_options(layer, place)
    keys = options.copy(*shared) | _penalties(kind, options)
    options.require("data_format", "channels_last")
    if "activation" in fields_of(kind):
        keys["activation"] = translate_activation(options.take("activation"), place, rank)
    if kind in ("lstm", "gru"):
        _check_recurrent(options, backwards)
    elif kind == "bidirectional":
        keys = _both_ways(options, rank)
    elif kind == "multi_head_attention":
        _check_attention(keys, options, rank)
    elif kind in ("group_normalization", "rms_normalization"):
        options.require("axis", -1, [-1], rank, [rank])
    elif kind == "unit_normalization":
        keys["axis"] = _only(keys.get("axis"), "axis", place)
    elif kind == "batch_normalization":
        keys["axis"] = _only(keys["axis"], "axis", place)
        options.ignore("synchronized", "renorm_clipping", "renorm_momentum")
    elif kind == "normalization":
        keys["axis"] = options.take("axis")
    elif kind.startswith(("zero_padding", "cropping")):
        keys = {key: np.ravel(each).tolist() for key, each in keys.items()}
    elif kind.startswith("spatial_dropout"):
        options.ignore("noise_shape")
    elif keys.get("interpolation", "nearest") not in ("nearest", "bilinear"):
        refuse(place, f"interpolation={keys['interpolation']!r} is not supported; use 'bilinear'")
    options.require("groups", 1)
    options.require("dilation_rate", 1, (1,), (1, 1))
    options.finish()
    return {kind: keys}


def _advice(kind: str) -> str:
    if kind.startswith(("Random", "Gaussian")):
        return "leave it out of the model, and add the augmented rows to the data"
    if kind in ("SimpleRNN", "RNN"):
        return "use LSTM or GRU"
    if kind.endswith("Lookup") or kind in ("TextVectorization", "Hashing"):
        return "leave it out of the model, and give fit the ids, or name the column under inputs="
    return f"the layers are {', '.join(sorted([*LAYERS, *ACTIVATION_LAYERS, *_COMPOSED]))}"


def _only(value: Any, key: str, place: str) -> int:
    if value is None or np.size(value) != 1:
        refuse(place, f"{key}={value} is not supported; use one number")
    return int(np.ravel(value)[0])


def _penalties(kind: str, options: Options) -> Choice:
    keys = {key: penalty(options, key) for key in fields_of(kind) if key.endswith("_regularizer")}
    return {key: each for key, each in keys.items() if each is not None}


def penalty(options: Options, key: str) -> Choice | None:
    if (given := options.take(key)) is None:
        return None
    if given.known_kind not in ("L1", "L2", "L1L2"):
        refuse(options.place, f"{key}={given.kind} is not supported; use L1, L2 or L1L2")
    return {name: float(as_written(each)) for name, each in given.options.items()}


def _check_recurrent(options: Options, backwards: bool) -> None:
    options.require("go_backwards", backwards)
    options.require("use_bias", True)
    options.require("reset_after", True)
    # The first is checked where there is a mask. The others matter only to the speed.
    options.ignore("zero_output_for_mask", "unroll", "use_cudnn", "implementation")
    for key, function in (("activation", "tanh"), ("recurrent_activation", "sigmoid")):
        given = options.take(key)
        name = given.kind if isinstance(given, Described) else given
        if name != function or kind_of(translate_activation(given, options.place)) != function:
            refuse(options.place, f"{key}={name} is not supported; use {function!r}")


def _both_ways(options: Options, rank: int) -> Choice:
    options.require("merge_mode", "concat")
    forward = translate_layer(options.take("layer"), options.place, rank)
    if kind_of(forward) not in ("lstm", "gru"):
        refuse(options.place, "is supported only around LSTM or GRU")
    backward = options.take("backward_layer")
    if backward and translate_layer(backward, options.place, rank, backwards=True) != forward:
        refuse(options.place, "a backward_layer that differs from the forward one is not supported")
    return forward


def _check_attention(keys: Choice, options: Options, rank: int) -> None:
    if rank != 2:
        refuse(
            options.place, "is supported only on sequences; reshape the input to [steps, values]"
        )
    options.require("attention_axes", None, (1,), (-2,))
    options.ignore("flash_attention")
    if "output_shape" in keys:
        keys["output_shape"] = _only(keys["output_shape"], "output_shape", options.place)
