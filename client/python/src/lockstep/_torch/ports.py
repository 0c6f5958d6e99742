"""Ties the arguments of `forward`, and those of the loss, to columns of the data."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import torch

from lockstep._data.labels import free_name, has_fractions, listed
from lockstep._data.tables import (
    as_array,
    as_list,
    as_paths,
    as_table,
    column_of,
    is_column,
    is_several_arrays,
    looks_like_path,
    with_column,
)
from lockstep._data.training import DataSet
from lockstep._errors import BadInputError
from lockstep._ray.datasets import is_ray
from lockstep._spark.frames import is_spark
from lockstep._torch.datasets import as_arrays, is_dataset, read_dataset
from lockstep._torch.graph.nodes import EXACT, Shape
from lockstep._torch.program import LABELS, Nesting, Signature

_SOURCES = ("features", "categorical", "numeric", "text")


@dataclasses.dataclass
class Port:
    """An input or a label. What is None is not known yet."""

    name: str
    columns: list[str]
    # For one of several inputs, its keys in the job.
    keys: dict[str, Any] = dataclasses.field(default_factory=dict)
    shape: Shape | None = None
    dtype: torch.dtype | None = None
    # Whether its columns may hold truths, for all that is known.
    may_be_bool: bool = True
    # These four are about a label.
    is_array: bool = False
    is_number: bool | None = None
    has_fractions: bool = False
    bounds: tuple[float, float] | None = None

    def learn_bounds(self, numbers: Any) -> None:
        self.bounds = float(np.fmin.reduce(numbers, None)), float(np.fmax.reduce(numbers, None))

    def learn_from(self, values: Any, place: str) -> None:
        """Takes the shape and the type of an array with the rows first."""
        column = pa.array(values) if isinstance(values, list | tuple) else values
        array = as_array(column if is_column(values) else values, place)
        self.shape, self.is_array, self.may_be_bool = array.shape[1:], array[:1].size > 1, False
        self.is_number = array.dtype.kind in "iuf"
        self.has_fractions = has_fractions(array)
        if self.is_number:
            self.learn_bounds(array)
        if array.dtype.kind in "iu" and max(-int(array.min()), int(array.max())) > EXACT:
            raise BadInputError(
                f"{place}: has an integer above {EXACT:,}, and lockstep computes in float32; "
                "number ids from 0, and give amounts as floats"
            )
        kinds = {"b": torch.bool, "i": torch.int64, "u": torch.int64, "f": torch.float32}
        self.dtype = kinds.get(array.dtype.kind)


def _gaps_in(values: Any) -> Any:
    """Where each row of an array of floats has NaN."""
    is_floats = isinstance(values, np.ndarray) and values.dtype.kind == "f" and values.size
    return np.isnan(values).reshape(len(values), -1) if is_floats else np.zeros((0, 1), bool)


def _is_in_columns(x: Any, has_labels: bool) -> bool:
    paths = as_paths(x)
    is_text = has_labels and isinstance(x, list) and paths and not all(map(looks_like_path, x))
    return bool(paths and not is_text) or is_spark(x) or is_ray(x)


def _split(values: Any, names: Sequence[str], stem: str) -> tuple[Nesting, list[Any]]:
    """One array, or a tuple or a dict of them. `names` are for a tuple's."""
    if isinstance(values, Mapping):
        return Nesting(dict, list(map(str, values))), list(values.values())
    if is_several_arrays(values):
        own = [names[i] if i < len(names) else f"{stem}_{i}" for i in range(len(values))]
        return Nesting(tuple, own), list(values)
    return Nesting(torch.Tensor, [stem]), [values]


class Ports:
    """The training data decides them, and `sets` has all the data as tables or paths."""

    def __init__(self, own: Signature, given: dict[str, Any], sets: Sequence[DataSet]) -> None:
        """Takes from `given` the keys that it replaces."""
        self._own = own
        self._asked, self.asked_labels = given.pop("inputs", None), given.pop("label", None)
        self.inputs: list[Port] = []
        self.labels: list[Port] = []
        self.nesting = Nesting(torch.Tensor, ["x"])
        self.label_nesting: Nesting | None = None
        self.table: pa.Table | None = None
        self.sets = [self._as_columns(each) for each in sets]

    @property
    def label_columns(self) -> list[str]:
        if self.labels:
            return [name for port in self.labels for name in port.columns]
        asked = self.asked_labels
        parts = asked.values() if isinstance(asked, Mapping) else as_list(asked)
        return [name for each in parts for name in listed(as_list(each))]

    @property
    def are_named(self) -> bool:
        """Whether the job has `inputs`."""
        return self.nesting.kind is not torch.Tensor

    def _as_columns(self, data: DataSet) -> DataSet:
        x, y, place, first = data.x, data.y, data.place, not self.inputs
        if is_dataset(x, place):
            if y is not None:
                raise BadInputError(
                    f"{place}: is a Dataset, whose items have the labels; give no y"
                )
            x, y = read_dataset(
                x, self._own, self.label_columns if self.asked_labels else [], place
            )
        x, y, weight = as_arrays(x), as_arrays(y), as_arrays(data.weight)
        if isinstance(x, dict) and LABELS in x and y is None and self.asked_labels is None:
            y = x.pop(LABELS)
        if _is_in_columns(x, y is not None):
            if first:
                self._name_inputs([])
            return DataSet(data.key, x, y, weight)
        table = self._table_of(x, place, first)
        if y is not None:
            table = self._with_labels(table, y, "y" if first else f"{place}: y", first)
        if first:
            self.table = table
        return DataSet(data.key, table, None, weight)

    def _table_of(self, x: Any, place: str, first: bool) -> pa.Table:
        labels = set(self.label_columns)
        own = {k: v for k, v in x.items() if k not in labels} if isinstance(x, dict) else x
        if self._asked is not None or not self._is_arrays(own):
            if (table := as_table(x, place)) is None:
                raise BadInputError(f"inputs: names columns, but {place} is no table")
            if first:
                self._name_inputs(table.column_names)
            return table
        nesting, arrays = _split(own, [n for n in self._own.names if n != LABELS], "x")
        if first:
            self.nesting = nesting
            self.inputs = [Port(name, [name], {"features": [name]}) for name in nesting.names]
            for port, array in zip(self.inputs, arrays, strict=True):
                port.learn_from(array, place)
        if len(arrays) != len(self.inputs):
            raise BadInputError(
                f"{place}: has {len(arrays)} arrays, and data has {len(self.inputs)}"
            )
        names = nesting.names if nesting.kind is dict else [port.name for port in self.inputs]
        columns = dict(zip(names, arrays, strict=True))
        columns |= {k: v for k, v in x.items() if k in labels} if isinstance(x, dict) else {}
        table = None
        for name, array in columns.items():
            where = f"{place}[{name!r}]" if len(columns) > 1 else place
            if name not in labels and _gaps_in(array).any():
                raise BadInputError(
                    f"{where}: has NaN, which would never reach the module; replace it, as with "
                    "nan_to_num, and give any mask as another input"
                )
            table = (
                pa.table({name: column_of(array, where)})
                if table is None
                else with_column(table, name, array, where)
            )
        return table

    def _is_arrays(self, x: Any) -> bool:
        """A dict is a table, unless it names arguments or has more than a value in some rows."""
        if not isinstance(x, dict):
            return isinstance(x, np.ndarray) or as_table(x, "data") is None
        is_by_argument = set(x) <= set(self._own.names)
        return is_by_argument or (len(x) > 1 and not all(map(is_column, x.values())))

    def _name_inputs(self, columns: Sequence[str]) -> None:
        """Each argument reads the column of its name, but an only one reads all."""
        asked, names = self._asked, [name for name in self._own.names if name != LABELS]
        if asked is None:
            named = [name for name in names if name in columns and name not in self.label_columns]
            if len(self._own.required) < 2 and (self._own.required or named[:1] != names[:1]):
                self.inputs = [Port("x", [])]
                return
            asked = dict.fromkeys([*self._own.required, *named])
        elif not isinstance(asked, Mapping):
            asked = {
                each if each in names or index >= len(names) else names[index]: each
                for index, each in enumerate(as_list(asked))
            }
        if set(asked) <= set(names):
            asked = dict.fromkeys(self._own.required) | dict(asked)
        self.nesting = Nesting(dict, list(asked))
        for name, spec in asked.items():
            keys = dict(spec) if isinstance(spec, Mapping) else {"features": as_list(spec)}
            if not any(keys.get(key) for key in _SOURCES):
                keys["features"] = [name]
            self.inputs.append(Port(name, listed(as_list(keys.get("features"))), keys))

    def _with_labels(self, table: pa.Table, y: Any, place: str, first: bool) -> pa.Table:
        nesting, arrays = _split(y, [], "y")
        if first:
            if self.asked_labels is not None:
                raise BadInputError("y: gives the labels, and so does label=; give only one")
            self.label_nesting = nesting
            for name, array in zip(nesting.names, arrays, strict=True):
                self.labels.append(Port(name, [free_name(table, name)]))
                self.labels[-1].learn_from(array, place)
        ports = self.labels or [Port(name, [name]) for name in self.label_columns]
        if nesting.kind is dict and set(nesting.names) == {port.name for port in ports}:
            arrays = [y[port.name] for port in ports]
        if len(arrays) != len(ports):
            raise BadInputError(f"{place}: has {len(arrays)} arrays, and training has {len(ports)}")
        for port, array in zip(ports, arrays, strict=True):
            values = array if is_column(array) else as_array(array, place)
            if ((gaps := _gaps_in(values)).any(1) != gaps.all(1)).any():
                raise BadInputError(
                    f"{place}: has rows that are NaN in part, which would never reach the loss; "
                    "replace it, as with nan_to_num, and give a mask as another label"
                )
            if not port.is_array and not is_column(values):
                values = values.reshape(len(values))
            table = with_column(table, port.columns[0], values, place)
        return table

    def name_labels(self, outputs: int) -> None:
        """A list of columns is one label, unless the module has as many outputs."""
        asked = self.asked_labels
        if asked is None:
            return
        parts = as_list(asked)
        if isinstance(asked, Mapping):
            self.label_nesting, parts = Nesting(dict, list(asked)), list(asked.values())
        elif len(parts) == outputs > 1 or any(isinstance(each, list | tuple) for each in parts):
            self.label_nesting = Nesting(tuple, [listed(as_list(each))[0] for each in parts])
        else:
            self.label_nesting, parts = Nesting(torch.Tensor, ["y"]), [parts]
        names = self.label_nesting.names
        self.labels = [Port(n, listed(as_list(p))) for n, p in zip(names, parts, strict=True)]

    def learn_from_example(self, example: Any) -> None:
        """`example` is a batch of x, or of x and y. The labels must have been named."""
        x = example[0] if isinstance(example, tuple | list) and self.label_columns else example
        self._learn(self.inputs, x, "inputs")

    def learn_labels_from_example(self, example: Any) -> None:
        if not isinstance(example, tuple | list) or len(example) != 2:
            raise BadInputError(
                "example: must be (x, y), with some rows as your loop would get them"
            )
        self._learn(self.labels, example[1], "labels")
        for port in self.labels:
            # The files may have words in the place of the example's indices.
            port.is_number, port.is_array = None, port.is_array and len(port.columns) == 1

    @staticmethod
    def _learn(ports: Sequence[Port], values: Any, what: str) -> None:
        nesting, arrays = _split(as_arrays(values), [], "x")
        if nesting.kind is dict and set(nesting.names) >= {port.name for port in ports}:
            arrays = [arrays[nesting.names.index(port.name)] for port in ports]
        if len(arrays) != len(ports):
            raise BadInputError(f"example: must have the {what} {[port.name for port in ports]}")
        for port, array in zip(ports, arrays, strict=True):
            port.learn_from(array, "example")
