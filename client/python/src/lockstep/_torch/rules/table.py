"""The table of rules, and what a rule has to work with."""

import dataclasses
from collections.abc import Callable
from typing import Any, TypeVar

import torch

from lockstep._torch.graph import arithmetic
from lockstep._torch.graph.constants import Constants
from lockstep._torch.graph.nodes import Graph, Shape, Value
from lockstep._torch.graph.tensors import Tensor
from lockstep._torch.refusals import Place


@dataclasses.dataclass(frozen=True)
class Pairing:
    """A loss has taken these for logits and their labels."""

    # Unless `binary`, its last dimension has the classes.
    logits: Tensor
    labels: Tensor
    binary: bool = False
    # Whether the labels are shares of the classes, with the shape of the logits.
    soft: bool = False
    ignored: int | None = None


@dataclasses.dataclass
class Findings:
    """What the rules have noticed in one mode of the module."""

    pairings: list[Pairing] = dataclasses.field(default_factory=list)
    # Each is true where PyTorch would raise an error, or where a float cannot hold its integer.
    faults: list[Tensor] = dataclasses.field(default_factory=list)
    # The inputs whose elements are ids, with the rows of their tables.
    tables: list[tuple[Value, int]] = dataclasses.field(default_factory=list)


@dataclasses.dataclass(frozen=True)
class Call:
    """One use of an op."""

    op: Any
    place: Place
    graph: Graph
    constants: Constants
    findings: Findings
    training: bool
    # Those of its first result.
    shape: Shape
    dtype: torch.dtype
    input_dtypes: tuple[torch.dtype, ...]
    # The places of the results that something reads, if it has several.
    used: frozenset[int]

    def cast(self, number: float) -> float:
        """As an element of its result would hold it."""
        return float(torch.tensor(number, dtype=torch.float64).to(self.dtype))

    def check_range(self, index: Tensor, first: int, end: int) -> None:
        """Notes a fault where an index is outside [first, end)."""
        limit = index.source.limit if isinstance(index.source, Value) else None
        if index.varies and (limit is None or limit > end):
            inside = arithmetic.mul(arithmetic.less(first - 1, index), arithmetic.less(index, end))
            self.findings.faults.append(arithmetic.negated(inside))


# It takes the Call and the op's arguments, in which each tensor is a Tensor or a Total.
Rule = Callable[..., Any]
_Rule = TypeVar("_Rule", bound=Rule)
_RULES: dict[str, Rule] = {}
_FOR_TOTALS: dict[str, Rule] = {}


def _register(table: dict[str, Rule], names: tuple[str, ...]) -> Callable[[_Rule], _Rule]:
    def register(function: _Rule) -> _Rule:
        table.update(dict.fromkeys(names, function))
        return function

    return register


def rule(*names: str) -> Callable[[_Rule], _Rule]:
    """A name is an op's, such as "max.dim", or stands for all its overloads, such as "add"."""
    return _register(_RULES, names)


def rule_for_totals(*names: str) -> Callable[[_Rule], _Rule]:
    """The same, for when an argument is a sum over the batch."""
    return _register(_FOR_TOTALS, names)


def find_rule(op: Any, for_totals: bool = False) -> Rule | None:
    if not isinstance(op, torch._ops.OpOverload):
        return None
    name = f"{op.namespace}::{op.__name__}".removeprefix("aten::")
    table = _FOR_TOTALS if for_totals else _RULES
    return table.get(name) or table.get(name.partition(".")[0])
