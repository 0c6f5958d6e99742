"""Goes through an exported graph, and has a rule add the nodes for each of its ops."""

import dataclasses
import operator
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch.export.graph_signature import InputKind, OutputKind
from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols
from torch.utils import _pytree as pytree

from lockstep._torch import rules  # noqa: F401
from lockstep._torch.graph.constants import Constants
from lockstep._torch.graph.nodes import Graph, Shape, Value
from lockstep._torch.graph.tensors import Tensor, whole
from lockstep._torch.graph.totals import Rows, Total
from lockstep._torch.refusals import MIXES_ROWS, Refusals, Refused
from lockstep._torch.rules.table import Call, Findings, find_rule
from lockstep._torch.tracing.export import Trace
from lockstep._torch.tracing.rows import at_rows

# Only these take the number of rows other than in a shape.
_COUNTING = ("arange", "slice", "slice_scatter")
# What follows from a refused op, as long as it has no shape that a row could have.
_UNKNOWN = object()


@dataclasses.dataclass(frozen=True)
class Lowered:
    # The outputs, and then any loss.
    results: list[Tensor | Total]
    # The new value of each buffer that changes, by its name in the exported module.
    updates: dict[str, Tensor]
    findings: Findings


def changed_buffers(trace: Trace) -> set[str]:
    return set(trace.exported.graph_signature.buffers_to_mutate.values())


def _rows_in(number: Any) -> Rows:
    if free_unbacked_symbols(number):
        raise Refused("gives a shape or a number that depends on the data; use a mask in its place")
    # Two sizes of a batch tell whether it is a multiple of the rows.
    one, other = (float(at_rows(number, n)) / n for n in (1009, 2003))
    return Rows(one if abs(one - other) <= 1e-12 * abs(one) else 0)


def _shape_of(example: torch.Tensor) -> Shape:
    shape = []
    for size in example.shape:
        if isinstance(size, int) or size.node.expr.is_number:
            shape.append(int(size))
        elif (times := _rows_in(size).times) >= 1 and times % 1 == 0:
            shape.append(-int(times))
        else:
            raise Refused(MIXES_ROWS)
    if sum(size < 0 for size in shape) > 1:
        raise Refused(MIXES_ROWS)
    return tuple(shape)


def _needed(graph: torch.fx.Graph) -> set[Node]:
    needed = {graph.output_node()}
    for node in reversed(graph.nodes):
        if node in needed and not isinstance(node.meta.get("val"), torch.SymInt | torch.SymFloat):
            needed.update(node.all_input_nodes)
    return needed


class Lowering:
    """A value is a Tensor, a Total, a number, or a real tensor if nothing can change it."""

    def __init__(
        self, trace: Trace, graph: Graph, constants: Constants, refusals: Refusals
    ) -> None:
        self._trace, self._graph, self._constants = trace, graph, constants
        self._refusals = refusals
        self._findings = Findings()
        self._needed = _needed(trace.exported.graph)
        self._values: dict[Node, Any] = {}

    def run(self, inputs: Sequence[Tensor], state: Mapping[str, Any]) -> Lowered:
        """`state` has the parameters and buffers by their names in the exported module."""
        exported, given = self._trace.exported, iter(inputs)
        specs = iter(exported.graph_signature.input_specs)
        known = {**exported.constants, **state}
        for node in exported.graph.nodes:
            if node.op == "placeholder":
                spec = next(specs)
                is_input = spec.kind == InputKind.USER_INPUT
                self._values[node] = next(given) if is_input else known[spec.target]
            elif node.op == "get_attr":
                self._values[node] = None
            elif node.op == "call_function" and node in self._needed:
                try:
                    self._values[node] = self._lower(node)
                except Refused as refused:
                    self._refusals.add(refused.place or self._trace.place_of(node), str(refused))
                    self._values[node] = self._stand_in(node)
        lowered = Lowered([], {}, self._findings)
        results = exported.graph.output_node().args[0]
        for spec, node in zip(exported.graph_signature.output_specs, results, strict=True):
            self._keep(spec, node, lowered)
        return lowered

    def _keep(self, spec: Any, node: Node, lowered: Lowered) -> None:
        value = self._values[node]
        if isinstance(value, torch.Tensor):
            value = self._constants.tensor(value)
        if spec.kind == OutputKind.USER_OUTPUT:
            lowered.results.append(value)
        elif isinstance(value, Total):
            self._refusals.add(value.place, MIXES_ROWS)
        elif spec.kind == OutputKind.BUFFER_MUTATION and self._trace.training:
            lowered.updates[spec.target] = value
        elif spec.kind != OutputKind.USER_INPUT_MUTATION:
            what = (
                "a buffer in evaluation" if spec.kind == OutputKind.BUFFER_MUTATION else "a weight"
            )
            self._refusals.add(
                self._trace.place_of(node), f"changes {what}; only buffers may change, in training"
            )

    def _stand_in(self, node: Node) -> Any:
        """Lets the ops before and after a refused one be checked too."""
        given = pytree.tree_leaves([self._values[each] for each in node.all_input_nodes])
        sources = [each.source for each in given if isinstance(each, Tensor)]

        def made_up(example: torch.Tensor) -> Tensor:
            shape = _shape_of(example)
            value = self._graph.leaf("refused", tuple(map(abs, shape)), min(shape, default=1) < 0)
            value.inputs = tuple(each for each in sources if isinstance(each, Value))
            return whole(value, shape)

        example = node.meta.get("val")
        try:
            is_tensors = all(isinstance(each, torch.Tensor) for each in pytree.tree_leaves(example))
            return pytree.tree_map(made_up, example) if is_tensors else _UNKNOWN
        except Refused:
            return _UNKNOWN

    def _lower(self, node: Node) -> Any:
        example = node.meta.get("val")
        if isinstance(example, torch.SymInt | torch.SymFloat):
            # The op that made a size depend on the data has been refused for it.
            is_blamed = free_unbacked_symbols(example) and self._refusals
            return _UNKNOWN if is_blamed else _rows_in(example)
        arguments = torch.fx.node.map_arg((node.args, node.kwargs), self._values.__getitem__)
        leaves = pytree.tree_leaves(arguments)
        if node.target is operator.getitem:
            return self._item(node, *arguments[0])
        is_random = torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ())
        is_open = any(isinstance(x, Tensor | Total | Rows) or x is _UNKNOWN for x in leaves)
        if not is_open and not is_random and isinstance(node.target, torch._ops.OpOverload):
            with torch.no_grad():
                result = node.target(*arguments[0], **arguments[1])
            return result.zero_() if node.target.__name__.startswith("empty") else result
        totals = [each for each in leaves if isinstance(each, Total)]
        rule = find_rule(node.target, for_totals=bool(totals))
        if totals and rule is None:
            raise totals[0].refusal()
        first = pytree.tree_leaves(example)[0]
        is_unknown = any(each is _UNKNOWN for each in leaves)
        shape = () if is_unknown or not isinstance(first, torch.Tensor) else _shape_of(first)
        if rule is None:
            raise Refused(f"needs {node.target}, which lockstep has no rule for")
        if is_unknown:
            return self._stand_in(node)
        if 0 in shape:
            return None
        _check_call(node, first, bool(totals))
        args, kwargs = pytree.tree_map_only(torch.Tensor, self._known, arguments)
        if _is_along_nothing(node):
            raise Refused("works along a dimension of a tensor that has none; unsqueeze it first")
        result = rule(self._call(node, first, shape), *args, **kwargs)
        own = result[0] if isinstance(result, list) else result
        if isinstance(own, Tensor) and own.shape != shape:
            raise AssertionError(f"the rule for {node.target} gives {own.shape}, and not {shape}")
        return result

    def _known(self, data: torch.Tensor) -> Tensor | None:
        return self._constants.tensor(data) if data.numel() else None

    def _item(self, node: Node, results: Any, index: int) -> Any:
        if results is _UNKNOWN:
            return self._stand_in(node)
        if index < len(results) and (results[index] is not None or 0 in node.meta["val"].shape):
            return results[index]
        source = node.args[0]
        assert isinstance(source, Node)
        raise Refused(
            f"is used for its result {index}, such as indices, which lockstep does not compute",
            self._trace.place_of(source),
        )

    def _call(self, node: Node, first: torch.Tensor, shape: Shape) -> Call:
        tensors = [
            each.meta["val"] for each in pytree.tree_leaves(node.args) if isinstance(each, Node)
        ]
        items = [user for user in node.users if user.target is operator.getitem]
        return Call(
            op=node.target,
            place=self._trace.place_of(node),
            graph=self._graph,
            constants=self._constants,
            findings=self._findings,
            training=self._trace.training,
            shape=shape,
            dtype=first.dtype,
            input_dtypes=tuple(each.dtype for each in tensors if isinstance(each, torch.Tensor)),
            used=frozenset(user.args[1] for user in items if user in self._needed),
        )


def _is_along_nothing(node: Node) -> bool:
    along = ("_softmax", "_log_softmax", "cumsum", "max.dim", "min.dim", "prod.dim_int", "gather")
    return node.target.__name__.startswith(along) and not node.args[0].meta["val"].dim()


def _check_call(node: Node, result: torch.Tensor, has_totals: bool) -> None:
    if result.is_complex() or (result.is_floating_point() and result.dtype != torch.float32):
        raise Refused(f"computes in {result.dtype}, and lockstep only in float32")
    counts_rows = any(
        isinstance(each, Node) and isinstance(each.meta["val"], torch.SymInt | torch.SymFloat)
        for each in (*node.args, *node.kwargs.values())
    )
    if counts_rows and not has_totals and node.target.__name__.partition(".")[0] not in _COUNTING:
        raise Refused("computes with the number of rows, which may only divide a sum over them")
