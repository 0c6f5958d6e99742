"""Exports a module with its loss, in one mode, for any number of rows."""

import contextlib
import dataclasses
import functools
import io
import logging
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any
from unittest import mock

import torch
from torch import nn
from torch.export import ExportedProgram
from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode

from lockstep._torch.habits import place_in
from lockstep._torch.program import Program
from lockstep._torch.python_state import kept
from lockstep._torch.refusals import Place, Refusals
from lockstep._torch.rules.table import find_rule
from lockstep._torch.tracing.rows import open_rows
from lockstep._torch.tracing.watcher import MARK, Stopped, Watcher

# Export, and this module, change what the whole process shares.
_ONE_AT_A_TIME = threading.Lock()


@dataclasses.dataclass(frozen=True)
class Trace:
    """It takes the program's inputs and then the labels, and gives the outputs and any loss."""

    exported: ExportedProgram
    training: bool
    places: Sequence[Place]
    # Of the outputs, in what the module returns.
    paths: Sequence[str]
    # Those among them that have the batch's rows.
    with_rows: Sequence[str]

    def place_of(self, node: torch.fx.Node) -> Place:
        mark = node.meta.get("stack_trace") or ""
        known = mark.startswith(MARK)
        return self.places[int(mark.removeprefix(MARK))] if known else Place(str(node.target))


class _Watched(nn.Module):  # type: ignore[misc]
    def __init__(self, program: Program, refusals: Refusals) -> None:
        super().__init__()
        self.program = program
        names = {id(each): name for name, each in program.module.named_modules()}
        traced = {
            id(each): functools.partial(functools.reduce, getattr, name.split("."), program)
            for name, each in program.named_parameters()
        }
        self.watcher = Watcher(refusals, _Watched.forward.__code__, names, traced)
        self.refusals = refusals
        # Export puts a module's attributes back as they were, but not what a closure holds.
        paths: dict[str, bool] = {}
        self.paths: Callable[[], dict[str, bool]] = lambda: paths

    def forward(self, *tensors: torch.Tensor) -> list[torch.Tensor]:
        self.watcher.rows = [each.shape[0] for each in tensors]
        with open_rows(self.watcher.note_use_of_rows), self.watcher:
            outputs, loss = self.program(tensors)
        for path, x in outputs.items():
            self.paths()[path] = any(isinstance(size, torch.SymInt) for size in x.shape)
        self.watcher.check_rows(place_in(self.program.module))
        results = [*outputs.values(), *([] if loss is None else [loss])]
        for each in results:
            self.watcher.check_gradient_of(each)
        return results


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """Export logs and prints its failures, which come back as refusals."""
    fast = torch.backends.mha.get_fastpath_enabled()
    silenced = logging.root.manager.disable
    torch.backends.mha.set_fastpath_enabled(False)
    logging.disable(logging.ERROR)
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            contextlib.redirect_stderr(io.StringIO()),
            # A distribution's checks of its arguments branch on their values.
            mock.patch.object(torch.distributions.Distribution, "_validate_args", False),
        ):
            yield
    finally:
        logging.disable(silenced)
        torch.backends.mha.set_fastpath_enabled(fast)


@functools.cache
def _decompositions() -> dict[Any, Any]:
    """PyTorch's own, for all but the ops that have a rule."""
    table = torch.export.default_decompositions().materialize()
    return {op: how for op, how in table.items() if find_rule(op) is None}


def _is_written(node: torch.fx.Node) -> bool:
    """Whether an op changes its result in place, or a view of that."""
    users = [
        each
        for each in node.users
        if isinstance(each.target, torch._ops.OpOverload) and each.args[:1] == (node,)
    ]
    return any(
        each.target._schema.is_mutable or (each.target.is_view and _is_written(each))
        for each in users
    )


def _keep_detaches(exported: ExportedProgram) -> None:
    """The watcher does not see those within a call, as in `torch.tensor(x)`."""
    for node in exported.graph.nodes:
        # A copy would hide a change to the tensor itself, as by an embedding's max_norm.
        is_plain = node.target is torch.ops.aten.detach.default and not _is_written(node)
        if is_plain or node.target is torch.ops.aten.detach_.default:
            node.target = torch.ops.lockstep.stop_gradient.default
    exported.graph_module.recompile()


def export(
    program: Program, examples: Sequence[torch.Tensor], training: bool, refusals: Refusals
) -> Trace | None:
    """Returns None, with a refusal, if the module cannot be followed to its end."""
    watched = _Watched(program, refusals)
    rows = {0: torch.export.Dim.AUTO}
    with _ONE_AT_A_TIME, _quietly(), program.in_mode(training), kept(program), torch.enable_grad():
        try:
            exported = torch.export.export(
                watched, tuple(examples), dynamic_shapes=(tuple(rows for _ in examples),)
            )
            # With them, decomposition would write guards, which PyTorch 2.9 gets wrong.
            exported.example_inputs = None
            _keep_detaches(exported)
            exported = exported.run_decompositions(_decompositions())
        except Stopped:
            return None
        except Exception as error:
            _refuse_failure(error, watched)
            return None
    if watched.watcher.has_fixed_rows:
        return None
    paths = watched.paths()
    with_rows = [path for path, has_rows in paths.items() if has_rows]
    return Trace(exported, training, watched.watcher.places, list(paths), with_rows)


def _refuse_failure(error: Exception, watched: _Watched) -> None:
    # After a refusal, a stand-in may well be the cause.
    if watched.refusals:
        return
    places = watched.watcher.places
    place = places[-1] if places else place_in(watched.program.module)
    cause = str(error).strip().partition("\n")[0]
    watched.refusals.add(
        place,
        "has a size that depends on the data, and Python asks for it; use a mask in its place"
        if isinstance(error, GuardOnDataDependentSymNode)
        else f"stops torch.export, with {type(error).__name__}: {cause}",
    )
