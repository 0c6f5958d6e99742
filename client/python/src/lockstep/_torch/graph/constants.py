"""Turns tensors whose elements are known into weights that nothing trains."""

import hashlib
import math

import torch

from lockstep._torch.graph import arithmetic
from lockstep._torch.graph.nodes import EXACT, Graph
from lockstep._torch.graph.tensors import Stored, Tensor, expanded, filled, whole
from lockstep._torch.refusals import Refused


def check_exact(data: torch.Tensor) -> None:
    if data.is_complex():
        raise Refused("has complex numbers, and lockstep computes in float32")
    if not data.is_floating_point() and data.numel() and data.double().abs().max() > EXACT:
        raise Refused(f"has a whole number above {EXACT:,}, and lockstep computes in float32")


def _key_of(data: torch.Tensor) -> bytes:
    return hashlib.sha256(data.to(torch.float32).contiguous().view(-1).numpy().data).digest()


class Constants:
    """Equal tensors share one weight, which is a buffer's own if there is such a buffer."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._by_contents: dict[bytes, Stored] = {}
        self.added: list[Stored] = []

    def note(self, buffer: Stored) -> None:
        self._by_contents.setdefault(_key_of(buffer.data), buffer)

    def tensor(self, data: torch.Tensor) -> Tensor:
        data, shape = data.detach().cpu(), data.shape
        # What has been expanded is kept once.
        for dim, stride in enumerate(data.stride()):
            data = data.narrow(dim, 0, 1) if stride == 0 else data
        check_exact(data)
        first = float(data.reshape(-1)[0])
        if bool(
            torch.isclose(data.double(), torch.tensor(first, dtype=torch.float64), 0, 0, True).all()
        ):
            return filled(self._graph, first, shape)
        data = data.to(torch.float32)
        for number, found in (
            (-math.inf, data.isneginf()),
            (math.inf, data.isposinf()),
            (math.nan, data.isnan()),
        ):
            # No weight may hold one of these.
            if found.any():
                rest = self.tensor(data.masked_fill(found, 0))
                return expanded(arithmetic.select(self.tensor(found), number, rest), shape)
        if (key := _key_of(data)) not in self._by_contents:
            self.added.append(Stored(self._graph, data, is_fixed=True))
            self._by_contents[key] = self.added[-1]
        return expanded(whole(self._by_contents[key], data.shape), shape)
