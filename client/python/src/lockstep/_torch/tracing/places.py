"""Finds the line of the user's source that calls an op."""

import sys
import sysconfig
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import CodeType, FrameType

import torch

from lockstep._torch.refusals import Line, Place

_OURS_AND_TORCH = tuple(
    f"{each}/" for each in (Path(__file__).parents[2], Path(torch.__file__).parent)
)
_INSTALLED = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))


def is_users(code: CodeType) -> bool:
    """Whether it is neither PyTorch's nor lockstep's."""
    return not code.co_filename.startswith(_OURS_AND_TORCH)


def line_of(code: CodeType) -> Line:
    return Line(code.co_filename, code.co_firstlineno)


def callers(outermost: CodeType) -> Iterator[FrameType]:
    """The frames of this call, innermost first, up to the one that runs that code."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and frame.f_code is not outermost:
        yield frame
        frame = frame.f_back


def place_of(op: str, frames: list[FrameType], names: Mapping[int, str]) -> Place:
    """`names` has the submodules' names by their ids."""
    lines, layer = list[Line](), ""
    for frame in frames:
        if is_users(frame.f_code):
            lines.append(Line(frame.f_code.co_filename, frame.f_lineno))
        elif not lines and not layer and frame.f_code.co_name == "forward":
            module = frame.f_locals.get("self")
            layer = f"{type(module).__name__} {names.get(id(module), '')}".strip()
    own = next((line for line in lines if not line.file.startswith(_INSTALLED)), None)
    first = lines[0] if lines else None
    return Place(op, first, None if own == first else own, layer)
