"""Puts the data to predict on into files, and reads what `lockstep predict` made of it."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lockstep._errors import BadInputError
from lockstep._paths import StrPath, absolute_pattern
from lockstep._proto import plan_pb2
from lockstep._spark import is_spark, write_spark
from lockstep._tables import (
    Array,
    as_array,
    as_paths,
    as_table,
    column_of,
    with_numbers_for_booleans,
    write_parquet,
)
from lockstep._training_data import check_row_shape


def input_paths(
    data: Any, encoding: plan_pb2.Encoding, folder: Path, spark_folder: StrPath | None
) -> list[str]:
    if paths := as_paths(data):
        return [absolute_pattern(path) for path in paths]
    if is_spark(data):
        return [write_spark(data, spark_folder, "predict")]
    table = as_table(data, "data")
    if table is None:
        table = _columns_by_position(as_array(data, "data"), encoding)
    numbers = [feature.column for feature in encoding.features if feature.HasField("number")]
    table = with_numbers_for_booleans(table, numbers)
    return [write_parquet(table, folder / "data.parquet", "data")]


def _columns_by_position(array: Array, encoding: plan_pb2.Encoding) -> pa.Table:
    shapes: dict[str, tuple[int, ...]] = dict.fromkeys(encoding.text.columns, ())
    shapes |= {feature.column: tuple(feature.vector.shape) for feature in encoding.features}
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
    return np.array(column.to_numpy(), dtype=np.float32)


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
