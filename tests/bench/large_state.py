"""Trains a very large model on two workers, replaces one, and reports each process's memory.

It needs about three times the state in memory, and four times on the temporary folder's disk.
"""

import argparse
import contextlib
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from daemons import Cluster, incidents
from harness import report
from measuring import BIN, output_and_memory, peak_mib

WIDTH, STEPS, BATCH = 64, 600, 4096
JOB = f"""\
data: {{train: rows.parquet, label: y, ids: {{columns: user, hash_buckets: BUCKETS}}}}
model: [embedding: {{output_dim: {WIDTH}}}, dense: {{units: 16}}, relu, dense: {{units: 1}}]
loss: mse
optimizer: adagrad
batch_size: {BATCH}
checkpoint: {{every_steps: {STEPS // 2}, keep: 1}}
"""


def measure(folder: Path, weights: int) -> bool:
    """Returns whether the digest and the memory are as they should be."""
    users = np.random.default_rng(0).integers(0, 2**62, STEPS * BATCH)
    pq.write_table(pa.table({"user": users, "y": users % 5}), "rows.parquet")
    pq.write_table(pa.table({"user": users[:1000]}), "some.parquet")
    Path("job.yaml").write_text(JOB.replace("BUCKETS", str(weights // WIDTH)))
    with Cluster(folder / "cluster", quiet=True) as cluster:
        start = time.perf_counter()
        (survivor,) = cluster.add_workers(1)
        victim = cluster.add_victim(f"stop@step={STEPS * 2 // 3}")
        run = cluster.submit("job.yaml", "--set=workers=2")
        cluster.wait_for_fault(victim)
        peaks = {"lost worker": peak_mib(cluster.workers[victim].pid)}
        saved = cluster.report("inspect", run)["checkpoints"]
        cluster.workers[victim].kill()
        (newcomer,) = cluster.add_workers(1)
        done = cluster.finish(run)
        seconds = time.perf_counter() - start
        fetch = ["fetch", run, "-o", "model", "--coordinator", cluster.address]
        fetch_mib = output_and_memory(BIN / "lockstep", *fetch)[1]
        peaks["surviving worker"] = peak_mib(cluster.workers[survivor].pid)
        peaks["new worker"] = peak_mib(cluster.workers[newcomer].pid)
        coordinator = peak_mib(cluster.coordinator.pid)
    state = 2 * 4 * done["weights"] / 2**20
    print(f"{done['weights']:,} weights, a state of {state:,.0f} MiB, {seconds:.0f} s")
    print(f"checkpoints before the loss: {len(saved)}; workers at the end: {len(done['workers'])}")
    print(incidents(done))
    print(f"{'coordinator':<18} {coordinator:>7,.0f} MiB")
    for name, mib in peaks.items():
        print(f"{name:<18} {mib:>7,.0f} MiB  {mib / state:.2f} x the state")
    print(f"{'fetch':<18} {fetch_mib:>7,.0f} MiB")
    start = time.perf_counter()
    output_and_memory(BIN / "lockstep", "predict", "model", "some.parquet")
    print(f"predict of 1,000 rows takes {time.perf_counter() - start:.2f} s")
    Path("model").unlink()
    unbroken = report("train", "job.yaml", "--state", "unbroken")["digest"]
    print(f"digest {done['digest']}, unbroken on one worker {unbroken}")
    return done["digest"] == unbroken and coordinator < 300 and max(peaks.values()) < 1.4 * state


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="./dev bench-state", description=__doc__)
    parser.add_argument("--weights", type=int, default=500_000_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary, contextlib.chdir(temporary):
        sys.exit(0 if measure(Path(temporary), options.weights) else "a target was missed")
