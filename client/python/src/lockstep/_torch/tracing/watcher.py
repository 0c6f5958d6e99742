"""Sees each PyTorch call while a module is exported.

Export keeps only the forward pass's arithmetic. The watcher gives each op its line in the source,
keeps what stops a gradient, and refuses what export would stop at or leave out in silence.
"""

from collections.abc import Callable, Mapping, Sequence
from types import CodeType
from typing import Any

import torch
from torch.fx.experimental.proxy_tensor import get_proxy_mode
from torch.overrides import TorchFunctionMode
from torch.utils import _pytree as pytree

from lockstep._torch.refusals import Place, Refusals, Refused
from lockstep._torch.tracing.places import callers, line_of, place_of
from lockstep._torch.tracing.rewrites import REWRITES, stop_gradient
from lockstep._torch.tracing.rows import DEPENDS_ON_ROWS

# What tracing goes on with in place of a value that Python asks a tensor for.
_STAND_INS: dict[str, Callable[[torch.Tensor], Any]] = {
    **dict.fromkeys(
        ("__bool__", "is_nonzero", "equal", "allclose", "__contains__"), lambda _: False
    ),
    **dict.fromkeys(("__int__", "__index__"), lambda _: 1),
    "__float__": lambda _: 1.0,
    "item": lambda x: 1.0 if x.is_floating_point() else 1,
}
_TO_PYTHON = (
    "hands a tensor's value to Python, so what runs would depend on the data; keep it a tensor, "
    "and choose between results with torch.where"
)
_HOOKS = ("register_hook", "register_post_accumulate_grad_hook")
HOOK_REFUSAL = "changes or reads gradients with your code, which cannot run on the workers"


class Stopped(Exception):
    """A refusal has been noted, and tracing cannot go on."""


class Watcher(TorchFunctionMode):  # type: ignore[misc]
    def __init__(
        self,
        refusals: Refusals,
        outermost: CodeType,
        names: Mapping[int, str],
        traced: Mapping[int, Callable[[], torch.Tensor]],
    ) -> None:
        """`traced` has, by the id of each real parameter, what finds its form under export."""
        super().__init__()
        self._refusals, self._outermost = refusals, outermost
        self._names, self._traced = names, traced
        self._detached: list[torch.Tensor] = []
        self.places: list[Place] = []
        self._has_used_rows = False
        # The first size of each input.
        self.rows: list[Any] = []
        # Whether something has made the number of rows that of the examples.
        self.has_fixed_rows = False

    def __torch_function__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        name = getattr(func, "__name__", "")
        if name == "_set_grad_enabled":
            return _unrecorded(func, *args)
        if name in ("__get__", "__set__"):
            verb, name = name, func.__self__.__name__
            if name not in ("data", "T", "mT", "real", "imag") and verb == "__get__":
                return func(*args)
        frames = list(callers(self._outermost))
        self.places.append(place := place_of(name.strip("_") or name, frames, self._names))
        # A loss may hold a parameter itself, and not through the module.
        args, kwargs = pytree.tree_map_only(
            torch.Tensor, lambda x: self._traced.get(id(x), lambda: x)(), (args, kwargs or {})
        )
        try:
            if name in _STAND_INS and isinstance(args[0], torch._subclasses.FakeTensor):
                # Its answer only lets attention skip a mask that it is given anyway.
                if all(each.f_code.co_name != "_detect_is_causal_mask" for each in frames):
                    self._refusals.add(place, _TO_PYTHON)
                return _STAND_INS[name](args[0])
            result = self._call(func, name, place, args, kwargs)
        except Refused as refused:
            self._refusals.add(place, str(refused))
            raise Stopped from None
        self._mark_new_nodes()
        self.check_rows(place)
        return result

    def check_rows(self, place: Place) -> None:
        if self.has_fixed_rows or not any(each.node.expr.is_number for each in self.rows):
            return
        self.has_fixed_rows = True
        if place.op in ("lstm", "gru", "rnn_tanh", "rnn_relu"):
            self._refusals.add(place, "takes the batch's rows for its steps; set batch_first=True")
        elif not self._has_used_rows:
            self._refusals.add(place, DEPENDS_ON_ROWS)

    def note_use_of_rows(self, op: str) -> None:
        self._has_used_rows = True
        frames = list(callers(self._outermost))
        self._refusals.add(place_of(op, frames, self._names), DEPENDS_ON_ROWS)

    def _call(self, func: Any, name: str, place: Place, args: Any, kwargs: Any) -> Any:
        if name in ("tolist", "numpy", "__array__"):
            raise Refused(_TO_PYTHON)
        if name in _HOOKS:
            self._refusals.add(place, HOOK_REFUSAL)
            return None
        for each in pytree.tree_leaves((args, kwargs)):
            self.check_gradient_of(each)
        if func.__name__ == "__set__" or self._changes_behind_autograd(name, args):
            self._refusals.add(place, "changes a trained tensor where autograd does not see it")
            return None if func.__name__ == "__set__" else args[0]
        if name in ("detach", "data"):
            return self._stopped(args[0])
        if not torch.is_grad_enabled() and not _is_in_place(name):
            args, kwargs = pytree.tree_map_only(torch.Tensor, self._stopped, (args, kwargs))
        elif not torch.is_grad_enabled():
            args = (args[0], *pytree.tree_map_only(torch.Tensor, self._stopped, args[1:]))
        return REWRITES.get(func, func)(*args, **kwargs)

    def check_gradient_of(self, x: Any) -> None:
        """Export would differentiate the forward method of an autograd.Function."""
        function = getattr(getattr(x, "grad_fn", None), "_forward_cls", None)
        if function is None or function.__name__.startswith("GeneratedBackwardFor_lockstep"):
            return
        advice = (
            "give checkpoint use_reentrant=False"
            if function.__name__ == "CheckpointFunction"
            else "write it with ops and detach, as in x + (x.round() - x).detach()"
        )
        self._refusals.add(
            Place(function.__name__, line_of(function.forward.__code__)),
            f"has a backward method of its own, which cannot run on the workers; {advice}",
        )

    def _stopped(self, x: torch.Tensor) -> torch.Tensor:
        if not x.requires_grad:
            return x
        was_enabled = torch.is_grad_enabled()
        _unrecorded(torch._C._set_grad_enabled, False)
        self._detached.append(stop_gradient(x))
        _unrecorded(torch._C._set_grad_enabled, was_enabled)
        return self._detached[-1]

    def _changes_behind_autograd(self, name: str, args: Any) -> bool:
        if not (_is_in_place(name) and args and isinstance(x := args[0], torch.Tensor)):
            return False
        is_detached = any(each is x or each is x._base for each in self._detached)
        is_hidden = name == "detach_" or not torch.is_grad_enabled()
        return is_detached or (x.requires_grad and is_hidden)

    def _mark_new_nodes(self) -> None:
        """A node's stack trace outlasts decomposition, so it holds the number of its place."""
        if (mode := get_proxy_mode()) is None:
            return
        for node in reversed(mode.tracer.graph.nodes):
            if node.op == "placeholder" or node.meta.get("stack_trace", "").startswith(MARK):
                break
            node.meta["stack_trace"] = f"{MARK}{len(self.places) - 1}"


MARK = "lockstep place "


def _unrecorded(switch: Callable[[bool], None], enabled: bool) -> None:
    """Export would move the ops between two switches of autograd into a graph without our marks."""
    with torch._C.DisableTorchFunction():
        switch(enabled)


def _is_in_place(name: str) -> bool:
    operators = ("__setitem__", "__iadd__", "__isub__", "__imul__", "__itruediv__")
    return name in operators or (name.endswith("_") and not name.endswith("__"))
