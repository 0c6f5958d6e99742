"""Describes the objects and functions of Keras 3 and Keras 2 that are in memory."""

import inspect
from typing import Any

from lockstep._keras.described import Described

# A config has these by name, and there a user's function can pass for Keras's own.
_OBJECTS = ("activation", "_regularizer", "_constraint")


def name_of(thing: Any) -> str:
    """The name of a function, or of an object's class."""
    return str(getattr(thing, "__name__", type(thing).__name__))


def is_builtin(thing: Any) -> bool:
    """Whether a function or an object's class is Keras's very own, or TensorFlow's."""
    owner = thing if inspect.isroutine(thing) else type(thing)
    return str(owner.__module__).partition(".")[0] in ("keras", "tf_keras", "tensorflow")


def parameters_of(kind: type) -> dict[str, Any]:
    """The parameters of a class's constructor and of those that it calls, with their defaults."""
    return {
        name: None if parameter.default is parameter.empty else parameter.default
        for base in reversed(kind.__mro__[:-1])
        if inspect.isfunction(vars(base).get("__init__"))
        for name, parameter in inspect.signature(vars(base)["__init__"]).parameters.items()
    }


def describe(thing: Any) -> Any:
    """Leaves None, names and numbers as they are."""
    if thing is None or isinstance(thing, str | int | float):
        return thing
    if not is_builtin(thing):
        return Described(name_of(thing), builtin=False)
    if inspect.isroutine(thing):
        # Unlike keras.activations.gelu, keras.ops.gelu approximates.
        approximates = name_of(thing) == "gelu" and str(thing.__module__).startswith(
            "keras.src.ops"
        )
        return Described(name_of(thing), {"approximate": True} if approximates else {})
    # A config can lack options: Huber's has no `delta`, and a callback has no config.
    own = inspect.signature(type(thing).__init__).parameters
    options = {key: vars(thing)[key] for key in own if key in vars(thing)}
    options |= getattr(thing, "_fn_kwargs", {})
    options |= thing.get_config() if hasattr(thing, "get_config") else {}
    for key in options:
        for attribute in (f"_{key}", key) if key.endswith(_OBJECTS) else ():
            if hasattr(thing, attribute):
                options[key] = describe(getattr(thing, attribute))
    if hasattr(thing, "dtype_policy") or "dtype" in vars(thing) or "_dtype" in vars(thing):
        policy = getattr(thing, "dtype_policy", None)
        options["dtype"] = thing.dtype if policy is None else policy.name
    return Described(name_of(thing), options, parameters_of(type(thing)))
