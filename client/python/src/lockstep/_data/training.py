"""Puts the data of `fit` into files, whatever form it came in, and points the job at them."""

import dataclasses
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from lockstep._data.images import ImageInputs, image_column
from lockstep._data.labels import LabelColumns, listed
from lockstep._data.tables import (
    as_array,
    as_paths,
    as_table,
    column_of,
    comes_from,
    for_each,
    gives_batches,
    is_array_list,
    is_column,
    looks_like_path,
    with_column,
    with_numbers_for_booleans,
    write_parquet,
)
from lockstep._errors import BadInputError, UnsupportedError
from lockstep._job import Job
from lockstep._ray.datasets import is_ray, write_dataset
from lockstep._spark.frames import column_types, is_spark, time_zone_of, write_spark
from lockstep._system.paths import StrPath


@dataclasses.dataclass(frozen=True)
class DataSet:
    """The data to train or to validate on, as the user gave it."""

    # The job's key for it: train or validation.
    key: str
    x: Any
    y: Any = None
    weight: Any = None

    @property
    def place(self) -> str:
        """The argument of `fit` that gave it, for messages."""
        return "data" if self.key == "train" else self.key


def as_sets(data: Any, y: Any, weight: Any, validation: Any) -> list[DataSet]:
    """`validation` may be Keras's `(x, y)` or `(x, y, weight)`."""
    for place, each in (("data", data), ("validation", validation)):
        if gives_batches(each) and comes_from(each, "torch"):
            raise UnsupportedError(
                f"{place}: is a DataLoader, but lockstep makes the batches itself; give its "
                ".dataset, and batch_size="
            )
        if gives_batches(each):
            raise UnsupportedError(
                f"{place}: a tf.data.Dataset, a PyDataset or a generator is not supported, since "
                "none of your code runs on the workers; give arrays as x and y, a table, or the "
                "paths of files"
            )
    sets = [] if data is None else [DataSet("train", data, y, weight)]
    if validation is None:
        return sets
    # Keras takes a list as well, which cannot be told from a list of rows unless labels are due.
    is_keras_list = isinstance(validation, list) and y is not None
    if not (isinstance(validation, tuple) or is_keras_list) or as_paths(validation):
        validation = (validation,)
    if not 1 <= len(validation) <= 3:
        raise BadInputError("validation: a tuple must be (x, y) or (x, y, weight)")
    return [*sets, DataSet("validation", *validation)]


def names_columns(weight: Any) -> bool:
    """Whether `weight` is no array, but the name of a column, or one for each output."""
    if isinstance(weight, Mapping | list | tuple):
        names = weight.values() if isinstance(weight, Mapping) else weight
        return all(isinstance(each, str | None) for each in names)
    return isinstance(weight, str | int | None)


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
    """Sets the job's paths, and its labels and weights if those came as arrays."""

    def __init__(
        self, job: Job, folder: Path, spark_folder: StrPath | None, imported: bool
    ) -> None:
        """An `imported` model reads its data as Keras and PyTorch do."""
        self._job = job
        self._folder = folder
        self._spark_folder = spark_folder
        self._imported = imported
        self._images = ImageInputs.of_job(job)
        self.needs_upload = False
        # The NumPy types of the training data's columns, where those are known.
        self.column_types: dict[str, str | None] = {}
        self.label_types: list[str | None] = []

    def add(self, sets: Sequence[DataSet], named_labels: bool) -> None:
        labels = LabelColumns(self._job, named_labels, self._imported)
        for given in sets:
            each = dataclasses.replace(given, x=self._images.plain(given.x))
            place = each.place
            paths = as_paths(each.x)
            if each.y is not None and isinstance(each.x, list) and paths:
                paths = paths if all(map(looks_like_path, each.x)) else None
            if not paths and not is_spark(each.x) and not is_ray(each.x):
                table = labels.add(self._features(each, place), each.y, each.weight, each.key)
                self._write_table(table, labels, each.key, place)
            elif each.weight is not None or labels.needs_columns(each.y):
                raise BadInputError(
                    f"{place}: arrays of labels or weights go only with data in memory; name "
                    "their columns with label= and weight="
                )
            elif is_ray(each.x):
                self._write_dataset(each.x, labels, each.key, place)
            else:
                self._job.set(each.key, paths or self._write_frame(each.x, labels, each.key))

    def _features(self, data: DataSet, place: str) -> pa.Table:
        inputs, x = self._job.get("inputs"), data.x
        if isinstance(inputs, dict):
            return self._of_inputs([x] if isinstance(x, np.ndarray) else x, inputs, place)
        # Keras takes a list with an array for a model's one input.
        if self._imported and is_array_list(x) and len(x) == 1 and len(x[0]) > 1:
            x = x[0]
        if isinstance(x, Mapping) and len(x) == 1:
            self._check_shape(next(iter(x.values())), self._job.get("shape"), place)
        if (table := as_table(x, place)) is not None:
            return table
        if data.y is None and not self._job.of_output(0, "reconstructs"):
            raise BadInputError(
                f"{place}: is no path and no table, so it needs labels: give x and y"
            )
        self._check_shape(x, self._job.get("shape"), place)
        # Only words may come as lists of different lengths.
        if isinstance(x, list | tuple) and not is_column(x) and not self._job.get("text"):
            x = as_array(x, place)
        texts = _columns_of({"text": self._job.get("text")})
        return pa.table({texts[0] if len(texts) == 1 else "x": column_of(x, place)})

    def _of_inputs(self, x: Any, inputs: dict[str, Any], place: str) -> pa.Table:
        """Takes a table, or an array for each of the job's `inputs`."""
        columns = {name: _columns_of(spec) for name, spec in inputs.items()}
        wanted = {column for each in columns.values() for column in each}
        if isinstance(x, Mapping):
            is_by_input = {str(key).replace("/", "_") for key in x} == set(inputs)
            is_by_column = wanted <= set(x) and any(each != [n] for n, each in columns.items())
            table = None if is_by_input and not is_by_column else as_table(x, place)
        else:
            table = as_table(x, place)
        if table is not None:
            return table
        for name, values in zip(inputs, for_each(x, list(inputs), place, "inputs"), strict=True):
            where, parts = f"{place}[{name!r}]", [values]
            if (own := as_table(values, where)) and set(columns[name]) <= set(own.column_names):
                parts = [own.column(each) for each in columns[name]]
            elif len(columns[name]) == 1:
                spec = inputs[name]
                self._check_shape(values, spec.get("shape") if isinstance(spec, dict) else 0, where)
            else:
                array = as_array(values, where)
                parts = list(array.reshape(len(array), -1).T)
            if len(parts) != len(columns[name]):
                raise BadInputError(
                    f"{where}: gives {len(parts)} columns, but the input has {columns[name]}"
                )
            for column, part in zip(columns[name], parts, strict=True):
                if table is None:
                    table = pa.table({column: column_of(part, where)})
                else:
                    table = with_column(table, column, part, where)
        return table

    def _write_table(self, table: pa.Table, labels: LabelColumns, key: str, place: str) -> None:
        table = self._prepared(table, labels, key)
        self._job.set(key, write_parquet(table, self._folder / f"{key}.parquet", place))
        self.needs_upload = True

    def _write_dataset(self, dataset: Any, labels: LabelColumns, key: str, place: str) -> None:
        prepare = partial(self._prepared, labels=labels, key=key)
        self._job.set(key, write_dataset(dataset, self._folder / key, place, prepare))
        self.needs_upload = True

    def _prepared(self, table: pa.Table, labels: LabelColumns, key: str) -> pa.Table:
        """The table as the job must read it. This also notes what its labels are like."""
        if self._imported:
            # Keras reads a boolean as one number, where a job would see categories.
            inputs = self._job.get("inputs") or {"": {"categorical": self._job.get("categorical")}}
            others = {name for each in labels.names() for name in each}
            for spec in inputs.values():
                others |= {*listed(spec.get("categorical")), *_columns_of({"ids": spec.get("ids")})}
            table = with_numbers_for_booleans(table, set(table.column_names) - others)
            labels.note_soft_labels(table)
        if key == "train":
            self._note_types({each.name: _numpy_type(each.type) for each in table.schema}, labels)
        return self._images.anchored(table)

    def _write_frame(self, frame: Any, labels: LabelColumns, key: str) -> str:
        if self._job.get("time_zone") is None and (zone := time_zone_of(frame)):
            self._job.set("time_zone", zone)
        if key == "train":
            types = column_types(frame).items()
            self._note_types({name: "str" for name, kind in types if kind == "string"}, labels)
        return write_spark(frame, self._spark_folder, key)

    def _note_types(self, types: dict[str, str | None], labels: LabelColumns) -> None:
        self.column_types = types
        self.label_types = [types.get(names[0]) if names else None for names in labels.names()]

    def _check_shape(self, x: Any, wanted: Any, place: str) -> None:
        given = row_shape(x)
        if self._imported and given and isinstance(wanted, list) and not self._job.get("window"):
            check_row_shape(given, tuple(wanted), place)


def _columns_of(spec: Any) -> list[str]:
    """The columns that one of a job's `inputs` names."""
    if not isinstance(spec, dict):
        return listed(spec)
    if column := image_column(spec):
        return [column]
    named = [spec.get(key) for key in ("text", "ids", "features", "categorical", "numeric")]
    parts = [listed(each.get("columns") if isinstance(each, dict) else each) for each in named]
    if isinstance(named[0], dict):
        parts.insert(1, listed(named[0].get("pair")))
    return list(dict.fromkeys(name for part in parts for name in part))


def _numpy_type(kind: pa.DataType) -> str | None:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    if "string" in str(kind):
        return "str"
    if pa.types.is_floating(kind):
        return f"float{kind.bit_width}"
    return str(kind) if pa.types.is_integer(kind) else None
