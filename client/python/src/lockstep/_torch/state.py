"""Makes a module's parameters and buffers weights of the graph, and a model's weights theirs."""

import collections
import dataclasses
from collections.abc import Collection, Mapping
from typing import Any

import torch

from lockstep._data.tables import Array
from lockstep._proto import layers_pb2
from lockstep._torch.graph.constants import Constants, check_exact
from lockstep._torch.graph.nodes import LARGEST, Graph
from lockstep._torch.graph.tensors import Stored, in_memory, laid_out, whole
from lockstep._torch.program import Program
from lockstep._torch.refusals import Refusals, Refused

# What the exported module calls the program.
_PREFIX = "program."


@dataclasses.dataclass(eq=False)
class Entry:
    stored: Stored
    tensor: torch.Tensor
    name: str
    # Its keys in the `state_dict` of the module or, if that has none, of the loss.
    keys: list[str] = dataclasses.field(default_factory=list)
    of_loss: bool = False


class State:
    def __init__(
        self,
        program: Program,
        outer: torch.nn.Module,
        changed: Collection[str],
        graph: Graph,
        constants: Constants,
    ) -> None:
        """`outer` is the module as its user gave it. `changed` has the buffers that change."""
        self._entries: dict[int, Entry] = {}
        self._graph, self._constants = graph, constants
        named = [
            *program.named_parameters(_PREFIX[:-1], remove_duplicate=False),
            *program.named_buffers(_PREFIX[:-1], remove_duplicate=False),
        ]
        changing = {id(tensor) for name, tensor in named if name in changed}
        self.by_name = {
            name: self._entry(name.removeprefix(_PREFIX).removeprefix("module."), tensor, changing)
            for name, tensor in named
        }
        for key, tensor in outer.state_dict(keep_vars=True).items():
            if isinstance(tensor, torch.Tensor):
                self._entry(key, tensor, changing).keys.append(key)
        of_loss = dict(program.others.state_dict(keep_vars=True))
        of_loss |= program.loss.state_dict(keep_vars=True) if hasattr(program, "loss") else {}
        for key, tensor in of_loss.items():
            entry = self._entry(f"loss.{key}", tensor, changing)
            if entry.of_loss or not entry.keys:
                entry.of_loss = True
                entry.keys.append(key)

    @property
    def entries(self) -> list[Entry]:
        return list(self._entries.values())

    def _entry(self, name: str, tensor: torch.Tensor, changing: Collection[int]) -> Entry:
        if id(tensor) not in self._entries:
            is_fixed = not isinstance(tensor, torch.nn.Parameter) and id(tensor) not in changing
            stored = Stored(self._graph, tensor.detach().cpu(), is_fixed)
            if is_fixed and tensor.numel() and not tensor.is_complex():
                self._constants.note(stored)
            self._entries[id(tensor)] = Entry(stored, tensor, name.replace("/", "_"))
        return self._entries[id(tensor)]

    def values(self) -> dict[str, Any]:
        """What each is to the rules: a view of its weight, or its data if that never changes."""
        return {
            name: entry.tensor.detach()
            if entry.stored.is_fixed or not entry.tensor.numel()
            else whole(entry.stored, entry.tensor.shape)
            for name, entry in self.by_name.items()
        }

    def check(self, refusals: Refusals) -> None:
        owners: dict[int, str] = {}
        for entry in self._entries.values():
            data, is_fixed = entry.stored.data, entry.stored.is_fixed
            try:
                if entry.keys or not is_fixed:
                    _check_data(data, is_fixed)
                if not is_fixed and data.numel():
                    owner = owners.setdefault(entry.tensor.data_ptr(), entry.name)
                    if owner != entry.name:
                        raise Refused(f"shares memory with {owner}; tie them as one Parameter")
            except Refused as refused:
                refusals.add(entry.name, str(refused))


def _check_data(data: torch.Tensor, is_fixed: bool) -> None:
    check_exact(data)
    if not data.is_floating_point():
        return
    narrow = data.to(torch.float32)
    if narrow.isnan().any() or (narrow.isinf().any() and not is_fixed):
        raise Refused("has values that are NaN or infinite")
    if data.dtype != torch.float32 and not (is_fixed and narrow.to(data.dtype).equal(data)):
        raise Refused(f"is of {data.dtype}, and lockstep has only float32; call module.float()")


def settle(stored: Stored) -> None:
    """A tensor that nothing has read keeps its own layout."""
    if stored.value is None:
        view = whole(stored, stored.data.shape if stored.data.numel() else ())
        laid_out(view, view.parts, view.shape)


def weight_of(stored: Stored) -> Array:
    """Its elements as the graph's weight has them."""
    assert stored.value is not None
    data = stored.data.to(torch.float32).contiguous() if stored.data.numel() else torch.zeros(1)
    ordered = data.as_strided([p.size for p in stored.layout], [p.stride for p in stored.layout])
    finite = ordered.clamp(-LARGEST, LARGEST) if stored.is_fixed else ordered
    array: Array = finite.contiguous().view(stored.value.shape).numpy()
    return array


def describe(entry: Entry) -> dict[str, Any]:
    """The keys with which `state_dict` undoes `weight_of`."""
    data, layout = entry.stored.data, list(entry.stored.layout)
    keys: dict[str, Any] = {"names": entry.keys, "shape": list(data.shape)}
    if entry.of_loss:
        keys["of_loss"] = True
    if data.dtype != torch.float32:
        keys["dtype"] = str(data.dtype).removeprefix("torch.")
    if layout != (own := in_memory(layout)):
        keys |= {"parts": [p.size for p in own], "axes": [own.index(p) for p in layout]}
    if data.is_floating_point() and data.isinf().any():
        keys["infinite"] = True
    return keys


def state_dict(
    layer: layers_pb2.Layer, tensors: Mapping[str, Array], of_loss: bool
) -> dict[str, torch.Tensor]:
    found: dict[str, torch.Tensor] = collections.OrderedDict()
    for weight in layer.graph.weights:
        source = weight.torch
        if source.of_loss != of_loss or not source.names:
            continue
        data = torch.tensor(tensors[f"{layer.name}/{weight.name}"])
        if source.axes:
            data = data.view([source.parts[axis] for axis in source.axes])
            data = data.permute([list(source.axes).index(axis) for axis in range(data.dim())])
        if source.infinite:
            data = data.where(data.abs() < LARGEST, data * torch.inf)
        shape = list(source.shape)
        data = torch.empty(shape) if 0 in shape else data.reshape(shape).contiguous()
        found |= dict.fromkeys(source.names, data.to(getattr(torch, source.dtype)))
    return found
