"""Turns the columns of a prediction into NumPy arrays."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lockstep._data.tables import Array
from lockstep._ports import Output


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


def numbers_of(column: pa.Array) -> Array:
    """A row without a prediction gives NaN."""
    numbers: Array = column.to_numpy(zero_copy_only=False, writable=True)
    return numbers


def classes_of(column: pa.Array, names: Sequence[str], classes: Array) -> Array:
    """A row without a prediction gives None."""
    # For one row, Arrow's search would take as long as the prediction.
    if len(column) == 1 and (name := column.to_pylist()[0]) is not None:
        return classes[[names.index(name)]]
    places = pc.index_in(column.cast(pa.string()), value_set=pa.array(list(names), pa.string()))
    if places.null_count > 0:
        classes = np.append(classes.astype(object), np.array([None]))
    chosen: Array = classes[places.fill_null(-1).to_numpy(zero_copy_only=False)]
    return chosen


def arrays_of(column: pa.Array, shape: Sequence[int], present: pa.Array | None = None) -> Array:
    """Makes each cell, a flat list, an array. A row that is not `present` gives NaN."""
    present = column.is_valid() if present is None else present
    values = (
        pc.list_flatten(column.filter(present)).to_numpy(zero_copy_only=False).reshape(-1, *shape)
    )
    if len(values) == len(column):
        return np.array(values)
    rows = np.full((len(column), *shape), np.nan, np.result_type(values, np.float32))
    rows[present.to_numpy(zero_copy_only=False)] = values
    return rows


def typed_lists(column: pa.Array, names: pa.Array, classes: pa.Array) -> pa.Array:
    """Puts the `classes` in the place of their `names`, in a column of lists."""
    places = pc.index_in(column.values.cast(pa.string()), value_set=names)
    return pa.ListArray.from_arrays(column.offsets, classes.take(places), mask=column.is_null())


def lists_of(column: pa.Array) -> Array:
    """An object array with a Python list for each row."""
    return np.fromiter(column.to_pylist(), object, len(column))


def predictions_of(
    table: pa.RecordBatch,
    outputs: Sequence[Output],
    classes: Sequence[Array | None],
    probabilities: bool,
) -> list[Array]:
    """An array for each output. The columns go by step, then by output, then by label."""
    columns = iter(table.columns)
    parts: list[list[Array]] = [[] for _ in outputs]
    for step in range(max(output.steps for output in outputs)):
        for output, known, found in zip(outputs, classes, parts, strict=True):
            if step < output.steps:
                together = (output.picks_one and output.soft_labels) or output.values_shape
                count = 1 if together else len(output.labels)
                found += [_part(columns, output, known, probabilities) for _ in range(count)]
    return [found[0] if len(found) == 1 else np.stack(found, axis=1) for found in parts]


def _part(
    columns: Iterator[pa.Array], output: Output, classes: Array | None, probabilities: bool
) -> Array:
    """Reads a prediction's column, and those of its probabilities if the table has them."""
    column = next(columns)
    if output.values_shape:
        is_array = pa.types.is_nested(column.type)
        return arrays_of(column, output.values_shape) if is_array else numbers_of(column)
    if classes is None:
        if not output.shape:
            return numbers_of(column)
        return arrays_of(column, () if output.shape == (1,) else output.shape)
    if output.has_tags:
        return lists_of(next(columns) if probabilities else column)
    if output.has_lists and not probabilities:
        return lists_of(typed_lists(column, pa.array(output.class_names), pa.array(classes)))
    if pa.types.is_nested(column.type) and not output.has_lists:
        if probabilities:
            return arrays_of(next(columns), (*output.choices, len(classes)))
        return arrays_of(column, output.choices)
    if probabilities:
        return np.stack([numbers_of(next(columns)) for _ in classes], axis=1)
    return classes_of(column, output.class_names, classes)
