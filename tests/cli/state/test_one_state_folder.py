"""Several commands at once on one state folder."""

import contextlib
import json
import os
import signal
import socket
import threading
from pathlib import Path

import pytest
from harness import children, lockstep, read_until, report, sets, start, wait_for


@contextlib.contextmanager
def running(*arguments):
    with start(*arguments) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.fixture
def train():
    with running("train", "sold.yaml", *sets(epochs=10**5, checkpoint__every_steps=1)) as process:
        read_until(process, "epoch 2/")
        yield process


@pytest.fixture
def busy_log():
    """Something adds to the coordinator's log all the time."""
    log = Path(".lockstep/logs/coordinator.log")
    log.parent.mkdir(parents=True, exist_ok=True)
    done = threading.Event()

    def write():
        with log.open("ab", buffering=0) as file:
            while not done.wait(0.0001):
                file.write(b"a line\n")

    writer = threading.Thread(target=write)
    writer.start()
    yield
    done.set()
    writer.join()


def holds_a_lock(process, name):
    for descriptor in Path(f"/proc/{process.pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            if descriptor.readlink().name == name:
                return "FLOCK" in Path(f"/proc/{process.pid}/fdinfo/{descriptor.name}").read_text()
    return False


def test_commands_on_one_state_folder_take_turns():
    report("train", "sold.yaml")
    commands = [start("runs") for _ in range(4)] + [start("train", "price.yaml")]
    errors = [command.communicate()[1] for command in commands]
    assert [command.returncode for command in commands] == [0] * 5, errors


@pytest.mark.parametrize("command", [["watch"], ["resume", "--wait"]])
def test_a_follower_outlasts_the_coordinator_but_not_the_train(train, command):
    with running(*command, "sold") as follower:
        read_until(follower, "training")
        os.kill(children(train)[0], signal.SIGKILL)
        read_until(train, "the coordinator is back")
        read_until(follower, "the coordinator is back")
        train.kill()
        assert "nothing is training run-1" in follower.communicate()[1]


def test_a_watch_of_a_paused_run_does_not_keep_its_train(train):
    with running("watch", "sold") as watch:
        read_until(watch, "training")
        assert holds_a_lock(watch, "guests")
        train.send_signal(signal.SIGSTOP)
        lockstep("pause", "sold")
        wait_for(lambda: not holds_a_lock(watch, "guests"))
        assert watch.poll() is None


def test_a_busy_log_does_not_hide_who_has_the_folder(train, busy_log):
    assert report("inspect", "sold")["state"] == "running"
    assert "another coordinator is using" in lockstep("train", "price.yaml", code=1).stderr


def test_a_calling_program_gets_the_kind_of_an_error_as_json(train):
    def error_kind(*command):
        plain = lockstep(*command, code=1).stderr
        first, rest = lockstep(*command, code=1, LOCKSTEP_JSON_ERRORS="1").stderr.split("\n", 1)
        assert plain.startswith("error: ")
        assert rest.startswith("error: ")
        return json.loads(first)["error_kind"]

    assert error_kind("cluster") == "folder_in_use"
    assert error_kind("runs", "--coordinator", "unix:no-such-socket") == "no_coordinator"


def test_a_busy_log_does_not_hide_why_a_daemon_ended(busy_log):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        with start("train", "sold.yaml", "--dashboard", address) as process:
            errors = process.communicate()[1]
    assert process.returncode != 0
    assert f"cannot listen on {address}" in errors


def test_a_train_keeps_its_coordinator_until_other_commands_are_done(train):
    coordinator = children(train)[0]
    os.kill(coordinator, signal.SIGSTOP)
    with running("backup", "copy") as backup:
        wait_for(lambda: holds_a_lock(backup, "guests") and not holds_a_lock(backup, "turn"))
        backup.send_signal(signal.SIGSTOP)
        os.kill(coordinator, signal.SIGCONT)
        train.terminate()
        read_until(train, "for another command on .lockstep")
        backup.send_signal(signal.SIGCONT)
        errors = backup.communicate()[1]
        assert backup.returncode == 0, errors
    assert "is paused at step" in train.communicate()[1]
    assert report("inspect", "run-1", "--state", "copy")["steps"] > 0


def test_no_command_takes_the_folder_while_a_train_replaces_its_coordinator(train):
    coordinator = children(train)[0]
    train.send_signal(signal.SIGSTOP)
    os.kill(coordinator, signal.SIGKILL)
    assert "no coordinator answers" in lockstep("runs", code=1).stderr
    assert "another coordinator is using" in lockstep("train", "price.yaml", code=1).stderr
    train.send_signal(signal.SIGCONT)
    read_until(train, "the coordinator is back")
