"""What a module and its loss keep between calls.

Python runs only while the module is traced. So this puts that state back after each trial, and
tells what has changed in it.
"""

import contextlib
import pickle
import random
import types
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import nn

# The dicts of any module, with its hooks, buffers and so on.
_OF_ANY_MODULE = tuple(f".{name}" for name in vars(nn.Module()))
_GENERATORS = (random.Random, np.random.Generator, np.random.RandomState)
# How far to look into objects, dicts and lists, and how many items one may have.
_DEPTH, _ITEMS = 3, 10_000


def global_draws() -> object:
    """It changes whenever Python or NumPy draws from its global generator."""
    return random.getstate(), pickle.dumps(np.random.get_state())


def _items(holder: Any) -> dict[Any, Any]:
    if isinstance(holder, types.CellType):
        with contextlib.suppress(ValueError):
            return {"": holder.cell_contents}
        return {}
    return dict(enumerate(holder) if isinstance(holder, list) else holder)


class PythonState:
    """A snapshot of all that a module's attributes, and a function's closure, lead to."""

    def __init__(self, root: nn.Module) -> None:
        # By id: the name, the dict, list or cell, and its items.
        self._holders: dict[int, tuple[str, Any, dict[Any, Any]]] = {}
        self._tensors: dict[torch.Tensor, torch.Tensor] = {}
        self._generators: list[tuple[str, Any]] = []
        for module in root.modules():
            # A lazy module keeps what its first call makes of it.
            own = (*module.parameters(recurse=False), *module.buffers(recurse=False))
            if not any(map(nn.parameter.is_lazy, own)):
                self._note(type(module).__name__, vars(module), _DEPTH)

    def _note(self, name: str, value: Any, depth: int) -> None:
        if isinstance(value, nn.Module | nn.Parameter | type | types.ModuleType):
            return
        if isinstance(value, torch.Tensor):
            if value not in self._tensors and value.grad_fn is None:
                self._tensors[value] = value.detach().clone()
        elif isinstance(value, _GENERATORS):
            self._generators.append((name, value))
        elif isinstance(value, types.FunctionType):
            for own, cell in zip(value.__code__.co_freevars, value.__closure__ or (), strict=True):
                self._note(own, cell, depth)
        elif isinstance(value, types.MethodType):
            self._note(name, value.__self__, depth)
        elif isinstance(value, dict | list | types.CellType):
            self._note_items(name, value, depth)
        elif callable(value) and hasattr(value, "__dict__"):
            # Any other object, such as a logger, may have a life of its own.
            self._note_items(type(value).__name__, vars(value), depth)

    def _note_items(self, name: str, holder: Any, depth: int) -> None:
        if not depth or id(holder) in self._holders or len(items := _items(holder)) > _ITEMS:
            return
        self._holders[id(holder)] = name, holder, items
        for key, each in items.items():
            self._note(f"{name}.{key}".rstrip("."), each, depth - 1)

    def marks(self) -> dict[str, object]:
        """The numbers and the generators' states as they are now, by name."""
        numbers = {
            f"{name}.{key}".rstrip("."): repr(each)
            for name, holder, _ in self._holders.values()
            for key, each in _items(holder).items()
            if isinstance(each, int | float) and not name.endswith(_OF_ANY_MODULE)
        }
        return numbers | {name: pickle.dumps(each) for name, each in self._generators}

    def changed(self) -> list[str]:
        """The names of what has been set or written to since the snapshot."""
        names = []
        for name, holder, before in self._holders.values():
            for key, each in _items(holder).items():
                old = self._tensors.get(each) if isinstance(each, torch.Tensor) else None
                is_written = old is not None and not torch.equal(each, old)
                if not name.endswith(_OF_ANY_MODULE) and (
                    is_written or before.get(key) is not each
                ):
                    names.append(f"{name}.{key}".rstrip("."))
        return names

    def restore(self) -> None:
        for _, holder, before in self._holders.values():
            now = _items(holder)
            if list(now) == list(before) and all(now[key] is before[key] for key in now):
                continue
            if isinstance(holder, types.CellType):
                holder.cell_contents = before.get("")
            elif isinstance(holder, list):
                holder[:] = before.values()
            else:
                holder.clear()
                holder.update(before)
        for tensor, before in self._tensors.items():
            if not torch.equal(tensor, before):
                tensor.data = (
                    before.clone() if tensor.shape != before.shape else tensor.data.copy_(before)
                )


@contextlib.contextmanager
def kept(root: nn.Module) -> Iterator[PythonState]:
    """Leaves that state, the buffers and PyTorch's random numbers as they were."""
    state = PythonState(root)
    gpus = {each.device for each in root.parameters() if each.is_cuda}
    try:
        with torch.random.fork_rng(devices=gpus):
            yield state
    finally:
        state.restore()


@contextlib.contextmanager
def weights_kept(root: nn.Module) -> Iterator[Callable[[], list[str]]]:
    """Undoes what is written to the parameters. The function that it gives names those."""
    named = root.named_parameters()
    before = {name: (x, x.detach().clone()) for name, x in named if not nn.parameter.is_lazy(x)}

    def changed() -> list[str]:
        return [name for name, (x, old) in before.items() if not x.allclose(old, 0, 0, True)]

    try:
        yield changed
    finally:
        for name in changed():
            before[name][0].data.copy_(before[name][1])
