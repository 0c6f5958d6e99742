"""Tables for tests, and what lockstep makes of them."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from harness import COLUMNS, report, sales, sets

ROWS = sales(1001)

PLAIN = """\
data: {train: table.parquet, label: y, standardize: false, standardize_label: false}
model: [flatten, dense: {units: 1}]
loss: mse
"""


def table(rows=ROWS):
    return pa.table(dict(zip(COLUMNS, zip(*rows, strict=True), strict=True)))


def write_parts(content, folder, count, **options):
    Path(folder).mkdir(parents=True, exist_ok=True)
    size = -(-len(content) // count)
    for part in range(count):
        pq.write_table(
            content.slice(part * size, size), f"{folder}/part-{part:05}.parquet", **options
        )
    return folder


def plain_job(column=None, **keys):
    """A job that scales nothing. With a column, it is on that alone, as `x`."""
    Path("plain.yaml").write_text(PLAIN)
    if column is not None:
        pq.write_table(pa.table({"x": column, "y": range(len(column))}), "table.parquet")
    return ["plain.yaml", *sets(**keys)]


def encoded(*job):
    """The plan, and each row's input to the network."""
    plan = report("check", *job, "--show-rows", 100_000)
    return plan, [row["input"] for row in plan["first_rows"]]
