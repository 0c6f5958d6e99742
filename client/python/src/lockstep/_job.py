"""Collects a job and `fit`'s changes to it, for `lockstep submit`.

The program alone parses and checks jobs, so Python needs no second copy of their rules.
"""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from lockstep._errors import BadInputError, suggestion
from lockstep._proto import job_pb2, rules_pb2
from lockstep._system.paths import StrPath, absolute, absolute_pattern

# The name of a job that is saved in a folder.
JOB_FILE = "job.yaml"
JOB_KEYS = [name for name in job_pb2.JobSpec.DESCRIPTOR.fields_by_name if name != "data"]

# The losses of a model that predicts classes, and not numbers. Those of the first kind exclude each
# other.
ONE_CLASS_LOSSES = ("cross_entropy", "focal_cross_entropy")
CLASS_LOSSES = (*ONE_CLASS_LOSSES, "binary_cross_entropy", "binary_focal_cross_entropy")


def _rule(field: Any) -> rules_pb2.Rule:
    rule: rules_pb2.Rule = field.GetOptions().Extensions[rules_pb2.rule]
    return rule


DATA_KEYS = [each.name for each in job_pb2.DataSpec.DESCRIPTOR.fields if not _rule(each).internal]
MOST_CHECKPOINTS = int(_rule(job_pb2.CheckpointOptions.DESCRIPTOR.fields_by_name["keep"]).max)
MOST_LAYERS = _rule(job_pb2.JobSpec.DESCRIPTOR.fields_by_name["model"]).max_items
MOST_LABELS = _rule(job_pb2.DataSpec.DESCRIPTOR.fields_by_name["label"]).max_items


def check_keys(keys: Mapping[str, object], own_arguments: list[str]) -> None:
    known = [*JOB_KEYS, *DATA_KEYS]
    for key in keys:
        if key not in known:
            hint = suggestion(key, known + own_arguments)
            raise BadInputError(
                f"{key}: is no argument of fit and no key of a job; {hint}the keys are "
                + ", ".join(known)
            )


def _plain(value: object, key: str) -> Any:
    """Converts `value` to the types that JSON has. `key` is for the error message."""
    if isinstance(value, Mapping):
        return {_plain(name, key): _plain(each, f"{key}.{name}") for name, each in value.items()}
    if isinstance(value, list | tuple | range):
        return [_plain(each, key) for each in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, np.floating):
        # The shortest decimal, so that float32's 0.1 stays 0.1.
        return float(str(value))
    if value is None or isinstance(value, str | int | float):
        return value
    if hasattr(value, "tolist"):
        return _plain(value.tolist(), key)
    raise BadInputError(
        f"{key}: a job holds only text, numbers, lists and dicts, and no {type(value).__name__}"
    )


def _anchored(path: str, value: Any) -> Any:
    """Makes the file names in the value of the key `path` absolute.

    The program would take relative ones from the job file's folder, and not the working directory.
    """
    if isinstance(value, dict):
        return {key: _anchored(f"{path}.{key}".lstrip("."), each) for key, each in value.items()}
    if isinstance(value, list):
        return [_anchored(path, each) for each in value]
    if not isinstance(value, str) or not value:
        return value
    if path.replace(".labels_from", "") in ("data.train", "data.validation"):
        return absolute_pattern(value)
    # A pretrained model's name is the Hub's, unless it is a folder's.
    is_model = path.endswith((".text.encoder", ".pretrained", ".pretrained.model"))
    is_folder = is_model and (os.path.isdir(value) or value.startswith("."))
    return absolute(value) if path == "init_from" or is_folder else value


def _as_yaml(value: object) -> str:
    # JSON is valid YAML, except for the surrogate pairs with which it would escape an emoji.
    return json.dumps(value, ensure_ascii=False)


class Job:
    """A job file or a dict, and the keys that are set on top of it."""

    def __init__(self, source: StrPath | Mapping[str, object]) -> None:
        self._changes: dict[str, Any] = {}
        self._file = None if isinstance(source, Mapping) else absolute(source)
        self._keys: dict[str, Any] = (
            self._read_keys() if self._file else _anchored("", _plain(source, "job"))
        )

    def get(self, key: str) -> Any:
        data = self._keys.get("data")
        section = self._keys if key in JOB_KEYS else data if isinstance(data, dict) else {}
        return section.get(key)

    def set(self, key: str, value: object) -> None:
        """Sets a key of the job or of its `data`. None restores the default."""
        path = key if key in JOB_KEYS else f"data.{key}"
        self._changes[path] = value = _anchored(path, _plain(value, key))
        if key not in JOB_KEYS and not isinstance(self._keys.get("data"), dict):
            self._keys["data"] = {}
        section = self._keys if key in JOB_KEYS else self._keys["data"]
        section[key] = value
        if value is None:
            del section[key]

    def output_names(self) -> list[str]:
        """A job without `outputs` has one, whose name is empty."""
        return [str(each.get("name") or each.get("input") or "") for each in self._outputs()] or [
            ""
        ]

    def of_output(self, index: int, key: str) -> Any:
        """One of an output's keys, which a job without `outputs` has among its others."""
        return outputs[index].get(key) if (outputs := self._outputs()) else self.get(key)

    def set_of_output(self, index: int, key: str, value: object) -> None:
        if not (outputs := self._outputs()):
            self.set(key, value)
        else:
            outputs[index][key] = self._changes[f"outputs.{index}.{key}"] = _plain(value, key)

    def loss_of(self, index: int) -> str | None:
        """The name of an output's loss, whichever of its spellings the job has."""
        loss = self.of_output(index, "loss")
        name = str(next(iter(loss), "") if isinstance(loss, dict) else loss).replace("_", "")
        for field in job_pb2.Loss.DESCRIPTOR.fields:
            if name.lower() in [
                each.replace("_", "") for each in (field.name, *_rule(field).alias)
            ]:
                return str(field.name)
        return None

    def has_class_indices(self, index: int) -> bool:
        """Whether an output's label is an array with a class for each step or pixel."""
        loss = self.of_output(index, "loss")
        options = next(iter(loss.values()), None) if isinstance(loss, dict) else None
        return isinstance(options, dict) and bool(options.get("class_indices"))

    def _outputs(self) -> list[dict[str, Any]]:
        outputs = self.get("outputs")
        outputs = outputs if isinstance(outputs, list) else [outputs]
        return outputs if all(isinstance(each, dict) for each in outputs) else []

    def as_dict(self) -> dict[str, Any]:
        """All its keys, if it was not made from a file."""
        assert self._file is None
        return self._keys

    def for_submit(self, folder: Path) -> tuple[str, list[str]]:
        """Returns the job's file and its --set options. A dict is written to `folder`."""
        if self._file:
            return self._file, [f"{key}={_as_yaml(value)}" for key, value in self._changes.items()]
        path = folder / JOB_FILE
        path.write_text(_as_yaml(self._keys), encoding="utf-8", errors="surrogateescape")
        return str(path), []

    def _read_keys(self) -> dict[str, Any]:
        """Reads the file's keys, only for `get`. It ignores errors, which `submit` reports."""
        assert self._file is not None
        try:
            with open(self._file, "rb") as file:
                keys = yaml.load(file.read(1 << 20), yaml.BaseLoader)
        except (OSError, yaml.YAMLError, RecursionError):
            return {}
        return keys if isinstance(keys, dict) else {}
