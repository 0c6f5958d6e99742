"""Implements `Model.transform`, which adds predictions to a table and returns the same kind."""

from typing import TYPE_CHECKING, Any

import pyarrow as pa

from lockstep._data.scoring import Scoring, may_hold, with_columns
from lockstep._data.tables import as_one_batch, as_table, comes_from
from lockstep._errors import BadInputError
from lockstep._ray.datasets import is_ray
from lockstep._ray.scoring import score_dataset
from lockstep._spark.frames import is_spark, plain
from lockstep._spark.scoring import score_frame

if TYPE_CHECKING:
    from lockstep._model import Model


def transform(model: "Model", frame: Any, probabilities: bool, prediction_column: str) -> Any:
    scoring = Scoring(model, probabilities, prediction_column)
    if is_spark(frame) and hasattr(frame, "columns"):
        return score_frame(model, scoring, plain(frame))
    if is_ray(frame):
        return score_dataset(model, scoring, frame)
    if isinstance(frame, pa.Table):
        return _score_table(model, scoring, frame)
    if isinstance(frame, pa.RecordBatch):
        return as_one_batch(_score_table(model, scoring, pa.Table.from_batches([frame])))
    if comes_from(frame, "pandas") and frame.ndim == 2:
        return _score_pandas(model, scoring, frame)
    if comes_from(frame, "polars") and hasattr(frame, "lazy"):
        return _score_polars(model, scoring, frame)
    raise BadInputError(
        "frame: must be a Spark DataFrame, a Ray Dataset, or a pandas, Polars or Arrow table, and "
        f"is a {type(frame).__name__}; predict takes paths and arrays"
    )


def _score_table(model: "Model", scoring: Scoring, table: pa.Table) -> pa.Table:
    scoring.check_names(table.column_names)
    return with_columns(table, scoring.score(model, scoring.features_of(table), None))


def _added(model: "Model", scoring: Scoring, names: list[str], read: Any) -> pa.Table:
    """`read` has only the columns that the model may read, since Arrow may not take the others."""
    scoring.check_names(names)
    table = as_table(read, "frame")
    assert table is not None
    # The unread columns have only their names, for the advice about a missing one.
    unread = {name: pa.nulls(table.num_rows) for name in names if name not in table.column_names}
    return scoring.score(model, scoring.features_of(with_columns(table, pa.table(unread))), None)


def _score_pandas(model: "Model", scoring: Scoring, frame: Any) -> Any:
    names = [str(name) for name in frame.columns]
    read = frame.loc[:, [may_hold(name, scoring.columns) for name in names]]
    added = _added(model, scoring, names, read).to_pandas()
    scored = frame.copy(deep=False)
    for name, column in added.items():
        # An array is not aligned by the index, as a Series would be.
        scored[name] = column.array
    return scored


def _score_polars(model: "Model", scoring: Scoring, frame: Any) -> Any:
    rows = frame.collect() if hasattr(frame, "collect") else frame
    read = rows[:, [may_hold(name, scoring.columns) for name in rows.columns]]
    scored = rows.hstack(type(rows)(_added(model, scoring, rows.columns, read)))
    return scored if rows is frame else scored.lazy()
