"""Reads a Keras object's options so that none can be dropped unnoticed."""

import inspect
from typing import Any, NoReturn

import numpy as np

from lockstep._errors import UnsupportedError


def refuse(place: str, problem: str) -> NoReturn:
    raise UnsupportedError(f"{place}: {problem}")


def name_of(thing: Any) -> str:
    """The name of a function, or of an object's class."""
    return str(getattr(thing, "__name__", type(thing).__name__))


def keras_name(thing: Any, module: Any) -> str | None:
    """The name of a function or of an object's class, if that is `module`'s very own."""
    kind = thing if inspect.isfunction(thing) else type(thing)
    return kind.__name__ if getattr(module, kind.__name__, None) is kind else None


def decimal(number: Any) -> float:
    """The number that the user wrote, before Keras rounded it to float32."""
    return float(str(np.float32(number)))


def _defaults(kind: type) -> dict[str, Any]:
    return {
        name: parameter.default
        for base in reversed(kind.__mro__[:-1])
        if "__init__" in vars(base)
        for name, parameter in inspect.signature(vars(base)["__init__"]).parameters.items()
        if parameter.default is not parameter.empty
    }


def _is_same(value: Any, other: Any) -> bool:
    if value is None or other is None:
        return value is other
    return bool(np.array_equal(np.asarray(value, dtype=object), np.asarray(other, dtype=object)))


class Options:
    """Each option must be taken or ignored by name, or else be at Keras's default.

    So an option that a later Keras adds is refused as soon as anyone uses it.
    """

    def __init__(self, owner: Any, place: str) -> None:
        self.place = place
        self._defaults = _defaults(type(owner))
        # A config can lack options: Huber's has no `delta`, and a callback has no config.
        own = inspect.signature(type(owner).__init__).parameters
        self._left = {key: vars(owner)[key] for key in own if key in vars(owner)}
        self._left |= getattr(owner, "_fn_kwargs", {})
        self._left |= owner.get_config() if hasattr(owner, "get_config") else {}
        self.ignore("name", "verbose")

    def take(self, key: str) -> Any:
        return self._left.pop(key, self._defaults.get(key))

    def copy(self, *keys: str) -> dict[str, Any]:
        """Takes the options that are set, for a job's keys of the same names."""
        return {key: value for key in keys if (value := self.take(key)) is not None}

    def ignore(self, *keys: str) -> None:
        for key in keys:
            self._left.pop(key, None)

    def require(self, key: str, *allowed: Any) -> None:
        value = self._left.pop(key, allowed[0])
        if not any(_is_same(value, each) for each in allowed):
            self._refuse(key, value, allowed[0])

    def finish(self) -> None:
        for key, value in self._left.items():
            # The constructor does not name a flag that it takes through **kwargs.
            default = self._defaults.get(key, False if isinstance(value, bool) else None)
            if not _is_same(value, default):
                self._refuse(key, value, default)

    def _refuse(self, key: str, value: Any, supported: Any) -> NoReturn:
        shown = value.get("class_name", value) if isinstance(value, dict) else repr(value)
        refuse(self.place, f"{key}={shown} is not supported; lockstep has only {key}={supported!r}")
