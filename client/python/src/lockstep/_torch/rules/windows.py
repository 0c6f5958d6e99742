"""Convolutions, pooling and resizing. Sequences go through the kernels as images of one line."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.nn import functional

from lockstep._torch.graph import nodes
from lockstep._torch.graph.arithmetic import add, mul
from lockstep._torch.graph.movement import (
    flattened,
    for_each_item,
    padded,
    sliced,
)
from lockstep._torch.graph.nodes import Value
from lockstep._torch.graph.tensors import (
    Arranged,
    Tensor,
    expanded,
    laid_out,
    permuted,
    reshaped,
    squeezed,
    unsqueezed,
)
from lockstep._torch.refusals import MIXES_ROWS, Refused
from lockstep._torch.rules.indexing import along
from lockstep._torch.rules.table import Call, rule

Pair = Sequence[int]


def _pair(sizes: int | Pair) -> list[int]:
    return (([sizes] if isinstance(sizes, int) else list(sizes)) * 2)[:2]


def _on_images(x: Tensor, op: Callable[[Value], Value]) -> Tensor:
    """x ends in [channels, height, width], and `op` takes one image with its channels last."""
    if x.rows_dim is None:
        raise Refused("needs the batch's rows, and here works on weights alone")
    own = Arranged(x, [-2, -1, -3], last=True)
    return own.tensor(for_each_item(nodes.with_rows(own.value), 3, op))


@rule("convolution")
def _convolution(
    call: Call,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Pair,
    padding: Pair,
    dilation: Pair,
    transposed: bool,
    output_padding: Pair,
    groups: int,
) -> Tensor:
    if x.rank > 4:
        raise Refused("has three dimensions, and lockstep's convolutions have one or two")
    if weight.rows_dim is not None:
        raise Refused("has a kernel for each row, and lockstep's convolutions share one")
    shape = list(call.shape)
    if is_sequence := x.rank == 3:
        x, weight, shape = unsqueezed(x, 2), unsqueezed(weight, 2), [*shape[:2], 1, shape[2]]
        stride, padding, dilation = [1, stride[0]], [0, padding[0]], [1, dilation[0]]
    stride, padding, dilation = map(_pair, (stride, padding, dilation))
    window, result = weight.shape[2:], shape[2:]
    # Every window must touch the image.
    extra = [p if p > d * (w - 1) else 0 for p, d, w in zip(padding, dilation, window, strict=True)]
    for side, more in enumerate(extra):
        if transposed:
            result[side] += 2 * more
        else:
            x = padded(x, 2 + side, more, more)
    padding = [own - more for own, more in zip(padding, extra, strict=True)]
    ordered = permuted(weight, [2, 3, 1, 0])
    kernel = laid_out(ordered, ordered.parts, ordered.shape)
    image = (*result, shape[1])
    integers = [*window, *stride, *padding, *(x.shape[2:] if transposed else result), *dilation]
    op, integers = (
        ("transposed_convolution", [*integers, *image]) if transposed else ("convolution", integers)
    )
    y = _on_images(x, lambda each: call.graph.add(op, [each, kernel], image, integers))
    for side, more in enumerate(extra if transposed else ()):
        y = sliced(y, 2 + side, more, shape[2 + side])
    y = y if bias is None else add(y, reshaped(bias, [shape[1], 1, 1]))
    return squeezed(y, [2]) if is_sequence else y


def _pooled(op: str, x: Tensor, window: Pair, stride: Pair, padding: Pair, result: Pair) -> Tensor:
    integers = [*_pair(window), *_pair(stride or window), *_pair(padding), *result]
    return _on_images(x, lambda each: x.graph.add(op, [each], (*result, each.shape[2]), integers))


@rule("max_pool2d_with_indices")
def _max_pool(
    call: Call,
    x: Tensor,
    window: Pair,
    stride: Pair = (),
    padding: Pair = (0,),
    dilation: Pair = (1,),
    ceil_mode: bool = False,
) -> list[Tensor]:
    if max(_pair(dilation)) > 1:
        raise Refused("has a dilation, which lockstep's pooling lacks")
    return [_pooled("max_pool", x, window, stride, padding, call.shape[-2:])]


@rule("avg_pool2d")
def _average_pool(
    call: Call,
    x: Tensor,
    window: Pair,
    stride: Pair = (),
    padding: Pair = (0,),
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    if divisor_override and ceil_mode:
        raise Refused("has both divisor_override and ceil_mode; leave out one")
    if count_include_pad or divisor_override:
        for side, more in enumerate(_pair(padding)):
            x = padded(x, side - 2, more, more)
        padding = (0,)
    means = _pooled("average_pool", x, window, stride, padding, call.shape[-2:])
    return mul(means, math.prod(_pair(window)) / divisor_override if divisor_override else 1)


def _even_windows(call: Call, x: Tensor) -> list[int] | None:
    """The window of an adaptive pool, if all of its windows are alike."""
    sides = list(zip(x.shape[-2:], call.shape[-2:], strict=True))
    if min(x.shape[-2:]) < 0:
        raise Refused(MIXES_ROWS)
    return None if any(old % new for old, new in sides) else [old // new for old, new in sides]


@rule("adaptive_max_pool2d")
def _adaptive_max_pool(call: Call, x: Tensor, size: Pair) -> list[Tensor]:
    if (window := _even_windows(call, x)) is None:
        raise Refused(f"needs a size that divides that of its input, {list(x.shape[-2:])}")
    return [_pooled("max_pool", x, window, window, (0,), size)]


@rule("adaptive_avg_pool2d", "_adaptive_avg_pool2d")
def _adaptive_average_pool(call: Call, x: Tensor, size: Pair) -> Tensor:
    if (window := _even_windows(call, x)) is not None:
        return _pooled("average_pool", x, window, window, (0,), size)
    for dim, new in zip((-2, -1), size, strict=True):
        x = along(call, x, dim, functional.adaptive_avg_pool1d(torch.eye(x.shape[dim]), new))
    return x


@rule(
    "upsample_nearest1d.vec",
    "upsample_nearest2d.vec",
    "_upsample_nearest_exact1d.vec",
    "_upsample_nearest_exact2d.vec",
    "upsample_linear1d.vec",
    "upsample_bilinear2d.vec",
    "upsample_bicubic2d.vec",
    "_upsample_bilinear2d_aa.vec",
    "_upsample_bicubic2d_aa.vec",
)
def _resize(call: Call, x: Tensor, size: Pair | None, *options: Any) -> Tensor:
    """Each dimension is a linear map, which the op itself gives when it resizes unit vectors."""
    *flags, factors = options
    for dim in range(2, x.rank):
        old, new = x.shape[dim], call.shape[dim]
        # The other side is wider than one pixel, since PyTorch has a shortcut for that.
        shape = [old if each == dim else 2 for each in range(2, x.rank)]
        units = torch.eye(old).view(
            1, old, *(old if each == dim else 1 for each in range(2, x.rank))
        )
        wanted = size and [new if each == dim else 2 for each in range(2, x.rank)]
        scales = factors and [f if each == dim else 1.0 for each, f in enumerate(factors, 2)]
        matrix = call.op(units.expand(1, old, *shape).contiguous(), wanted, *flags, scales)
        matrix = matrix[0].movedim(dim - 1, 1).reshape(old, new, -1)[..., 0]
        if new % old == 0 and matrix.equal(torch.eye(old).repeat_interleave(new // old, 1)):
            apart = unsqueezed(x, dim + 1)
            x = flattened(expanded(apart, nodes.resized(apart.shape, dim + 1, new // old)), dim, 2)
        else:
            x = along(call, x, dim, matrix)
    return x
