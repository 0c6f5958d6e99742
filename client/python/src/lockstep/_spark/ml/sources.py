"""An estimator's `model`: a job, a module, or a Keras model with what it is compiled with."""

import dataclasses
import importlib
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lockstep._data.tables import comes_from
from lockstep._errors import BadInputError
from lockstep._preparing import is_torch
from lockstep._system.paths import local

COMPILED = ("optimizer", "loss", "loss_weights", "metrics")
_LIBRARIES = ("keras", "tf_keras")


@dataclasses.dataclass(frozen=True)
class SavedFile:
    """A job's or a Keras model's file that came back with a saved estimator."""

    path: str
    contents: bytes = dataclasses.field(repr=False)

    def on_disk(self, folder: Path) -> Path:
        """Prefers the original, if it is unchanged, since a job's relative paths start there."""
        original = Path(self.path)
        if original.is_file() and original.read_bytes() == self.contents:
            return original
        (folder / original.name).write_bytes(self.contents)
        return folder / original.name


def is_keras(value: object) -> bool:
    return any(comes_from(value, library) for library in _LIBRARIES)


def _library(value: object) -> str:
    return next(library for library in _LIBRARIES if comes_from(value, library))


def _utils(library: str) -> Any:
    if library not in _LIBRARIES:
        raise BadInputError(f"the saved estimator is damaged: {library!r} is no name of Keras")
    return importlib.import_module(library).utils


def compiled_with(model: Any, arguments: Mapping[str, Any]) -> Any:
    """A copy of the Keras model. What `arguments` leave open stays as the model was compiled."""
    if not arguments:
        return model
    keras = importlib.import_module(_library(model))
    copy = keras.models.clone_model(model)
    copy.set_weights(model.get_weights())
    before = keras.utils.deserialize_keras_object(model.get_compile_config() or {})
    # An optimizer of its own, since Keras ties one to the first model that it is built for.
    given = from_json(as_json(dict(arguments), "optimizer, loss or metrics"))
    if (before | given).get("loss") is None:
        raise BadInputError("loss: is missing; set it, or compile the model with one")
    copy.compile(**before | given)
    return copy


def count_inputs(model: Any) -> int:
    if is_torch(model):
        from lockstep._torch.program import Signature, unwrapped

        return len(Signature.of(unwrapped(model)).required)
    return len(getattr(model, "inputs", None) or ())


def as_json(value: Any, place: str) -> Any:
    """Converts a parameter to JSON's types. Keras's objects become their configurations."""
    if isinstance(value, Mapping):
        # JSON's keys are all text, and those of `class_weight` may be numbers.
        return {"items": [[as_json(k, place), as_json(v, place)] for k, v in value.items()]}
    if isinstance(value, list | tuple):
        return [as_json(each, place) for each in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if value is None or isinstance(value, str | int | float):
        return value
    if hasattr(value, "tolist"):
        return as_json(value.tolist(), place)
    module = getattr(value, "__module__", "").partition(".")[0]
    if module in _LIBRARIES and (hasattr(value, "get_config") or hasattr(value, "__name__")):
        config = _utils(module).serialize_keras_object(value)
        return {"library": module, "config": json.loads(json.dumps(config, default=float))}
    advice = (
        "; use the job's early_stopping and schedule, or call setCallbacks(None) first"
        if place == "callbacks"
        else ""
    )
    raise BadInputError(
        f"{place}: {type(value).__name__} is code, which lockstep does not store{advice}"
    )


def from_json(value: Any) -> Any:
    if isinstance(value, list):
        return [from_json(each) for each in value]
    if not isinstance(value, dict):
        return value
    if "items" in value:
        return {key: from_json(each) for key, each in value["items"]}
    return _utils(value["library"]).deserialize_keras_object(value["config"])


def store_source(model: Any, folder: Path) -> dict[str, Any]:
    if isinstance(model, str | os.PathLike):
        model = SavedFile(str(local(model)), local(model).read_bytes())
    if isinstance(model, SavedFile):
        (folder / "source").write_bytes(model.contents)
        return {"file": model.path}
    if is_keras(model):
        model.save(str(folder / "source.keras"))
        return {"library": _library(model)}
    return {"job": as_json(model, "model")}


def restore_source(stored: Mapping[str, Any], folder: Path) -> Any:
    if "file" in stored:
        return SavedFile(stored["file"], (folder / "source").read_bytes())
    if "library" in stored:
        _utils(stored["library"])
        keras = importlib.import_module(stored["library"])
        return keras.models.load_model(str(folder / "source.keras"))
    return from_json(stored["job"])


def outline(model: Any) -> Any:
    """What is the same whenever a script makes this model. That leaves out random first weights."""
    if isinstance(model, str | os.PathLike):
        return (
            local(model).read_bytes().hex() if local(model).stat().st_size < 1 << 20 else str(model)
        )
    if is_torch(model):
        return repr(model)
    if not is_keras(model):
        return as_json(model, "model")
    return _without_names([model.get_config(), model.get_compile_config()])


def _without_names(config: Any) -> Any:
    """Keras numbers its names and ids by how many objects the process has made before."""
    if isinstance(config, Mapping):
        unstable = ("name", "shared_object_id", "inbound_nodes", "input_layers", "output_layers")
        return {key: _without_names(each) for key, each in config.items() if key not in unstable}
    return [_without_names(each) for each in config] if isinstance(config, list | tuple) else config
