"""Times a job on two one-thread workers, at each pinned count and at the coordinator's choice.

In one case a worker shares its core with three busy loops. In the other, all that passes between a
worker's network namespace and the coordinator's is delayed by 10 ms each way, and the coordinator
adds up the gradients.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from daemons import Cluster
from harness import sets
from hosts import COORDINATOR_IP, Host, set_up_network
from measuring import HERE
from workloads import write_rows


def add_workers(cluster, case, hosts):
    address = cluster.slow_address(0.01) if case == "delayed" else None
    for host, core in zip(hosts, sorted(os.sched_getaffinity(0))[:2], strict=True):
        on_core = ["taskset", "--cpu-list", str(core)]
        cluster.add_workers(1, address=address, prefix=[*host.enter, *on_core])
    for _ in range(3 if case == "slowed" else 0):
        cluster.processes.append(
            subprocess.Popen([*on_core, sys.executable, "-c", "while True: 0"])
        )


def compare(case, hosts, folder, options):
    keys = sets(data__train=folder / "rows.parquet", steps_per_epoch=options.steps)
    choices = {"1": sets(workers=1), "2": sets(workers=2), "own": []}
    seconds = {choice: [] for choice in choices}
    flags = ["--insecure", "--reduce", "coordinator" if case == "delayed" else "auto"]
    with Cluster(folder / case, f"{COORDINATOR_IP}:0", quiet=True, flags=flags) as cluster:
        add_workers(cluster, case, hosts)
        for choice in [*choices] * options.rounds:
            # A pinned count that took twice as long as the other is not the best one.
            if choice == "2" and seconds["2"] and min(seconds["2"]) > 2 * min(seconds["1"]):
                continue
            start = time.monotonic()
            run = cluster.finish(cluster.submit(HERE / "lstm.yaml", *keys, *choices[choice]))
            seconds[choice].append(time.monotonic() - start)
            lanes = [worker["lanes"] for worker in run["workers"]]
            print(f"{case:<8} {choice:<4} {seconds[choice][-1]:6.1f} s  lanes {lanes}", flush=True)
    one, two, own = map(statistics.median, seconds.values())
    print(f"{case:<8} own / best pinned, of the medians: {own / min(one, two):.2f}")


def main():
    parser = argparse.ArgumentParser(prog="./dev bench-placement", description=__doc__)
    parser.add_argument("--steps", type=int, default=2500)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    set_up_network()
    hosts = [Host(), Host()]
    with tempfile.TemporaryDirectory() as folder:
        write_rows("lstm", Path(folder) / "rows.parquet")
        for case in ("slowed", "delayed"):
            compare(case, hosts, Path(folder), options)


if __name__ == "__main__":
    main()
