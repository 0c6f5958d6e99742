"""Users' paths, in the form that the programs need."""

import contextlib
import os
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

from lockstep._errors import BadInputError

StrPath = str | os.PathLike[str]


def is_url(path: StrPath) -> bool:
    return re.match(r"[A-Za-z0-9]{2,}:/", os.fspath(path)) is not None


def absolute(path: StrPath) -> str:
    """Such a path depends on no job file's folder, and is never taken for an option."""
    text = os.fspath(path)
    return text if is_url(text) else os.path.join(os.getcwd(), os.path.expanduser(text))


def absolute_pattern(path: StrPath) -> str:
    """As `absolute`, for data. Only the user's part of the result is a glob."""
    text, whole = os.path.expanduser(path), absolute(path)
    if not re.search(r"[*?\[]", text) or os.path.exists(whole):
        return whole
    return re.sub(r"[*?\[]", r"[\g<0>]", whole.removesuffix(text)) + text


def local(path: StrPath) -> Path:
    if is_url(path):
        raise BadInputError(f"{os.fspath(path)}: is no local path; use one, and copy the file")
    return Path(absolute(path))


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a file to write, which then takes the place of `path` whole, or not at all."""
    with tempfile.TemporaryDirectory(prefix=".lockstep-", dir=path.parent) as folder:
        partial = Path(folder, path.name)
        yield partial
        with partial.open("rb") as file:
            os.fsync(file.fileno())
        partial.replace(path)
