"""Turns data in memory into Arrow tables, without importing the libraries that it comes from."""

import datetime
import decimal
import glob
import io
import math
import os
import re
import urllib.parse
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.parquet as pq

from lockstep._errors import BadInputError
from lockstep._system.paths import STORE_SCHEMES, is_url

Array = npt.NDArray[Any]

ROW_GROUP_BYTES = 32 << 20
# From this many values on, a cell is cheaper to write and read as .npy bytes than as a list.
_LARGE_CELL = 64
_PATH_MARK = r"/|\.(csv|tsv|txt|parquet|parq|pq|jsonl|ndjson|arrow|feather|gz|bz2|zst|lz4)$"
# Asking for `dict` first is much quicker.
_MAPPINGS = (dict, Mapping)
_SINGLE = (
    float,
    int,
    str,
    type(None),
    bytes,
    np.generic,
    datetime.date,
    datetime.time,
    decimal.Decimal,
)
_NUMPY = (np.dtype, type(None))


def comes_from(value: object, library: str) -> bool:
    """Whether the value's class, or one of its bases, is from that top-level package."""
    return any(kind.__module__.partition(".")[0] == library for kind in type(value).__mro__)


def as_list(value: Any) -> list[Any]:
    """The items of an argument that may be a list, a tuple, one item or None."""
    return [] if value is None else list(value) if isinstance(value, list | tuple) else [value]


def gives_batches(data: object) -> bool:
    """Whether it is a generator, or one of the data sets that Keras's `fit` iterates over."""
    if isinstance(data, Iterator):
        return not hasattr(data, "__arrow_c_stream__")
    kinds = {kind.__name__ for kind in type(data).__mro__}
    is_of_keras = comes_from(data, "keras") or comes_from(data, "tf_keras")
    return bool(kinds & {"DatasetV2", "PyDataset", "DataLoader"}) or (
        is_of_keras and "Sequence" in kinds
    )


def as_paths(data: Any) -> list[str] | None:
    if comes_from(data, "deltalake") and hasattr(data, "table_uri"):
        folder = urllib.parse.unquote(data.table_uri).removeprefix("file://").rstrip("/")
        return [f"{folder}@v{data.version()}"]
    items: Any = data if isinstance(data, list | tuple) else [data]
    if items and all(isinstance(item, str | os.PathLike) for item in items):
        return [os.fspath(item) for item in items]
    return None


def looks_like_path(item: str | os.PathLike[str]) -> bool:
    """Tells a path from a text to predict on. A single word, such as `test`, is a text."""
    if not isinstance(item, str) or item.startswith(STORE_SCHEMES):
        return True
    if is_url(item) or "\0" in item or not re.search(_PATH_MARK, item, re.IGNORECASE):
        return False
    pattern = os.path.expanduser(item)
    return not re.search(r"\s", item) or os.path.exists(pattern) or any(glob.iglob(pattern))


def is_records(data: object) -> bool:
    """Whether it is a list with a dict for each row."""
    rows = data if isinstance(data, list | tuple) else ()
    return len(rows) > 0 and all(isinstance(row, _MAPPINGS) for row in rows)


def is_record(data: object) -> bool:
    """Whether it is a dict for one row. A dict of columns has no single value."""
    if isinstance(data, _MAPPINGS):
        for value in data.values():
            if isinstance(value, _SINGLE) or is_record(value):
                return True
    return False


def as_one_batch(table: pa.Table) -> pa.RecordBatch:
    arrays = [column.combine_chunks() for column in table.columns]
    return pa.RecordBatch.from_arrays(arrays, schema=table.schema)


def as_table(data: Any, place: str) -> pa.Table | None:
    """Returns None if `data` has no named columns. `place` names the argument in errors."""
    try:
        if isinstance(data, pa.Table):
            return data
        if isinstance(data, Mapping):
            return pa.table(
                {str(name): column_of(each, f"{place}[{name!r}]") for name, each in data.items()}
            )
        if is_records(data):
            names = dict.fromkeys(name for row in data for name in row)
            return as_table({name: [row.get(name) for row in data] for name in names}, place)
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


def _as_arrow(values: Any) -> pa.Array | pa.ChunkedArray | None:
    """Converts a column whose type NumPy would lose, such as a category. Otherwise None."""
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    if comes_from(values, "polars") and not hasattr(values, "columns"):
        return values.to_arrow()
    if comes_from(values, "pandas") and not isinstance(getattr(values, "dtype", None), _NUMPY):
        return pa.array(values, from_pandas=True)
    return None


def is_column(values: Any) -> bool:
    """Whether it has one value for each row, and no more axes."""
    if isinstance(values, list | tuple):
        return not any(np.ndim(each) for each in values[:1])
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return not pa.types.is_nested(getattr(values.type, "storage_type", values.type))
    if comes_from(values, "polars") and not hasattr(values, "columns"):
        return not values.dtype.is_nested()
    return getattr(values, "ndim", None) == 1 and not any(np.ndim(each) for each in values[:1])


def as_lists(values: Any, place: str, even: bool = False) -> pa.Array | None:
    """Makes a column of a list of words, tags or labels for each row. Otherwise it gives None.

    Lists of integers that all have one length are an array, unless `even` lets them be lists.
    """
    if getattr(values, "ndim", None) == 1 and values.dtype == np.dtype(object):
        values = list(values)
    if not isinstance(values, list | tuple):
        return None
    cells: list[Any] = []
    first = None
    for cell in values:
        # pandas has NaN for a missing list.
        if cell is None or (isinstance(cell, float) and math.isnan(cell)):
            cells.append(None)
            continue
        if not isinstance(cell, list | tuple | set | np.ndarray) or getattr(cell, "ndim", 1) != 1:
            return None
        first = next(iter(cell), None) if first is None else first
        if not isinstance(first, str | int | np.integer | None):
            return None
        even = even or isinstance(cell, set) or isinstance(first, str)
        cells.append(sorted(cell) if isinstance(cell, set) else cell)
    sizes = {None if cell is None else len(cell) for cell in cells}
    if not sizes - {None} or (len(sizes) == 1 and not even):
        return None
    try:
        return pa.array(cells)
    except (pa.ArrowException, TypeError) as error:
        raise BadInputError(f"{place}: must hold values of one type ({error})") from None


def as_array(values: Any, place: str) -> Array:
    table = as_table(values, place)
    try:
        if isinstance(getattr(values, "type", None), pa.FixedShapeTensorType):
            values = (
                values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values
            ).to_numpy_ndarray()
        if comes_from(values, "torch"):
            values = values.numpy(force=True)
        if isinstance(values, np.ma.MaskedArray):
            values = np.where(values.mask, np.nan, values.data)
        array = np.asarray(values if table is None else np.column_stack(table.columns))
        if array.dtype == object and array.ndim > 1:
            array = array.astype(np.float64)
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
    """Makes an Arrow column with one cell for each entry of the first axis."""
    try:
        if (column := _as_arrow(values)) is not None:
            return column
        # Not through NumPy, which turns integers with missing values into floats, and a list with
        # one string in it into all strings.
        if isinstance(values, list | tuple) and values and is_column(values):
            column = pa.array(values, from_pandas=True)
            return column.cast(pa.float32()) if pa.types.is_float16(column.type) else column
        if (column := as_lists(values, place)) is not None:
            return column
        array = as_array(values, place)
        if not array.dtype.isnative:
            array = array.astype(array.dtype.newbyteorder("="))
        if array.ndim > 1 or array.dtype == np.float16:
            if array.dtype.kind not in "biuf":
                raise BadInputError(f"{place}: must hold numbers, not {array.dtype}")
            is_large = array[0].size >= _LARGE_CELL
            if array.dtype.kind in "bf" or (is_large and array.dtype != np.uint8):
                array = _narrowed(array)
            if is_large:
                return _npy_cells(array)
        column = pa.array(array.reshape(-1), from_pandas=array.ndim == 1)
    except (pa.ArrowException, TypeError) as error:
        raise BadInputError(f"{place}: must hold values of one type ({error})") from None
    for size in reversed(array.shape[1:]):
        column = pa.FixedSizeListArray.from_arrays(column, size)
    return column


def _narrowed(array: Array) -> Array:
    """Converts to float32, which halves the upload, if no value changes. Otherwise to float64."""
    with np.errstate(over="ignore"):
        narrow = array.astype(np.float32, copy=False)
    is_exact = narrow is array or np.array_equal(narrow, array, equal_nan=True)
    return narrow if is_exact else array.astype(np.float64, copy=False)


def _npy_cells(array: Array) -> pa.Array:
    """Makes each row a .npy file. They all have the same header, so no loop is needed."""
    array = np.ascontiguousarray(array)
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


def flat_values(column: pa.ChunkedArray) -> Array:
    """The values of all the cells in a row, however deeply their lists are nested."""
    values = column.combine_chunks()
    values = getattr(values, "storage", values)
    while hasattr(values.type, "value_field"):
        values = values.flatten()
    return np.asarray(values.to_numpy(zero_copy_only=False))


def is_array_list(data: Any) -> bool:
    """Whether it is Keras's list of an array or a table for each input or output."""
    is_list = isinstance(data, list | tuple) and len(data) > 0
    return is_list and all(
        getattr(each, "shape", ()) or comes_from(each, "pyarrow") for each in data
    )


def is_several_arrays(data: Any) -> bool:
    """Whether it has an array for each argument or label of a module, and is no list of rows."""
    return is_array_list(data) and (isinstance(data, tuple) or len(data[0]) > 1)


def for_each(given: Any, names: Sequence[str], place: str, side: str) -> list[Any]:
    """Splits a list, or a dict or a table by name. An entry that a dict lacks is None."""
    if not isinstance(given, Mapping | list | tuple) and (table := as_table(given, place)):
        given = dict(zip(table.column_names, table.columns, strict=True))
    if isinstance(given, Mapping):
        # Keras 2 allows slashes in a name, and a job has underscores there.
        named = {str(key).replace("/", "_"): each for key, each in given.items()}
        if unknown := [key for key in named if key not in names]:
            raise BadInputError(f"{place}: names {unknown[0]!r}, but the {side} are {list(names)}")
        return [named.get(name) for name in names]
    if not isinstance(given, list | tuple) or len(given) != len(names):
        raise BadInputError(
            f"{place}: must be a dict, or a list with an entry for each of the {side} {list(names)}"
        )
    return list(given)


def label_columns(y: Any, one_hot: bool, place: str, whole: bool = False) -> list[Any]:
    """Splits `y` into a column for each label. Under `one_hot`, all its columns are one label.

    With `whole`, an array is one label that keeps its shape.
    """
    table = as_table(y, place)
    if table is not None and (table.num_columns == 1 or not one_hot):
        return list(table.columns)
    if is_column(y) or isinstance(y, pa.ListArray):
        return [y]
    if isinstance(y, np.ndarray) and y.shape[1:] == (1,):
        return [y[:, 0]]
    array = as_array(y, place)
    if whole:
        return [array]
    array = array.reshape(len(array), -1)
    return [array] if one_hot and array.shape[1] > 1 else list(array.T)


def with_column(table: pa.Table, name: str, values: Any, place: str) -> pa.Table:
    column = column_of(values, place)
    if len(column) != table.num_rows:
        raise BadInputError(f"{place}: has {len(column)} rows, but x has {table.num_rows}")
    if name in table.column_names:
        raise BadInputError(f"{place}: the data already has a column {name!r}; give only one")
    return table.append_column(name, column)


def with_numbers_for_booleans(table: pa.Table, names: Collection[str]) -> pa.Table:
    for index, field in enumerate(table.schema):
        if field.name in names and pa.types.is_boolean(field.type):
            table = table.set_column(index, field.name, table.column(index).cast(pa.int8()))
    return table


def write_parquet(table: pa.Table, path: Path, place: str) -> str:
    if table.num_rows == 0:
        raise BadInputError(f"{place}: has no rows")
    rows = max(table.num_rows * ROW_GROUP_BYTES // max(table.nbytes, ROW_GROUP_BYTES), 1)
    try:
        pq.write_table(table, path, row_group_size=rows)
    except pa.ArrowException as error:
        raise BadInputError(f"{place}: cannot be written as Parquet ({error})") from None
    return str(path)
