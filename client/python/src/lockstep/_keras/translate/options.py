"""Reads a Keras object's options so that none can be dropped unnoticed."""

from typing import Any, NoReturn

import numpy as np

from lockstep._keras.described import Described, refuse

# A job's choice of one case: its name and its options.
Choice = dict[str, Any]
# To any other option, such as `ignore_class`, 0 is a value like the rest.
_OFF_AT_ZERO = ("decay", "dropout", "num_regressors", "recurrent_dropout")


def kind_of(choice: Choice) -> str:
    return next(iter(choice))


def decimal(number: Any) -> float:
    """The number that the user wrote, before Keras rounded it to float32."""
    return float(str(np.float32(number)))


def as_written(value: Any) -> Any:
    """Keras 2 keeps some options in float32, and gives 0.1 back as 0.10000000149."""
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    is_rounded = isinstance(value, float | np.floating) and float(np.float32(value)) == value
    return decimal(value) if is_rounded else value


def _is_same(value: Any, other: Any) -> bool:
    if value is None or other is None:
        return value is other
    return bool(np.array_equal(np.asarray(value, dtype=object), np.asarray(other, dtype=object)))


class Options:
    """Each option must be taken or ignored by name, or else be at Keras's default.

    So an option that a later Keras adds is refused as soon as anyone uses it. Where the default is
    not known, as in a file, the option must be off.
    """

    def __init__(self, owner: Described, place: str) -> None:
        self.place = place
        self._defaults = owner.defaults
        self._left = dict(owner.options)
        self.ignore("name", "verbose")

    def take(self, key: str, default: Any = None) -> Any:
        return self._left.pop(key, self._defaults.get(key, default))

    def copy(self, *keys: str) -> dict[str, Any]:
        """Takes the options that are set, for a job's keys of the same names."""
        return {key: as_written(value) for key in keys if (value := self.take(key)) is not None}

    def ignore(self, *keys: str) -> None:
        for key in keys:
            self._left.pop(key, None)

    def ignore_ending(self, *suffixes: str) -> None:
        self.ignore(*[key for key in self._left if key.endswith(suffixes)])

    def require(self, key: str, *allowed: Any) -> None:
        value = self._left.pop(key, allowed[0])
        if not any(_is_same(value, each) for each in allowed):
            self._refuse(key, value, allowed[0])

    def finish(self) -> None:
        for key, value in self._left.items():
            default = self._defaults.get(key)
            is_off = value is None or value is False or (key in _OFF_AT_ZERO and value == 0)
            if not _is_same(value, default) and not (is_off and default is None):
                self._refuse(key, value, default)

    def _refuse(self, key: str, value: Any, supported: Any) -> NoReturn:
        shown = value.kind if isinstance(value, Described) else repr(value)
        refuse(self.place, f"{key}={shown} is not supported; lockstep has only {key}={supported!r}")
