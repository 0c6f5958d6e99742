"""Machines on a network of their own, where fixed ports are free and nothing leads outside."""

import json
import subprocess
from pathlib import Path

from harness import BIN, do_without, wait_for
from outside_tools import attempt, run, tool


class Machine:
    """A network namespace. `enter` is the start of a command that runs there."""

    def __init__(self, network, address, *creator):
        self.network = network
        self.address = address
        holder = network.own([*creator, "sh", "-c", "echo && exec cat"], stdout=subprocess.PIPE)
        assert holder.stdout.readline(), "the namespace was not made"
        self.pid = holder.pid
        self.enter = [tool("nsenter"), f"--target={self.pid}", "--user", "--net"]
        self.enter += ["--preserve-credentials", tool("setpriv"), "--pdeathsig=KILL"]
        self.ip("link set lo up")

    def ip(self, *commands):
        run(*self.enter, tool("ip"), "-batch", "-", input="\n".join(commands))

    def start(self, name, *command, **options):
        with open(self.network.folder / f"{name}.log", "a") as log:
            return self.network.own([*self.enter, *command], stdout=log, stderr=log, **options)

    def get(self, url, *options):
        """The status and the body. The status is 0 if there is no answer."""
        curl = [tool("curl"), "--silent", "--noproxy", "*", "--write-out", "%{http_code}"]
        output = attempt(*self.enter, *curl, "--max-time", 30, *options, url).stdout
        return int(output[-3:]), output[:-3]

    def report(self, *arguments):
        return json.loads(run(*self.enter, BIN / "lockstep", *arguments, "--json"))


class Network:
    """Owns its processes, and prints their logs when it ends, for a failed test's report."""

    def __init__(self, folder):
        self.folder = folder
        self.processes = []
        self.machines = {}
        self.hosts_file = folder / "hosts"
        folder.mkdir()

    def __enter__(self):
        unshare = [tool("unshare"), "--user", "--map-root-user", "--net"]
        if attempt(*unshare, "true").returncode != 0:
            do_without("this test needs user namespaces")
        self.switch = Machine(self, "10.78.0.1", *unshare)
        self.switch.ip(
            "link add name switch type bridge",
            f"address add {self.switch.address}/24 dev switch",
            "link set switch up",
        )
        self.hosts_file.write_text("127.0.0.1 localhost\n")
        return self

    def __exit__(self, *_):
        for process in reversed(self.processes):
            with process:
                process.kill()
        for log in sorted(self.folder.glob("*.log")):
            print(f"--- {log.name}\n{log.read_text(errors='replace')[-8000:]}")

    def own(self, command, **options):
        # Those that hold a namespace end when their input closes, however the tests end.
        process = subprocess.Popen(list(map(str, command)), stdin=subprocess.PIPE, **options)
        self.processes.append(process)
        return process

    def add_machine(self, name):
        number = len(self.machines) + 2
        machine = Machine(self, f"10.78.0.{number}", *self.switch.enter, tool("unshare"), "--net")
        self.switch.ip(
            f"link add name port{number} type veth peer name eth0 netns {machine.pid}",
            f"link set port{number} master switch up",
        )
        machine.ip(f"address add {machine.address}/24 dev eth0", "link set eth0 up")
        self.machines[name] = machine
        self.add_name(name, machine.address)
        return machine

    def add_name(self, name, address):
        with open(self.hosts_file, "a") as file:
            file.write(f"{address} {name}\n")


def while_alive(process, condition):
    """Waits for a condition that the process brings about."""

    def holds():
        assert process.poll() is None, f"it exited with {process.returncode}"
        return condition()

    return wait_for(holds)


def only_child(process):
    return int(Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text())
