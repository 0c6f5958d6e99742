"""Measures lockstep and its peers in turn, and prints each target's ratio.

A rate is the best of three windows after a warm-up. Lockstep's windows are epochs of the real
`lockstep train`, with its daemons, shuffling and metrics. A peer's time only the training step.
"""

import argparse
import collections
import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

import clicks
import large_networks
from measuring import (
    HERE,
    ROOT,
    SHARED,
    WORKLOADS,
    Figures,
    output_and_memory,
    output_of,
    print_figures,
    summary,
    train,
    write_rows,
)

PEERS = ["torch", "keras", "jax"]
STREAMED_ROWS = 10_000_000


def fma_peak() -> float:
    flags = ["--benchmark_filter=FmaPeak", "--benchmark_format=json"]
    report = json.loads(output_of(ROOT / "build" / "tests" / "kernel_bench", *flags))
    return float(report["benchmarks"][0]["flops"])


def measure(workload: str, folder: Path, options: argparse.Namespace) -> Figures:
    job, data, large = HERE / f"{workload}.yaml", folder / "rows.parquet", folder / "large.parquet"
    write_rows(workload, data)
    if workload == "mlp":
        write_rows(workload, large, STREAMED_ROWS)

    def steady(steps: int, flags: list[str]) -> tuple[float, float]:
        keys = [f"data.train={data}", "epochs=4", f"steps_per_epoch={steps}"]
        rates, mib = train(job, *flags, *(f"--set={key}" for key in keys))
        return max(rates[1:]), mib

    setups = {
        "lockstep": [],
        "1 x 1 thread": ["--threads=1"],
        "2 x 1 thread": ["--threads=1", "--workers=2"],
    }
    window = options.seconds / 3 / WORKLOADS[workload].batch
    steps = {name: max(10, round(steady(10, flags)[0] * window)) for name, flags in setups.items()}
    figures: Figures = collections.defaultdict(list)
    for _ in range(options.rounds):
        figures["FMA peak, GFLOP/s"].append(fma_peak() / 1e9)
        for name, flags in setups.items():
            rate, mib = steady(steps[name], flags)
            figures[name].append(rate)
            if name == "lockstep":
                figures["lockstep, MiB"].append(mib)
        if workload == "mlp":
            keys = [f"--set=data.train={large}", "--set=data.stream=true"]
            figures["streamed, first pass"].append(train(job, *keys)[0][0])
        for peer in [*PEERS, "ddp"]:
            script = [options.peer_python, SHARED / "bench" / "peer.py"]
            printed, mib = output_and_memory(*script, peer, workload, options.seconds)
            figures[peer].append(float(printed))
            if peer == "torch":
                figures["torch, MiB"].append(mib)
    return figures


def show(workload: str, figures: Figures) -> float:
    """Returns the ratio to the best peer."""
    median = print_figures(workload, figures)
    best = max(PEERS, key=median.__getitem__)
    pairs = [
        ("lockstep", best),
        ("streamed, first pass", best),
        ("2 x 1 thread", "ddp"),
        ("2 x 1 thread", "1 x 1 thread"),
        ("lockstep, MiB", "torch, MiB"),
    ]
    for ours, other in pairs:
        if ours in median:
            print(f"  {ours + ' / ' + other:<30} {median[ours] / median[other]:>6.2f}")
    used = median["lockstep"] * WORKLOADS[workload].operations() / 1e9
    print(f"  {'share of the FMA peak':<30} {used / median['FMA peak, GFLOP/s']:>6.0%}", flush=True)
    return median["lockstep"] / median[best]


# For a shared job: the peer, its script, and what the script reads and writes.
WHOLE_RUNS = {
    "housing": ("keras", "housing_keras.py", "housing/housing.csv", "m.keras"),
    "banking-tuned": ("Trainer", "banking_trainer.py", "banking77", "saved"),
}


def compare_whole_runs(job: str, folder: Path, options: argparse.Namespace) -> None:
    peer, script, data, output = WHOLE_RUNS[job]
    command = [options.peer_python, HERE / script, SHARED / "data" / data, folder / output]
    ours, theirs = [], []
    for _ in range(options.rounds):
        start = time.perf_counter()
        our_epochs = len(train(SHARED / "jobs" / f"{job}.yaml")[0])
        ours.append(time.perf_counter() - start)
        start = time.perf_counter()
        their_result = output_of(*command).splitlines()[-1]
        theirs.append(time.perf_counter() - start)
    print(f"\n{job}, in seconds from the start to a saved file")
    print(f"  {'lockstep':<22} {summary(ours, 2)}  {our_epochs} epochs")
    print(f"  {peer:<22} {summary(theirs, 2)}  {their_result}")
    ratio = statistics.median(theirs) / statistics.median(ours)
    print(f"  {peer + ' / lockstep':<30} {ratio:>6.2f}")


def main() -> None:
    known = [*WORKLOADS, "clicks", *large_networks.NAMES, *WHOLE_RUNS]
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("workloads", nargs="*", help=f"default: {' '.join(known)}")
    parser.add_argument("--peer-python", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=4, help="of each measurement")
    options = parser.parse_args()
    if unknown := set(options.workloads) - set(known):
        parser.error(f"unknown workload {min(unknown)}; choose from {', '.join(known)}")
    if not SHARED.is_dir():
        sys.exit(f"{SHARED} is absent; it defines the peers' side of this benchmark")

    print(f"Rows/s unless said: the median of {options.rounds} rounds, and half their range")
    ratios = []
    for workload in options.workloads or known:
        with tempfile.TemporaryDirectory() as folder:
            if workload in WHOLE_RUNS:
                compare_whole_runs(workload, Path(folder), options)
            elif workload in large_networks.NAMES:
                large_networks.show(workload, large_networks.measure(workload, options))
            elif workload == "clicks":
                clicks.show(clicks.measure(Path(folder), options))
            else:
                ratios.append(show(workload, measure(workload, Path(folder), options)))
    if len(ratios) > 1:
        print(
            f"\nlockstep / the best peer: {statistics.geometric_mean(ratios):.2f}, geometric mean"
        )


if __name__ == "__main__":
    main()
