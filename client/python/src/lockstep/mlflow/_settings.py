"""Turns a run's job into MLflow's params, within MLflow's limits on names and lengths."""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from lockstep._proto import job_pb2
from lockstep._system.programs import without_scratch_paths

_LONGEST_NAME = 250
_LONGEST_VALUE = 6000
# A deeper network would bury the other params, so its layers are only in the job's artifact.
_MOST_LAYERS = 30


def legal_name(name: str) -> str:
    """A name that has to change ends in a hash of what it was, so that no two become one."""
    # A slash is legal, except where it would lead out of a file store's folder.
    parts = [re.sub(r"[^\w.\- ]|^\.\.|^\.$", "_", part) or "_" for part in name.split("/")]
    legal = "/".join(parts)
    if legal == name and len(name.encode()) <= _LONGEST_NAME:
        return name
    mark = hashlib.sha256(name.encode(errors="replace")).hexdigest()[:6]
    return f"{legal.encode()[: _LONGEST_NAME - 7].decode(errors='ignore')}_{mark}"


def legal_value(value: object) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _LONGEST_VALUE else text[: _LONGEST_VALUE - 3] + "..."


def settings_of(job: job_pb2.JobSpec) -> dict[str, Any]:
    """The job as plain values. It has the defaults too, so that runs compare."""
    whole = job_pb2.JobSpec(seed=0)
    whole.MergeFrom(job)
    if whole.optimizer.WhichOneof("kind") is None:
        whole.optimizer.adam.SetInParent()
    return _fields_of(whole)


def _fields_of(message: Any) -> dict[str, Any]:
    given = {field.name for field, _ in message.ListFields()}
    return {
        field.name: _plain(getattr(message, field.name), field)
        for field in message.DESCRIPTOR.fields
        if field.name in given or (field.has_default_value and field.containing_oneof is None)
    }


def params_of(job: job_pb2.JobSpec) -> dict[str, Any]:
    """Names each setting by its path, as `--set` does."""
    settings = settings_of(job)
    if len(job.model) > _MOST_LAYERS:
        settings["model"] = f"{len(job.model)} layers"
    elif ops := sum(len(layer.graph.nodes) for layer in job.model):
        settings["model"] = f"a graph of {ops} ops"
    settings["optimizer"].get("torch", {}).pop("curves", None)
    return dict(_flattened("", settings))


def _plain(value: Any, field: Any) -> Any:
    if hasattr(value, "ListFields"):
        return _fields_of(value)
    if isinstance(value, Mapping):
        entry = field.message_type.fields_by_name["value"]
        return {str(key): _plain(each, entry) for key, each in sorted(value.items())}
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, str):
        return without_scratch_paths(value)
    if isinstance(value, Sequence):
        return [_plain(each, field) for each in value]
    if field.enum_type is not None:
        prefix = re.sub(r"(?<!^)(?=[A-Z])", "_", field.enum_type.name).upper() + "_"
        return field.enum_type.values_by_number[value].name.removeprefix(prefix).lower()
    # The shortest decimal, so that float32's 0.1 stays 0.1.
    return float(str(np.float32(value))) if field.type == field.TYPE_FLOAT else value


def _flattened(path: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, list) and len(value) == 1 and not isinstance(value[0], dict):
        value = value[0]
    if isinstance(value, list) and any(isinstance(each, dict) for each in value):
        value = dict(enumerate(value))
    if not isinstance(value, dict):
        yield path, value
        return
    # One key with a dict under it is a choice, such as that of an optimizer.
    choice = next(iter(value), None)
    if len(value) == 1 and isinstance(choice, str) and isinstance(value[choice], dict):
        yield path, choice
    for key, each in value.items():
        yield from _flattened(f"{path}.{key}" if path else str(key), each)
