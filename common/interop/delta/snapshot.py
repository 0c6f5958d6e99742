"""Has `deltalake` resolve one version of a table. delta_tables.cc holds this text, and runs it.

Its arguments are the file to write, the table's folder, and perhaps a version. It writes a
TableSnapshot as JSON, or else a message for the user, and then exits with 2.
"""

import base64
import json
import os
import re
import sys
from typing import Any
from urllib.parse import unquote

# These change nothing in how files are read, or are checked one by one.
HARMLESS_FEATURES = {
    "columnMapping",
    "deletionVectors",
    "timestampNtz",
    "typeWidening",
    "typeWidening-preview",
    "v2Checkpoint",
    "vacuumProtocolCheck",
    "variantType",
    "variantType-preview",
}
WAY_ROUND = "write its rows out as Parquet or as a new table, or give Python a Spark DataFrame"


class RefusalError(Exception):
    """Its text follows the table's name."""


def check_readable(table: Any, pa: Any) -> None:
    if unknown := sorted(set(table.protocol().reader_features or ()) - HARMLESS_FEATURES):
        raise RefusalError(f"has the feature {unknown[0]}, which lockstep cannot read; {WAY_ROUND}")
    if table.metadata().configuration.get("delta.columnMapping.mode", "none").lower() != "none":
        raise RefusalError(f"uses column mapping, which lockstep cannot read; {WAY_ROUND}")
    may_have_vectors = "deletionVectors" in (table.protocol().reader_features or ())
    if may_have_vectors and (files := pa.table(table.deletion_vectors()).num_rows):
        raise RefusalError(
            f"has deletion vectors for {files} of its files, and lockstep cannot apply those; "
            "run REORG TABLE ... APPLY (PURGE) in Spark to rewrite the files, or " + WAY_ROUND
        )


def files_of(table: Any, pa: Any) -> Any:
    """By their partitions' values, then from old to new, and then by name."""
    added = pa.table(table.get_add_actions(flatten=True))
    columns = table.metadata().partition_columns
    keys = [*(f"partition.{column}" for column in columns), "modification_time", "path"]
    added = added.sort_by([(added.column_names.index(key), "ascending") for key in keys])
    values = [added[key].cast(pa.string()).to_pylist() for key in keys[: len(columns)]]
    paths = [re.sub("^file:/+", "/", path) for path in added["path"].to_pylist()]
    return [
        {
            "path": unquote(re.sub("^s3[an]:", "s3:", path)),
            "bytes": size,
            "partitions": [
                {"column": columns[i], "value": each[row]} for i, each in enumerate(values)
            ],
        }
        for row, (path, size) in enumerate(zip(paths, added["size_bytes"].to_pylist()))  # noqa: B905
    ]


def snapshot_of(folder: str, version: "int | None") -> Any:
    try:
        import deltalake
        import pyarrow as pa
    except ImportError as error:
        raise RefusalError(
            f"is a Delta Lake table, and {sys.executable} lacks {error.name} to read its log; run "
            "`pip install deltalake pyarrow`, or set LOCKSTEP_PYTHON to a Python that has them"
        ) from None
    endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL", "")
    options = {}
    if folder.startswith("s3://") and endpoint:
        options = {"aws_endpoint_url": endpoint, "allow_http": str(endpoint.startswith("http:"))}
    try:
        table = deltalake.DeltaTable(folder, version=version, storage_options=options)
        check_readable(table, pa)
        files = files_of(table, pa) if table.file_uris() else []
        schema = pa.schema(table.schema().to_arrow())
    except RefusalError:
        raise
    except Exception as error:
        wanted = "its log" if version is None else f"its version {version}"
        raise RefusalError(
            f"is a Delta Lake table, but deltalake {deltalake.__version__} cannot read {wanted}: "
            + " ".join(str(error).split())
        ) from None
    text = base64.b64encode(schema.serialize().to_pybytes()).decode()
    return {"version": table.version(), "schema": text, "files": files}


def main(output: str, folder: str, version: str = "") -> None:
    with open(output, "w", encoding="utf-8", errors="replace") as file:
        try:
            json.dump(snapshot_of(folder, int(version) if version else None), file)
        except RefusalError as refusal:
            file.write(str(refusal))
            sys.exit(2)


if __name__ == "__main__":
    main(*sys.argv[1:])
