"""Times steps over shaped links, fits a model of a step to them, and projects it to 256 workers.

Each worker has one thread and a network namespace, whose link is limited to 1 or 10 Gbit/s each
way. docs/performance.md explains the model.
"""

import argparse
import contextlib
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
    """What one worker sends in a step."""

    early_bytes: int  # Of the gradient, which are ready during the backward pass.
    late_bytes: int  # And at its end.
    exchanges: int = 0  # Of batch statistics.
    tokens: int = 0  # Whose rows of BERT's table it lists.


def listed_bytes(tokens):
    """Of the table's rows that so many random tokens read."""
    return 4 * 384 * 30522 * -math.expm1(-tokens / 30522)


class Network(NamedTuple):
    hop: float  # Seconds for one small message.
    copy: float  # Seconds of a core, to send one byte and receive one.
    wire: float  # Seconds of the link for a byte.

    def seconds(self, step, computing, workers):
        levels, share = round(math.log2(workers)), 2 * (1 - 1 / workers)
        early = share * step.early_bytes
        late = share * step.late_bytes + sum(listed_bytes(step.tokens << i) for i in range(levels))
        # The backward pass is two thirds of the computing.
        return (
            computing
            + max(early * self.copy, early * self.wire - 2 / 3 * computing)
            + late * max(self.copy, self.wire)
            + levels * (step.exchanges + 2) * self.hop
        )


# With the number of steps in an epoch.
STEPS = {
    "lstm": (300, Step(0, 4 * 18_497)),
    "wide": (12, Step(0, 4 * 2_770_634)),
    "bert": (2, Step(4 * 10_676_000, 0, tokens=16 * 64)),
    "resnet": (3, Step(4 * 11_181_642, 0, exchanges=51)),
}
# Models that compute next to nothing, with no gradient to speak of and with one of 4 MB.
BARE = "[dense: {units: 1}]"
HEAVY = "[dense: {units: 1000}, dense: {units: 1000}, dense: {units: 1}]"
HEAVY_STEP = Step(0, 4 * 1_014_001)


class Timer(NamedTuple):
    cluster: Cluster
    jobs: dict[str, Path]

    def _step_seconds(self, name, workers, steps, batch, **keys):
        keys = sets(workers=workers, epochs=8, steps_per_epoch=steps, batch_size=batch, **keys)
        run = self.cluster.finish(self.cluster.submit(self.jobs[name], *keys))
        assert not run["incidents"], run["incidents"]
        return batch / statistics.median(epoch["rows_per_second"] for epoch in run["history"][1:])

    def workload(self, name):
        return self._step_seconds(name, 2, STEPS[name][0], WORKLOADS[name].batch)

    def model(self, model, workers=2):
        steps = 1000 if model == BARE else 10
        return self._step_seconds("mlp", workers, steps, workers, model=model, lanes=workers)


@contextlib.contextmanager
def workers_on(hosts, folder, jobs):
    with Cluster(folder, f"{COORDINATOR_IP}:0", quiet=True, flags=["--insecure"]) as cluster:
        for host in hosts:
            cluster.add_workers(1, "--insecure", prefix=host.enter)
        yield Timer(cluster, jobs)


def show(what, measured, expected):
    print(f"  {what:<20} {measured * 1e3:8.1f} ms, model {expected * 1e3:8.1f} ms", flush=True)


def check(network, timer, computing):
    """None of these steps went into the fit."""
    for name, (_, step) in STEPS.items():
        expected = network.seconds(step, computing[name], 2)
        show(f"{name} on 2 workers", timer.workload(name), expected)
    for workers in (4, 8):
        # Here the workers take turns on two cores.
        turns = (
            network._replace(wire=0).seconds(HEAVY_STEP, computing[HEAVY], workers) * workers / 2
        )
        expected = max(turns, network.seconds(HEAVY_STEP, computing[HEAVY], workers))
        show(f"4 MB on {workers} workers", timer.model(HEAVY, workers), expected)


def project(computing, networks):
    print("\nbert with 16 rows a worker, on each link: the step in ms, and its share computing")
    for workers in (2, 8, 32, 256):
        times = [network.seconds(STEPS["bert"][1], computing, workers) for network in networks]
        print(f"  {workers:>3}", *(f"{each * 1e3:8.0f} {computing / each:4.0%}" for each in times))


def main():
    argparse.ArgumentParser(prog="./dev bench-links", description=__doc__).parse_args()
    set_up_network()
    hosts = [Host() for _ in range(8)]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        jobs = {name: write_job(name, folder / name) for name in ["mlp", *STEPS]}
        with workers_on([hosts[0]] * 2, folder / "together", jobs) as timer:
            computing = {name: timer.workload(name) for name in STEPS}
            print("On one host:", *(f"{k} {v * 1e3:.1f} ms" for k, v in computing.items()))
            computing |= {model: timer.model(model) for model in (BARE, HEAVY)}
        with workers_on(hosts, folder / "apart", jobs) as timer:
            hop = timer.model(BARE) - computing[BARE]

            def byte_seconds():
                return (timer.model(HEAVY) - computing[HEAVY] - 2 * hop) / HEAVY_STEP.late_bytes

            copy = byte_seconds()
            print(f"With no limit: {hop * 1e6:.0f} µs a hop, {copy * 1e9:.2f} ns a byte")
            networks = []
            for gigabits in GIGABITS:
                for host in hosts:
                    host.shape(gigabits)
                byte = byte_seconds()
                print(f"\n{gigabits} Gbit/s: {byte * 1e9:.2f} ns a byte")
                networks.append(Network(hop, copy, byte))
                check(networks[-1], timer, computing)
    project(computing["bert"], networks)


if __name__ == "__main__":
    main()
