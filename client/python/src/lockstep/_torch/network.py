"""Joins a module's two traces into one `graph` layer, with its weights and outputs."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import Any

import torch

from lockstep._data.tables import Array
from lockstep._torch import objective
from lockstep._torch.graph import arithmetic, nodes
from lockstep._torch.graph.constants import Constants
from lockstep._torch.graph.nodes import Graph, Shape, Value
from lockstep._torch.graph.tensors import Stored, Tensor, laid_out, whole
from lockstep._torch.graph.totals import Total
from lockstep._torch.lowering import Lowered, Lowering, changed_buffers
from lockstep._torch.ports import Port
from lockstep._torch.program import Program
from lockstep._torch.readings import Reading, find_reading, row_value
from lockstep._torch.refusals import MIXES_ROWS, Place, Refusals, Refused
from lockstep._torch.state import State, settle
from lockstep._torch.tracing.export import Trace
from lockstep._torch.writing import Weight, write_graph


@dataclasses.dataclass
class Output:
    """One of the job's outputs."""

    # Its path in what the module returns, and its name in the job.
    path: str
    name: str
    labels: list[Port]
    wants_classes: bool = False
    reading: Reading | None = None


@dataclasses.dataclass(frozen=True)
class Traced:
    """What export has made of a module. There is a trace for training, and then for evaluation."""

    program: Program
    # The module as its user gave it.
    module: torch.nn.Module
    traces: Sequence[Trace]
    # Of one row of each input and then of each label, as they were traced.
    shapes: Sequence[Shape]
    labels: Sequence[Port]
    soft_labels: bool


class Network:
    """Lowers the traces. What is known of the labels changes the nodes, so it is done twice: once
    to find the outputs' readings, and once with them."""

    def __init__(self, traced: Traced, outputs: Sequence[Output], refusals: Refusals) -> None:
        self._traced, self._outputs, self._refusals = traced, outputs, refusals
        self._graph = graph = Graph()
        self._constants = Constants(graph)
        changed = set().union(*map(changed_buffers, traced.traces))
        self.state = State(traced.program, traced.module, changed, graph, self._constants)
        shapes = traced.shapes[: len(traced.shapes) - len(traced.labels)]
        self.inputs = [graph.leaf("input", shape, True) for shape in shapes]
        self._label_shapes = dict(
            zip(map(id, traced.labels), traced.shapes[len(shapes) :], strict=True)
        )
        self._labels: dict[int, Tensor] = {}
        self._present: dict[Value, Tensor] = {}
        self._label_values = [self._add_labels(each) for each in outputs if traced.program.has_loss]
        tensors = [whole(each, (-1, *each.shape)) for each in self.inputs]
        tensors += [self._labels[id(port)] for port in traced.labels]
        self._modes = [
            Lowering(trace, graph, self._constants, refusals).run(tensors, self.state.values())
            for trace in traced.traces
        ]

    @property
    def tables(self) -> list[tuple[Value, int]]:
        return [each for mode in self._modes for each in mode.findings.tables]

    def _add_labels(self, output: Output) -> Value:
        shapes = [self._label_shapes[id(port)] for port in output.labels]
        count = sum(map(math.prod, shapes)) or 1
        given = self._graph.leaf("label", (count,), True)
        x, reading = whole(given, (-1, count)), output.reading
        if len(self._outputs) > 1 and output.labels:
            self._present[given] = present = objective.first_is_known(given)
            x = arithmetic.select(Tensor(present.source, (*present.dims, ())), x, 0)
        if reading is not None and reading.ignore_class is not None:
            # The job hands that class over as -1.
            x = arithmetic.select(arithmetic.less(x, 0), reading.ignore_class, x)
        first = 0
        for port, shape in zip(output.labels, shapes, strict=True):
            value = nodes.slice_of(laid_out(x, x.parts, [count]), 0, first, math.prod(shape))
            if reading is not None and reading.ignore_class is None:
                value.limit = reading.classes
            self._labels[id(port)] = whole(value, (-1, *shape))
            first += value.count
        return given

    def _read(self, mode: int, output: Output) -> tuple[Reading, Value]:
        trace, lowered = self._traced.traces[mode], self._modes[mode]
        # A module may return more in training than in evaluation, and then under other paths.
        paths = trace.paths if output.path in trace.paths else [each.path for each in self._outputs]
        index = paths.index(output.path)
        x = lowered.results[min(index, len(trace.paths) - 1)]
        if isinstance(x, Total):
            raise x.refusal()
        if not self._traced.program.has_loss:
            return Reading("values", (value := row_value(x)).shape), value
        labels = [(port, self._labels[id(port)]) for port in output.labels]
        soft = self._traced.soft_labels
        return find_reading(x, labels, lowered.findings, output.wants_classes, soft)

    def check(self) -> None:
        """Adds the refusals that no op shows by itself."""
        self.state.check(self._refusals)
        for mode in self._modes:
            results = [*mode.results, *mode.updates.values()]
            ends = [x.source for x in results if isinstance(x, Tensor)]
            if isinstance(mode.results[-1], Total):
                try:
                    ends += _parts(self._terms(mode))
                except Refused as refused:
                    self._refusals.add(refused.place or "The loss", str(refused))
            for value in nodes.behind(each for each in ends if isinstance(each, Value)):
                if value.place is not None:
                    self._refusals.add(value.place, MIXES_ROWS)

    def find_readings(self) -> None:
        for output in self._outputs:
            output.reading = self._read(-1, output)[0]

    def _output(self) -> Value:
        """All outputs end to end, if there are several."""
        values = []
        for output in self._outputs:
            training, evaluation = (self._read(mode, output)[1] for mode in (0, 1))
            if training.count != evaluation.count:
                raise Refused("has another shape in training than in evaluation", _place(output))
            faults = self._modes[1].findings.faults
            evaluation = objective.spoiled(evaluation, faults, self._label_values)
            value = objective.by_mode(nodes.reshape(training, evaluation.shape), evaluation)
            if not set(self._label_values).isdisjoint(nodes.behind([value])):
                raise Refused("depends on the labels, which prediction lacks", _place(output))
            values.append(value if len(self._outputs) == 1 else nodes.reshape(value, [value.count]))
        return nodes.concat(values, 0)

    def _terms(self, mode: Lowered) -> list[objective.LossTerm]:
        if not self._traced.program.has_loss:
            return []
        return objective.terms_of(mode.results[-1], mode.findings.faults, self._present)

    def _updates(self) -> dict[Stored, Value]:
        updates = {}
        for name, x in self._modes[0].updates.items():
            stored = self.state.by_name[name].stored
            if x.rows_dim is not None:
                raise Refused("gets values of the batch's rows", Place(name.partition(".")[2]))
            settle(stored)
            assert stored.value is not None
            flat = Tensor(laid_out(x, x.parts, [stored.data.numel()]), ())
            updates[stored] = laid_out(flat, stored.layout, stored.value.shape)
        return updates

    def write(
        self, groups: Mapping[int, dict[str, Any]] | None
    ) -> tuple[dict[str, Any], dict[str, Array]]:
        """The layer's keys, and its weights by name.

        `groups` has the keys of each parameter that an optimizer has, by its id. Without any, the
        optimizer has them all.
        """
        output, updates = self._output(), self._updates()
        training = self._terms(self._modes[0])
        terms = objective.terms_by_mode(training, self._terms(self._modes[1])) if training else []
        needed = nodes.behind([output, *_parts(terms), *updates.values()])
        for value in needed:
            if value.place is not None:
                raise Refused(MIXES_ROWS, value.place)
        # PyTorch's optimizers skip a parameter without a gradient, and so do not decay it.
        reached = set(nodes.behind(_parts(training) or [output], gradient=True))
        weights, is_needed = [], set(needed).__contains__
        for entry in self.state.entries:
            if entry.keys or is_needed(entry.stored.value):
                settle(entry.stored)
                is_trained = entry.tensor.requires_grad and entry.stored.value in reached
                keys = {} if groups is None else groups.get(id(entry.tensor))
                own = keys if is_trained and not entry.stored.is_fixed else None
                weights.append(
                    Weight(entry.name, entry.stored, own, updates.get(entry.stored), entry)
                )
        used = [each for each in self._constants.added if is_needed(each.value)]
        weights += [Weight(f"constant {index}", each) for index, each in enumerate(used)]
        return write_graph(self.inputs, self._label_values, weights, needed, output, terms)


def _parts(terms: Sequence[objective.LossTerm]) -> list[Value]:
    return [part for term in terms for part in (term.sum, term.count) if part is not None]


def _place(output: Output) -> Place:
    return Place(f"The output {output.path}".strip())
