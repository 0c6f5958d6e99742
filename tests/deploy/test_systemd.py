import os
import re
import shutil

import pytest
from harness import BIN, ROOT, assert_same_result, unbroken, wait_for
from outside_tools import attempt, run, tool
from unit_runner import Service, set_up_etc

UNITS = ["lockstep-coordinator.service", "lockstep-worker@1.service"]
CLIENT = ["--coordinator", "localhost:7070", "--credentials", "etc/client"]


def analyze(network, *arguments):
    """With the programs in /usr/local/bin, where systemd looks for them."""
    script = 'mount --bind "$0" /usr/local/bin && exec "$@"'
    command = [tool("unshare"), "--mount", "sh", "-c", script, BIN, tool("systemd-analyze")]
    return attempt(*network.switch.enter, *command, *arguments)


@pytest.fixture
def units(folder):
    return shutil.copytree(ROOT / "deploy" / "systemd", folder / "units")


@pytest.mark.parametrize("unit", UNITS)
def test_systemd_finds_no_fault(network, units, unit):
    verify = ["verify", "--recursive-errors=no", units / unit]
    done = analyze(network, *verify)
    assert (done.returncode, done.stdout + done.stderr) == (0, "")

    file = units / unit.replace("@1", "@")
    file.write_text(file.read_text().replace("WatchdogSec", "WatchdogSeconds"))
    assert analyze(network, *verify).returncode != 0


@pytest.mark.parametrize("unit", UNITS)
def test_the_units_are_hardened(units, unit):
    report = run(tool("systemd-analyze"), "security", "--offline=true", units / unit)
    assert float(re.search(r"Overall exposure level for \S+: ([\d.]+)", report)[1]) <= 2.0, report


def test_the_units_commands_make_a_cluster(package, network):
    os.mkdir("data")
    shutil.copy("sales.csv", "data")
    set_up_etc(
        coordinator="OPTIONS=--all-workers --expire-days 30",
        worker="LOCKSTEP_COORDINATOR=head:7070\nOPTIONS=--threads 1 --data-root /srv/data",
        **{"worker-2": "METRICS=0.0.0.0:7074"},
    )
    options = {"mounts": [("data", "/srv/data")], "watchdog_seconds": 1}
    coordinator = Service(package, network, "head", "lockstep-coordinator", watchdog_seconds=1)
    # These are ready before their coordinator is there.
    workers = [
        Service(package, network, "node1", f"lockstep-worker@{instance}", **options).start()
        for instance in (1, 2)
    ]
    head = coordinator.start().machine
    for service in (coordinator, *workers):
        service.wait_for("WATCHDOG=1")
        service.wait_for("WATCHDOG=1")

    def attached():
        return {worker["name"] for worker in head.report("workers", *CLIENT)["workers"]}

    wait_for(lambda: attached() == {"node1-1", "node1-2"})
    expected = unbroken("sold.yaml")
    job = ["sold.yaml", "--set=data.train=/srv/data/sales.csv"]
    assert_same_result(head.report("submit", *job, "--wait", *CLIENT), expected)

    assert [service.stop() for service in (*workers, coordinator)] == [0, 0, 0]
    coordinator.start()
    assert_same_result(head.report("inspect", "run-1", *CLIENT), expected)


def test_one_machine_needs_no_settings(package, network):
    set_up_etc()
    head = Service(package, network, "head", "lockstep-coordinator").start().machine
    Service(package, network, "head", "lockstep-worker@1").start()
    trained = head.report("submit", "sold.yaml", "--upload", "--wait", *CLIENT)
    assert_same_result(trained, unbroken("sold.yaml"))
