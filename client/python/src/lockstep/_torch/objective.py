"""Turns a traced loss into the terms of a `graph` layer's loss."""

import dataclasses
import functools
import math
from collections.abc import Iterable, Mapping, Sequence

from lockstep._torch.graph import arithmetic, nodes, totals
from lockstep._torch.graph.movement import row_sums
from lockstep._torch.graph.nodes import Value
from lockstep._torch.graph.tensors import Tensor, laid_out, size_of, whole
from lockstep._torch.graph.totals import Rows, Total
from lockstep._torch.refusals import Place, Refused


@dataclasses.dataclass(frozen=True)
class LossTerm:
    """As in the job."""

    sum: Value
    mean: bool = False
    count: Value | None = None
    plus: float = 0
    least: float = 0
    penalty: bool = False

    @property
    def form(self) -> tuple[object, ...]:
        return self.mean, self.count is None, self.plus, self.least, self.penalty


def _row_number(x: Tensor) -> Value:
    return nodes.with_rows(laid_out(x, x.parts, (1,)))


def _sum(values: Iterable[Tensor]) -> Tensor:
    return functools.reduce(arithmetic.add, values)


def _reads(x: Tensor, value: Value) -> bool:
    return isinstance(x.source, Value) and value in nodes.behind([x.source])


def _is_same_in_all_rows(x: Tensor) -> bool:
    behind = nodes.behind([x.source]) if isinstance(x.source, Value) else []
    return not any(each.op in ("input", "label", "uniform", "dropout") for each in behind)


def fault_of(faults: Sequence[Tensor]) -> Tensor | None:
    """For each row, how many of its checks fail."""
    unique = {each.source: each for each in faults}.values()
    return _sum(map(row_sums, unique)) if faults else None


def spoiled(value: Value, faults: Sequence[Tensor], labels: Sequence[Value]) -> Value:
    """An output that is NaN in the rows for which PyTorch would raise an error."""
    own = [each for each in faults if not any(_reads(each, label) for label in labels)]
    if (fault := fault_of(own)) is None:
        return value
    mask = laid_out(fault, fault.parts, ())
    return value.graph.add("select", [mask, value.graph.constant(math.nan), value], value.shape)


def terms_of(
    loss: Tensor | Total, faults: Sequence[Tensor], present: Mapping[Value, Tensor]
) -> list[LossTerm]:
    """`present` has, for each label that a row may lack, whether it has it."""
    if isinstance(loss, Tensor):
        if loss.rows_dim is None:
            raise Refused("does not depend on the rows", Place("The loss"))
        # A loss for each row or element stands for their mean.
        loss = totals.div(totals.total_of(loss, Place("The loss")), Rows(-size_of(loss.parts)))
    loss = totals.div(loss, loss.width) if loss.width > 1 else loss

    def counted(parts: Iterable[Tensor]) -> Tensor:
        return _sum(functools.reduce(keep_if_present, present.items(), x) for x in parts)

    def keep_if_present(x: Tensor, label: tuple[Value, Tensor]) -> Tensor:
        return arithmetic.select(label[1], x, 0) if _reads(x, label[0]) else x

    groups: dict[tuple[int, Total | None, bool], list[Tensor]] = {}
    for term in loss.linear():
        if term.power not in (0, -1):
            raise loss.refusal()
        groups.setdefault((term.power, term.count, _is_same_in_all_rows(term.sum)), []).append(
            term.sum
        )
    terms: list[LossTerm] = []
    for (power, count, penalty), parts in groups.items():
        total = counted(parts)
        if not terms and (fault := fault_of(faults)) is not None:
            total = arithmetic.add(total, arithmetic.select(fault, math.nan, 0))
        summed = _row_number(total)
        if count is None:
            terms.append(LossTerm(summed, power == -1, penalty=penalty))
        else:
            divisor = _row_number(counted(each.sum for each in count.terms))
            terms.append(LossTerm(summed, power == -1, divisor, count.plus, count.least, penalty))
    return terms


def by_mode(in_training: Value, otherwise: Value) -> Value:
    if in_training is otherwise:
        return otherwise
    return otherwise.graph.add("if_training", [in_training, otherwise], otherwise.shape)


def terms_by_mode(training: Sequence[LossTerm], evaluation: Sequence[LossTerm]) -> list[LossTerm]:
    if [each.form for each in training] != [each.form for each in evaluation]:
        # Each mode has its own terms, which are 0 in the other.
        zero = nodes.with_rows(nodes.reshape(training[0].sum.graph.constant(0), (1,)))
        own, theirs = (
            [dataclasses.replace(each, sum=zero, count=each.count and zero) for each in terms]
            for terms in (training, evaluation)
        )
        training, evaluation = [*training, *theirs], [*own, *evaluation]
    return [
        dataclasses.replace(
            a, sum=by_mode(a.sum, b.sum), count=a.count and b.count and by_mode(a.count, b.count)
        )
        for a, b in zip(training, evaluation, strict=True)
    ]


def first_is_known(label: Value) -> Tensor:
    """For each row, whether it has the label, all of which is otherwise NaN."""
    first = whole(nodes.slice_of(nodes.reshape(label, [label.count]), 0, 0, 1), [-1])
    return arithmetic.equal(first, first)
