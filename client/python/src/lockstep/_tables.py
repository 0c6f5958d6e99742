"""Turns data in memory into Arrow tables, without importing the libraries that it comes from."""

import io
import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.parquet as pq

from lockstep._errors import BadInputError

Array = npt.NDArray[Any]

_ROW_GROUP_BYTES = 32 << 20
# From this many values on, a cell is cheaper to write and read as .npy bytes than as a list.
_LARGE_CELL = 64


def comes_from(value: object, library: str) -> bool:
    return any(kind.__module__.partition(".")[0] == library for kind in type(value).__mro__)


def as_paths(data: object) -> list[str] | None:
    items: Any = data if isinstance(data, list | tuple) else [data]
    if items and all(isinstance(item, str | os.PathLike) for item in items):
        return [os.fspath(item) for item in items]
    return None


def as_table(data: Any, place: str) -> pa.Table | None:
    """None if `data` has no named columns."""
    try:
        if isinstance(data, pa.Table):
            return data
        if isinstance(data, Mapping):
            return pa.table(
                {str(name): column_of(each, f"{place}[{name!r}]") for name, each in data.items()}
            )
        if comes_from(data, "polars"):
            data = data.collect() if hasattr(data, "collect") else data
            return data.to_arrow() if hasattr(data, "columns") else None
        if comes_from(data, "pandas"):
            return _from_pandas(data, place) if data.ndim == 2 else None
        if isinstance(data, np.ndarray) and data.dtype.names:
            return as_table({name: data[name] for name in data.dtype.names}, place)
        if hasattr(data, "__arrow_c_stream__") and not isinstance(data, pa.ChunkedArray):
            return pa.table(data)
    except BadInputError:
        raise
    except (pa.ArrowException, ValueError, TypeError) as error:
        cause = "; ".join(map(str, error.args))
        raise BadInputError(
            f"{place}: is no Arrow table ({cause}); give each column one name and one type"
        ) from None
    return None


def _from_pandas(frame: Any, place: str) -> pa.Table:
    # Arrow converts no cell that is an array of several axes, such as an image.
    stacked = {
        index: column_of(list(cells), f"{place}[{name!r}]")
        for index, (name, cells) in enumerate(frame.items())
        if len(cells) and isinstance(first := cells.iloc[0], np.ndarray) and first.ndim > 1
    }
    if stacked:
        frame = frame.copy(deep=False)
    for index in stacked:
        frame.isetitem(index, 0)
    table = pa.Table.from_pandas(frame, preserve_index=False).replace_schema_metadata()
    for index, column in stacked.items():
        table = table.set_column(index, table.column_names[index], column)
    return table


def as_array(values: Any, place: str) -> Array:
    table = as_table(values, place)
    try:
        if isinstance(values, np.ma.MaskedArray):
            values = np.where(values.mask, np.nan, values.data)
        array = np.asarray(values if table is None else np.column_stack(table.columns))
        if array.dtype == object and array.ndim > 1:
            array = array.astype(np.float32)
    except (ValueError, TypeError) as error:
        raise BadInputError(f"{place}: is no array of numbers of one shape ({error})") from None
    if array.ndim == 0:
        raise BadInputError(
            f"{place}: cannot read a {type(values).__name__}; give a path, a NumPy array, or a "
            "pandas, Polars, Arrow or Spark table"
        )
    if array.size == 0:
        raise BadInputError(f"{place}: is empty; its shape is {array.shape}")
    return array


def column_of(values: Any, place: str) -> pa.Array:
    """One cell for each entry of the first axis."""
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    array = as_array(values, place)
    if not array.dtype.isnative:
        array = array.astype(array.dtype.newbyteorder("="))
    if array.ndim > 1 or array.dtype == np.float16:
        if array.dtype.kind not in "biuf":
            raise BadInputError(f"{place}: must hold numbers, not {array.dtype}")
        if array.dtype.kind in "bf":
            array = array.astype(np.float32, copy=False)
        if array[0].size >= _LARGE_CELL:
            return _npy_cells(array)
    try:
        keeps_gaps = isinstance(values, list) or hasattr(getattr(values, "dtype", None), "na_value")
        flat = values if keeps_gaps and array.ndim == 1 else array.reshape(-1)
        column = pa.array(flat, from_pandas=array.ndim == 1)
    except (pa.ArrowException, TypeError) as error:
        raise BadInputError(f"{place}: must hold values of one type ({error})") from None
    for size in reversed(array.shape[1:]):
        column = pa.FixedSizeListArray.from_arrays(column, size)
    return column


def _npy_cells(array: Array) -> pa.Array:
    array = np.ascontiguousarray(array, np.uint8 if array.dtype == np.uint8 else np.float32)
    first = io.BytesIO()
    np.save(first, array[0])
    header = np.frombuffer(first.getvalue()[: -array[0].nbytes], np.uint8)
    rows = len(array)
    cells = np.empty((rows, first.tell()), np.uint8)
    cells[:, : len(header)] = header
    cells[:, len(header) :] = array.reshape(rows, -1).view(np.uint8)
    offsets = np.arange(rows + 1, dtype=np.int64) * cells.shape[1]
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(cells)]
    return pa.Array.from_buffers(pa.large_binary(), rows, buffers)


def with_numbers_for_booleans(table: pa.Table, names: Collection[str]) -> pa.Table:
    for index, field in enumerate(table.schema):
        if field.name in names and pa.types.is_boolean(field.type):
            table = table.set_column(index, field.name, table.column(index).cast(pa.int8()))
    return table


def write_parquet(table: pa.Table, path: Path, place: str) -> str:
    if table.num_rows == 0:
        raise BadInputError(f"{place}: has no rows")
    rows = max(table.num_rows * _ROW_GROUP_BYTES // max(table.nbytes, _ROW_GROUP_BYTES), 1)
    try:
        pq.write_table(table, path, row_group_size=rows)
    except pa.ArrowException as error:
        raise BadInputError(f"{place}: cannot be written as Parquet ({error})") from None
    return str(path)
