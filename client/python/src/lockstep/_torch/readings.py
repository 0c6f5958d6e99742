"""Finds how each output is to be read: as classes, as numbers like its labels, or as it is.

The loss itself is always the traced one. The reading decides the metrics, what `predict` gives, and
whether the labels may be words.
"""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

from lockstep._errors import BadInputError
from lockstep._torch.graph import nodes
from lockstep._torch.graph.alignment import Aligned
from lockstep._torch.graph.nodes import Shape, Value
from lockstep._torch.graph.tensors import ROWS, Tensor, in_memory, laid_out, unsqueezed
from lockstep._torch.ports import Port
from lockstep._torch.rules.table import Findings, Pairing


@dataclasses.dataclass(frozen=True)
class Reading:
    # As in the job's loss `graph`.
    predicts: str
    shape: Shape
    soft_labels: bool = False
    class_indices: bool = False
    ignore_class: int | None = None

    @property
    def classes(self) -> int | None:
        """How many the labels name, if each is the index of one."""
        if self.soft_labels or self.predicts not in ("classes", "binary"):
            return None
        return self.shape[-1] if self.predicts == "classes" else 2

    def keys(self) -> dict[str, Any]:
        if self.predicts == "values":
            return {"shape": list(self.shape)}
        own = dataclasses.asdict(self).items()
        return {k: v for k, v in own if k != "shape" and v is not None and v is not False}


def row_value(x: Tensor) -> Value:
    """One row of a tensor, in the tensor's own order."""
    shape = [abs(n) for n, dim in zip(x.shape, x.dims, strict=True) if dim != (ROWS,)]
    return nodes.with_rows(laid_out(x, x.parts, shape or [1]))


def _bare(value: Any) -> Any:
    return value.inputs[0] if isinstance(value, Value) and value.op == "reshape" else value


def _logits_behind(value: Any, binary: bool) -> Value | None:
    value = _bare(value)
    if not isinstance(value, Value):
        return None
    squashed = value.op == ("sigmoid" if binary else "softmax")
    return value.inputs[0] if squashed else None if binary else value.logits


def _is_label(x: Tensor, label: Tensor) -> bool:
    return _bare(getattr(x.source, "truncates", None) or x.source) is _bare(label.source)


def _changes_classes(pairing: Pairing, label: Tensor) -> bool:
    """Whether a loss gets classes that are computed from the label, as by a shift."""
    source = pairing.labels.source
    if pairing.binary or pairing.soft or not isinstance(source, Value):
        return False
    return not _is_label(pairing.labels, label) and _bare(label.source) in nodes.behind([source])


def _as_paired(pairing: Pairing, output: Tensor, label: Tensor) -> Value | None:
    """The output's logits in the order of the label's elements, if the pairing is of these two."""
    logits, labels = pairing.logits, pairing.labels
    own = (_bare(output.source), _bare(_logits_behind(output.source, pairing.binary)))
    if not _is_label(labels, label) or _bare(logits.source) not in own:
        return None
    if any(part.stride == 0 for part in logits.parts + labels.parts if part != ROWS):
        return None
    if pairing.binary:
        return Aligned([logits, labels], leader=1).value(0, full=True)
    if pairing.soft and list(labels.dims[-1]) != in_memory(labels.parts)[-len(labels.dims[-1]) :]:
        return None
    labels = labels if pairing.soft else unsqueezed(labels, -1)
    return Aligned([logits, labels], own=1, leader=1).value(0, full=True)


def _without_ones(shape: Sequence[int]) -> Shape:
    return tuple(size for size in shape if size > 1)


def _for_classes(port: Port, classes: int, soft: bool, ignored: int | None) -> Reading | None:
    assert port.shape is not None
    steps = _without_ones(port.shape)
    if soft:
        return Reading("classes", steps, soft_labels=True) if steps[-1:] == (classes,) else None
    if classes < 2 or (steps and not (port.is_array and len(port.columns) == 1)):
        return None
    if not steps:
        # Only in an array can a label be no class.
        is_skipped = ignored in (port.bounds or ()) and ignored not in range(classes)
        return None if is_skipped else Reading("classes", (classes,))
    return Reading("classes", (*steps, classes), class_indices=True, ignore_class=ignored)


def _for_truths(port: Port, soft: bool) -> Reading:
    assert port.shape is not None
    is_soft = soft or port.is_array or port.has_fractions
    return Reading("binary", _without_ones(port.shape) or (1,), soft_labels=is_soft)


def find_reading(
    output: Tensor,
    labels: Sequence[tuple[Port, Tensor]],
    findings: Findings,
    wants_classes: bool,
    soft: bool,
) -> tuple[Reading, Value]:
    """`wants_classes` if a metric asks for them, and `soft` if binary labels may have fractions."""
    plain = row_value(output)
    if len(labels) != 1:
        return Reading("values", plain.shape), plain
    [(port, label)] = labels
    assert port.shape is not None
    for pairing in findings.pairings:
        if (logits := _as_paired(pairing, output, label)) is None:
            continue
        reading = (
            _for_truths(port, soft)
            if pairing.binary
            else _for_classes(port, logits.shape[-1], pairing.soft, pairing.ignored)
        )
        if reading is not None:
            return reading, nodes.reshape(logits, reading.shape)
    own, wanted = _without_ones(plain.shape), _without_ones(port.shape)
    is_alike = own == wanted or (
        min(len(own), len(wanted)) == 1 and math.prod(own) == math.prod(wanted)
    )
    if wants_classes and any(_changes_classes(each, label) for each in findings.pairings):
        raise BadInputError(
            "metrics: would compare each output with its own label, but the loss shifts or changes "
            "the labels first; leave them out, or give labels that the loss takes as they are"
        )
    if wants_classes or port.is_number is False:
        reading = _for_truths(port, soft) if is_alike else None
        if own and own[:-1] == wanted:
            reading = _for_classes(port, own[-1], False, None)
        if reading is not None:
            logits = _logits_behind(plain, reading.predicts == "binary") or plain
            return reading, nodes.reshape(logits, reading.shape)
    if is_alike:
        return Reading("numbers", wanted or (1,)), nodes.reshape(plain, wanted or (1,))
    return Reading("values", plain.shape), plain
