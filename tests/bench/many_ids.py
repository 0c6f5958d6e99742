"""Learns a vocabulary of many different ids on two workers, and reports time and memory."""

import argparse
import contextlib
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from daemons import Cluster
from harness import predictions, wait_for
from measuring import peak_mib

PART_ROWS = 1_000_000
JOB = """\
data: {train: parts, label: y, ids: user, standardize_label: false}
model: [embedding: {output_dim: 1, embeddings_initializer: zeros}]
loss: mse
optimizer: {sgd: {learning_rate: 25000}}
batch_size: 50000
"""


def part(number: int) -> pa.Table:
    """Each id has 19 digits, and comes once. One step of this job gives it its label."""
    rows = np.arange(number * PART_ROWS, (number + 1) * PART_ROWS)
    return pa.table({"user": 2**62 + rows * 7919 % (2**31 - 1), "y": 1 + rows % 1000})


def measure(folder: Path, parts: int) -> None:
    Path("parts").mkdir()
    for number in range(parts):
        pq.write_table(part(number), f"parts/{number:04}.parquet", row_group_size=PART_ROWS // 4)
    Path("job.yaml").write_text(JOB)
    with Cluster(folder / "cluster", quiet=True) as cluster:
        cluster.add_workers(2)
        processes = {"coordinator": cluster.coordinator, **cluster.workers}

        def show(stage: str) -> None:
            peaks = (f"{name} {peak_mib(each.pid):,.0f}" for name, each in processes.items())
            print(f"{stage} after {time.perf_counter() - start:.0f} s; MiB: {', '.join(peaks)}")

        start = time.perf_counter()
        run = cluster.submit("job.yaml", "--set=workers=2")
        wait_for(lambda: any(cluster.state.rglob("ids-*.safetensors")))
        show("first pass")
        ids = cluster.finish(run)["weights"] - 1
        show("one epoch")
        cluster.command("fetch", run, "-o", "model")
    print(f"{ids:,} ids in a file of {Path('model').stat().st_size / 2**20:,.0f} MiB")
    sample = pa.concat_tables(part(number).slice(0, 100) for number in range(parts))
    pq.write_table(sample, "sample.parquet")
    start = time.perf_counter()
    rows = predictions("model", "sample.parquet")
    own = sum(abs(float(row["prediction"]) - int(row["y"])) < 0.01 for row in rows)
    print(
        f"{own:,} of {len(rows):,} predict their own label, in {time.perf_counter() - start:.2f} s"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="./dev bench-ids", description=__doc__)
    parser.add_argument("--millions", type=int, default=30)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary, contextlib.chdir(temporary):
        measure(Path(temporary), options.millions)
