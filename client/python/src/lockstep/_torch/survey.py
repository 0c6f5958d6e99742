"""Learns the shapes of a module's inputs and labels from tables and files, with `lockstep check`.

Only the program knows what a column becomes, such as how many categories it has.
"""

import functools
import json
import math
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa
import torch

from lockstep._data.labels import has_fractions, listed
from lockstep._errors import BadInputError, LockstepWarning
from lockstep._job import Job
from lockstep._system.programs import run_program
from lockstep._torch.ports import Port, Ports

# The keys of `data` that say how files are read, and those that make a row's inputs of them.
_READING = ("train", "version", "csv", "stream", "time_zone", "merge_spellings")
_ENCODING = (
    *("inputs", "features", "categorical", "numeric", "spreadsheet_dates", "text", "shape"),
    *("window", "min_category_rows", "validation_split", "validation_rows"),
)


def has_words(keys: Mapping[str, Any]) -> bool:
    """Whether an input is the ids of a text's words."""
    text = keys.get("text")
    return bool(text) and not (isinstance(text, Mapping) and text.get("encoder"))


def _stand_in(inputs: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    """A network that takes inputs of any shape, and needs no label."""
    layers: list[Any] = []
    for name, keys in inputs.items():
        first = {"embedding": {"output_dim": 1}} if has_words(keys) else {"identity": {}}
        layers += [{"input": name} | first, "flatten", {"name": f"{name} ", "dense": {"units": 1}}]
    graph = {"inputs": [[1]] * len(inputs), "labels": [[1]], "output": 0, "loss": [{"sum": 0}]}
    layers.append({"input": [f"{name} " for name in inputs], "graph": graph})
    return {"model": layers, "loss": {"graph": {"shape": [1]}}}


def _is_bool(kind: pa.DataType) -> bool:
    return _is_bool(kind.value_type) if hasattr(kind, "value_field") else pa.types.is_boolean(kind)


class Survey:
    def __init__(self, job: Job, ports: Ports, folder: Path) -> None:
        self._job, self._ports, self._folder = job, ports, folder

    def _keys(self, names: tuple[str, ...]) -> dict[str, Any]:
        return {key: value for key in names if (value := self._job.get(key)) is not None}

    def _check(self, data: dict[str, Any]) -> Any:
        keys = _stand_in(data.get("inputs") or {"input": data})
        job = Job(keys | {"seed": self._job.get("seed") or 0, "data": data})
        try:
            # The run will have the same notes.
            with warnings.catch_warnings(action="ignore", category=LockstepWarning):
                return json.loads(run_program("check", job.for_submit(self._folder)[0], json=True))
        except BadInputError as error:
            if self._ports.table is not None:
                raise
            raise BadInputError(
                f"{error}\nThe module is traced with the shapes of these files. If only the "
                "workers can read them, give example=(x, y), with some rows as tensors."
            ) from None

    @functools.cached_property
    def _inputs(self) -> Any:
        data = self._keys((*_READING, *_ENCODING))
        if "inputs" not in data:
            data["standardize"] = False
            elsewhere = self._job.get("labels_from")
            labels = [] if elsewhere or "window" in data else self._ports.label_columns
            others = [
                *labels,
                *listed(self._job.get("weight")),
                *listed((elsewhere or {}).get("key")),
            ]
            data["ignore"] = [*listed(self._job.get("ignore")), *others]
        return self._check(data)

    @property
    def rows(self) -> int:
        """At least as many as the run trains on."""
        if self._ports.table is not None:
            return int(self._ports.table.num_rows)
        return int(self._inputs["rows"])

    def learn_inputs(self) -> None:
        for port, found in zip(self._ports.inputs, self._inputs["inputs"], strict=True):
            port.shape, port.dtype = tuple(found["shape"]), None
            if port.shape == (1,) and not {"shape", "text"} & set(port.keys):
                # As a column of a frame does, one value for each row gives a vector.
                port.shape = ()
            port.columns = found["columns"]
            self._learn_types(port)

    def learn_labels(self) -> None:
        data = self._keys(_READING)
        if elsewhere := self._job.get("labels_from"):
            data["train"] = elsewhere["train"]
        data |= {"features": list(dict.fromkeys(self._ports.label_columns)), "standardize": False}
        found = {each["column"]: each for each in self._check(data)["features"]}
        horizon = int((self._job.get("window") or {}).get("horizon", 1))
        for port in self._ports.labels:
            columns = [found.get(name, {"kind": "number"}) for name in port.columns]
            shapes = [tuple(each.get("shape", ())) for each in columns]
            shape = shapes[0] if len(shapes) == 1 else (sum(map(math.prod, shapes)),)
            port.shape = (horizon, *shape) if horizon > 1 else shape
            port.is_array = max(map(math.prod, shapes)) > 1
            port.is_number = all(each["kind"] in ("number", "array") for each in columns)
            self._learn_types(port)

    def _learn_types(self, port: Port) -> None:
        table = self._ports.table
        if table is None or not all(table.column_names.count(name) == 1 for name in port.columns):
            return
        columns = [table.column(name) for name in port.columns]
        port.may_be_bool, port.has_fractions = False, any(map(has_fractions, columns))
        if all(_is_bool(each.type) for each in columns):
            port.dtype = torch.bool
        if len(columns) == 1 and (
            pa.types.is_integer(kind := columns[0].type) or pa.types.is_floating(kind)
        ):
            port.learn_bounds(columns[0].to_numpy())
