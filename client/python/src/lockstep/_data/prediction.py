"""Turns the data to predict on into what the library or the program takes."""

import collections
import glob
import io
import itertools
import json
import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from lockstep._data.images import ImageInputs
from lockstep._data.labels import by_output, row_weights, weights_by_output
from lockstep._data.tables import (
    Array,
    as_array,
    as_lists,
    as_paths,
    as_table,
    column_of,
    comes_from,
    flat_values,
    for_each,
    is_array_list,
    is_column,
    is_record,
    is_records,
    is_several_arrays,
    label_columns,
    looks_like_path,
    with_column,
    with_numbers_for_booleans,
    write_parquet,
)
from lockstep._data.training import check_row_shape
from lockstep._errors import BadInputError
from lockstep._ports import Output, features_of, input_names, outputs_of, text_columns, text_of
from lockstep._proto import model_pb2, plan_pb2
from lockstep._ray.datasets import is_ray, write_dataset
from lockstep._spark.frames import is_spark, with_local_times, write_spark
from lockstep._system.paths import StrPath, absolute_pattern, is_url


def _as_plain(value: Any) -> Any:
    """NumPy's numbers and small arrays as JSON has them. Anything else has to go through Arrow."""
    is_numpy = isinstance(value, np.generic | np.ndarray)
    if is_numpy and value.dtype.kind in "biuf" and value.size <= 1024:
        return value.tolist()
    raise TypeError


_to_json = json.JSONEncoder(check_circular=False, separators=(",", ":"), default=_as_plain).encode


def input_paths(
    data: Any, encoding: plan_pb2.Encoding, folder: Path, spark_folder: StrPath | None, use: str
) -> list[str]:
    """Returns the files that hold `data`, and writes them first if necessary.

    Data in memory goes to `folder`, and a Spark frame to the subfolder `use` of `spark_folder`.
    """
    images = ImageInputs.of_model(encoding)
    if paths := _paths_in(data, encoding):
        return [absolute_pattern(path) for path in paths]
    if is_spark(data):
        return [write_spark(with_local_times(data, _local_times(encoding)), spark_folder, use)]

    def table_of(rows: Any) -> pa.Table:
        return images.anchored(_table_of(rows, encoding))

    if is_ray(data):
        return [write_dataset(data, folder / "data", "data", table_of)]
    return [write_parquet(table_of(data), folder / "data.parquet", "data")]


def rows_in_memory(
    data: Any, encoding: plan_pb2.Encoding, partial: bool = False
) -> pa.Table | bytes | None:
    """A table, or JSON for plain dicts, which is far quicker for a few rows.

    It is None for data that is in files or on a cluster. With `partial`, it may lack some inputs.
    """
    if is_record(data) or is_records(data):
        try:
            return _to_json(data).encode()
        except (TypeError, ValueError, RecursionError):
            return _table_of(data, encoding)
    if is_spark(data) or is_ray(data) or _paths_in(data, encoding):
        return None
    if partial and isinstance(data, Mapping):
        encoding = _with_inputs(encoding, set(data))
    return _table_of(_without_unused(data, encoding), encoding)


def _with_inputs(encoding: plan_pb2.Encoding, names: set[Any]) -> plan_pb2.Encoding:
    """The columns of those inputs alone, or of all if any name is no input's."""
    kept = [i for i, each in enumerate(encoding.inputs) if each.name in names]
    if len(kept) != len(names):
        return encoding
    part = plan_pb2.Encoding(inputs=[encoding.inputs[i] for i in kept])
    for place, index in enumerate(kept):
        for feature in features_of(encoding, index):
            part.features.append(feature)
            part.features[-1].input = place
        if (text := text_of(encoding, index)).columns:
            own = part.more_texts.add() if part.HasField("text") else part.text
            own.MergeFrom(plan_pb2.TextEncoding(columns=text.columns, pair=text.pair, input=place))
    return part


def _without_unused(data: Any, encoding: plan_pb2.Encoding) -> Any:
    """Drops the columns of a pandas frame that would be converted for nothing, or could not be."""
    if not comes_from(data, "pandas") or data.ndim != 2 or encoding.HasField("window"):
        return data
    used: set[int] = set()
    names = [str(name).strip().casefold() for name in data.columns]
    places = collections.defaultdict(list)
    for place, name in enumerate(names):
        places[name].append(place)
    for feature in _shapes(encoding):
        # It may be a field of a struct.
        wholes = itertools.accumulate(feature.casefold().split("."), "{}.{}".format)
        if not (found := [place for name in wholes for place in places[name]]):
            return data
        used.update(found)
    return data if len(used) == len(names) else data.iloc[:, sorted(used)]


def labelled_table(data: Any, y: Any, weight: Any, info: model_pb2.ModelInfo) -> pa.Table:
    """The data with `y` and `weight`, if given, in the columns that the model's job had.

    As in Keras, rows that come without weights have the weight 1.
    """
    encoding, outputs = info.encoding, outputs_of(info)
    if is_spark(data) or is_ray(data) or _paths_in(data, encoding):
        raise BadInputError(
            "data: arrays of labels or weights go only with data in memory; leave them out, since "
            "files and data on a cluster have them in the columns that the model was trained with"
        )
    table, names = _table_of(data, encoding), [output.name for output in outputs]
    if outputs[0].loss.HasField("graph") and y is not None:
        table, y = _with_module_labels(table, y, outputs), None
    for output, values in zip(outputs, by_output(y, names, "y"), strict=True):
        if values is None:
            continue
        if output.reconstructs:
            if values is not data:
                _check_is_input(values, table, output, encoding)
            continue
        if output.labels[0].absent:
            raise BadInputError(
                f"y: {output.loss.WhichOneof('kind')} takes no labels; leave them out"
            )
        if output.class_indices:
            values = as_array(values, "y")
            # Keras takes them with or without a last axis of 1.
            if values.shape[1:] in (output.choices, (*output.choices, 1)):
                values = values.reshape(-1, *output.shape)
        if output.has_lists and (lists := as_lists(values, "y", even=True)) is not None:
            values = lists
        own = [label.column for label in output.labels]
        columns = label_columns(values, output.picks_one and len(own) == 1, "y", bool(output.shape))
        if len(columns) != len(own):
            raise BadInputError(f"y: gives {len(columns)} labels, but the model has {own}")
        for name, column in zip(own, columns, strict=True):
            table = with_column(table, name, column, "y")
    weights: dict[str, Any] = {}
    for output, values in zip(outputs, weights_by_output(weight, names), strict=True):
        if values is None:
            continue
        if not output.weight:
            raise BadInputError("weight: the model was trained without, so its loss takes none")
        if weights.setdefault(output.weight, values) is not values:
            raise BadInputError("weight: the model was trained with one for all outputs; give one")
    for name, values in weights.items():
        table = with_column(table, name, row_weights(values, "weight"), "weight")
    for output in outputs:
        if output.weight and output.weight not in table.column_names:
            table = with_column(table, output.weight, np.ones(table.num_rows), "weight")
    return table


def _with_module_labels(table: pa.Table, y: Any, outputs: list[Output]) -> pa.Table:
    """A module's loss takes any number of labels, whatever its outputs are."""
    owners = {
        each.column: output.name for output in outputs for each in output.labels if each.column
    }
    if isinstance(y, Mapping):
        arrays = [y.get(column, y.get(name)) for column, name in owners.items()]
    elif is_several_arrays(y):
        arrays = list(y)
    else:
        arrays = label_columns(y, False, "y", whole=len(owners) == 1)
    if len(arrays) != len(owners) or any(each is None for each in arrays):
        raise BadInputError(f"y: must give the labels {list(owners)}")
    for column, values in zip(owners, arrays, strict=True):
        table = with_column(table, column, values, "y")
    return table


def _check_is_input(y: Any, table: pa.Table, output: Output, encoding: plan_pb2.Encoding) -> None:
    """An output that gives its input back has no column for any other target."""
    shapes = _shapes(encoding, input_names(encoding).index(output.labels[0].reconstructs))
    try:
        own = _input_table(y, shapes, "y")
    except BadInputError:
        own = None
    if own is None or not all(
        _are_equal(own.column(n), table.column(n)) for n in shapes if n in table.column_names
    ):
        place = f"y[{output.name!r}]" if output.name else "y"
        raise BadInputError(
            f"{place}: differs from the input, but the model was fitted with y=x, so its only "
            "target is its input; fit it with y=x.copy() to let it take other targets"
        )


def _are_equal(first: pa.ChunkedArray, second: pa.ChunkedArray) -> bool:
    """Compares the values, whatever their types."""
    a, b = _values_in(first), _values_in(second)
    return np.array_equal(a, b, equal_nan=a.dtype.kind == b.dtype.kind == "f")


def _values_in(column: pa.ChunkedArray) -> Array:
    values = flat_values(column)
    if all(isinstance(cell, bytes) and cell.startswith(b"\x93NUMPY") for cell in values):
        return np.ravel([np.load(io.BytesIO(cell)) for cell in values])
    return values


def _shapes(encoding: plan_pb2.Encoding, only: int | None = None) -> dict[str, tuple[int, ...]]:
    """The shape of a cell, for the columns of all the inputs or of one."""
    shapes: dict[str, tuple[int, ...]] = {}
    for index in range(len(encoding.inputs) or 1) if only is None else [only]:
        shapes |= dict.fromkeys(text_columns(encoding, index), ())
        shapes |= {f.column: tuple(f.vector.shape) for f in features_of(encoding, index)}
    return shapes


def _paths_in(data: Any, encoding: plan_pb2.Encoding) -> list[str] | None:
    """None unless `data` is paths. A model of one column of words also takes a list of those."""
    paths, columns = as_paths(data), list(_shapes(encoding))
    kinds = {each.WhichOneof("kind") for each in encoding.features}
    if not paths or len(columns) != 1 or kinds & {"number", "vector", "image"}:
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


def _is_by_input(data: Any, encoding: plan_pb2.Encoding) -> bool:
    """Whether it is a list or a dict with an entry for each input, and not rows or columns."""
    names = [each.name for each in encoding.inputs]
    if isinstance(data, Mapping):
        is_plain = all(list(_shapes(encoding, i)) == [name] for i, name in enumerate(names))
        has_columns = set(_shapes(encoding)) <= set(data)
        given = {str(key).replace("/", "_") for key in data}
        return bool(names) and given == set(names) and (is_plain or not has_columns)
    if not isinstance(data, list | tuple) or len(data) != len(names):
        return False
    return any(is_array_list([each]) for each in data)


def _table_of(data: Any, encoding: plan_pb2.Encoding) -> pa.Table:
    names = [each.name for each in encoding.inputs]
    if is_record(data):
        data = [data]
    elif _is_by_input(data, encoding):
        columns: dict[str, Any] = {}
        for index, values in enumerate(for_each(data, names, "data", "inputs")):
            shapes = _shapes(encoding, index)
            own = _input_table(values, shapes, "data")
            columns |= {name: own.column(name) for name in shapes}
        data = columns
    table = as_table(data, "data")
    if table is None and encoding.text.tagged and len(shapes := _shapes(encoding)) == 1:
        words = as_lists(data, "data", even=True)
        table = None if words is None else pa.table(dict.fromkeys(shapes, words))
    if table is None:
        table = _columns_by_position(data, _shapes(encoding))
    numbers = [feature.column for feature in encoding.features if feature.HasField("number")]
    return with_numbers_for_booleans(table, numbers)


def _input_table(values: Any, shapes: dict[str, tuple[int, ...]], place: str) -> pa.Table:
    """One input's columns, by their names if `values` has them all."""
    table = as_table(values, place)
    if table is not None and set(shapes) <= set(table.column_names):
        return table
    return _columns_by_position(values, shapes)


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
