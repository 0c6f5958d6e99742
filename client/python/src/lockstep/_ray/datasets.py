"""Writes a Ray Dataset as Parquet on the driver, in a layout that only its rows decide."""

import contextlib
import itertools
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from lockstep._data.tables import ROW_GROUP_BYTES, comes_from
from lockstep._errors import BadInputError
from lockstep._ray.cluster import with_free_cpus

_OBJECTS = "ray.data.arrow_pickled_object"
_BATCH_ROWS = 256


def is_ray(data: object) -> bool:
    return comes_from(data, "ray") and hasattr(data, "map_batches")


def in_order(dataset: Any) -> Any:
    """A copy that gives its blocks in their order, and not in that in which they are ready."""
    ordered = type(dataset).copy(dataset, _deep_copy=True)
    ordered.context.execution_options.preserve_order = True
    return ordered


def with_arrow_types(table: pa.Table, names: Collection[str]) -> pa.Table:
    """Ray keeps some cells as Python's objects, such as the times that come out of `map`."""
    for index, field in enumerate(table.schema):
        if field.name in names and getattr(field.type, "extension_name", "") == _OBJECTS:
            with contextlib.suppress(pa.ArrowException):
                cells = pa.array(table.column(index).to_pylist(), from_pandas=True)
                table = table.set_column(index, field.name, cells)
    return table


def write_dataset(
    dataset: Any, folder: Path, place: str, prepare: Callable[[pa.Table], pa.Table]
) -> str:
    """Makes `folder`, and returns its path. Each part of the rows passes through `prepare`."""
    folder.mkdir()
    parts = (prepare(group.replace_schema_metadata()) for group in _row_groups(dataset))
    try:
        with with_free_cpus():
            # Ray infers each block's types anew. Lockstep reconciles those of several files.
            by_schema = itertools.groupby(parts, lambda part: part.schema)
            for number, (schema, alike) in enumerate(by_schema):
                with contextlib.closing(
                    pq.ParquetWriter(folder / f"part-{number}.parquet", schema)
                ) as file:
                    for part in alike:
                        file.write_table(part, row_group_size=part.num_rows)
    except pa.ArrowException as error:
        raise BadInputError(f"{place}: cannot be written as Parquet ({error})") from None
    if not any(folder.iterdir()):
        raise BadInputError(f"{place}: has no rows")
    return str(folder)


def _row_groups(dataset: Any) -> Iterator[pa.Table]:
    """The order of streamed rows depends on the row groups, so these must not follow the blocks."""
    given = in_order(dataset).iter_batches(batch_size=_BATCH_ROWS, batch_format="pyarrow")
    batches = (with_arrow_types(batch, batch.column_names) for batch in given)
    more = None
    for first in batches:
        if more is None:
            more = ROW_GROUP_BYTES // _plain_size(first)
        group = [first, *itertools.islice(batches, more)]
        yield pa.concat_tables(group, promote_options="permissive").combine_chunks()


def _plain_size(table: pa.Table) -> int:
    """Unlike `nbytes`, it does not depend on how the table was cut from its blocks."""
    sink = pa.MockOutputStream()
    whole = table.replace_schema_metadata().combine_chunks()
    pq.write_table(whole, sink, compression="none", use_dictionary=False, store_schema=False)
    return int(sink.size())
