"""Finds and runs the `lockstep` program, which reads jobs and files, and trains."""

import contextlib
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path

from lockstep._errors import (
    BadInputError,
    FolderInUseError,
    LockstepError,
    LockstepWarning,
    ProgramNotFoundError,
    UnavailableError,
)
from lockstep._system.forks import no_fork
from lockstep._system.paths import private_folder

_SCRATCH_PREFIX = "lockstep-python-"
_SCRATCH_PATH = re.compile(
    rf"(?:{re.escape(tempfile.gettempdir())}|\S*)/{_SCRATCH_PREFIX}\w+/(?:job\.yaml(?::\d+)?: )?"
)
# The Linux wheel holds the programs here. tools/package/wheel.py puts them in.
_BUNDLED = Path(__file__).parents[1] / "_programs" / "bin"
# By the names in client/remote/error_kind.cc.
_ERROR_KINDS: dict[str, type[LockstepError]] = {
    "folder_in_use": FolderInUseError,
    "no_coordinator": UnavailableError,
}


def find_program(name: str = "lockstep") -> str:
    """Prefers the wheel's own program to one on PATH."""
    if found := shutil.which(name, path=_BUNDLED) or shutil.which(name):
        return found
    raise ProgramNotFoundError(
        f"the program `{name}` is not on PATH, and this package is only its client. Install the "
        "wheel that `./dev package` makes, which holds the programs, or clone lockstep's "
        "repository, run `./dev build` there, and add its build/bin to PATH"
    )


def program_environment() -> dict[str, str]:
    """In it `lockstep` reports the kind of an error, and finds this Python's `deltalake`."""
    return {"LOCKSTEP_PYTHON": sys.executable, **os.environ, "LOCKSTEP_JSON_ERRORS": "1"}


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    """A temporary folder for the files that pass between this package and the programs."""
    with private_folder(_SCRATCH_PREFIX) as folder:
        yield folder


def without_scratch_paths(message: str) -> str:
    """Removes scratch folders and their job files from a message: users never see those."""
    return _SCRATCH_PATH.sub("", message)


def failure(code: int, stderr: str) -> LockstepError:
    """Returns the exception for a program that ended with that exit code and output."""
    found = re.search(r"^error: (.*)", stderr, re.MULTILINE | re.DOTALL)
    message = without_scratch_paths((found[1] if found else stderr).strip())
    if code == 2:
        return BadInputError(message.removeprefix("--set "))
    if kind := _ERROR_KINDS.get(_error_kind(stderr)):
        return kind(message)
    return LockstepError(message if code == 1 else f"lockstep ended with code {code}: {message}")


def _error_kind(stderr: str) -> str:
    """Reads the line of JSON that comes before some errors. Empty if there is none."""
    for line in stderr.split("\n"):
        # The message may quote the user's data, which could look like anything.
        if line.startswith("error: "):
            break
        with contextlib.suppress(ValueError):
            if isinstance(report := json.loads(line), dict):
                return str(report.get("error_kind", ""))
    return ""


def run_program(
    command: str, *operands: str | os.PathLike[str], **options: object | list[str]
) -> str:
    """Runs `lockstep COMMAND` and returns its stdout. Its notes become warnings.

    An option that is True is a bare flag, and one that is None or False is left out. A list gives
    the option once for each item.
    """
    words = [find_program(), command]
    for key, value in options.items():
        flag = "--" + key.replace("_", "-")
        if value is True:
            words.append(flag)
        elif value is not None and value is not False:
            words += [f"{flag}={each}" for each in (value if isinstance(value, list) else [value])]
    with no_fork:
        process = subprocess.Popen(
            [*words, *operands],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=program_environment(),
            encoding="utf-8",
            errors="replace",
        )
    with process:
        try:
            stdout, stderr = process.communicate()
        except BaseException:
            process.kill()
            raise
    if process.returncode != 0:
        raise failure(process.returncode, stderr)
    for note in re.findall(r"^note: (.*)", stderr, re.MULTILINE):
        warnings.warn(without_scratch_paths(note), LockstepWarning, stacklevel=4)
    return stdout
