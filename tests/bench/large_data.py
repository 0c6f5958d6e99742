"""Streams the `mlp` workload from generated Parquet of two sizes, and plans many small files.

Each size gets a new coordinator and one worker on all cores, and trains for one pass. The data
takes 50 bytes a row in the temporary folder, and the worker's cache up to 6 GB beside it.
"""

import argparse
import contextlib
import json
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from measuring import BIN, HERE, output_of, peak_mib
from workloads import WORKLOADS

JOB = HERE / "mlp.yaml"
FILE_ROWS = 10_000_000


def write_files(folder: Path, files: int, rows: int) -> list[Path]:
    """With pyarrow's defaults, so in row groups of 2^20 rows."""
    folder.mkdir()
    random = np.random.default_rng(0)
    names = [f"x{i}" for i in range(WORKLOADS["mlp"].features)] + ["label"]
    paths = [folder / f"part-{i:05}.parquet" for i in range(files)]
    for path in paths:
        pq.write_table(pa.table({n: random.random(rows, dtype=np.float32) for n in names}), path)
    return paths


@contextlib.contextmanager
def daemon(program: str, *flags: object) -> Iterator[int]:
    with subprocess.Popen([BIN / program, *map(str, flags)], stderr=subprocess.DEVNULL) as process:
        try:
            yield process.pid
        finally:
            process.kill()


def train(paths: list[Path], folder: Path) -> dict[str, float]:
    with tempfile.TemporaryDirectory(dir=folder) as state, contextlib.ExitStack() as daemons:
        coordinator = daemons.enter_context(
            daemon("lockstep-coordinator", "--state", state, "--listen", "127.0.0.1:0")
        )
        while not (Path(state) / "address").exists():
            time.sleep(0.01)
        cluster = ["--coordinator", (Path(state) / "address").read_text().strip()]
        worker = daemons.enter_context(daemon("lockstep-worker", *cluster, "--cache-dir", folder))
        keys = [f"--set=data.train={json.dumps(list(map(str, paths)))}", "--set=data.stream=true"]
        began = time.monotonic()
        run = json.loads(
            output_of(BIN / "lockstep", "submit", JOB, *cluster, *keys, "--wait", "--json")
        )
        return {
            "whole run, ns/row": (time.monotonic() - began) / run["rows"] * 1e9,
            "training, ns/row": 1e9 / run["rows_per_second"],
            "worker, MiB": peak_mib(worker),
            "coordinator, MiB": peak_mib(coordinator),
        }


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench-data", description=__doc__)
    parser.add_argument("--millions", type=int, nargs="+", default=[20, 200], help="in tens")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--folder", default="/var/tmp", help="for the data and the cache")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory(dir=options.folder) as name:
        folder = Path(name)
        write_files(folder / "small", 10_000, 100)
        began = time.monotonic()
        output_of(BIN / "lockstep", "check", JOB, f"--set=data.train={folder / 'small'}")
        print(
            f"10,000 files of 100 rows are planned in {time.monotonic() - began:.1f} s", flush=True
        )

        files = {millions: millions * 10**6 // FILE_ROWS for millions in options.millions}
        paths = write_files(folder / "large", max(files.values()), FILE_ROWS)
        rounds = [
            {size: train(paths[:count], folder) for size, count in files.items()}
            for _ in range(options.rounds)
        ]
    print(f"the median of {options.rounds} rounds, and their range")
    for size in files:
        for figure in rounds[0][size]:
            values = [each[size][figure] for each in rounds]
            spread = f"({min(values):.0f} to {max(values):.0f})"
            print(f"{size:>4} million  {figure:<18} {statistics.median(values):>5.0f}  {spread}")


if __name__ == "__main__":
    main()
