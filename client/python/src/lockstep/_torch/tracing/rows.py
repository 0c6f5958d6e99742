"""Keeps the number of rows open under export, and finds the Python that depends on it."""

import builtins
import contextlib
import sys
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import torch

from lockstep._torch.tracing.places import is_users

DEPENDS_ON_ROWS = (
    "depends on how many rows a batch has, and each worker has only some of them; use -1 or "
    "x.shape[0] in shapes, and do not loop over the rows or branch on their number"
)
_SOME_COUNTS = (2, 3, 7, 8, 1009, 1 << 24)


def at_rows(number: Any, rows: int) -> Any:
    """The value of a symbolic number or truth for a batch of that many rows."""
    expr = number.node.expr
    return expr.subs(dict.fromkeys(expr.free_symbols, rows))


def _depends_on_rows(number: Any) -> bool:
    """A comparison, such as with 32, may hold only near one of its own numbers."""
    own = {abs(int(each)) for each in number.node.expr.atoms() if each.is_Number and each.is_finite}
    counts = {*_SOME_COUNTS, *(n + step for n in own for step in (-1, 0, 1))}
    values = [at_rows(number, rows) for rows in counts if 2 <= rows <= _SOME_COUNTS[-1]]
    return any(each != values[0] for each in values)


@contextlib.contextmanager
def open_rows(on_use: Callable[[str], None]) -> Iterator[None]:
    """Calls `on_use` whenever the user's Python takes a plain value that depends on the rows."""
    own_len = builtins.len

    def length(x: Any) -> Any:
        """Python's own would make an int of the rows, and so fix their number."""
        return x.shape[0] if isinstance(x, torch.Tensor) and x.dim() else own_len(x)

    def noting(kind: type, method: str) -> Any:
        convert = getattr(kind, method)

        def converted(number: Any) -> Any:
            if is_users(sys._getframe(1).f_code) and _depends_on_rows(number):
                on_use(method.strip("_"))
            return convert(number)

        return mock.patch.object(kind, method, converted)

    with (
        mock.patch.object(builtins, "len", length),
        noting(torch.SymBool, "__bool__"),
        noting(torch.SymInt, "__int__"),
        noting(torch.SymInt, "__index__"),
        noting(torch.SymFloat, "__float__"),
    ):
        yield
