"""Turns scikit-learn's `X` into the table that a model reads, alike in `fit` and `predict`."""

from typing import Any

import numpy as np
import pyarrow as pa
from sklearn.utils.validation import check_array

from lockstep._data.tables import Array, as_table, column_of, comes_from
from lockstep._errors import BadInputError

# The one column that holds the rows of an array of numbers.
ARRAY_COLUMN = "x"


def checked(X: Any, estimator: Any) -> pa.Table | Array:
    """A data frame keeps the types of its columns. Anything else becomes a dense array."""
    # One kind of sparse matrix is a dict, but not one of columns.
    if not comes_from(X, "scipy") and (table := as_table(X, "X")) is not None:
        if table.num_rows == 0 or table.num_columns == 0:
            raise BadInputError(f"X: is empty; its shape is {table.shape}")
        return table
    # NumPy would make text of all the numbers in rows that hold any text.
    if isinstance(X, list | tuple) and np.asarray(X).dtype.kind == "U":
        X = np.array(X, dtype=object)
    options = {"accept_sparse": "csr", "ensure_all_finite": "allow-nan", "allow_nd": True}
    array = check_array(X, dtype=None, estimator=estimator, input_name="X", **options)
    if hasattr(array, "toarray"):
        array = array.toarray()
    if array.dtype == object and not any(isinstance(cell, str) for cell in array.flat):
        return _as_numbers(array)
    return np.asarray(array)


def column_names(data: pa.Table | Array, separate: bool) -> list[str] | None:
    """None if the rows go into `ARRAY_COLUMN` whole. `separate` asks for a column for each."""
    if isinstance(data, pa.Table):
        return list(data.column_names)
    if data.ndim > 2 or (data.dtype.kind in "biuf" and not separate):
        return None
    return [f"x{index}" for index in range(data.shape[1])]


def table_of(data: pa.Table | Array, names: list[str] | None) -> pa.Table:
    """As everywhere in scikit-learn, the columns go by position."""
    if names is None:
        if isinstance(data, pa.Table):
            data = np.column_stack([column.to_numpy() for column in data.columns])
        rows = data if data.dtype.kind in "biuf" else _as_numbers(data)
        return pa.table({ARRAY_COLUMN: column_of(rows, "X")})
    if isinstance(data, pa.Table):
        return data.rename_columns(names)
    columns = [each.tolist() if each.dtype == object else each for each in data.T]
    return pa.table(
        {name: column_of(each, f"X[{name!r}]") for name, each in zip(names, columns, strict=True)}
    )


def _as_numbers(array: Array) -> Array:
    """None and pandas's NA become NaN. Cells that are dates stay as they are."""
    try:
        cells = pa.array(array.ravel(), from_pandas=True)
    except pa.ArrowException:
        if any(hasattr(cell, "isoformat") for cell in array.flat):
            return array
        return array.astype(np.float64)
    if pa.types.is_temporal(cells.type):
        return array
    numbers = cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    return np.asarray(numbers).reshape(array.shape)
