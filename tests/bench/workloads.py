"""The seven workloads of the benchmarks, as jobs on the peers' own networks and rows."""

import os
import runpy
import shutil
import string
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from measuring import BIN, HERE, ROOT, SHARED, output_of


class Workload(NamedTuple):
    batch: int
    # A row's multiply-adds going forward, and those of them whose inputs need no gradient.
    products: int
    first_products: int
    features: int = 0  # For a small one.
    classes: int = 0  # 0 for a regression.

    def operations(self) -> int:
        """A row's floating-point operations in products, going forward and back."""
        return 2 * (3 * self.products - self.first_products)

    def script(self) -> Path:
        return SHARED / "bench" / ("peer.py" if self.features else "large.py")


CONVOLUTION = 26 * 26 * 9 * 32
BERT_BLOCK = 64 * (12 * 384 * 384 + 2 * 64 * 384)
# At 96 pixels a full 3 x 3 convolution costs the same in each of ResNet-18's four stages. One with
# a stride costs half of that, and its shortcut an eighteenth.
RESNET_STEM, RESNET_LAYER = 48 * 48 * 147 * 64, 24 * 24 * 576 * 64
RESNET = RESNET_STEM + 13 * RESNET_LAYER + 3 * (RESNET_LAYER // 2 + RESNET_LAYER // 18)
WORKLOADS = {
    "mlp": Workload(1024, 11 * 32 + 32 * 16 + 16, 11 * 32, 11),
    "cnn": Workload(128, CONVOLUTION + 5408 * 64 + 64 * 10, CONVOLUTION, 784, 10),
    "wide": Workload(128, CONVOLUTION + 21632 * 128 + 128 * 10, CONVOLUTION, 784, 10),
    "lstm": Workload(128, 48 * 71 * 256 + 64, 48 * 7 * 256, 48 * 7),
    "clicks": Workload(2048, 13 * 64 + 64 * 16 + 432 * 256 + 256 * 128 + 128, 13 * 64),
    "bert": Workload(32, 6 * BERT_BLOCK, 0),
    "resnet": Workload(32, RESNET, RESNET_STEM),
}
TABLE_ROWS = 100_000


def write_rows(workload: str, path: Path, rows: int = 0) -> None:
    """By default as many as the peers have. Row groups are pyarrow's usual 2^20 rows."""
    batch, _, _, features, classes = WORKLOADS[workload]
    rows = rows or 32 * batch
    random = np.random.default_rng(0)
    columns = {f"x{i}": random.random(rows, dtype=np.float32) for i in range(features)}
    label = random.integers(0, classes, rows) if classes else random.random(rows, dtype=np.float32)
    pq.write_table(pa.table({**columns, "label": label}), path)


def write_clicks(path: Path, table_rows: int = TABLE_ROWS) -> None:
    data = runpy.run_path(str(WORKLOADS["clicks"].script()))["data"]
    data.__globals__["ENTRIES"] = table_rows
    (numbers, ids), labels = data("clicks")
    columns = dict(zip(string.ascii_lowercase, ids.reshape(labels.size, -1).T, strict=True))
    columns["numbers"] = pa.FixedSizeListArray.from_arrays(numbers.ravel(), numbers.shape[-1])
    pq.write_table(pa.table(columns | {"label": labels.ravel().astype(np.int8)}), path)


def save_module(workload: str, folder: Path) -> None:
    import torch

    import lockstep

    peers = runpy.run_path(str(WORKLOADS[workload].script()))
    module, loss, optimizer = peers["torch_model"](workload)
    (inputs,), labels = peers["data"](workload)
    x, y = (torch.from_numpy(each).flatten(0, 1) for each in (inputs, labels))
    batch = WORKLOADS[workload].batch
    lockstep.job(module, x, y, loss=loss, optimizer=optimizer, batch_size=batch).save(folder)


def write_job(workload: str, folder: Path) -> Path:
    """Writes the job and all that it reads into `folder`, and returns the job's file."""
    folder.mkdir(parents=True, exist_ok=True)
    if not (HERE / f"{workload}.yaml").exists():
        # In another process, so that PyTorch's threads do not stay.
        output_of(sys.executable, ROOT / "client/python/generate_stubs.py")
        paths = [f"PYTHONPATH={ROOT / 'client/python/src'}", f"PATH={BIN}:{os.environ['PATH']}"]
        output_of("env", *paths, sys.executable, Path(__file__), workload, folder)
        return folder / "job.yaml"
    if workload == "clicks":
        write_clicks(folder / "rows.parquet")
    else:
        write_rows(workload, folder / "rows.parquet")
    return Path(shutil.copy(HERE / f"{workload}.yaml", folder / "job.yaml"))


if __name__ == "__main__":
    save_module(sys.argv[1], Path(sys.argv[2]))
