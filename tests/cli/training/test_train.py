import os
import pty
import re
import signal
from pathlib import Path

import pytest
from harness import children, lockstep, read_until, report, sets, start, wait_for

ENDLESS = sets(epochs=10**5)


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(")")[-1].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def test_it_learns_and_writes_the_model_under_the_jobs_name():
    result = lockstep("train", "sold.yaml")
    assert float(re.search(r"val_accuracy +(\S+)", result.stdout)[1]) > 0.9
    assert Path("sold.safetensors").is_file()
    assert re.search(r"^epoch 3/3 .* val_auc ", result.stderr, re.MULTILINE)
    assert "\033" not in result.stderr


def test_a_terminal_gets_a_bar():
    ours, theirs = pty.openpty()
    process = start("train", "sold.yaml", *sets(steps_per_epoch=10**9), stderr=theirs)
    os.close(theirs)
    seen = b""
    try:
        while not re.search(rb"\repoch 1/3 \[ *\] +0% +loss \S+ +[\d,]+ rows/s +[\d:]+ left", seen):
            seen += os.read(ours, 4096)
    finally:
        process.kill()
        process.communicate()
        os.close(ours)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_no_process_is_left_behind(how):
    with start("train", "sold.yaml", "--workers", 2, *ENDLESS) as process:
        read_until(process, "epoch 2/")
        daemons = children(process)
        assert len(daemons) == 3
        process.send_signal(how)
        process.communicate()
    assert process.returncode == (-how if how == signal.SIGKILL else 1)
    wait_for(lambda: not any(map(is_alive, daemons)))
    assert not Path("sold.safetensors").exists()
    assert report("train", "price.yaml")["state"] == "succeeded"


def test_daemons_that_die_are_replaced():
    with start("train", "sold.yaml", *ENDLESS) as process:
        try:
            read_until(process, "epoch 2/")
            for daemon in children(process):
                os.kill(daemon, signal.SIGKILL)
            read_until(process, "the coordinator is back")
            read_until(process, "epoch")
            steps = report("inspect", "sold")["steps"]
            wait_for(lambda: report("inspect", "sold")["steps"] > steps)
        finally:
            process.kill()


def test_two_trains_do_not_share_a_state_folder():
    with start("train", "sold.yaml", *ENDLESS) as process:
        try:
            read_until(process, "epoch 2/")
            assert "--state" in lockstep("train", "price.yaml", code=1).stderr
            assert report("inspect", "sold")["state"] == "running"
        finally:
            process.kill()


@pytest.mark.parametrize("workers", [1, 2])
def test_a_nan_loss_fails_the_run_at_its_step(workers):
    Path("price.safetensors").write_text("an older model")
    wild = sets(loss="mse", optimizer__sgd__learning_rate=1e12)
    result = lockstep("train", "price.yaml", "--workers", workers, *wild, code=1)
    assert re.search(
        r"NaN or infinite at step [23], in epoch 1; lower the learning rate", result.stderr
    )
    assert Path("price.safetensors").read_text() == "an older model"
    assert "has no model" in lockstep("fetch", "run-1", "-o", "bad.safetensors", code=1).stderr


def test_a_last_update_that_overflows_delivers_nothing():
    once = sets(
        epochs=1,
        steps_per_epoch=1,
        data__validation_split=0,
        data__standardize="false",
        data__standardize_label="false",
        loss="mse",
        optimizer__sgd__learning_rate=1e38,
    )
    assert (
        "a weight became NaN or infinite at step 1"
        in lockstep("train", "price.yaml", *once, code=1).stderr
    )
    assert not Path("price.safetensors").exists()


def test_early_stopping_delivers_the_best_epoch():
    run = report(
        "train", "price.yaml", *sets(epochs=200, early_stopping="{monitor: val_mae, patience: 2}")
    )
    best = min(run["history"], key=lambda epoch: epoch["metrics"]["val_mae"])
    assert run["stopped_early"]
    assert run["epochs"] == best["epoch"] + 2
    assert run["metrics"] == best["metrics"]
    assert run["digest"] == report("train", "price.yaml", *sets(epochs=best["epoch"]))["digest"]


def test_passes_run_on_across_epochs():
    whole = report("train", "sold.yaml", *sets(epochs=2))
    cut = report("train", "sold.yaml", *sets(epochs=17, steps_per_epoch=2))
    assert (cut["steps"], cut["digest"]) == (whole["steps"], whole["digest"])


def test_more_workers_than_lanes_are_not_started():
    result = lockstep("train", "price.yaml", "--workers", 9)
    assert "only 4 workers" in result.stderr
    assert "with 4 workers" in result.stderr
