"""The workload `clicks` of compare.py: 26 embedding tables under a small network."""

import argparse
import collections
import runpy
import string
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from measuring import HERE, SHARED, Figures, output_of, print_figures, train

PEERS = ["torch", "compile", "keras", "jax"]
SCRIPT = SHARED / "bench" / "large.py"
BATCH, ENTRIES = 2048, 100_000


def write_rows(path: Path, entries: int) -> None:
    """The peers' own rows, with ids below `entries`."""
    data = runpy.run_path(str(SCRIPT))["data"]
    data.__globals__["ENTRIES"] = entries
    (numbers, ids), labels = data("clicks")
    columns = dict(zip(string.ascii_lowercase, ids.reshape(labels.size, -1).T, strict=True))
    columns["numbers"] = pa.FixedSizeListArray.from_arrays(numbers.ravel(), numbers.shape[-1])
    pq.write_table(pa.table(columns | {"label": labels.ravel().astype(np.int8)}), path)


def measure(folder: Path, options: argparse.Namespace) -> Figures:
    def steady(steps: int, entries: int, *flags: str) -> float:
        keys = [f"data.train={folder / f'{entries}.parquet'}", f"steps_per_epoch={steps}"]
        keys += ["epochs=4", f"data.inputs.ids.ids.hash_buckets={entries}"]
        return max(train(HERE / "clicks.yaml", *flags, *(f"--set={key}" for key in keys))[0][1:])

    for entries in (ENTRIES, 10 * ENTRIES):
        write_rows(folder / f"{entries}.parquet", entries)
    steps = round(steady(10, ENTRIES) * options.seconds / 3 / BATCH)
    figures: Figures = collections.defaultdict(list)
    for _ in range(options.rounds):
        figures["lockstep"].append(steady(steps, ENTRIES))
        figures["10 x the table rows"].append(steady(steps, 10 * ENTRIES))
        figures["2 x 1 thread"].append(steady(steps, ENTRIES, "--threads=1", "--workers=2"))
        for peer in [*PEERS, "ddp"]:
            rate = output_of(options.peer_python, SCRIPT, peer, "clicks", options.seconds)
            figures[peer].append(float(rate))
    return figures


def show(figures: Figures) -> None:
    median = print_figures("clicks", figures)
    best = max([*PEERS, "ddp"], key=median.__getitem__)
    for ours, other in [("lockstep", best), ("2 x 1 thread", "ddp")]:
        print(f"  {ours + ' / ' + other:<30} {median[ours] / median[other]:>6.2f}")
    longer = median["lockstep"] / median["10 x the table rows"] - 1
    print(f"  {'a step with 10 x the rows':<30} {longer:>+6.0%}", flush=True)
