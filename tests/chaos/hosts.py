"""A cluster whose workers each have a network namespace, inside the one that ./dev chaos made."""

import subprocess
import sys
import time
from pathlib import Path

from daemons import Cluster
from harness import wait_for

COORDINATOR_IP = "10.77.0.1"


def ip(arguments, inside=()):
    subprocess.run([*inside, "ip", *arguments.split()], check=True)


def set_up_network():
    links = subprocess.run(
        ["ip", "-o", "address"], capture_output=True, text=True, check=True
    ).stdout
    if links.strip():
        sys.exit(
            "this changes the network, so it runs only in the empty one that ./dev chaos makes"
        )
    ip("link set lo up")
    ip(f"address add {COORDINATOR_IP}/32 dev lo")
    Path("/proc/sys/net/ipv4/ip_forward").write_text("1")


class Host:
    """A namespace joined to the coordinator's by a cable that can be pulled."""

    count = 0

    def __init__(self):
        Host.count += 1
        self.cable = f"host{Host.count}"
        subnet = f"10.77.{Host.count}"
        # It ends when this process does, and its input closes.
        self.holder = subprocess.Popen(["unshare", "--net", "cat"], stdin=subprocess.PIPE)
        namespace = Path(f"/proc/{self.holder.pid}/ns/net")
        wait_for(lambda: namespace.readlink() != Path("/proc/self/ns/net").readlink())
        self.enter = ["nsenter", f"--net={namespace}"]
        ip(f"link add {self.cable} type veth peer name eth0 netns {self.holder.pid}")
        ip(f"address add {subnet}.1/24 dev {self.cable}")
        self.connect()
        ip(f"address add {subnet}.2/24 dev eth0", self.enter)
        ip("link set lo up", self.enter)
        ip("link set eth0 up", self.enter)
        ip(f"route add default via {subnet}.1", self.enter)

    def connect(self):
        ip(f"link set {self.cable} up")

    def shape(self, gigabits):
        """Limits the cable to that many Gbit/s each way."""
        bucket = f"root tbf rate {gigabits}gbit burst {128 * gigabits}kb latency 20ms"
        for inside, device in (((), self.cable), (self.enter, "eth0")):
            command = f"tc qdisc replace dev {device} {bucket}"
            subprocess.run([*inside, *command.split()], check=True)

    def cut_off(self):
        ip(f"link set {self.cable} down")


class HostedCluster(Cluster):
    def __init__(self, folder, workers):
        super().__init__(folder, f"{COORDINATOR_IP}:0", quiet=True)
        self.hosts = {f"w{i + 1}": Host() for i in range(workers)}

    def start_coordinator(self):
        super().start_coordinator("--insecure")

    def start_worker(self, name):
        flags = ["--coordinator", self.address, "--name", name, "--threads", 1, "--insecure"]
        self.workers[name] = self.spawn(
            "lockstep-worker", name, *flags, prefix=self.hosts[name].enter
        )

    def kill_worker(self, name):
        self.workers[name].kill()
        self.workers[name].wait()

    def moved_on(self):
        """A condition: some generation that begins from now on has finished a round."""
        logs = {
            path: path.stat().st_size
            for path in (self.folder / f"{name}.log" for name in self.hosts)
        }

        def has_moved():
            for path, start in logs.items():
                with path.open("rb") as log:
                    log.seek(start)
                    if b": training" in log.read():
                        return True
            return False

        return has_moved


def seconds_until(condition):
    start = time.monotonic()
    wait_for(condition)
    return time.monotonic() - start
