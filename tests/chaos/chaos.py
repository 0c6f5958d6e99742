"""Fails real daemons at random, checks every digest, and times the recovery.

A hang ends it with an error, as does a digest that differs or a figure that misses its target.
"""

import argparse
import json
import os
import random
import signal
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from harness import CLASSIFIER, ROOT, report, sales, sets, start, unbroken, wait_for, write_csv
from hosts import HostedCluster, seconds_until, set_up_network

SHARED_JOBS = ROOT.parent / "shared" / "jobs"
TABLE_JOB = [
    "table.yaml",
    *sets(epochs=40, batch_size=200, model__0__dense__units=64, checkpoint__every_seconds=0.1),
]
misses = []


def show(what, figure, met):
    print(f"{what:<58}{figure}{'' if met else '   MISSES ITS TARGET'}", flush=True)
    if not met:
        misses.append(what)


def show_times(what, times, limit, judged=statistics.median):
    show(
        what,
        f"median {statistics.median(times):.2f} s, most {max(times):.2f} s, of {len(times)}",
        judged(times) <= limit,
    )


def submit_and_wait(cluster, job):
    with open("client.json", "w") as output, open("client.log", "w") as log:
        return start(
            "submit",
            *job,
            "--wait",
            "--json",
            "--coordinator",
            cluster.address,
            stdout=output,
            stderr=log,
        )


class Storm:
    """Keeps one job running again and again, under a client that waits for it."""

    def __init__(self, cluster):
        self.cluster = cluster
        self.expected = unbroken(*TABLE_JOB)["digest"]
        self.digests = []
        self.client = None
        self.times = defaultdict(list)
        for name in cluster.hosts:
            cluster.start_worker(name)

    def run_has_ended(self):
        if self.client and self.client.poll() is not None:
            if self.client.returncode != 0:
                sys.exit(f"a run failed:\n{Path('client.log').read_text()[-2000:]}")
            self.digests.append(json.loads(Path("client.json").read_text())["digest"])
            self.client = None
        return self.client is None

    def settle(self):
        """Returns once every worker holds lanes and training is under way."""

        def settled():
            if self.run_has_ended():
                self.client = submit_and_wait(self.cluster, TABLE_JOB)
                wait_for(lambda: Path("client.log").read_text())
            run = self.cluster.report("inspect", "table")
            return (
                run["state"] == "running"
                and len(run["workers"]) == len(self.cluster.hosts)
                and run["loss"] is not None
            )

        wait_for(settled)

    def time_recovery(self, kind, moved):
        seconds = seconds_until(lambda: moved() or self.run_has_ended())
        if self.client:
            self.times[kind].append(seconds)

    def kill_worker(self):
        name = random.choice(list(self.cluster.hosts))
        moved = self.cluster.moved_on()
        self.cluster.kill_worker(name)
        self.time_recovery("worker", moved)
        self.cluster.start_worker(name)
        return 1

    def kill_coordinator(self):
        self.cluster.coordinator.kill()
        self.cluster.coordinator.wait()
        moved = self.cluster.moved_on()
        self.cluster.start_coordinator()
        self.time_recovery("coordinator", moved)
        return 1

    def kill_several(self):
        """So close together that later kills land in the recovery from earlier ones."""
        victims = random.sample([*self.cluster.hosts, "coordinator"], random.randint(2, 4))
        for name in victims:
            if name == "coordinator":
                self.cluster.restart_coordinator()
            else:
                self.cluster.kill_worker(name)
                self.cluster.start_worker(name)
            time.sleep(random.uniform(0, 0.12))
        return len(victims)

    def silence(self, kind):
        name = random.choice(list(self.cluster.hosts))
        worker, host = self.cluster.workers[name], self.cluster.hosts[name]
        moved = self.cluster.moved_on()
        worker.send_signal(signal.SIGSTOP) if kind == "freeze" else host.cut_off()
        self.time_recovery(kind, moved)
        worker.send_signal(signal.SIGCONT) if kind == "freeze" else host.connect()

    def flicker(self):
        host = random.choice(list(self.cluster.hosts.values()))
        host.cut_off()
        time.sleep(random.uniform(0, 1))
        host.connect()


def storm(options):
    with HostedCluster(Path("storm").resolve(), workers=3) as cluster:
        storm = Storm(cluster)
        kills = 0
        for part in range(1, options.silences + 1):
            while kills < options.kills * part // options.silences:
                storm.settle()
                kills += random.choice(
                    [
                        storm.kill_worker,
                        storm.kill_worker,
                        storm.kill_coordinator,
                        storm.kill_several,
                    ]
                )()
            for strike in (
                lambda: storm.silence("freeze"),
                lambda: storm.silence("partition"),
                storm.flicker,
            ):
                storm.settle()
                strike()
            print(f"{kills} kills so far", file=sys.stderr)
        wait_for(storm.run_has_ended)
    same = storm.digests.count(storm.expected)
    show(
        f"digests unchanged through {kills} kills, with no hang",
        f"{same} of {len(storm.digests)} runs",
        same == len(storm.digests),
    )
    show_times("training again after a worker's death", storm.times["worker"], 1)
    show_times("training again after the coordinator's return", storm.times["coordinator"], 1)
    show_times("training again after a freeze", storm.times["freeze"], 15, max)
    show_times("training again after a partition", storm.times["partition"], 15, max)


def throughput(options):
    """The digits job on two workers, of which one is killed and restarted every 15 s."""
    job = [SHARED_JOBS / "digits.yaml", *sets(workers=2)]
    with HostedCluster(Path("throughput").resolve(), workers=2) as cluster:
        for name in cluster.hosts:
            cluster.start_worker(name)
        probe = cluster.report("submit", *job, "--wait")
        job += sets(epochs=round(options.seconds * probe["rows_per_second"] / probe["rows"]))
        seconds, digests, recoveries = [], set(), []
        for period in (float("inf"), 15):
            began = time.monotonic()
            next_kill = began + period / 2
            client = submit_and_wait(cluster, job)
            while client.poll() is None:
                time.sleep(0.02)
                if time.monotonic() >= next_kill:
                    next_kill += period
                    name = random.choice(list(cluster.hosts))
                    moved = cluster.moved_on()
                    cluster.kill_worker(name)
                    cluster.start_worker(name)
                    recoveries.append(
                        seconds_until(lambda c=client, m=moved: m() or c.poll() is not None)
                    )
            seconds.append(time.monotonic() - began)
            digests.add(json.loads(Path("client.json").read_text())["digest"])
    share = seconds[0] / seconds[1]
    show(
        "digits: throughput with a kill every 15 s",
        f"{share:.1%} ({seconds[1]:.1f} s against {seconds[0]:.1f} s)",
        share >= 0.9 and len(digests) == 1,
    )
    show_times("digits: training again after a worker's death", recoveries, 1)


def checkpoints(_):
    """One checkpoint a minute is lost in the noise, so this times one every two steps."""
    seconds = defaultdict(list)
    for _ in range(3):
        for every in (10**6, 2):
            began = time.monotonic()
            run = report(
                "train",
                SHARED_JOBS / "digits-wide.yaml",
                "--fresh",
                *sets(epochs=2, checkpoint__every_steps=every),
            )
            seconds[every].append(time.monotonic() - began)
    each = (statistics.median(seconds[2]) - statistics.median(seconds[10**6])) / (run["steps"] // 2)
    show(
        "digits-wide: cost of a checkpoint a minute",
        f"{each / 60:.2%} ({each * 1000:.0f} ms each)",
        each / 60 < 0.02,
    )


def main():
    parts = {part.__name__: part for part in (storm, throughput, checkpoints)}
    parser = argparse.ArgumentParser(prog="./dev chaos", description=__doc__)
    parser.add_argument("parts", nargs="*", choices=list(parts), help="default: all")
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument("--silences", type=int, default=4, help="freezes, and as many partitions")
    parser.add_argument("--seconds", type=float, default=60, help="of each throughput run")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    random.seed(options.seed)
    set_up_network()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        write_csv("sales.csv", sales(20_000))
        Path("table.yaml").write_text(CLASSIFIER)
        for name in options.parts or parts:
            parts[name](options)
    sys.exit(f"missed: {', '.join(misses)}" if misses else 0)


if __name__ == "__main__":
    main()
