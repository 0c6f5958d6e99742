"""Times steps over shaped links, fits a model of a step to them, and projects it to 256 workers.

Each worker has one thread and a network namespace, whose link is limited to 1 or 10 Gbit/s each
way. docs/performance.md explains the model.
"""

import argparse
import math
import statistics
import tempfile
from pathlib import Path
from typing import NamedTuple

from daemons import Cluster
from harness import sets
from hosts import COORDINATOR_IP, Host, set_up_network
from workloads import WORKLOADS, write_job

GIGABITS = (1, 10)


class Step(NamedTuple):
    """What one worker does in a step."""

    computing: float  # Seconds, on its rows alone.
    early_bytes: int  # Of the gradient, which are ready during the backward pass.
    late_bytes: int = 0  # And at its end.
    exchanges: int = 0  # Of batch statistics.


class Network(NamedTuple):
    hop: float  # Seconds for one small message.
    byte: float  # And for each byte of a stream.

    def seconds(self, step, workers):
        levels, share = math.log2(workers), 2 * (1 - 1 / workers)
        # The backward pass is two thirds of the computing.
        early = max(share * step.early_bytes * self.byte - 2 / 3 * step.computing, 0)
        hops = levels * (step.exchanges + (2 if step.early_bytes + step.late_bytes else 1))
        return step.computing + early + share * step.late_bytes * self.byte + hops * self.hop


# The bytes of `bert`'s blocks and of its table of tokens, and those of a batch's rows of that.
BLOCKS, TABLE, LISTED = 4 * 10_676_000, 4 * 30522 * 384, 4 * 2048 * 384
STEPS = {
    "lstm": (300, Step(0, 0, 4 * 18_497)),
    "wide": (12, Step(0, 0, 4 * 2_770_634)),
    "bert": (2, Step(0, BLOCKS, LISTED // 2)),
    "resnet": (3, Step(0, 4 * 11_181_642, exchanges=51)),
}
# Jobs that compute next to nothing, with no gradient to speak of and with one of 4 MB.
BARE = "[dense: {units: 1}]"
HEAVY, HEAVY_BYTES = (
    "[dense: {units: 1000}, dense: {units: 1000}, dense: {units: 1}]",
    4 * 1_014_001,
)


def step_seconds(cluster, job, workers, steps, batch, **keys):
    keys = sets(workers=workers, epochs=4, steps_per_epoch=steps, batch_size=batch, **keys)
    run = cluster.finish(cluster.submit(job, *keys))
    assert not run["incidents"], run["incidents"]
    return batch / statistics.median(epoch["rows_per_second"] for epoch in run["history"][1:])


def fit(cluster, job, gigabits):
    """From two workers, which have a core each. More are shown beside the fit."""

    def timed(model, workers, steps):
        return step_seconds(cluster, job, workers, steps, workers, model=model, lanes=workers)

    alone = timed(HEAVY, 1, 100)
    seconds = {workers: timed(HEAVY, workers, 8 * gigabits // 2) for workers in (2, 4, 8)}
    hop = timed(BARE, 2, 1000) - timed(BARE, 1, 1000)
    network = Network(hop, (seconds[2] - alone - 2 * hop) / HEAVY_BYTES)
    print(f"\n{gigabits} Gbit/s: {hop * 1e6:.0f} µs a hop, {8e-9 / network.byte:.2f} Gbit/s in use")
    for workers in (4, 8):
        expected = network.seconds(Step(alone, 0, HEAVY_BYTES), workers)
        show(f"4 MB on {workers} workers", seconds[workers], expected)
    return network


def show(what, measured, expected):
    print(f"  {what:<20} {measured * 1e3:8.1f} ms, fit {expected * 1e3:8.1f} ms", flush=True)


def project(computing, networks):
    """Each worker has 32 rows, so the batch soon has most of the table's rows."""
    print(
        f"\nbert at {computing * 1e3:.0f} ms for 32 rows: the step in ms, and its share computing"
    )
    for workers in (2, 8, 32, 256):
        step = Step(computing, BLOCKS, min(TABLE, LISTED * workers // 2))
        times = [network.seconds(step, workers) for network in networks]
        print(f"  {workers:>3}", *(f"{each * 1e3:8.0f} {computing / each:4.0%}" for each in times))


def main():
    argparse.ArgumentParser(prog="./dev bench-links", description=__doc__).parse_args()
    set_up_network()
    hosts = [Host() for _ in range(8)]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        jobs = {name: write_job(name, folder / name) for name in ["mlp", *STEPS]}
        flags = ["--insecure"]
        with Cluster(folder / "cluster", f"{COORDINATOR_IP}:0", quiet=True, flags=flags) as cluster:
            for host in hosts:
                cluster.add_workers(1, *flags, prefix=host.enter)
            alone = {
                name: step_seconds(cluster, jobs[name], 1, steps, WORKLOADS[name].batch // 2)
                for name, (steps, _) in STEPS.items()
            }
            print("Alone on half a batch:", *(f"{k} {v * 1e3:.1f} ms" for k, v in alone.items()))
            networks = []
            for gigabits in GIGABITS:
                for host in hosts:
                    host.shape(gigabits)
                networks.append(fit(cluster, jobs["mlp"], gigabits))
                for name, (steps, step) in STEPS.items():
                    measured = step_seconds(cluster, jobs[name], 2, steps, WORKLOADS[name].batch)
                    expected = networks[-1].seconds(step._replace(computing=alone[name]), 2)
                    show(f"{name} on 2 workers", measured, expected)
    # Two threads take twice the rows in the same time.
    project(alone["bert"], networks)


if __name__ == "__main__":
    main()
