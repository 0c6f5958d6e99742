"""Times `lockstep predict` beside ONNX Runtime on the exported model, from Parquet to Parquet.

Lockstep's time is that of the whole command. The other's leaves out Python's start, its imports
and the loading of the model, and is the best of several batch sizes.
"""

import argparse
import collections
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import onnxruntime
import pyarrow as pa
import pyarrow.parquet as pq
from measuring import BIN, HERE, output_and_memory, output_of, summary
from workloads import write_rows

ROWS = {"mlp": 10_000_000, "cnn": 60_000}
BATCHES = {"mlp": [1024, 8192, 65536], "cnn": [16, 64, 256]}


def write_images(path: Path, rows: int) -> None:
    """In one column, since 784 inputs would slow ONNX Runtime down."""
    random = np.random.default_rng(0)
    pixels = pa.FixedSizeListArray.from_arrays(random.random(rows * 784, dtype=np.float32), 784)
    table = pa.table({"image": pixels, "label": random.integers(0, 10, rows)})
    pq.write_table(table, path, row_group_size=10_000)


def as_array(column: pa.Array) -> np.ndarray:
    if pa.types.is_fixed_size_list(column.type):
        return np.asarray(column.flatten()).reshape(len(column), -1)
    return np.asarray(column)


def run_onnx(
    session: onnxruntime.InferenceSession, folder: Path, batch: int
) -> tuple[float, float]:
    """The seconds in all, and those within ONNX Runtime."""
    names = [port.name for port in session.get_inputs()]
    kind = pa.string() if len(session.get_outputs()) > 1 else pa.float32()
    schema = pa.schema({"prediction": kind})
    within = 0.0
    start = time.perf_counter()
    with pq.ParquetWriter(folder / "theirs.parquet", schema, use_dictionary=False) as writer:
        file = pq.ParquetFile(folder / "large.parquet")
        for rows in file.iter_batches(batch * 16, columns=names):
            arrays = {name: as_array(rows[name]) for name in names}
            before = time.perf_counter()
            parts = [
                session.run(
                    ["prediction"], {name: x[at : at + batch] for name, x in arrays.items()}
                )[0]
                for at in range(0, len(rows), batch)
            ]
            within += time.perf_counter() - before
            writer.write(pa.table([np.concatenate(parts)], schema=schema))
    return time.perf_counter() - start, within


def measure(workload: str, folder: Path, rounds: int) -> None:
    small, large, model = folder / "rows.parquet", folder / "large.parquet", folder / "model"
    for path, rows in [(small, 1024), (large, ROWS[workload])]:
        write_images(path, rows) if workload == "cnn" else write_rows(workload, path, rows)
    job = [HERE / f"{workload}.yaml", f"--set=data.train={small}"]
    output_of(BIN / "lockstep", "train", *job, "--state", folder / "state", "-o", model)
    output_of(BIN / "lockstep", "export", model, "-o", folder / "model.onnx")
    session = onnxruntime.InferenceSession(folder / "model.onnx")

    seconds = collections.defaultdict(list)
    peak = 0.0
    for _ in range(rounds):
        start = time.perf_counter()
        output = ["--keep-none", "-o", folder / "ours.parquet"]
        peak = max(peak, output_and_memory(BIN / "lockstep", "predict", model, large, *output)[1])
        seconds["lockstep"].append(time.perf_counter() - start)
        whole, within = zip(
            *(run_onnx(session, folder, size) for size in BATCHES[workload]), strict=True
        )
        seconds["ONNX Runtime"].append(min(whole))
        seconds["its network alone"].append(min(within))
    print(f"\n{workload}: rows/s, and lockstep's ratio to that. Lockstep peaks at {peak:.0f} MiB")
    for name, times in seconds.items():
        ratio = statistics.median(times) / statistics.median(seconds["lockstep"])
        print(f"  {name:<18} {summary([ROWS[workload] / each for each in times])} {ratio:6.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench-predict", description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    for workload in ROWS:
        with tempfile.TemporaryDirectory() as folder:
            measure(workload, Path(folder), rounds)


if __name__ == "__main__":
    main()
