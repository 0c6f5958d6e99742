"""Other forms of the functions that export would lose the rows of, stop at, or get wrong."""

from collections.abc import Callable
from typing import Any

import torch
from torch.nn import functional

from lockstep._torch.refusals import Refused


def _embedding_bag(
    input: torch.Tensor,
    weight: torch.Tensor,
    offsets: torch.Tensor | None = None,
    max_norm: float | None = None,
    norm_type: float = 2,
    scale_grad_by_freq: bool = False,
    mode: str = "mean",
    sparse: bool = False,
    per_sample_weights: torch.Tensor | None = None,
    include_last_offset: bool = False,
    padding_idx: int | None = None,
) -> torch.Tensor:
    if input.dim() != 2:
        raise Refused(
            "takes the bags of a batch end to end, with offsets; give each row a bag of one "
            "length, and name the id that pads it as padding_idx"
        )
    vectors = functional.embedding(input, weight, None, max_norm, norm_type, scale_grad_by_freq)
    if per_sample_weights is not None:
        vectors = vectors * per_sample_weights[..., None]
    if padding_idx is None:
        return vectors.max(1).values if mode == "max" else getattr(vectors, mode)(1)
    kept = (input != padding_idx % len(weight))[..., None]
    if mode == "max":
        return vectors.where(kept, -torch.inf).max(1).values.where(kept.any(1), 0)
    sums = vectors.where(kept, 0).sum(1)
    return sums if mode == "sum" else sums / kept.sum(1).clamp(min=1)


def _instance_norm(
    input: torch.Tensor,
    running_mean: torch.Tensor | None = None,
    running_var: torch.Tensor | None = None,
    weight: torch.Tensor | None = None,
    bias: torch.Tensor | None = None,
    use_input_stats: bool = True,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> torch.Tensor:
    if running_mean is not None:
        raise Refused("keeps averages over the rows; give it track_running_stats=False")
    return functional.group_norm(input, input.shape[1], weight, bias, eps)


def _gaussian_nll_loss(
    input: torch.Tensor,
    target: torch.Tensor,
    var: torch.Tensor | float,
    full: bool = False,
    eps: float = 1e-6,
    reduction: str = "mean",
) -> torch.Tensor:
    """Its own raises an error for a negative variance, and this gives NaN."""
    var = var if isinstance(var, torch.Tensor) else torch.full_like(input, var)
    var = var if var.dim() == input.dim() else var[..., None]
    var = var + stop_gradient(var.clamp(min=eps).where(var >= 0, torch.nan) - var)
    loss = 0.5 * (var.log() + (input - target) ** 2 / var + full * torch.tensor(2 * torch.pi).log())
    return loss if reduction == "none" else getattr(loss, reduction)()


def _binary_cross_entropy(
    input: torch.Tensor,
    target: torch.Tensor,
    weight: torch.Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> torch.Tensor:
    """In PyTorch 2.11, its own needs the number of rows to broadcast a weight."""
    number = _number_of(reduction, size_average, reduce)
    if weight is None:
        return functional.binary_cross_entropy(input, target, None, size_average, reduce, reduction)
    return torch.ops.aten.binary_cross_entropy(input, target, weight.expand_as(target), number)


def _bilinear(
    input1: torch.Tensor,
    input2: torch.Tensor,
    weight: torch.Tensor,
    bias: torch.Tensor | None = None,
) -> torch.Tensor:
    mixed = functional.linear(input2, weight.flatten(0, 1)).unflatten(-1, weight.shape[:2])
    result = (mixed * input1[..., None, :]).sum(-1)
    return result if bias is None else result + bias


def _lstm(x: torch.Tensor, first: Any, *rest: Any) -> tuple[torch.Tensor, ...]:
    """In PyTorch 2.11, decomposition gives the last states one dimension too many."""
    y, *last = torch.lstm(x, first, *rest)
    return y, *(each.view(start.shape) for each, start in zip(last, first, strict=True))


def _number_of(reduction: str, size_average: bool | None, reduce: bool | None) -> int:
    if size_average is not None or reduce is not None:
        reduction = "none" if reduce is False else "sum" if size_average is False else "mean"
    return ("none", "mean", "sum").index(reduction)


def _packed(*_: Any, **__: Any) -> torch.Tensor:
    raise Refused(
        "sorts the rows and gives a shape that depends on the data; pass the padded batch, and "
        "pick each row's last output with out[torch.arange(len(out)), lengths - 1]"
    )


# Export drops `detach` and `no_grad`, so this op takes their place.
stop_gradient: Callable[[torch.Tensor], torch.Tensor] = torch.library.custom_op(
    "lockstep::stop_gradient", lambda x: x.clone(), mutates_args=(), schema="(Tensor x) -> Tensor"
)
torch.library.register_fake("lockstep::stop_gradient", torch.empty_like)


def _define_loss(name: str) -> Callable[..., torch.Tensor]:
    """Kept whole, PyTorch's own op of this name gives the wrong shape under reduction="none"."""

    def compute(
        x: torch.Tensor,
        target: torch.Tensor,
        weight: torch.Tensor | None,
        reduction: int,
        ignore_index: int,
        label_smoothing: float,
    ) -> torch.Tensor:
        smoothing = [label_smoothing] if label_smoothing else []
        return getattr(torch.ops.aten, name)(x, target, weight, reduction, ignore_index, *smoothing)

    op = torch.library.custom_op(f"lockstep::{name}", compute, mutates_args=())
    op.register_fake(
        lambda x, _, __, reduction, *___: x.new_empty(
            () if reduction or x.dim() == 1 else (x.shape[0], *x.shape[2:])
        )
    )

    def rewritten(
        input: torch.Tensor,
        target: torch.Tensor,
        weight: torch.Tensor | None = None,
        size_average: bool | None = None,
        ignore_index: int = -100,
        reduce: bool | None = None,
        reduction: str = "mean",
        label_smoothing: float = 0.0,
    ) -> torch.Tensor:
        number = _number_of(reduction, size_average, reduce)
        return op(input, target, weight, number, ignore_index, label_smoothing)

    return rewritten


REWRITES: dict[Any, Callable[..., torch.Tensor]] = {
    functional.cross_entropy: _define_loss("cross_entropy_loss"),
    functional.nll_loss: _define_loss("nll_loss_nd"),
    functional.embedding_bag: _embedding_bag,
    functional.instance_norm: _instance_norm,
    functional.gaussian_nll_loss: _gaussian_nll_loss,
    functional.binary_cross_entropy: _binary_cross_entropy,
    functional.bilinear: _bilinear,
    torch.lstm: _lstm,
    torch._pack_padded_sequence: _packed,
}
