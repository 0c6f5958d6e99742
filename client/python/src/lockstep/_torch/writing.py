"""Writes a graph's values as the keys of a job's `graph` layer."""

import collections
import dataclasses
from collections.abc import Sequence
from typing import Any

from lockstep._data.tables import Array
from lockstep._torch.graph.nodes import Value
from lockstep._torch.graph.tensors import Stored
from lockstep._torch.objective import LossTerm
from lockstep._torch.refusals import Place, Refused
from lockstep._torch.state import Entry, describe, weight_of

# With more, the job's file would pass its limit.
_MOST_NODES = 16_000


@dataclasses.dataclass(frozen=True)
class Weight:
    name: str
    stored: Stored
    # What the optimizer has to say of it, or None if nothing trains it.
    training: dict[str, Any] | None = None
    update: Value | None = None
    entry: Entry | None = None


def _drop_unread_steps(values: Sequence[Value], results: Sequence[Value]) -> None:
    """A recurrent node whose last step alone is read need not give the others."""
    readers = collections.defaultdict(list)
    for value in values:
        for each in value.inputs:
            readers[each].append(value)
    for value in values:
        if value.op not in ("lstm", "gru") or value in results:
            continue
        last = (0, value.shape[0] - 1, 1, 1)
        if all(each.op == "slice" and each.integers == last for each in readers[value]):
            value.integers = (0,)
            for each in readers[value]:
                each.op, each.integers = "reshape", each.shape


def write_graph(
    inputs: Sequence[Value],
    labels: Sequence[Value],
    weights: Sequence[Weight],
    values: Sequence[Value],
    output: Value,
    terms: Sequence[LossTerm],
) -> tuple[dict[str, Any], dict[str, Array]]:
    """`values` are all that is needed, in order. Returns the keys, and the weights by name."""
    nodes = [each for each in values if each.op not in ("input", "label", "weight")]
    if len(nodes) > _MOST_NODES:
        raise Refused(
            f"comes to {len(nodes):,} ops for training and evaluation, past the limit of "
            f"{_MOST_NODES:,}; a loop over steps is written out, so use nn.LSTM or nn.GRU in its "
            "place, from a state of zeros",
            Place("The module"),
        )
    _drop_unread_steps(nodes, [output])
    ordered = [*inputs, *labels, *(each.stored.value for each in weights), *nodes]
    numbers = {value: number for number, value in enumerate(ordered)}

    def weight_keys(weight: Weight) -> dict[str, Any]:
        assert weight.stored.value is not None
        keys: dict[str, Any] = {"name": weight.name, "shape": list(weight.stored.value.shape)}
        keys |= {"trainable": False} if weight.training is None else weight.training
        keys |= {"update": numbers[weight.update]} if weight.update else {}
        return keys | (
            {"torch": describe(weight.entry)} if weight.entry and weight.entry.keys else {}
        )

    def node_keys(node: Value) -> dict[str, Any]:
        read = [numbers[each] for each in node.inputs]
        keys = {
            "op": node.op,
            "inputs": read,
            "integers": list(node.integers),
            "number": node.number,
        }
        return {key: value for key, value in keys.items() if value}

    def term_keys(term: LossTerm) -> dict[str, Any]:
        options = {
            "mean": term.mean,
            "plus": term.plus,
            "least": term.least,
            "penalty": term.penalty,
        }
        count = {"count": numbers[term.count]} if term.count else {}
        return {"sum": numbers[term.sum]} | count | {k: v for k, v in options.items() if v}

    keys = {
        "inputs": [list(each.shape) for each in inputs],
        "labels": [list(each.shape) for each in labels],
        "weights": list(map(weight_keys, weights)),
        "nodes": list(map(node_keys, nodes)),
        "output": numbers[output],
        "loss": list(map(term_keys, terms)),
    }
    return keys, {each.name: weight_of(each.stored) for each in weights}
