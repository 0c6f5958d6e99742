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

import torch
from torch import nn
from torch.export import ExportedProgram
from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode

from lockstep._torch.datasets import python_draws
from lockstep._torch.program import Program
from lockstep._torch.refusals import Place, Refusals
from lockstep._torch.rules.table import find_rule
from lockstep._torch.tracing.places import line_of
from lockstep._torch.tracing.rows import open_rows
from lockstep._torch.tracing.watcher import HOOK_REFUSAL, MARK, Stopped, Watcher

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
        with (
            _watching_python(self.program, self.refusals),
            open_rows(self.watcher.note_use_of_rows),
            self.watcher,
        ):
            outputs, loss = self.program(tensors)
        for path, x in outputs.items():
            self.paths()[path] = any(isinstance(size, torch.SymInt) for size in x.shape)
        self.watcher.check_rows(_own_place(self.program.module, ".forward"))
        results = [*outputs.values(), *([] if loss is None else [loss])]
        for each in results:
            self.watcher.check_gradient_of(each)
        return results


def _own_place(module: nn.Module, what: str) -> Place:
    code = getattr(module.forward, "__code__", None)
    return Place(f"{type(module).__name__}{what}", code and line_of(code))


@contextlib.contextmanager
def _watching_python(program: Program, refusals: Refusals) -> Iterator[None]:
    """Python runs once, so whatever it would do anew for each batch is refused."""

    def counters() -> dict[tuple[nn.Module, str], object]:
        return {
            (module, name): value
            for module in program.modules()
            for name, value in vars(module).items()
            if type(value) in (int, float)
        }

    drawn, counted = python_draws(), counters()
    yield
    if python_draws() != drawn:
        refusals.add(
            _own_place(program.module, ".forward"),
            "draws random numbers from Python or NumPy, which run only once; draw them with torch",
        )
    for (module, name), value in counters().items():
        if repr(value) != repr(counted.get((module, name), value)):
            refusals.add(
                _own_place(module, f".{name}"),
                "changes in forward, but Python runs only once; keep it in a buffer",
            )


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """Export logs and prints its failures, which come back as refusals."""
    fast = torch.backends.mha.get_fastpath_enabled()
    silenced = logging.root.manager.disable
    torch.backends.mha.set_fastpath_enabled(False)
    logging.disable(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(silenced)
        torch.backends.mha.set_fastpath_enabled(fast)


@functools.cache
def _decompositions() -> dict[Any, Any]:
    """PyTorch's own, for all but the ops that have a rule."""
    table = torch.export.default_decompositions().materialize()
    return {op: how for op, how in table.items() if find_rule(op) is None}


def check_hooks(program: Program, refusals: Refusals) -> None:
    for name, module in program.module.named_modules():
        if module._backward_hooks or module._backward_pre_hooks:
            refusals.add(f"A backward hook on {name or 'the module'}", HOOK_REFUSAL)
    for name, each in program.module.named_parameters():
        if each._backward_hooks or each._post_accumulate_grad_hooks:
            refusals.add(f"A hook on {name}", HOOK_REFUSAL)


def export(
    program: Program, examples: Sequence[torch.Tensor], training: bool, refusals: Refusals
) -> Trace | None:
    """Returns None, with a refusal, if the module cannot be followed to its end."""
    watched = _Watched(program, refusals)
    rows = {0: torch.export.Dim.AUTO}
    with _ONE_AT_A_TIME, _quietly(), program.in_mode(training), torch.enable_grad():
        try:
            exported = torch.export.export(
                watched, tuple(examples), dynamic_shapes=(tuple(rows for _ in examples),)
            )
            # With them, decomposition would write guards, which PyTorch 2.9 gets wrong.
            exported.example_inputs = None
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
    place = places[-1] if places else _own_place(watched.program.module, ".forward")
    cause = str(error).strip().partition("\n")[0]
    watched.refusals.add(
        place,
        "has a size that depends on the data, and Python asks for it; use a mask in its place"
        if isinstance(error, GuardOnDataDependentSymNode)
        else f"stops torch.export, with {type(error).__name__}: {cause}",
    )
