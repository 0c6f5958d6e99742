"""Puts the data of `fit` into files, whatever form it came in, and points the job at them."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from lockstep._data.tables import (
    as_paths,
    as_table,
    column_of,
    label_columns,
    looks_like_path,
    with_column,
    with_numbers_for_booleans,
    write_parquet,
)
from lockstep._errors import BadInputError, UnsupportedError
from lockstep._job import CLASS_LOSSES, Job
from lockstep._spark.frames import column_types, is_spark, time_zone_of, write_spark
from lockstep._system.paths import StrPath


def _listed(value: Any) -> list[str]:
    return [] if value is None else list(map(str, value if isinstance(value, list) else [value]))


def row_shape(data: object) -> tuple[int, ...] | None:
    """The shape of one row of an array, or None if `data` is no array."""
    return tuple(data.shape[1:]) or (1,) if isinstance(data, np.ndarray) else None


def check_row_shape(given: tuple[int, ...], wanted: tuple[int, ...], place: str) -> None:
    """Refuses rows that reshaping would scramble, such as images whose channels come first."""
    if len(given) > 1 and [n for n in given if n != 1] != [n for n in wanted if n != 1]:
        raise BadInputError(
            f"{place}: its rows have the shape {given}, but the model takes {wanted}; transpose "
            "or reshape the array"
        )


class TrainingData:
    """Sets the job's paths, and its label and weight if those came as arrays."""

    def __init__(self, job: Job, folder: Path, spark_folder: StrPath | None, keras: bool) -> None:
        self._job = job
        self._folder = folder
        self._spark_folder = spark_folder
        self._keras = keras
        self._named_labels: list[str] = []
        self._weighted = False
        self.needs_upload = False
        self.label_type: str | None = None

    def add_train(self, data: Any, y: Any, weight: Any, named_labels: bool) -> None:
        self._named_labels = _listed(self._job.get("label")) if named_labels else []
        self._weighted = weight is not None
        self._add("train", "data", data, y, weight)

    def add_validation(self, data: Any) -> None:
        """Takes Keras's `(x, y)` and `(x, y, weight)` too."""
        if not isinstance(data, tuple) or as_paths(data):
            data = (data,)
        if not 1 <= len(data) <= 3:
            raise BadInputError("validation: a tuple must be (x, y) or (x, y, weight)")
        x, y, weight = (*data, None, None)[:3]
        if weight is not None and self._job.get("weight") is None:
            raise BadInputError("validation: has weights, so the training data needs weight= too")
        self._add("validation", "validation", x, y, weight)

    def _add(self, key: str, place: str, data: Any, y: Any, weight: Any) -> None:
        paths = as_paths(data)
        if y is not None and isinstance(data, list) and paths:
            paths = paths if all(map(looks_like_path, data)) else None
        if paths or is_spark(data):
            if y is not None or weight is not None:
                raise BadInputError(
                    f"{place}: arrays of labels or weights go only with data in memory; name "
                    "their columns with label= and weight="
                )
            self._job.set(key, paths or self._write_frame(data, key))
            return
        table = as_table(data, place)
        if table is None:
            if y is None:
                raise BadInputError(
                    f"{place}: is no path and no table, so it needs labels: give x and y"
                )
            self._check_shape(data, place)
            table = pa.table({"x": column_of(data, place)})
        if y is not None:
            table = self._with_labels(table, y, key == "train", place)
        if weight is not None or self._weighted:
            if key == "train":
                self._job.set("weight", self._free_name(table, "weight"))
            weight = np.ones(table.num_rows) if weight is None else weight
            table = with_column(table, self._job.get("weight"), weight, f"{place}: weight")
        labels = _listed(self._job.get("label"))
        if self._keras:
            # Keras reads a boolean as one number, where a job would see categories.
            others = {*labels, *_listed(self._job.get("categorical"))}
            table = with_numbers_for_booleans(table, set(table.column_names) - others)
            self._check_hard_labels(table, labels)
        if key == "train" and labels and table.column_names.count(labels[0]) == 1:
            self.label_type = _numpy_type(table.schema.field(labels[0]).type)
        self._job.set(key, write_parquet(table, self._folder / f"{key}.parquet", place))
        self.needs_upload = True

    def _write_frame(self, frame: Any, key: str) -> str:
        if self._job.get("time_zone") is None and (zone := time_zone_of(frame)):
            self._job.set("time_zone", zone)
        labels, types = _listed(self._job.get("label")), column_types(frame)
        if key == "train" and labels and types.get(labels[0]) == "string":
            self.label_type = "str"
        return write_spark(frame, self._spark_folder, key)

    def _check_shape(self, x: Any, place: str) -> None:
        given, wanted = row_shape(x), self._job.get("shape")
        if self._keras and given and isinstance(wanted, list) and not self._job.get("window"):
            check_row_shape(given, tuple(wanted), place)

    def _check_hard_labels(self, table: pa.Table, labels: list[str]) -> None:
        """Refuses labels such as 0.1: Keras reads them as probabilities, and a job as classes."""
        if next(iter(self._job.get("loss"))) not in CLASS_LOSSES:
            return
        for field, column in zip(table.schema, table.columns, strict=True):
            is_number = field.name in labels and pa.types.is_floating(field.type)
            if is_number and (column.to_numpy() % 1 > 0).any():
                raise UnsupportedError(
                    f"label {field.name!r}: soft labels are not supported; give each row a class"
                )

    def _with_labels(self, table: pa.Table, y: Any, first: bool, place: str) -> pa.Table:
        place = "y" if first else f"{place}: y"
        columns = label_columns(y, self._job.picks_one_class(), place)
        if first:
            own = ["y"] if len(columns) == 1 else [f"y_{i}" for i in range(len(columns))]
            self._job.set("label", self._named_labels or [self._free_name(table, n) for n in own])
        names = _listed(self._job.get("label"))
        if len(names) != len(columns):
            raise BadInputError(f"{place}: gives {len(columns)} labels, but the job has {names}")
        for name, column in zip(names, columns, strict=True):
            table = with_column(table, name, column, place)
        return table

    @staticmethod
    def _free_name(table: pa.Table, name: str) -> str:
        while name in table.column_names:
            name += "_"
        return name


def _numpy_type(kind: pa.DataType) -> str | None:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    if "string" in str(kind):
        return "str"
    if pa.types.is_floating(kind):
        return f"float{kind.bit_width}"
    return str(kind) if pa.types.is_integer(kind) else None
