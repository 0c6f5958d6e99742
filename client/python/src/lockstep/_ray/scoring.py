"""Adds a model's predictions to a Ray Dataset, in Ray's tasks."""

import math
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from lockstep._data.scoring import Scoring, may_hold, with_columns
from lockstep._ray.cluster import with_free_cpus
from lockstep._ray.datasets import with_arrow_types

if TYPE_CHECKING:
    from lockstep._model import Model

_SERIES_KEY = "__lockstep_series"


def score_dataset(model: "Model", scoring: Scoring, dataset: Any) -> Any:
    """Tasks do the work, and no pool of actors, which could starve the stages before it of CPUs."""
    import ray

    scoring.check_order("Ray Dataset")
    _check_columns(scoring, dataset)

    def features_of(table: pa.Table) -> pa.Table:
        read = [name for name in table.column_names if may_hold(name, scoring.columns)]
        return scoring.features_of(with_arrow_types(table, read))

    def lockstep_predict(table: pa.Table, stored: Any) -> pa.Table:
        cpus = ray.get_runtime_context().get_assigned_resources().get("CPU", 1)
        # Ray may pass the reference on, or its value.
        own = scoring.cached_model(
            lambda: ray.get(stored) if isinstance(stored, ray.ObjectRef) else stored
        )
        if scoring.is_series:
            table = table.drop_columns(_SERIES_KEY)
        added = scoring.score(own, features_of(table), max(math.ceil(cpus), 1))
        # The metadata of pandas would list only the old columns.
        return with_columns(table, added).replace_schema_metadata()

    def lockstep_series(table: pa.Table) -> pa.Table:
        return table.append_column(_SERIES_KEY, scoring.series_keys(features_of(table)))

    options = {"batch_format": "pyarrow", "fn_args": [ray.put(model)]}
    if not scoring.is_series:
        return dataset.map_batches(lockstep_predict, batch_size=None, **options)
    keyed = dataset.map_batches(lockstep_series, batch_size=None, batch_format="pyarrow")
    return keyed.groupby(_SERIES_KEY).map_groups(lockstep_predict, **options)


def _check_columns(scoring: Scoring, dataset: Any) -> None:
    if (schema := dataset.schema(fetch_if_missing=False)) is None:
        # Ray computes the first row to learn them.
        with with_free_cpus():
            schema = dataset.schema()
    # A Dataset without rows may have no columns.
    if schema is None:
        return
    scoring.check_names(schema.names)
    known = [
        pa.field(name, kind if isinstance(kind, pa.DataType) else pa.null())
        for name, kind in zip(schema.names, schema.types, strict=True)
    ]
    scoring.find_columns(scoring.paths_in(known))
