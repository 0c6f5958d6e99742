"""Adds a model's predictions to a Spark DataFrame, on the executors."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.compute as pc

from lockstep._data.scoring import Scoring
from lockstep._spark.files import has_hadoop
from lockstep._spark.frames import fields_of, quoted

if TYPE_CHECKING:
    from lockstep._model import Model

_SERIES_KEY = "series"
# Spark has no unsigned integers and no half floats.
_WIDER = {
    pa.uint8(): pa.int16(),
    pa.uint16(): pa.int32(),
    pa.uint32(): pa.int64(),
    pa.uint64(): pa.int64(),
    pa.float16(): pa.float32(),
}


def score_frame(model: "Model", scoring: Scoring, frame: Any) -> Any:
    scoring.check_names(frame.columns, ignores_case(frame))
    return scored_by_place(model, scoring, frame).toDF(*frame.columns, *scoring.schema.names)


def ignores_case(frame: Any) -> bool:
    return bool(frame.sparkSession.conf.get("spark.sql.caseSensitive").lower() != "true")


def scored_by_place(model: "Model", scoring: Scoring, frame: Any) -> Any:
    """The frame's columns and then the added ones, under names that only count them.

    So a name that has dots or comes twice, as after a join, cannot confuse Spark.
    """
    from pyspark.sql.pandas.types import from_arrow_type
    from pyspark.sql.types import StructField, StructType

    scoring.check_order("Spark DataFrame")
    kept = len(frame.columns)
    rows, sources = _with_features(scoring, frame)
    added = [_for_spark(field.type) for field in scoring.schema]
    fields = [StructField(f"added{i}", from_arrow_type(kind)) for i, kind in enumerate(added)]
    schema = StructType([*rows.schema.fields[:kept], *fields])
    load = _sender(frame.sparkSession, model)
    if scoring.is_series:
        keyed = StructType([*rows.schema.fields]).add(_SERIES_KEY, "long")
        rows = rows.mapInArrow(partial(_with_series_keys, scoring, sources), keyed)
        rows = rows.repartition(_SERIES_KEY).sortWithinPartitions(_SERIES_KEY)
    return rows.mapInArrow(partial(_score, scoring, load, sources, kept, schema.names), schema)


def _with_features(scoring: Scoring, frame: Any) -> tuple[Any, dict[str, str]]:
    """Adds the model's columns that are fields or need a cast. Also says where each one is."""
    types = dict(fields_of(frame.schema))
    found = scoring.find_columns(path for path, _ in fields_of(frame.schema))
    rows = frame.toDF(*(f"given{i}" for i in range(len(frame.columns))))
    sources: dict[str, str] = {}
    more: list[Any] = []
    for name, path in found.items():
        sources[name] = root = f"given{frame.columns.index(path[0])}"
        # As in `toPandas`, such a time is what the session's clock shows.
        is_clock = types[path].simpleString() == "timestamp" and scoring.local_times.get(name) == ""
        if is_clock or len(path) > 1:
            column = rows[quoted((root, *path[1:]))]
            sources[name] = f"feature{len(more)}"
            more.append((column.cast("timestamp_ntz") if is_clock else column).alias(sources[name]))
    return rows.select("*", *more), sources


def _for_spark(kind: pa.DataType) -> pa.DataType:
    if hasattr(kind, "value_field"):
        return pa.list_(_for_spark(kind.value_type))
    if pa.types.is_struct(kind):
        return pa.struct([(field.name, _for_spark(field.type)) for field in kind])
    return pa.string() if "string" in str(kind) else _WIDER.get(kind, kind)


def _sender(session: Any, model: "Model") -> Callable[[], "Model"]:
    """A function that gives an executor the model. Spark Connect has no broadcasts."""
    if not has_hadoop(session):
        return lambda: model
    broadcast = session.sparkContext.broadcast(model)
    return lambda: broadcast.value


def _features(scoring: Scoring, sources: Mapping[str, str], rows: Any) -> pa.Table:
    columns = {name: rows.column(source) for name, source in sources.items()}
    for name, column in columns.items():
        # Spark marks instants with Java's name for the session's zone, which lockstep may not know.
        if pa.types.is_timestamp(column.type) and column.type.tz:
            zone = scoring.local_times.get(name) or "UTC"
            columns[name] = column.cast(pa.timestamp(column.type.unit, zone))
    return pa.table(columns)


def _with_series_keys(
    scoring: Scoring, sources: Mapping[str, str], batches: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        yield batch.append_column(
            _SERIES_KEY, scoring.series_keys(_features(scoring, sources, batch))
        )


def _whole_series(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    """Takes rows that are sorted by series, and cuts them only between one series and the next."""
    waiting: list[pa.RecordBatch] = []
    for batch in batches:
        if batch.num_rows == 0:
            continue
        keys = batch.column(_SERIES_KEY)
        last_start = pc.index(keys, keys[-1]).as_py()
        if last_start > 0 or (waiting and waiting[-1].column(_SERIES_KEY)[-1] != keys[-1]):
            yield pa.Table.from_batches([*waiting, batch.slice(0, last_start)])
            waiting = []
        waiting.append(batch.slice(last_start))
    if waiting:
        yield pa.Table.from_batches(waiting)


def _score(
    scoring: Scoring,
    load: Callable[[], "Model"],
    sources: Mapping[str, str],
    kept: int,
    names: list[str],
    batches: Iterable[pa.RecordBatch],
) -> Iterator[pa.RecordBatch]:
    """Runs in a task."""
    from pyspark import TaskContext

    threads = TaskContext.get().cpus()
    tables = (
        _whole_series(batches)
        if scoring.is_series
        else (pa.Table.from_batches([batch]) for batch in batches)
    )
    for table in tables:
        model = scoring.cached_model(load)
        added = scoring.score(model, _features(scoring, sources, table), threads)
        columns = [*table.columns[:kept], *(c.cast(_for_spark(c.type)) for c in added.columns)]
        yield from pa.table(columns, names=names).to_batches()
