"""The package's exceptions and its warning. Messages from the programs are passed on unchanged.

Each public class sets `__module__`, so that tracebacks and pickles show the name that users import.
"""

import difflib
from collections.abc import Iterable


class LockstepError(Exception):
    """The base of the package's errors."""

    __module__ = "lockstep"


class BadInputError(LockstepError, ValueError):
    """The job, the data, a model file or an argument is wrong."""

    __module__ = "lockstep"


class UnsupportedError(BadInputError):
    """A Keras model or a PyTorch module uses something that lockstep cannot honour."""

    __module__ = "lockstep"


class ProgramNotFoundError(LockstepError):
    """Lockstep's programs are not on PATH."""

    __module__ = "lockstep"


class UnavailableError(LockstepError, ConnectionError):
    """No coordinator answers."""

    __module__ = "lockstep"


class FolderInUseError(LockstepError):
    """Another process runs the coordinator of a state folder. The package handles this itself."""


class RunFailedError(LockstepError):
    """The run failed, and neither its job nor its data is the cause."""

    __module__ = "lockstep"


class RunCancelledError(LockstepError):
    """The run was cancelled."""

    __module__ = "lockstep"


class RunPausedError(LockstepError):
    """The run is paused, so waiting would give no model."""

    __module__ = "lockstep"


class LockstepWarning(UserWarning):
    """Something worth knowing, though it is no error."""

    __module__ = "lockstep"


def suggestion(word: str, known: Iterable[str]) -> str:
    """Returns "did you mean ...? " to put in a message, or "" if no known word is close."""
    close = difflib.get_close_matches(word, list(known), n=1)
    return f"did you mean `{close[0]}`? " if close else ""
