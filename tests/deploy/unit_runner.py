"""Starts a unit's command as systemd would, in as far as that needs no systemd."""

import contextlib
import os
import queue
import re
import shlex
import signal
import socket
import threading
from collections import defaultdict
from pathlib import Path

from bare_root import ENVIRONMENT, BareRoot
from harness import lockstep, wait_for
from lab_network import only_child, while_alive


def read_unit(text):
    """Each key with all its values."""
    settings = defaultdict(list)
    for key, value in re.findall(r"^(\w+)=(.*)$", text.replace("\\\n", " "), re.MULTILINE):
        settings[key].append(value)
    return settings


def expand(command, variables):
    """${NAME} stays one word, and $NAME is split into any number."""
    words = []
    for word in shlex.split(command):
        if re.fullmatch(r"\$\w+", word):
            words += shlex.split(variables.get(word[1:], ""))
        else:
            words.append(re.sub(r"\$\{(\w+)\}", lambda name: variables[name[1]], word))
    return words


def set_up_etc(**files):
    """Makes the folder that stands for /etc/lockstep, for a coordinator on the machine `head`."""
    lockstep("init-cluster", "etc", "--host", "head")
    for name, text in files.items():
        Path("etc", f"{name}.env").write_text(text)


def in_etc(path):
    return Path("etc") / Path(path).relative_to("/etc/lockstep")


class Service:
    """A unit of a package that was unpacked in /usr/local."""

    def __init__(self, package, network, host, name, mounts=(), watchdog_seconds=None):
        instance = name.partition("@")[2]
        file = package.folder / "lib/systemd/system" / f"{name.removesuffix(instance)}.service"
        self.unit = read_unit(file.read_text().replace("%i", instance).replace("%H", host))
        self.name = f"{host}-{name}"
        self.machine = network.machines.get(host) or network.add_machine(host)
        self.root = BareRoot(network)
        self.root.mount(package.folder, "/usr/local")
        for source, path in mounts:
            self.root.mount(source, path)
        self.variables = dict(ENVIRONMENT)
        self.make_folders()
        self.read_environment()
        self.listen(watchdog_seconds or int(self.unit["WatchdogSec"][0]))

    def make_folders(self):
        for path in ("/tmp", "/var/tmp"):
            self.root.mount_empty(path)
        for kind, parent in (("State", "/var/lib"), ("Cache", "/var/cache")):
            for name in self.unit[f"{kind}Directory"]:
                # DynamicUser puts a link there.
                self.root.mount_empty(f"{parent}/private/{name}")
                self.root.place_for(f"{parent}/{name}").symlink_to(f"private/{name}")
                self.variables[f"{kind.upper()}_DIRECTORY"] = f"{parent}/{name}"
        credentials = self.variables["CREDENTIALS_DIRECTORY"] = "/run/credentials/unit"
        for name, source in (line.split(":") for line in self.unit["LoadCredential"]):
            self.root.place_for(f"{credentials}/{name}").write_bytes(in_etc(source).read_bytes())

    def read_environment(self):
        assignments = [word for line in self.unit["Environment"] for word in shlex.split(line)]
        for path in self.unit["EnvironmentFile"]:
            file = in_etc(path.removeprefix("-"))
            if file.exists() or not path.startswith("-"):
                assignments += file.read_text().splitlines()
        self.variables.update(assignment.split("=", 1) for assignment in assignments)

    def listen(self, watchdog_seconds):
        assert self.unit["Type"] == ["notify"]
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        # The whole path could be too long for a socket.
        self.socket.bind(os.path.relpath(self.root.mount_empty("/run/systemd") / "notify"))
        self.messages = queue.SimpleQueue()
        # A socket that is not read holds ten messages, and drops the rest.
        threading.Thread(target=self.receive, daemon=True).start()
        self.variables["NOTIFY_SOCKET"] = "/run/systemd/notify"
        self.variables["WATCHDOG_USEC"] = str(int(watchdog_seconds * 1e6))

    def start(self):
        (command,) = self.unit["ExecStart"]
        words = self.root.command(*expand(command, self.variables))
        self.process = self.machine.start(self.name, *words, env=self.variables)
        self.wait_for("READY=1")
        return self

    def receive(self):
        while True:
            for message in self.socket.recv(4096).decode().splitlines():
                self.messages.put(message)

    def has_said(self, message):
        with contextlib.suppress(queue.Empty):
            return message in iter(self.messages.get_nowait, None)

    def wait_for(self, message):
        while_alive(self.process, lambda: self.has_said(message))

    def stop(self):
        os.kill(only_child(self.process), signal.SIGTERM)
        wait_for(lambda: self.has_said("STOPPING=1"))
        return self.process.wait(int(self.unit["TimeoutStopSec"][0]))
