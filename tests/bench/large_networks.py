"""The workloads `bert` and `resnet` of compare.py. Lockstep trains the peers' PyTorch module."""

import argparse
import collections
import os
import runpy
import sys
import tempfile
from pathlib import Path

from measuring import BIN, ROOT, SHARED, Figures, output_of, print_figures

NAMES = ["bert", "resnet"]
PEERS = ["torch", "compile", "ddp", "keras", "jax"]
SCRIPT = SHARED / "bench" / "large.py"
STEPS = 8


def lockstep_rate(workload: str) -> float:
    """Like the peers' rate, it is that of the best of three windows after a warm-up."""
    import torch

    import lockstep

    peers = runpy.run_path(str(SCRIPT))
    module, loss, optimizer = peers["torch_model"](workload)
    (inputs,), labels = peers["data"](workload)
    x, y = (torch.from_numpy(each).flatten(0, 1) for each in (inputs, labels))
    with tempfile.TemporaryDirectory() as state:
        options = {"batch_size": peers["BATCH"][workload], "epochs": 4, "steps_per_epoch": STEPS}
        run = lockstep.fit(
            module, x, y, loss=loss, optimizer=optimizer, progress=False, state=state, **options
        )
        run.result()
        return max(epoch.rows_per_second for epoch in run.history[1:])


def measure(workload: str, options: argparse.Namespace) -> Figures:
    output_of(sys.executable, ROOT / "client/python/generate_stubs.py")
    ours = ["env", f"PYTHONPATH={ROOT / 'client/python/src'}", f"PATH={BIN}:{os.environ['PATH']}"]
    figures: Figures = collections.defaultdict(list)
    for _ in range(options.rounds):
        figures["lockstep"].append(
            float(output_of(*ours, sys.executable, Path(__file__), workload))
        )
        for peer in PEERS:
            rate = output_of(options.peer_python, SCRIPT, peer, workload, options.seconds)
            figures[peer].append(float(rate))
    return figures


def show(workload: str, figures: Figures) -> None:
    median = print_figures(workload, figures, decimals=1)
    best = max(PEERS, key=median.__getitem__)
    print(f"  {'lockstep / ' + best:<30} {median['lockstep'] / median[best]:>6.2f}", flush=True)


if __name__ == "__main__":
    print(lockstep_rate(sys.argv[1]))
