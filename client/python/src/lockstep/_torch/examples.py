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
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode

from lockstep._errors import BadInputError, LockstepError
from lockstep._torch.graph.nodes import Shape
from lockstep._torch.ports import Port
from lockstep._torch.program import Program, tensors_in

# A size that few other dimensions have.
ROWS = 7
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


class _Crossings(TorchDispatchMode):  # type: ignore[misc]
    """Counts the ops whose tensors may have the rows twice, as when [rows] meets [rows, 1]."""

    count = 0

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        self.count += any(list(shape).count(ROWS) > 1 for shape in _shapes_in((args, result)))
        return result


def _shapes_in(values: Any) -> list[torch.Size]:
    return [each.shape for each in pytree.tree_leaves(values) if isinstance(each, torch.Tensor)]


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
        self._result: Any = None

    def _first_that_runs(
        self, inputs: Sequence[Port], labels: Sequence[Port], what: str, run: Callable[..., Any]
    ) -> tuple[list[torch.Tensor], Any]:
        ports, sides = [*inputs, *labels], [False] * len(inputs) + [True] * len(labels)
        best: tuple[int, list[torch.Tensor], Any] | None = None
        failure: tuple[Exception, Sequence[Form]] | None = None
        for forms in itertools.islice(itertools.product(*map(_forms, ports, sides)), _MOST_TRIALS):
            tensors = [_example(*each, self._device) for each in zip(forms, sides, strict=True)]
            try:
                crossings = _Crossings()
                with crossings if labels else contextlib.nullcontext():
                    result = self._quietly(run, tensors)
            except LockstepError:
                raise
            except Exception as error:
                # A complaint about the type hides the one that the user must act on.
                if failure is None or (_is_about_types(failure[0]) and not _is_about_types(error)):
                    failure = error, forms
                continue
            if best is None or crossings.count < best[0]:
                best = crossings.count, tensors, result
            if not crossings.count:
                break
        if best is None:
            assert failure is not None
            raise BadInputError(
                f"{what} fails on {_describe(ports, failure[1])}, with "
                f"{type(failure[0]).__name__}: {failure[0]}"
            ) from failure[0]
        return best[1:]

    def _quietly(self, run: Callable[..., Any], tensors: Sequence[torch.Tensor]) -> Any:
        """It leaves the user's buffers and random numbers as they were."""
        made = [each for each in self._program.buffers() if not torch.nn.parameter.is_lazy(each)]
        buffers = [(each, each.clone()) for each in made]
        with (
            self._program.in_mode(False),
            torch.enable_grad(),
            torch.random.fork_rng(devices=[]),
            warnings.catch_warnings(action="ignore"),
        ):
            try:
                return run([each.clone() for each in tensors])
            finally:
                for each, before in buffers:
                    each.data.copy_(before)

    def choose_inputs(self, ports: Sequence[Port]) -> int:
        """Returns how many outputs the module has."""
        run = self._program.call_module
        self.tensors, self._result = self._first_that_runs(ports, [], "The module", run)
        for index, port in enumerate(ports):
            if port.may_be_bool and self._differs_for_truths(index):
                raise BadInputError(
                    f"The module takes {port.name} as numbers and as truths, with other results, "
                    "and the files do not say which; give example=(x, y), with some rows as tensors"
                )
        return len(tensors_in(self._result))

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
            return program.call_loss(self._result, *([nesting.pack(tensors)] if nesting else []))

        self.tensors += self._first_that_runs([], ports, "The loss", run)[0]

    def choose_both(self, inputs: Sequence[Port], labels: Sequence[Port]) -> None:
        """For a module that computes its own loss."""
        self.tensors, _ = self._first_that_runs(inputs, labels, "The module", self._program)


def _is_about_types(error: Exception) -> bool:
    return any(word in str(error).lower() for word in ("dtype", "type", "long"))
