"""A command that waits for a state folder says so, and Ctrl-C ends it."""

import contextlib
import fcntl
import select
import signal
from pathlib import Path

import pytest
from harness import DEADLINE, lockstep, refusal, report, start


@contextlib.contextmanager
def holding(name):
    Path(".lockstep/journal").mkdir(parents=True, exist_ok=True)
    with Path(".lockstep", name).open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


@contextlib.contextmanager
def waiting(command, words):
    with start(*command) as process:
        try:
            assert select.select([process.stderr], [], [], DEADLINE)[0], "it waits in silence"
            line = process.stderr.readline()
            assert line.startswith("waiting for") and words in line
            yield process
        finally:
            process.kill()


def assert_ctrl_c_ends(process):
    process.send_signal(signal.SIGINT)
    assert process.wait(DEADLINE) == 1
    assert "interrupted while waiting" in process.stderr.read()


@pytest.mark.parametrize(
    ("command", "lock"),
    [
        (["train", "sold.yaml"], "turn"),
        (["train", "sold.yaml"], "lock"),
        (["resume", "run-1"], "turn"),
        (["cluster"], "turn"),
    ],
)
def test_a_wait_for_a_lock_names_it_and_ends_on_ctrl_c(command, lock):
    with holding(lock), waiting(command, f".lockstep/{lock}") as process:
        assert_ctrl_c_ends(process)


def test_so_does_that_of_a_command_which_only_reads():
    with holding("turn"), waiting(["runs"], ".lockstep/turn") as process:
        process.send_signal(signal.SIGINT)
        assert process.wait(DEADLINE) != 0


def test_the_command_goes_on_once_the_lock_is_free():
    with contextlib.ExitStack() as lock:
        lock.enter_context(holding("turn"))
        with waiting(["train", "sold.yaml"], ".lockstep/turn") as process:
            lock.close()
            process.communicate(timeout=DEADLINE)
            assert process.returncode == 0
    assert report("inspect", "run-1")["state"] == "succeeded"


def test_a_wait_for_a_slow_coordinator_names_it_and_ends_on_ctrl_c(monkeypatch):
    monkeypatch.setenv("LOCKSTEP_TEST_FAULT", "block@opening")
    with waiting(["train", "sold.yaml"], "the coordinator to start") as process:
        assert_ctrl_c_ends(process)


@pytest.mark.parametrize("command", [["train", "sold.yaml"], ["cluster"]])
@pytest.mark.parametrize("address", ["0.0.0.0:0", "localhost:http", "127.0.0.1:70000", "unix:web"])
def test_a_bad_dashboard_is_refused_before_the_folder_is_made(command, address):
    message = refusal(*command, "--dashboard", address)
    assert not Path(".lockstep").exists()
    assert "--dashboard: " in message


def test_a_dashboard_without_a_host_is_not_taken_for_a_job():
    assert "--dashboard: " in refusal("cluster", "--dashboard", "8080")
    lockstep("train", "--dashboard", "sold.yaml")
    assert "--dashboard: " in refusal("resume", "run-1", "--dashboard", "8080")
