"""What the package raises. Messages that come from the programs are kept as they are."""

import difflib
from collections.abc import Iterable


class LockstepError(Exception):
    """The base of the package's errors."""

    __module__ = "lockstep"


class BadInputError(LockstepError, ValueError):
    """The job, the data, a model file or an argument is wrong."""

    __module__ = "lockstep"


class UnsupportedError(BadInputError):
    """A Keras model uses something that lockstep cannot honour."""

    __module__ = "lockstep"


class ProgramNotFoundError(LockstepError):
    """Lockstep's programs are not on PATH."""

    __module__ = "lockstep"


class UnavailableError(LockstepError, ConnectionError):
    """No coordinator answers."""

    __module__ = "lockstep"


class RunFailedError(LockstepError):
    """The run failed, for another cause than its job or its data."""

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
    """Goes before the rest of a message's advice, and may be empty."""
    close = difflib.get_close_matches(word, list(known), n=1)
    return f"did you mean `{close[0]}`? " if close else ""
