"""Times Python's `predict` beside ONNX Runtime on the exported model, from memory to memory.

The model is that of the housing job. Only ONNX Runtime's own calls count: its inputs are converted
beforehand, and it gets the best of several batch sizes. Both may use all the cores.
"""

import argparse
import os
import statistics
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import pyarrow as pa
import pyarrow.csv
from measuring import BIN, HERE, output_of, summary

import lockstep

SHARED = HERE.parents[2] / "shared"
ROWS = 1_000_000
BATCHES = [1024, 4096, 16384, 65536, ROWS]


def seconds_of(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def feeds_of(session: onnxruntime.InferenceSession, table: pa.Table, batch: int) -> list[Any]:
    kinds = {"tensor(float)": np.float32, "tensor(double)": np.float64, "tensor(string)": object}
    arrays = {
        port.name: table[port.name].to_numpy().astype(kinds[port.type])
        for port in session.get_inputs()
    }
    return [
        {name: array[at : at + batch] for name, array in arrays.items()}
        for at in range(0, len(table), batch)
    ]


def one_row(model: lockstep.Model, session: onnxruntime.InferenceSession, table: pa.Table) -> None:
    rows, feeds = table.to_pylist(), feeds_of(session, table, 1)
    calls: dict[str, tuple[Callable[[Any], object], list[Any]]] = {
        "lockstep, a dict": (model.predict, rows),
        "ONNX Runtime": (lambda feed: session.run(None, feed), feeds),
    }
    print("one row: microseconds for a call, the median and the 99th percentile")
    for name, (call, inputs) in calls.items():
        times = []
        for each in inputs:
            start = time.perf_counter()
            call(each)
            times.append(1e6 * (time.perf_counter() - start))
        print(f"  {name:<18} {np.median(times):6.1f} {np.percentile(times, 99):6.1f}")


def many_rows(
    model: lockstep.Model, session: onnxruntime.InferenceSession, table: pa.Table, rounds: int
) -> None:
    frame = table.to_pandas()
    batched = [feeds_of(session, table, batch) for batch in BATCHES]

    def run(feeds: list[Any]) -> float:
        return seconds_of(lambda: [session.run(None, feed) for feed in feeds])

    theirs = session.run(None, batched[-1][0])[0]
    np.testing.assert_allclose(model.predict(table), theirs, rtol=1e-4, atol=1)
    timers: dict[str, Callable[[], float]] = {
        "lockstep, Arrow": lambda: seconds_of(lambda: model.predict(table)),
        "lockstep, pandas": lambda: seconds_of(lambda: model.predict(frame)),
        "ONNX Runtime": lambda: min(map(run, batched)),
    }
    seconds: dict[str, list[float]] = {name: [] for name in timers}
    for _ in range(rounds):
        for name, timer in timers.items():
            # ONNX Runtime's idle threads spin for a while, and would take a core.
            time.sleep(0.3)
            seconds[name].append(timer())
    print(f"{ROWS:,} rows: rows/s, and the ratio to ONNX Runtime")
    for name, times in seconds.items():
        ratio = statistics.median(seconds["ONNX Runtime"]) / statistics.median(times)
        print(f"  {name:<18} {summary([ROWS / each for each in times])} {ratio:6.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench-python", description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    rounds = parser.parse_args().rounds
    warnings.simplefilter("ignore", lockstep.LockstepWarning)
    os.environ["PATH"] = f"{BIN}:{os.environ['PATH']}"
    with tempfile.TemporaryDirectory() as scratch:
        path, job = Path(scratch, "model.safetensors"), SHARED / "jobs" / "housing.yaml"
        output_of(BIN / "lockstep", "train", job, "--state", Path(scratch, "state"), "-o", path)
        model = lockstep.load(path)
        model.export(path.with_suffix(".onnx"))
        session = onnxruntime.InferenceSession(path.with_suffix(".onnx"))
    table = pyarrow.csv.read_csv(SHARED / "data" / "housing" / "housing.csv").select(model.features)
    one_row(model, session, table)
    places = np.random.default_rng(0).integers(0, len(table), ROWS)
    many_rows(model, session, table.take(places).combine_chunks(), rounds)


if __name__ == "__main__":
    main()
