"""Adds the labels and the weights that came as arrays to a table, and names them in the job."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lockstep._data.tables import (
    Array,
    as_array,
    as_lists,
    as_table,
    flat_values,
    for_each,
    is_array_list,
    is_column,
    label_columns,
    with_column,
)
from lockstep._errors import BadInputError
from lockstep._job import CLASS_LOSSES, MOST_LABELS, ONE_CLASS_LOSSES, Job

# How far from 1 a job lets the sum of a row's probabilities be.
_SUM_TOLERANCE = 0.02


def listed(value: Any) -> list[str]:
    return [] if value is None else list(map(str, value if isinstance(value, list) else [value]))


def by_output(y: Any, names: Sequence[str], place: str) -> list[Any]:
    """What `y` gives each output. Keras takes a list or a dict for an only output too."""
    if y is None:
        return [None] * len(names)
    if len(names) > 1:
        return for_each(y, names, place, "outputs")
    if isinstance(y, Mapping) and len(y) == 1:
        return list(y.values())
    return list(y) if is_array_list(y) and len(y) == 1 and len(y[0]) > 1 else [y]


def weights_by_output(weight: Any, names: Sequence[str]) -> list[Any]:
    """One array serves all the outputs."""
    is_split = isinstance(weight, list | tuple) and not all(map(np.isscalar, weight))
    if isinstance(weight, Mapping) or (is_split and len(weight) == len(names)):
        return by_output(weight, names, "weight")
    return [weight] * len(names)


def row_weights(values: Any, place: str) -> Any:
    """Takes the axes of size 1 off an array of weights."""
    if len(shape := getattr(values, "shape", ())) < 2:
        return values
    if np.prod(shape[1:]) != 1:
        raise BadInputError(
            f"{place}: has the shape {tuple(shape)}, but lockstep takes one weight for each row, "
            "and none for each step, pixel or label"
        )
    return as_array(values, place).ravel()


class LabelColumns:
    """The training data must come first, since it decides the columns."""

    def __init__(self, job: Job, named_labels: bool, keras: bool) -> None:
        """Without `named_labels`, arrays replace the `label` that a job without outputs has."""
        self._job = job
        self._keras = keras
        self._outputs = job.output_names()
        self._keeps_names = named_labels or job.get("outputs") is not None
        # The outputs whose labels are whole arrays, those whose arrays have fractions, and the
        # weight columns that arrays gave.
        self._whole: set[int] = set()
        self._soft: set[int] = set()
        self._weights: set[str] = set()
        # The outputs that have a list of labels or tags for each row.
        self._lists: set[int] = set()

    def names(self) -> list[list[str]]:
        """The label columns of each output."""
        return [listed(self._job.of_output(i, "label")) for i in range(len(self._outputs))]

    def needs_columns(self, y: Any) -> bool:
        """Whether `y` has any labels, beside inputs that are to be reconstructed."""
        reconstructs = [self._job.of_output(i, "reconstructs") for i in range(len(self._outputs))]
        return y is not None and not all(reconstructs)

    def add(self, table: pa.Table, y: Any, weight: Any, key: str) -> pa.Table:
        place = "y" if key == "train" else f"{key}: y"
        labels = by_output(y if self.needs_columns(y) else None, self._outputs, place)
        for index, values in enumerate(labels):
            if values is not None and not self._job.of_output(index, "reconstructs"):
                where = f"{place}[{self._outputs[index]!r}]" if len(labels) > 1 else place
                table = self._with_labels(table, index, values, key == "train", where)
        return self._with_weights(table, weight, key)

    def _with_labels(
        self, table: pa.Table, index: int, y: Any, first: bool, place: str
    ) -> pa.Table:
        job, names = self._job, self.names()[index]
        picks_one = job.loss_of(index) in ONE_CLASS_LOSSES
        if job.has_class_indices(index):
            picks_one = False
            self._whole.add(index)
        named = names if self._keeps_names or not first else []
        if len(named) <= 1 and (lists := as_lists(y, place)) is not None:
            if index in self._lists or (first and (picks_one or not _is_yes_or_no(lists))):
                self._lists.add(index)
                y = lists
        elif index in self._lists and (lists := as_lists(y, place, even=True)) is not None:
            y = lists
        if first and not is_column(y) and as_table(y, place) is None and len(named) <= 1:
            shape = as_array(y, place).shape[1:]
            # Each entry is a label with a scaling of its own, unless the array is like an image.
            is_image = sum(size > 1 for size in shape) > 1 or np.prod(shape) > MOST_LABELS
            if (is_image and not job.of_output(index, "standardize_label")) or (
                named and not picks_one and np.prod(shape) > 1
            ):
                self._whole.add(index)
        columns = label_columns(y, picks_one and len(named) <= 1, place, index in self._whole)
        if first and not named:
            stem = self._outputs[index] if len(self._outputs) > 1 else "y"
            own = [stem] if len(columns) == 1 else [f"{stem}_{i}" for i in range(len(columns))]
            names = [free_name(table, each) for each in own]
            job.set_of_output(index, "label", names)
        if len(names) != len(columns):
            raise BadInputError(f"{place}: gives {len(columns)} labels, but the job has {names}")
        for name, column in zip(names, columns, strict=True):
            table = with_column(table, name, column, place)
            if isinstance(column, np.ndarray) and column.ndim > 1:
                if self._keras and picks_one:
                    _check_sums(column.sum(axis=-1, dtype=np.float64), place)
                if has_fractions(column):
                    self._soft.add(index)
        return table

    def _with_weights(self, table: pa.Table, weight: Any, key: str) -> pa.Table:
        job, weights = self._job, weights_by_output(weight, self._outputs)
        columns: dict[str, Any] = {}
        if key == "train" and weight is not None:
            for index, values in enumerate(weights):
                if values is None:
                    continue
                stem = (
                    "weight" if values is weight else f"{self._outputs[index]}_weight".lstrip("_")
                )
                self._weights.add(name := free_name(table, stem))
                job.set_of_output(index, "weight", name)
        for index, values in enumerate(weights):
            name = job.of_output(index, "weight") or job.get("weight")
            if values is not None and name is None:
                raise BadInputError(f"{key}: has weights, so the training data needs weight= too")
            if values is not None and columns.setdefault(str(name), values) is not values:
                raise BadInputError(
                    f"{key}: has weights for each output, so the training data needs those too"
                )
        place = f"{'data' if key == 'train' else key}: weight"
        for name in sorted(self._weights | set(columns)):
            values = columns.get(name, np.ones(table.num_rows))
            table = with_column(table, name, row_weights(values, place), place)
        return table

    def note_soft_labels(self, table: pa.Table) -> None:
        """Keras reads labels such as 0.1 as probabilities, where a job must be told."""
        for index, names in enumerate(self.names()):
            kind = self._job.loss_of(index)
            if kind not in CLASS_LOSSES or self._job.has_class_indices(index):
                continue
            columns = [table.column(n) for n in names if table.column_names.count(n) == 1]
            if index in self._lists or any(map(_lists_words, columns)):
                continue
            picks_one = kind in ONE_CLASS_LOSSES
            if picks_one and len(columns) == 1:
                _check_sums(_sums_of_lists(columns[0]), f"label {names[0]!r}")
            is_soft = index in self._whole or (picks_one and len(names) > 1)
            is_soft |= not picks_one and any(pa.types.is_nested(each.type) for each in columns)
            if is_soft or index in self._soft or any(map(has_fractions, columns)):
                keys = self._job.of_output(index, "loss")[kind]
                self._job.set_of_output(index, "loss", {kind: keys | {"soft_labels": True}})


def _is_yes_or_no(lists: pa.Array) -> bool:
    """Whether the lists are the rows of a table of several labels, which have two classes."""
    lengths = pc.unique(pc.list_value_length(lists))
    return len(lengths) == 1 and len(pc.unique(lists.flatten())) <= 2


def _lists_words(column: pa.ChunkedArray) -> bool:
    return hasattr(column.type, "value_field") and "string" in str(column.type.value_type)


def _sums_of_lists(column: pa.ChunkedArray) -> Array:
    """The sum of each cell that is a list of several numbers, and NaN for any other."""
    kind = column.type.value_type if hasattr(column.type, "value_field") else pa.null()
    if not (pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind)):
        return np.full(len(column), np.nan)
    sizes = pc.list_value_length(column).fill_null(0).to_numpy()
    rows = np.repeat(np.arange(len(column)), sizes)
    sums = np.bincount(rows, flat_values(column).astype(np.float64), len(column))
    return np.where(sizes > 1, sums, np.nan)


def _check_sums(sums: Array, place: str) -> None:
    """The job would refuse these labels too, but with advice about keys that Keras lacks."""
    if len(wrong := np.argwhere(np.abs(sums - 1) > _SUM_TOLERANCE)):
        raise BadInputError(
            f"{place}: the labels at index {wrong[0][0]} add up to {sums[tuple(wrong[0])]:g}, but "
            "under categorical_crossentropy each row's must add up to 1; if a row can have "
            "several classes or none, end the model in a sigmoid and use binary_crossentropy; for "
            "padded steps, use sparse_categorical_crossentropy"
        )


def has_fractions(values: Any) -> bool:
    if isinstance(values, pa.ChunkedArray):
        kind = values.type
        while hasattr(kind, "value_field"):
            kind = kind.value_type
        if not pa.types.is_floating(kind):
            return False
        values = flat_values(values)
    return values.dtype.kind == "f" and bool((values % 1 > 0).any())


def free_name(table: pa.Table, name: str) -> str:
    while name in table.column_names:
        name += "_"
    return name
