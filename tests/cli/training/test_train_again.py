"""What `lockstep train` does with the runs that are already in its state folder."""

import os
import signal
from pathlib import Path

import pytest
from harness import (
    assert_same_result,
    lockstep,
    read_until,
    refusal,
    report,
    sales,
    sets,
    start,
    unbroken,
    write_csv,
)
from safetensors.numpy import load_file

LONG = sets(epochs=100, steps_per_epoch=1000, checkpoint__every_steps=700)


def interrupt(how, *job):
    with start("train", *job) as process:
        read_until(process, "epoch 2/")
        process.send_signal(how)
        errors = process.communicate()[1]
    return errors


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_it_resumes_after_an_interruption(how):
    errors = interrupt(how, "sold.yaml", *LONG)
    assert ("is paused at step" in errors) == (how == signal.SIGINT)
    assert "nothing is training run-1" in lockstep("watch", "sold", code=1).stderr
    result = lockstep("train", "sold.yaml", *LONG)
    assert "going on with run-1 from step" in result.stderr
    assert "epoch 1/" not in result.stderr
    assert_same_result(report("inspect", "run-1"), unbroken("sold.yaml", *LONG))


def test_resume_trains_a_state_folders_run_here():
    report("train", "sold.yaml", *sets(epochs=1))
    assert_same_result(
        report("resume", "sold", "--epochs", 3, "--workers", 2), unbroken("sold.yaml")
    )
    assert Path("sold.safetensors").read_bytes() == Path("unbroken.safetensors").read_bytes()


def test_more_epochs_go_on_and_a_finished_run_is_returned():
    report("train", "sold.yaml", *sets(epochs=2))
    os.utime("sales.csv")
    longer = report("train", "sold.yaml", "--workers", 3)
    assert longer["run"] == "run-1"
    assert_same_result(longer, unbroken("sold.yaml"))

    Path("sold.safetensors").unlink()
    Path("sales.csv").rename("moved.csv")
    again = lockstep("train", "sold.yaml", *sets(data__train="moved.csv", seed=0))
    assert "run-1 has already finished" in again.stderr
    assert "epoch" not in again.stderr
    assert Path("sold.safetensors").read_bytes() == Path("unbroken.safetensors").read_bytes()


@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        ({"seed": 1}, "the job has been edited"),
        ({"epochs": 2}, "it has more epochs"),
        ({"data__train": "other.csv"}, "the data differs"),
    ],
)
def test_any_other_edit_starts_a_new_run_and_keeps_the_old(edit, reason):
    first = report("train", "sold.yaml")
    write_csv("other.csv", sales(500))
    assert (
        f"starting a new run, and keeping run-1 as it is: {reason}"
        in lockstep("train", "sold.yaml", *sets(**edit)).stderr
    )
    assert report("inspect", "run-2")["digest"] != first["digest"]
    back = report("train", "sold.yaml")
    assert (back["run"], back["digest"]) == ("run-1", first["digest"])


def test_data_that_changed_in_place():
    first = report("train", "sold.yaml")
    write_csv("sales.csv", sales(1001, seed=2))
    message = refusal("train", "sold.yaml", *sets(epochs=4))
    assert "sales.csv has changed since the run began" in message
    assert "--fresh" in message
    # With nothing to resume, the stored model would only be stale.
    assert report("train", "sold.yaml")["digest"] != first["digest"]
    assert report("train", "sold.yaml", *sets(epochs=4))["run"] == "run-2"
    assert report("train", "sold.yaml", "--fresh")["run"] == "run-3"


def test_a_damaged_last_checkpoint_is_trained_again():
    first = report("train", "sold.yaml", *sets(checkpoint__every_steps=20))
    Path(".lockstep/checkpoints", first["checkpoints"][-1]["file"]).write_text("damaged")
    assert "is damaged" in lockstep("train", "sold.yaml").stderr
    assert_same_result(report("inspect", "run-1"), first)


def test_another_jobs_unfinished_run_is_paused_and_kept():
    interrupt(signal.SIGKILL, "sold.yaml", *LONG)
    assert "run-1 is unfinished and now paused" in lockstep("train", "price.yaml").stderr
    assert report("inspect", "run-1")["state"] == "paused"


def test_init_from_takes_the_weights_and_the_preprocessing():
    report("train", "price.yaml", "-o", "base")
    write_csv("new.csv", sales(300, seed=5))
    job = ["price.yaml", *sets(data__train="new.csv", init_from="base", epochs=1)]
    frozen = report(
        "train", *job, *sets(optimizer__sgd__learning_rate=0), "--workers", 2, "-o", "frozen"
    )
    assert (frozen["rows"], frozen["steps"]) == (240, 4)
    assert frozen["digest"] == report("inspect", "base")["digest"]
    assert (
        lockstep("predict", "frozen", "new.csv").stdout
        == lockstep("predict", "base", "new.csv").stdout
    )

    tuned = report("train", *job, "-o", "tuned")
    assert (load_file("tuned")["dense/kernel"] != load_file("base")["dense/kernel"]).any()
    assert report("train", *job)["run"] == tuned["run"]
    Path("tuned").rename("base")
    assert report("train", *job)["digest"] != tuned["digest"]


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        ({"model__0__dense__units": 9}, "use the same layers"),
        ({"data__divide_by": 2}, "data.divide_by: disagrees"),
        ({"loss": "bce", "metrics": "accuracy"}, "predicts a number"),
        ({"init_from": "absent"}, "init_from: cannot read"),
    ],
)
def test_init_from_refuses_what_it_cannot_honour(edit, expected):
    report("train", "price.yaml", "-o", "base")
    assert expected in refusal("train", "price.yaml", *sets(init_from="base"), *sets(**edit))


def test_files_in_another_order_are_another_run():
    write_csv("more.csv", sales(500, seed=3))
    report("train", "sold.yaml", *sets(data__train="[sales.csv, more.csv]"))
    turned = ["sold.yaml", *sets(data__train="[more.csv, sales.csv]")]
    assert_same_result(report("train", *turned), unbroken(*turned))


def test_a_refused_resume_leaves_the_run_as_it_was():
    report("train", "sold.yaml")
    before = report("inspect", "run-1")
    assert "no file" in refusal("resume", "run-1", "--epochs", 6, *sets(data__train="typo.csv"))
    assert "new one" in refusal(
        "resume", "run-1", "--epochs", 6, *sets(init_from="sold.safetensors")
    )
    assert report("inspect", "run-1") == before


def test_checkpoints_that_were_moved_away_may_come_back():
    digest = report("train", "sold.yaml")["digest"]
    Path(".lockstep/checkpoints").rename("away")
    assert "is missing; put it back" in lockstep("fetch", "run-1", "-o", "model", code=1).stderr
    Path("away").rename(".lockstep/checkpoints")
    assert report("fetch", "run-1", "-o", "model")["digest"] == digest
