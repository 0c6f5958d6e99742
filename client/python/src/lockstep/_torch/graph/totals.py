"""Sums over the rows of a batch, as far as a loss may use them.

No worker has such a sum during the forward pass. But a loss that is linear in its sums, or in
ratios of two, is a list of terms, each with a number for every row.
"""

import dataclasses

from lockstep._torch.graph import arithmetic
from lockstep._torch.graph.movement import row_sums
from lockstep._torch.graph.tensors import Tensor, expanded, filled, reshaped
from lockstep._torch.refusals import MIXES_ROWS, Place, Refused


@dataclasses.dataclass(frozen=True)
class Rows:
    """A number that depends on how many rows the batch has."""

    # It is that many times the rows, or 0 if it is no multiple.
    times: float


@dataclasses.dataclass(frozen=True)
class Term:
    # One number for each row.
    sum: Tensor
    # The power of the number of rows that multiplies the sum.
    power: int = 0
    count: "Total | None" = None


@dataclasses.dataclass(frozen=True, eq=False)
class Total:
    terms: tuple[Term, ...]
    # The op that summed over the rows.
    place: Place
    # How many elements it has. With several, the terms give their sum.
    width: int = 1
    plus: float = 0
    # If above 0, the total counts as this when it is smaller. It can then only divide.
    least: float = 0

    def refusal(self) -> Refused:
        return Refused(MIXES_ROWS, self.place)

    def linear(self) -> tuple[Term, ...]:
        """Its terms, with one for what has been added to them."""
        if self.least:
            raise self.refusal()
        if not self.plus:
            return self.terms
        return (*self.terms, Term(filled(self.terms[0].sum.graph, self.plus, [-1]), -1))


Operand = Total | Tensor | Rows | float


def total_of(x: Tensor, place: Place, width: int = 1) -> Total:
    return Total((Term(row_sums(x)),), place, width)


def _as_scalar(x: Operand, total: Total) -> Tensor | float:
    if isinstance(x, Total | Rows) or (isinstance(x, Tensor) and any(x.dims)):
        raise total.refusal()
    if isinstance(x, Tensor):
        return reshaped(x, ()) if x.number is None else x.number
    return x


def _scaled(total: Total, op: str, factor: Operand) -> Total:
    if isinstance(factor, Rows):
        if not factor.times:
            raise total.refusal()
        step = 1 if op == "mul" else -1
        terms = tuple(dataclasses.replace(t, power=t.power + step) for t in total.linear())
        return _scaled(Total(terms, total.place, total.width), op, factor.times)
    scale, scalar = getattr(arithmetic, op), _as_scalar(factor, total)
    terms = tuple(dataclasses.replace(t, sum=scale(t.sum, scalar)) for t in total.linear())
    return Total(terms, total.place, total.width)


def mul(a: Operand, b: Operand) -> Total:
    if not isinstance(a, Total):
        a, b = b, a
    assert isinstance(a, Total)
    return _scaled(a, "mul", b)


def add(a: Operand, b: Operand) -> Total:
    if not isinstance(a, Total):
        a, b = b, a
    assert isinstance(a, Total)
    if isinstance(b, Total):
        if a.width != b.width:
            raise a.refusal()
        return Total(a.linear() + b.linear(), a.place, a.width)
    scalar = _as_scalar(b, a)
    if isinstance(scalar, Tensor):
        term = Term(arithmetic.mul(expanded(scalar, [-1]), a.width), -1)
        return Total((*a.linear(), term), a.place, a.width)
    if a.least:
        raise a.refusal()
    return dataclasses.replace(a, plus=a.plus + scalar * a.width)


def div(a: Operand, b: Operand) -> Total:
    if not isinstance(b, Total):
        assert isinstance(a, Total)
        return _scaled(a, "div", b)
    [power, *others] = {term.power for term in b.terms}
    if not isinstance(a, Total) or others or b.width > 1 or b.plus < 0:
        raise b.refusal()
    if any(term.count for term in a.linear() + b.terms) or (power and (b.plus or b.least)):
        raise b.refusal()
    terms = tuple(Term(term.sum, term.power - power, b) for term in a.linear())
    return Total(terms, a.place, a.width)


def at_least(total: Total, least: Operand) -> Total:
    scalar = _as_scalar(least, total)
    if isinstance(scalar, Tensor) or scalar <= 0 or total.width > 1:
        raise total.refusal()
    return dataclasses.replace(total, least=max(scalar, total.least))
