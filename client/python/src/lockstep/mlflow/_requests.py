"""Makes an Arrow table of the pandas DataFrame in which MLflow hands over a request.

MLflow rebuilds each column from its cells, which may come from JSON, CSV or Spark. So the columns
have lost their types, and one column can hold several.
"""

import base64
import binascii
import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from lockstep._errors import BadInputError

# Stands for a field that a struct does not have, where None is a field without a value.
_ABSENT = object()


def table_of(frame: Any, cells: Mapping[str, str]) -> pa.Table:
    """`cells` says for each of the model's columns what a cell holds: a value, array, bag or
    image.
    """
    if not isinstance(frame, pd.DataFrame):
        raise BadInputError(
            f"the model takes the columns {list(cells)}, and no {type(frame).__name__}; give it a "
            "signature of named columns"
        )
    columns = {name: _find(frame, name) for name in cells}
    # MLflow takes {"shop": ["north", "south"]} for one row, if all the lists hold only strings.
    if len(frame) == 1 and all(isinstance(each.iloc[0], list) for each in columns.values()):
        lists = {name: each.iloc[0] for name, each in columns.items()}
        are_rows = "value" in cells.values() or any(
            isinstance(cell, str) for n in cells if cells[n] != "bag" for cell in lists[n]
        )
        if are_rows and len({len(each) for each in lists.values()}) == 1:
            columns = {name: pd.Series(each, dtype=object) for name, each in lists.items()}
    return pa.table({name: _as_arrow(each, name, cells[name]) for name, each in columns.items()})


def _find(frame: Any, name: str) -> Any:
    """The column of that name, or else the field that its dots lead to in a column of dicts."""
    if name in frame.columns:
        return frame[name]
    for outer in frame.columns:
        if name.startswith(f"{outer}."):
            path = name.removeprefix(f"{outer}.")
            found = [_field(cell, path) for cell in frame[outer]]
            # A field that no row has is more likely misspelt than missing in all of them.
            if not found or any(cell is not _ABSENT for cell in found):
                return pd.Series([None if x is _ABSENT else x for x in found], dtype=object)
    raise BadInputError(f"the input has no column {name!r}, and no struct with that field; add it")


def _field(cell: Any, path: str) -> Any:
    if not isinstance(cell, Mapping):
        return None if _is_missing(cell) else _ABSENT
    if path in cell:
        return cell[path]
    for key, inner in cell.items():
        if path.startswith(f"{key}."):
            return _field(inner, path.removeprefix(f"{key}."))
    return _ABSENT


def _is_missing(cell: Any) -> bool:
    return pd.isna(cell) is True


def _as_arrow(column: Any, name: str, kind: str) -> pa.Array:
    try:
        if kind == "image":
            return pa.array([_image_bytes(cell, name) for cell in column], pa.large_binary())
        if kind != "value":
            cells = [_plain_list(cell, kind, name) for cell in column]
            return pa.array(cells, from_pandas=True)
        try:
            return pa.array(column, from_pandas=True)
        except (pa.ArrowException, OverflowError):
            if not all(pd.api.types.is_scalar(cell) for cell in column):
                raise
            # As text, the cells mean what they would in a CSV file.
            return pa.array([None if _is_missing(cell) else str(cell) for cell in column])
    except (pa.ArrowException, OverflowError) as error:
        raise BadInputError(
            f"column {name!r}: its cells are not of one kind ({error}); give each row the same"
        ) from None


def _image_bytes(cell: Any, name: str) -> bytes | None:
    """A text is never a path, which would let a request read the server's files."""
    if isinstance(cell, Mapping):
        cell = cell.get("bytes")
    if isinstance(cell, bytes | bytearray):
        return bytes(cell)
    if _is_missing(cell):
        return None
    try:
        return base64.b64decode("".join(cell.split()), validate=True)
    except (AttributeError, ValueError):
        raise BadInputError(
            f"column {name!r}: {str(cell)[:40]!r} is no image; give the bytes of a JPEG or PNG "
            "file, which JSON has in base64"
        ) from None


def _plain_list(cell: Any, kind: str, name: str) -> Any:
    """Arrow converts only arrays of one axis, and JSON has an image's bytes in base64."""
    if isinstance(cell, np.ndarray) and cell.ndim > 1:
        return cell.tolist()
    if kind != "array" or not isinstance(cell, str):
        return cell
    try:
        if cell.lstrip().startswith("["):
            return json.loads(cell)
        return base64.b64decode("".join(cell.split()), validate=True)
    except (binascii.Error, ValueError):
        raise BadInputError(
            f"column {name!r}: {cell[:40]!r} is no array; give a list of numbers, or an image "
            "file in base64"
        ) from None
