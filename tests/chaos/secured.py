"""Trains a job on a secured cluster of hosts that share no folder, and prints its digest."""

import os
import sys
from pathlib import Path

from daemons import Cluster
from harness import lockstep, sets, wait_for
from hosts import COORDINATOR_IP, Host, set_up_network

# A worker sees only its own keys here, and nothing where the data is.
APART = """
exec 3<keys/worker
mount -t tmpfs none "$1" && mount -t tmpfs none "$PWD" && cd "$PWD"
cp -r /proc/self/fd/3/. own && exec 3<&- && shift && exec "$@"
"""


def train(job):
    set_up_network()
    Path("/proc/sys/net/ipv4/ip_forward").write_text("1")
    lockstep("init-cluster", "keys", "--host", COORDINATOR_IP)
    os.environ["LOCKSTEP_CREDENTIALS"] = "keys"
    flags = ["--reduce", "workers"]
    with Cluster(Path("cluster"), f"{COORDINATOR_IP}:0", quiet=True, flags=flags) as cluster:
        hosts = [Host(), Host()]
        for host in hosts:
            hide = ["unshare", "--mount", "sh", "-ec", APART, "sh", job.parent.parent]
            cluster.add_worker("--credentials", "own", prefix=[*host.enter, *hide])
        wait_for(lambda: len(cluster.attached()) == 2)
        run = cluster.report("submit", job, *sets(workers=2), "--upload", "--wait")
    assert (len(run["workers"]), run["placement"]["reduce"], run["incidents"]) == (2, "workers", [])
    return run["digest"]


if __name__ == "__main__":
    print(train(Path(sys.argv[1]).resolve()))
