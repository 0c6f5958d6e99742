"""The losses that have a kernel, that say what their outputs mean, or that would lose precision."""

from lockstep._torch.graph import nodes, totals
from lockstep._torch.graph.alignment import Aligned
from lockstep._torch.graph.arithmetic import (
    add,
    apply,
    at_least,
    detached,
    div,
    equal,
    log1p,
    mul,
    neg,
    negated,
    select,
    sub,
)
from lockstep._torch.graph.movement import last_summed
from lockstep._torch.graph.nodes import Value
from lockstep._torch.graph.tensors import Part, Tensor, moved, reshaped, squeezed, unsqueezed
from lockstep._torch.graph.totals import Total
from lockstep._torch.refusals import MIXES_ROWS, Refused
from lockstep._torch.rules.activations import log_softmax
from lockstep._torch.rules.indexing import chosen, hits, looked_up
from lockstep._torch.rules.reductions import summed
from lockstep._torch.rules.table import Call, Pairing, rule

# PyTorch's numbers for a loss's reduction.
_NONE, _MEAN = 0, 1


def _finished(
    call: Call, losses: Tensor, reduction: int, counts: Tensor | None = None
) -> Tensor | Total:
    """A mean divides by the sum of `counts`, or else by the number of losses."""
    dims = range(losses.rank)
    if reduction == _NONE:
        return reshaped(losses, call.shape)
    if reduction != _MEAN or counts is None:
        return summed(call, losses, dims, reduction == _MEAN)
    total, count = summed(call, losses, dims), summed(call, counts, dims)
    if isinstance(total, Tensor) and isinstance(count, Tensor):
        return div(total, count)
    return totals.div(total, count)


def _classes_last(x: Tensor) -> Tensor:
    x = moved(x, min(x.rank - 1, 1), -1)
    if x.shape[-1] < 0:
        raise Refused(MIXES_ROWS)
    return x


def _surprise(call: Call, logits: Tensor, labels: Tensor) -> Tensor:
    """Minus the logarithm of each label's probability."""
    if logits.rows_dim is None:
        return neg(chosen(hits(call, labels, logits.shape[-1]), log_softmax(logits, -1)))
    aligned = Aligned([logits, unsqueezed(labels, -1)], own=1, leader=0)
    values = [nodes.with_rows(aligned.value(index, full=True)) for index in (0, 1)]
    return aligned.tensor(call.graph.add("cross_entropy", values, values[1].shape))


def _weighed(
    call: Call, labels: Tensor, classes: int, weight: Tensor | None, ignored: int
) -> tuple[Tensor, Tensor | None, Tensor | None]:
    """The labels with 0 for those that are ignored, which are not, and how much each counts."""
    limit = labels.source.limit if isinstance(labels.source, Value) else None
    kept = None
    if limit is None or 0 <= ignored < limit:
        kept = negated(equal(labels, ignored))
        labels = select(kept, labels, 0)
    if limit is None or limit > classes:
        call.check_range(labels, 0, classes)
    if weight is None:
        return labels, kept, kept
    counts = squeezed(looked_up(call, unsqueezed(weight, 1), labels), [-1])
    return labels, kept, counts if kept is None else mul(counts, kept)


def _sum_of_classes(x: Tensor, weight: Tensor | None) -> Tensor:
    return last_summed(x if weight is None else mul(x, weight))


@rule("lockstep::cross_entropy_loss")
def _cross_entropy(
    call: Call,
    x: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    reduction: int = _MEAN,
    ignore_index: int = -100,
    label_smoothing: float = 0,
) -> Tensor | Total:
    logits = _classes_last(x)
    classes = logits.shape[-1]
    if target.shape == x.shape:
        shares = _classes_last(target)
        call.findings.pairings.append(Pairing(logits, shares, soft=True))
        shares = add(mul(shares, 1 - label_smoothing), label_smoothing / classes)
        losses = neg(_sum_of_classes(mul(log_softmax(logits, -1), shares), weight))
        return _finished(call, losses, reduction)
    call.findings.pairings.append(Pairing(logits, target, ignored=ignore_index))
    labels, kept, counts = _weighed(call, target, classes, weight, ignore_index)
    losses = _surprise(call, logits, labels)
    losses = losses if counts is None else select(counts, mul(losses, counts), 0)
    if label_smoothing:
        spread = mul(_sum_of_classes(log_softmax(logits, -1), weight), -label_smoothing / classes)
        spread = spread if kept is None else select(kept, spread, 0)
        losses = add(mul(losses, 1 - label_smoothing), spread)
    return _finished(call, losses, reduction, counts)


@rule("lockstep::nll_loss_nd")
def _nll_loss(
    call: Call,
    x: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    reduction: int = _MEAN,
    ignore_index: int = -100,
    _: float = 0,
) -> Tensor | Total:
    own = _classes_last(x)
    classes, logits = own.shape[-1], x.source.logits if isinstance(x.source, Value) else None
    if logits is not None and logits.shape[-1] == classes and own.dims[-1] == (Part(classes, 1),):
        return _cross_entropy(call, Tensor(logits, x.dims), target, weight, reduction, ignore_index)
    call.findings.pairings.append(Pairing(own, target, ignored=ignore_index))
    labels, _kept, counts = _weighed(call, target, classes, weight, ignore_index)
    losses = neg(chosen(hits(call, labels, classes), own))
    losses = losses if counts is None else select(counts, mul(losses, counts), 0)
    return _finished(call, losses, reduction, counts)


@rule("binary_cross_entropy_with_logits")
def _binary_from_logits(
    call: Call,
    x: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    pos_weight: Tensor | None = None,
    reduction: int = _MEAN,
) -> Tensor | Total:
    call.findings.pairings.append(Pairing(x, target, binary=True))
    if_true, if_false = apply("softplus", neg(x)), apply("softplus", x)
    if_true = if_true if pos_weight is None else mul(if_true, pos_weight)
    losses = apply("fma", target, if_true, mul(sub(1, target), if_false))
    return _finished(call, losses if weight is None else mul(losses, weight), reduction)


@rule("binary_cross_entropy")
def _binary(
    call: Call, x: Tensor, target: Tensor, weight: Tensor | None = None, reduction: int = _MEAN
) -> Tensor | Total:
    """PyTorch bounds the logarithms at -100, and the slope's divisor at 1e-12."""
    if isinstance(x.source, Value) and x.source.op == "sigmoid":
        call.findings.pairings.append(Pairing(Tensor(x.source.inputs[0], x.dims), target, True))
    p = detached(x)
    if_true, if_false = at_least(apply("log", p), -100), at_least(log1p(neg(p)), -100)
    losses = neg(add(mul(target, if_true), mul(sub(1, target), if_false)))
    slope = detached(div(sub(p, target), at_least(mul(p, sub(1, p)), 1e-12)))
    losses = add(losses, mul(sub(x, p), slope))
    return _finished(call, losses if weight is None else mul(losses, weight), reduction)


@rule("mse_loss")
def _mse(call: Call, x: Tensor, target: Tensor, reduction: int = _MEAN) -> Tensor | Total:
    error = sub(x, target)
    return _finished(call, mul(error, error), reduction)


@rule("xlogy.Tensor")
def _xlogy(_: Call, x: Tensor, y: Tensor) -> Tensor:
    """Where x is 0, neither the result nor the gradient of y is NaN."""
    return mul(x, apply("log", select(x, y, select(y, y, 1))))
