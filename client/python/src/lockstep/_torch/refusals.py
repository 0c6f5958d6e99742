"""Collects all that lockstep cannot take from a module, so that one error can list it."""

import dataclasses
import linecache
from typing import NamedTuple

from lockstep._errors import UnsupportedError

MIXES_ROWS = (
    "computes across the rows of a batch, which lie on several workers; only batch normalization "
    "may, and the sums and means that end a loss"
)


class Line(NamedTuple):
    file: str
    number: int

    def __str__(self) -> str:
        return f"{self.file}:{self.number}"


@dataclasses.dataclass(frozen=True)
class Place:
    """Where the user's source calls an op."""

    op: str
    line: Line | None = None
    # The user's own line, if the first is in an installed package.
    caller: Line | None = None
    # The submodule that calls it, if that is one of torch.nn's.
    layer: str = dataclasses.field(default="", compare=False)


class Refused(Exception):
    """A rule cannot take its op. The message completes a sentence that starts with the op."""

    def __init__(self, reason: str, place: Place | None = None) -> None:
        super().__init__(reason)
        # Set if an earlier op is to blame.
        self.place = place


class Refusals:
    def __init__(self) -> None:
        # A line in a loop, or in both modes of the module, is listed once.
        self._found: dict[Place, str] = {}

    def __bool__(self) -> bool:
        return bool(self._found)

    def add(self, place: Place | str, reason: str) -> None:
        self._found.setdefault(Place(place) if isinstance(place, str) else place, reason)

    def error(self, name: str) -> UnsupportedError:
        lines = [f"lockstep cannot train this {name}:"]
        for place in sorted(self._found, key=lambda each: each.line or Line("", 0)):
            where = f"{place.line}: " if place.line else ""
            layer = f", in {place.layer}," if place.layer else ""
            lines.append(f"- {where}{place.op}{layer} {self._found[place]}")
            if place.line and (source := linecache.getline(*place.line).strip()):
                lines.append(f"    {source}")
            if place.caller:
                lines.append(f"  called from {place.caller}")
        return UnsupportedError("\n".join(lines))
