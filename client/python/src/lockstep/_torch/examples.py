"""Makes the tensors that a module is traced with.

A column does not say whether a module wants it as floats or as integers, nor whether one value is
[rows] or [rows, 1]. So this runs the module and the loss on each likely form, and takes the first
that they accept.
"""

import contextlib
import itertools
import math
import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch
from torch.nn.parameter import is_lazy
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode

from lockstep._errors import BadInputError, LockstepError
from lockstep._torch.graph.nodes import Shape
from lockstep._torch.ports import Port
from lockstep._torch.program import Program, tensors_in
from lockstep._torch.python_state import kept

# Sizes that few other dimensions have.
ROWS, _MORE_ROWS = 7, 11
_MOST_TRIALS = 2000
Form = tuple[torch.dtype, Shape]


def _forms(port: Port, is_label: bool) -> list[Form]:
    assert port.shape is not None
    dtypes = [port.dtype or torch.float32, torch.float32]
    dtypes += [] if port.has_fractions else [torch.int64]
    dtypes += [torch.bool] if port.may_be_bool else []
    shapes = [port.shape]
    if math.prod(port.shape) == 1:
        shapes += [(), (1,)]
    elif is_label:
        shapes += [(*port.shape, 1)]
    if port.keys.get("standardize") or port.keys.get("divide_by"):
        dtypes = [torch.float32]
    return list(dict.fromkeys(itertools.product(dtypes, shapes)))


def _example(form: Form, is_label: bool, device: torch.device) -> torch.Tensor:
    """Ones make valid ids and lengths, and zeros valid classes. One zero lets a mask show."""
    values = torch.full((ROWS, *form[1]), int(not is_label), device=device)
    if math.prod(form[1]) > 1:
        values[0].view(-1)[-1] = 0
    return values.to(form[0])


def _more(tensors: Sequence[torch.Tensor]) -> list[torch.Tensor]:
    return [torch.cat([each, each[ROWS - _MORE_ROWS :]]) for each in tensors]


class _Crossings(TorchDispatchMode):  # type: ignore[misc]
    """Counts the ops whose tensors may have the rows twice, as when [rows] meets [rows, 1]."""

    def __init__(self, rows: int) -> None:
        super().__init__()
        self.rows, self.count = rows, 0

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        self.count += any(list(shape).count(self.rows) > 1 for shape in _shapes_in((args, result)))
        return result


def _shapes_in(values: Any) -> list[torch.Size]:
    tensors = [each for each in pytree.tree_leaves(values) if isinstance(each, torch.Tensor)]
    return [each.shape for each in tensors if not is_lazy(each)]


def _describe(ports: Sequence[Port], forms: Iterable[Form]) -> str:
    return ", ".join(
        f"{port.name} of {str(dtype).removeprefix('torch.')} {[ROWS, *shape]}"
        for port, (dtype, shape) in zip(ports, forms, strict=True)
    )


class Examples:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._device = next((each.device for each in program.parameters()), torch.device("cpu"))
        self.tensors: list[torch.Tensor] = []

    def _first_that_runs(
        self, inputs: Sequence[Port], labels: Sequence[Port], what: str, run: Callable[..., Any]
    ) -> tuple[list[torch.Tensor], Any]:
        ports, sides = [*inputs, *labels], [False] * len(inputs) + [True] * len(labels)
        best: tuple[int, list[torch.Tensor], Any] | None = None
        failure: tuple[Exception, Sequence[Form]] | None = None
        for forms in itertools.islice(itertools.product(*map(_forms, ports, sides)), _MOST_TRIALS):
            tensors = [_example(*each, self._device) for each in zip(forms, sides, strict=True)]
            try:
                crossings, result = self._try(run, tensors, ROWS)
            except LockstepError:
                raise
            except Exception as error:
                # A complaint about the type hides the one that the user must act on.
                if failure is None or (_is_about_types(failure[0]) and not _is_about_types(error)):
                    failure = error, forms
                continue
            if best is None or crossings < best[0]:
                best = crossings, tensors, result
            if not crossings:
                break
        if best is None:
            assert failure is not None
            given = f"on {_describe(ports, failure[1])}" if ports else "without y or label="
            raise BadInputError(
                f"{what} fails {given}, with {type(failure[0]).__name__}: {failure[0]}"
            ) from failure[0]
        return best[1:]

    def _try(
        self, run: Callable[..., Any], tensors: Sequence[torch.Tensor], rows: int
    ) -> tuple[int, Any]:
        with _Crossings(rows) as crossings:
            result = self._quietly(run, tensors)
        if crossings.count and rows == ROWS:
            # Another dimension may just have that size.
            with contextlib.suppress(Exception):
                return min(crossings.count, self._try(run, _more(tensors), _MORE_ROWS)[0]), result
        return crossings.count, result

    def _quietly(self, run: Callable[..., Any], tensors: Sequence[torch.Tensor]) -> Any:
        with (
            self._program.in_mode(False),
            kept(self._program),
            torch.enable_grad(),
            warnings.catch_warnings(action="ignore"),
        ):
            return run([each.clone() for each in tensors])

    def choose_inputs(self, ports: Sequence[Port]) -> int:
        """Returns how many outputs the module has."""
        run = self._program.call_module
        if (
            len(ports) == 1
            and ports[0].shape == ()
            and any(map(is_lazy, self._program.parameters()))
        ):
            # A lazy layer would take the rows for its features, and keep that size.
            ports[0].shape = (1,)
        self.tensors, result = self._first_that_runs(ports, [], "The module", run)
        for index, port in enumerate(ports):
            if port.may_be_bool and self._differs_for_truths(index):
                raise BadInputError(
                    f"The module takes {port.name} as numbers and as truths, with other results, "
                    "and the files do not say which; give example=(x, y), with some rows as tensors"
                )
        return len(tensors_in(result))

    def _differs_for_truths(self, index: int) -> bool:
        tensors = [each.bool() if i == index else each for i, each in enumerate(self.tensors)]
        try:
            other = tensors_in(self._quietly(self._program.call_module, tensors))
            own = tensors_in(self._quietly(self._program.call_module, self.tensors))
        except Exception:
            return False
        return not all(
            x.shape == other[name].shape and x.float().allclose(other[name].float(), equal_nan=True)
            for name, x in own.items()
        )

    def choose_labels(self, ports: Sequence[Port]) -> None:
        program, nesting = self._program, self._program.labels

        def run(tensors: Sequence[torch.Tensor]) -> Any:
            is_more = bool(tensors) and len(tensors[0]) != ROWS
            result = program.call_module(
                _more(self.tensors) if is_more else [x.clone() for x in self.tensors]
            )
            return program.call_loss(result, *([nesting.pack(tensors)] if nesting else []))

        self.tensors += self._first_that_runs([], ports, "The loss", run)[0]

    def choose_both(self, inputs: Sequence[Port], labels: Sequence[Port]) -> None:
        """For a module that computes its own loss."""
        self.tensors, _ = self._first_that_runs(inputs, labels, "The module", self._program)


def _is_about_types(error: Exception) -> bool:
    return any(word in str(error).lower() for word in ("dtype", "type", "long"))
