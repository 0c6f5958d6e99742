"""Puts the data to predict on into files, and reads what `lockstep predict` made of it."""

import glob
import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lockstep._data.tables import (
    Array,
    as_array,
    as_paths,
    as_table,
    column_of,
    is_column,
    label_columns,
    looks_like_path,
    with_column,
    with_numbers_for_booleans,
    write_parquet,
)
from lockstep._data.training import check_row_shape
from lockstep._errors import BadInputError
from lockstep._proto import model_pb2, plan_pb2
from lockstep._spark.frames import is_spark, with_local_times, write_spark
from lockstep._system.paths import StrPath, absolute_pattern, is_url


def input_paths(
    data: Any, encoding: plan_pb2.Encoding, folder: Path, spark_folder: StrPath | None, use: str
) -> list[str]:
    """Returns the files that hold `data`, and writes them first if necessary.

    Data in memory goes to `folder`, and a Spark frame to the subfolder `use` of `spark_folder`.
    """
    if paths := _paths_in(data, encoding):
        return [absolute_pattern(path) for path in paths]
    if is_spark(data):
        return [write_spark(with_local_times(data, _local_times(encoding)), spark_folder, use)]
    return [write_parquet(_table_of(data, encoding), folder / "data.parquet", "data")]


def labelled_table(data: Any, y: Any, weight: Any, info: model_pb2.ModelInfo) -> pa.Table:
    """The data with `y` and `weight`, if given, in the columns that the model's job had."""
    encoding, job = info.encoding, info.job
    if is_spark(data) or _paths_in(data, encoding):
        raise BadInputError(
            "data: arrays of labels or weights go only with data in memory; leave them out, since "
            "files and Spark frames have them in the columns that the model was trained with"
        )
    table = _table_of(data, encoding)
    if y is not None:
        names = [label.column for label in (encoding.label, *encoding.more_labels)]
        columns = label_columns(y, job.loss.HasField("cross_entropy"), "y")
        if len(columns) != len(names):
            raise BadInputError(f"y: gives {len(columns)} labels, but the model has {names}")
        for name, column in zip(names, columns, strict=True):
            table = with_column(table, name, column, "y")
    if weight is not None:
        if not job.data.weight:
            raise BadInputError("weight: the model was trained without, so its loss takes none")
        table = with_column(table, job.data.weight, weight, "weight")
    return table


def _shapes(encoding: plan_pb2.Encoding) -> dict[str, tuple[int, ...]]:
    shapes: dict[str, tuple[int, ...]] = dict.fromkeys(encoding.text.columns, ())
    return shapes | {feature.column: tuple(feature.vector.shape) for feature in encoding.features}


def _paths_in(data: Any, encoding: plan_pb2.Encoding) -> list[str] | None:
    """None unless `data` is paths. A model of one column of words also takes a list of those."""
    paths, columns = as_paths(data), list(_shapes(encoding))
    has_numbers = any(each.WhichOneof("kind") in ("number", "vector") for each in encoding.features)
    if not paths or len(columns) != 1 or has_numbers:
        return paths
    as_values = f"{{{columns[0]!r}: [...]}}"
    items = data if isinstance(data, list | tuple) else [data]
    if items is data and not all(map(looks_like_path, items)):
        if all(isinstance(item, str) for item in items) and all(map(_names_a_file, items)):
            raise BadInputError(
                f"data: {paths[0]!r} could be a text or a path; give paths as pathlib.Path, or "
                f"texts as {as_values}"
            )
        return paths if any(isinstance(item, os.PathLike) for item in items) else None
    for item in items:
        if isinstance(item, str) and not is_url(item) and not _matches_files(item):
            raise BadInputError(
                f"data: there is no file {item!r}; if that is a text, give it as {as_values}"
            )
    return paths


def _names_a_file(text: str) -> bool:
    return os.path.exists(text) and text.strip(".") != ""


def _matches_files(path: str) -> bool:
    path = os.path.expanduser(path)
    return os.path.exists(path) or any(glob.iglob(path, recursive=True))


def _local_times(encoding: plan_pb2.Encoding) -> list[str]:
    """The columns that held local times in training, without a zone."""
    return [
        feature.column
        for feature in (*encoding.features, *encoding.window.order_by)
        if feature.calendar.forms == plan_pb2.Calendar.FORMS_LOCAL and not feature.calendar.zone
    ]


def _table_of(data: Any, encoding: plan_pb2.Encoding) -> pa.Table:
    table = as_table(data, "data")
    if table is None:
        table = _columns_by_position(data, _shapes(encoding))
    numbers = [feature.column for feature in encoding.features if feature.HasField("number")]
    return with_numbers_for_booleans(table, numbers)


def _columns_by_position(data: Any, shapes: dict[str, tuple[int, ...]]) -> pa.Table:
    if list(shapes.values()) == [()] and is_column(data):
        return pa.table({name: column_of(data, "data") for name in shapes})
    # Rows of several types, as `frame.to_numpy()` gives them, keep the type of each column.
    is_mixed = isinstance(data, list | tuple) or getattr(data, "dtype", None) == np.dtype(object)
    if is_mixed and not any(shapes.values()) and (rows := np.array(data, object)).ndim == 2:
        array = rows
    else:
        array = as_array(data, "data")
    sizes = [math.prod(shape) for shape in shapes.values()]
    flat = array.reshape(len(array), -1)
    if flat.shape[1] != sum(sizes):
        raise BadInputError(
            f"data: an array of the shape {array.shape} gives a row {flat.shape[1]} values, but "
            f"the model takes {sum(sizes)}, for the columns {list(shapes)}"
        )
    if len(shapes) == 1 and len(wanted := next(iter(shapes.values()))) > 1:
        check_row_shape(array.shape[1:], wanted, "data")
    parts = np.split(flat, np.cumsum(sizes)[:-1], axis=1)
    return pa.table(
        {
            name: column_of(part.reshape(len(part), *shape), "data")
            for (name, shape), part in zip(shapes.items(), parts, strict=True)
        }
    )


def typed_classes(names: Sequence[str], given_type: str | None) -> Array:
    """A model file spells its classes as text, so without `given_type` the type is a guess."""
    words = np.array(list(names), dtype=object)
    if given_type == "str":
        return words
    if set(names) == {"false", "true"}:
        return np.asarray(words == "true")
    for kind in (np.int64, np.float64):
        try:
            numbers = words.astype(str).astype(kind)
        except (ValueError, OverflowError):
            continue
        # "007" and "inf" are names, and so is a number that a float would round.
        if [str(number).removesuffix(".0") for number in numbers] == list(names):
            if not np.isfinite(numbers).all():
                break
            narrow = numbers.astype(given_type or kind)
            return narrow if narrow.dtype.kind == "f" or (narrow == numbers).all() else numbers
    return words


def numbers_of(column: pa.ChunkedArray) -> Array:
    """A row without a prediction gives NaN."""
    return np.array(column.to_numpy(), np.float64 if column.type == pa.float64() else np.float32)


def classes_of(column: pa.ChunkedArray, names: Sequence[str], classes: Array) -> Array:
    """A row without a prediction gives None."""
    places = pc.index_in(column.cast(pa.string()), value_set=pa.array(list(names), pa.string()))
    if places.null_count > 0:
        classes = np.append(classes.astype(object), np.array([None]))
    chosen: Array = classes[places.fill_null(-1).to_numpy()]
    return chosen


def encoded_rows(table: pa.Table, shape: Sequence[int]) -> Array:
    """A row without a prediction gives NaN."""
    present = table.column(0).is_valid()
    values = pc.list_flatten(table.column("encoded").filter(present)).to_numpy()
    rows = np.full((table.num_rows, *shape), np.nan, dtype=np.float32)
    rows[present.to_numpy()] = values.reshape(-1, *shape)
    return rows
