"""What `Model.transform` does to each batch of rows, whichever library holds the table.

The driver makes a `Scoring` once, which refuses whatever is wrong. The executors get it with the
model, and call `score`.
"""

import collections
import hashlib
import itertools
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.compute as pc

from lockstep._data.results import typed_lists
from lockstep._errors import BadInputError, suggestion
from lockstep._proto import plan_pb2
from lockstep._system.forks import lock_for_forks
from lockstep._system.mapped_file import view_of

if TYPE_CHECKING:
    from lockstep._model import Model

# The name of a column, followed by those of the fields within it.
FieldPath = tuple[str, ...]

_MOST_CACHED = 4
_cached: "collections.OrderedDict[str, Model]" = collections.OrderedDict()
_caching = lock_for_forks()


class Scoring:
    """Picklable, and small: it does not hold the model."""

    def __init__(self, model: "Model", probabilities: bool, prediction_column: str) -> None:
        encoding = model._info.encoding
        self._probabilities = probabilities
        self._prediction_column = prediction_column
        # The digest would not do, since it leaves out the preprocessing.
        self._model_key = hashlib.sha256(view_of(model._contents)).hexdigest()
        self.is_series = encoding.HasField("window")
        self.group_by = list(encoding.window.group_by)
        self._order_by = [feature.column for feature in encoding.window.order_by]
        # All the columns that the model reads.
        self.columns = list(dict.fromkeys([*model.features, *self.group_by, *self._order_by]))
        # The zone of each column that takes only local times, or "" if they had none in training.
        self.local_times = {
            feature.column: feature.calendar.zone
            for feature in (*encoding.features, *encoding.window.order_by)
            if feature.calendar.forms == plan_pb2.Calendar.FORMS_LOCAL
        }
        no_rows = pa.table({})
        predictions = model.predict_table(no_rows, prediction_column=prediction_column)
        added = self._predict(model, no_rows, None)
        # The names of the predictions among the added columns. The others are probabilities.
        self.predictions: list[str] = predictions.column_names
        # For each prediction of a class, the classes as the model file spells them, and as values.
        self._classes = {
            field.name: classes
            for field, classes in zip(predictions.schema, _classes_in_order(model), strict=True)
            if classes is not None and "string" in str(field.type)
        }
        self.schema: pa.Schema = self._with_typed_classes(added).schema

    def classes_of(self, prediction: str) -> list[Any]:
        """In the order of their probabilities. It is empty unless the prediction names classes."""
        return self._classes[prediction][1].to_pylist() if prediction in self._classes else []

    def check_names(self, present: Iterable[str], ignore_case: bool = False) -> None:
        check_free(self.schema.names, present, "prediction_column", ignore_case)

    def check_order(self, kind: str) -> None:
        """For a table whose rows have no order."""
        if self.is_series and not self._order_by:
            raise BadInputError(
                f"frame: the rows of a {kind} have no order, and this model's window has no "
                "order_by to give them one; train it with order_by, or call predict on a table"
            )

    def find_columns(self, paths: Iterable[FieldPath]) -> dict[str, FieldPath]:
        """Where each of `columns` is. A name may differ in case, if that leaves no doubt."""
        named = [(".".join(path), path) for path in paths]
        found = {}
        for column in self.columns:
            exact = [path for name, path in named if name == column]
            matches = exact or [path for name, path in named if name.lower() == column.lower()]
            if len(matches) > 1:
                raise BadInputError(
                    f"frame: has several columns that could be the model's {column!r}; keep one"
                )
            if not matches:
                hint = suggestion(column, [name for name, _ in named])
                raise BadInputError(
                    f"frame: has no column {column!r}; {hint}the model reads {self.columns}"
                )
            found[column] = matches[0]
        return found

    def paths_in(self, fields: Iterable[pa.Field]) -> list[FieldPath]:
        """The path of each field of a schema, and of each field of its structs.

        A field without a type may be a struct that is missing in every row, so it has any field.
        """
        typed = list(_fields_in(fields))
        paths = [path for path, _ in typed]
        taken = {".".join(path).lower() for path in paths}
        for path, kind in typed:
            whole = ".".join(path)
            if pa.types.is_null(kind):
                inner = [n for n in self.columns if may_hold(whole, [n]) and n.lower() not in taken]
                paths += [(*path, name[len(whole) + 1 :]) for name in inner]
        return paths

    def features_of(self, table: pa.Table) -> pa.Table:
        """The table's `columns`, under the model's names for them."""
        found = self.find_columns(self.paths_in(table.schema))
        return pa.table({name: _field(table, path) for name, path in found.items()})

    def cached_model(self, load: Callable[[], "Model"]) -> "Model":
        """Calls `load` only if this process has not got the model from an earlier task."""
        with _caching:
            model = _cached.get(self._model_key)
        model = load() if model is None else model
        with _caching:
            _cached[self._model_key] = model
            _cached.move_to_end(self._model_key)
            while len(_cached) > _MOST_CACHED:
                _cached.popitem(last=False)
        return model

    def score(self, model: "Model", features: pa.Table, threads: int | None) -> pa.Table:
        """The added columns. For a time series, `features` must hold whole series."""
        if features.num_rows == 0:
            return self.schema.empty_table()
        return self._with_typed_classes(self._predict(model, features, threads))

    def series_keys(self, features: pa.Table) -> pa.Array:
        """A number for each row, which is the same throughout a series.

        Lockstep takes `Oslo` and `OSLO.` for one series, so the values themselves would not do as
        keys. It does no harm if several series share a number, since `score` tells them apart.
        """
        texts = [features.column(name).cast(pa.string()).to_pylist() for name in self.group_by]
        rows = list(zip(*texts, strict=True)) if texts else [()] * features.num_rows
        keys = {row: _series_key(row) for row in set(rows)}
        return pa.array([keys[row] for row in rows], pa.int64())

    def _predict(self, model: "Model", features: pa.Table, threads: int | None) -> pa.Table:
        return model.predict_table(
            features,
            self._probabilities,
            prediction_column=self._prediction_column,
            threads=threads,
        )

    def _with_typed_classes(self, added: pa.Table) -> pa.Table:
        columns = dict(zip(added.column_names, added.columns, strict=True))
        for name, (spellings, values) in self._classes.items():
            if pa.types.is_list(columns[name].type):
                columns[name] = typed_lists(columns[name].combine_chunks(), spellings, values)
                continue
            places = pc.index_in(columns[name].cast(pa.string()), value_set=spellings)
            columns[name] = values.take(places)
        return pa.table(columns)


def check_free(added: Iterable[str], present: Iterable[str], fix: str, ignore_case: bool) -> None:
    """Refuses to add a column twice. `fix` is the argument that renames it."""
    fold: Callable[[str], str] = str.lower if ignore_case else str
    taken = set(map(fold, present))
    if clash := [name for name in added if fold(name) in taken]:
        raise BadInputError(
            f"frame: already has a column {clash[0]!r}; drop or rename it, or set {fix}"
        )


def _fields_in(fields: Iterable[pa.Field]) -> Iterator[tuple[FieldPath, pa.DataType]]:
    for field in fields:
        yield (field.name,), field.type
        if pa.types.is_struct(field.type):
            yield from (((field.name, *path), kind) for path, kind in _fields_in(field.type))


def with_columns(table: pa.Table, added: pa.Table) -> pa.Table:
    for field, column in zip(added.schema, added.columns, strict=True):
        table = table.append_column(field, column)
    return table


def may_hold(column: str, names: Collection[str]) -> bool:
    """Whether the column is one of those, or a struct that could have one as a field."""
    return any(f"{name}.".lower().startswith(f"{column}.".lower()) for name in names)


def _field(table: pa.Table, path: FieldPath) -> pa.ChunkedArray:
    column = table.column(path[0])
    for name in path[1:]:
        if pa.types.is_null(column.type):
            break
        column = pc.struct_field(column, [column.type.get_field_index(name)])
    return column


def _classes_in_order(model: "Model") -> Iterator[tuple[pa.Array, pa.Array] | None]:
    """The classes of each prediction. Those go by step, then by output, then by label."""
    outputs = model._outputs
    typed = [
        None
        if values is None or output.has_tags
        else (pa.array(output.class_names), pa.array(values))
        for output, values in zip(outputs, model._classes, strict=True)
    ]
    for step in range(max(output.steps for output in outputs)):
        for output, classes in zip(outputs, typed, strict=True):
            if step < output.steps:
                is_one = output.picks_one and output.soft_labels
                yield from itertools.repeat(classes, 1 if is_one else len(output.labels))


def _series_key(values: Sequence[str | None]) -> int:
    """Ignores more than lockstep does: all but the letters and digits, and their case and marks."""
    text = "".join(value or "" for value in values).replace("\N{LATIN SMALL LETTER DOTLESS I}", "i")
    folded = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", text).casefold())
    letters = "".join(filter(str.isalnum, folded))
    return int.from_bytes(hashlib.sha256(letters.encode()).digest()[:7])
