"""The workloads, and what the benchmarks share."""

import contextlib
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
BIN = ROOT / "build" / "bin"
SHARED = ROOT.parent / "shared"
# The daemons' local credentials stay out of the home folder.
os.environ["XDG_STATE_HOME"] = str(ROOT / "build" / "bench-user")

Figures = dict[str, list[float]]


class Workload(NamedTuple):
    features: int
    batch: int
    classes: int  # 0 for a regression.
    # A row's multiply-adds going forward, and those of them whose inputs need no gradient.
    products: int
    first_products: int

    def operations(self) -> int:
        return 2 * (3 * self.products - self.first_products)


CONVOLUTION = 26 * 26 * 9 * 32
WORKLOADS = {
    "mlp": Workload(11, 1024, 0, 11 * 32 + 32 * 16 + 16, 11 * 32),
    "cnn": Workload(784, 128, 10, CONVOLUTION + 5408 * 64 + 64 * 10, CONVOLUTION),
    "wide": Workload(784, 128, 10, CONVOLUTION + 21632 * 128 + 128 * 10, CONVOLUTION),
    "lstm": Workload(48 * 7, 128, 0, 48 * 71 * 256 + 64, 48 * 7 * 256),
}


def write_rows(workload: str, path: Path, rows: int = 0) -> None:
    """By default as many as the peers have. Row groups are pyarrow's usual 2^20 rows."""
    features, batch, classes, *_ = WORKLOADS[workload]
    rows = rows or 32 * batch
    random = np.random.default_rng(0)
    columns = {f"x{i}": random.random(rows, dtype=np.float32) for i in range(features)}
    label = random.integers(0, classes, rows) if classes else random.random(rows, dtype=np.float32)
    pq.write_table(pa.table({**columns, "label": label}), path)


def peak_mib(pid: int) -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1024


def largest_peak_mib(pid: int) -> float:
    """Of the process and its children, as far as they are still there."""
    with contextlib.suppress(OSError, IndexError):
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        return max(map(peak_mib, [pid, *map(int, children)]))
    return 0


def output_and_memory(*command: object) -> tuple[str, float]:
    pipe = subprocess.PIPE
    peak = 0.0
    with subprocess.Popen(list(map(str, command)), stdout=pipe, stderr=pipe, text=True) as process:
        while True:
            try:
                output, errors = process.communicate(timeout=0.5)
            except subprocess.TimeoutExpired:
                peak = max(peak, largest_peak_mib(process.pid))
                continue
            if process.returncode != 0:
                sys.exit(errors)
            return output, peak


def output_of(*command: object) -> str:
    return output_and_memory(*command)[0]


def train(job: Path, *flags: object) -> tuple[list[float], float]:
    """Each epoch's rows/s, and the peak memory of the largest process."""
    with tempfile.TemporaryDirectory() as folder:
        files = ["--state", folder, "-o", Path(folder) / "model"]
        report, mib = output_and_memory(BIN / "lockstep", "train", job, "--json", *files, *flags)
    return [epoch["rows_per_second"] for epoch in json.loads(report)["history"]], mib


def summary(values: list[float], decimals: int = 0) -> str:
    median = statistics.median(values)
    return f"{median:>12,.{decimals}f} ±{(max(values) - min(values)) / 2 / median:>4.0%}"


def print_figures(workload: str, figures: Figures, decimals: int = 0) -> dict[str, float]:
    """Returns the median of each."""
    print(f"\n{workload}")
    for name, values in figures.items():
        print(f"  {name:<22} {summary(values, decimals)}")
    return {name: statistics.median(values) for name, values in figures.items()}
