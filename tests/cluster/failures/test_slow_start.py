"""What systemd and a kubelet see of a daemon that is slow to start."""

import contextlib
import os
import re
import signal
import socket

import pytest
from daemons import Cluster
from harness import DEADLINE, ROOT, wait_for
from object_store import free_ports
from web import request


@pytest.fixture
def daemons(folder):
    cluster = Cluster(folder / "cluster")
    yield cluster
    cluster.__exit__(None)


@contextlib.contextmanager
def service_manager(name):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(f"\0lockstep-test-{os.getpid()}-{name}")
        manager.settimeout(DEADLINE)
        yield manager


def start_coordinator(daemons, name, fault, *flags, **variables):
    """It gets as far as reading its journal."""
    flags = ["--listen", "127.0.0.1:0", "--state", name, *flags]
    variables["LOCKSTEP_TEST_FAULT"] = f"{fault}@opening"
    process = daemons.spawn("lockstep-coordinator", name, *flags, **variables)
    wait_for(lambda: "test fault" in (daemons.folder / f"{name}.log").read_text())
    return process


def notifying(manager):
    return {"NOTIFY_SOCKET": "@" + manager.getsockname()[1:].decode()}


def unread(manager):
    messages = []
    manager.setblocking(False)
    with contextlib.suppress(BlockingIOError):
        while True:
            messages.append(manager.recv(4096))
    return messages


def test_a_start_gets_more_time_while_it_works_but_not_while_it_is_stuck(daemons):
    unit = (ROOT / "deploy/systemd/lockstep-coordinator.service").read_text()
    seconds = re.search(r"^TimeoutStartSec=(\d+)$", unit, re.MULTILINE)[1]
    extension = f"EXTEND_TIMEOUT_USEC={seconds}000000".encode()
    with service_manager("stuck") as of_stuck, service_manager("slow") as of_slow:
        start_coordinator(daemons, "stuck", "block", **notifying(of_stuck))
        unread(of_stuck)
        slow = start_coordinator(daemons, "slow", "spin", **notifying(of_slow))
        assert [of_slow.recv(4096) for _ in range(4)] == [extension] * 4
        # One may be for what it did just before it stuck.
        assert unread(of_stuck) in ([], [extension])
        slow.send_signal(signal.SIGUSR1)
        wait_for(lambda: of_slow.recv(4096) == b"READY=1")


def test_a_worker_has_started_before_it_finds_its_coordinator(daemons):
    with service_manager("worker") as manager:
        daemons.add_worker(address=f"127.0.0.1:{free_ports(1)[0]}", **notifying(manager))
        assert manager.recv(4096).startswith(b"EXTEND_TIMEOUT_USEC=")
        wait_for(lambda: manager.recv(4096) == b"READY=1")


def test_a_coordinator_that_reads_its_journal_is_alive_but_not_ready(daemons):
    address = f"127.0.0.1:{free_ports(1)[0]}"
    slow = start_coordinator(daemons, "slow", "spin", "--dashboard", address, "--insecure")

    def statuses():
        paths = ("healthz", "readyz", "metrics", "api/runs")
        return [request(f"http://{address}/{path}").status for path in paths]

    assert statuses() == [200, 503, 503, 503]
    slow.send_signal(signal.SIGUSR1)
    wait_for(lambda: statuses() == [200] * 4)
