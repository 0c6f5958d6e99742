"""Measures `lockstep train` and PyTorch in turn on the same workloads, in rows per second.

Both report the best of three windows after a warm-up. Lockstep's windows are epochs of the real
command, with its daemons, shuffling and metrics. PyTorch's time only the training step.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
PEER = ROOT.parent / "shared" / "bench" / "peer.py"
BATCHES = 32

# Features, rows in a batch, and classes (none for a regression), as in the peer's script.
WORKLOADS = {"mlp": (11, 1024, 0), "cnn": (784, 128, 10), "wide": (784, 128, 10)}


def output_of(*command: object) -> str:
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
    if result.returncode != 0:
        sys.exit(result.stderr)
    return result.stdout


def write_rows(workload: str, path: Path) -> None:
    features, batch, classes = WORKLOADS[workload]
    rows = BATCHES * batch
    random = np.random.default_rng(0)
    columns = {f"x{i}": random.random(rows, dtype=np.float32) for i in range(features)}
    label = random.integers(0, classes, rows) if classes else random.random(rows, dtype=np.float32)
    pq.write_table(pa.table({**columns, "label": label}), path)


def best_epoch_rate(workload: str, data: Path, steps: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        keys = [f"data.train={data}", "epochs=4", f"steps_per_epoch={steps}"]
        report = output_of(
            ROOT / "build" / "bin" / "lockstep",
            "train",
            HERE / f"{workload}.yaml",
            "--json",
            "--state",
            folder,
            "-o",
            Path(folder) / "model",
            *(f"--set={key}" for key in keys),
        )
    return max(float(epoch["rows_per_second"]) for epoch in json.loads(report)["history"][1:])


def summary(rates: list[float]) -> str:
    median = statistics.median(rates)
    return f"{median:>12,.0f} ±{(max(rates) - min(rates)) / 2 / median:>4.0%}"


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("workloads", nargs="*", help=f"default: {' '.join(WORKLOADS)}")
    parser.add_argument("--peer-python", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=4, help="of each measurement")
    options = parser.parse_args()
    if unknown := set(options.workloads) - set(WORKLOADS):
        parser.error(f"unknown workload {min(unknown)}; choose from {', '.join(WORKLOADS)}")
    if not PEER.is_file():
        sys.exit(f"{PEER} is absent; it defines the PyTorch side of this benchmark")

    print(f"rows/s: the median of {options.rounds} rounds, and half their range")
    print(f"{'workload':<8} {'lockstep':>12}{'':6} {'PyTorch':>12}{'':6}  ratio", flush=True)
    for workload in options.workloads or WORKLOADS:
        with tempfile.TemporaryDirectory() as folder:
            data = Path(folder) / "rows.parquet"
            write_rows(workload, data)
            steps_per_second = best_epoch_rate(workload, data, 10) / WORKLOADS[workload][1]
            steps = max(10, round(steps_per_second * options.seconds / 3))
            ours, theirs = [], []
            for _ in range(options.rounds):
                ours.append(best_epoch_rate(workload, data, steps))
                theirs.append(
                    float(output_of(options.peer_python, PEER, "torch", workload, options.seconds))
                )
        ratio = statistics.median(ours) / statistics.median(theirs)
        print(f"{workload:<8} {summary(ours)} {summary(theirs)}  {ratio:.2f}", flush=True)


if __name__ == "__main__":
    main()
