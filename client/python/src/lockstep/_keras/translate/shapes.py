"""The shape that each of a job's layers gives. An .h5 file does not store shapes.

Keras has already checked that the shapes fit, and lockstep checks them again.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from lockstep._keras.described import Shape

Sizes = tuple[int, ...]
# Stand-ins for a size that is not known. Many numbers divide them, so that reshaping works.
_PROBES = (720720, 1441440)


def with_unknown_sizes(rule: Callable[..., Sequence[int]], *shapes: Shape) -> Shape:
    """Applies a rule for known sizes. A size that depends on an unknown one is unknown."""
    one, other = (
        rule(*[tuple(probe if size is None else size for size in each) for each in shapes])
        for probe in _PROBES
    )
    return tuple(int(a) if a == b else None for a, b in zip(one, other, strict=True))


def broadcast(*shapes: Sizes) -> Sizes:
    rank = max(map(len, shapes))
    return tuple(map(max, zip(*[(1,) * (rank - len(each)) + each for each in shapes], strict=True)))


def reshaped(shape: Sizes, target: Sequence[int]) -> Sizes:
    rest = math.prod(shape) // math.prod(size for size in target if size != -1)
    return tuple(rest if size == -1 else size for size in target)


def shape_of(kind: str, keys: Mapping[str, Any], inputs: Sequence[Shape]) -> Shape:
    return with_unknown_sizes(lambda *shapes: _shape(kind, keys, shapes), *inputs)


def _place(axis: int, shape: Sizes) -> int:
    return axis % (len(shape) + 1) - 1


def _shape(kind: str, keys: Mapping[str, Any], inputs: Sequence[Sizes]) -> Sizes:
    x = inputs[0]
    if kind.startswith("global_"):
        return (*[1] * (len(x) - 1), x[-1]) if keys.get("keepdims") else x[-1:]
    if "conv" in kind or "pooling" in kind:
        channels = keys.get("filters", x[-1] * keys.get("depth_multiplier", 1))
        return (*_windows(kind, keys, x[:-1]), channels)
    if kind.startswith("up_sampling"):
        return (*(np.array(x[:-1]) * keys["size"]), x[-1])
    if kind.startswith(("zero_padding", "cropping")):
        sides = np.array(keys["padding"]) if "padding" in keys else -np.array(keys["cropping"])
        return (*(np.array(x[:-1]) + sides.reshape(-1, 2).sum(axis=1)), x[-1])
    match kind:
        case "dense":
            return (*x[:-1], keys["units"])
        case "embedding":
            return (*x, keys["output_dim"])
        case "lstm" | "gru":
            return (*(x[:-1] if keys["return_sequences"] else ()), keys["units"])
        case "bidirectional":
            ((inner, options),) = keys.items()
            *steps, units = _shape(inner, options, inputs)
            return (*steps, 2 * units)
        case "multi_head_attention":
            return (*x[:-1], keys.get("output_shape", x[-1]))
        case "flatten":
            return (math.prod(x),)
        case "reshape":
            return reshaped(x, keys["target_shape"])
        case "permute":
            return tuple(x[axis - 1] for axis in keys["dims"])
        case "repeat_vector":
            return (keys["n"], *x)
        case "concatenate":
            at = _place(keys["axis"], x)
            return (*x[:at], sum(each[at] for each in inputs), *x[at + 1 :])
        case "dot":
            pairs = zip(inputs, np.broadcast_to(keys["axes"], 2), strict=True)
            kept = [np.delete(each, _place(axis, each)) for each, axis in pairs]
            return (*kept[0], *kept[1]) or (1,)
    return broadcast(*inputs)


def _windows(kind: str, keys: Mapping[str, Any], sizes: Sizes) -> Sizes:
    window = np.array(keys.get("kernel_size", keys.get("pool_size")))
    strides, x = np.array(keys.get("strides", window)), np.array(sizes)
    span = (window - 1) * keys.get("dilation_rate", 1) + 1
    overhang = span - strides if keys["padding"] == "valid" else 0
    if kind.endswith("transpose"):
        return tuple(x * strides + np.maximum(overhang, 0))
    return tuple((x - span) // strides + 1 if keys["padding"] == "valid" else -(-x // strides))
