"""Pausing, resuming and moving runs on a cluster."""

import signal
from pathlib import Path

import pytest
from harness import (
    assert_same_result,
    refusal,
    report,
    sales,
    sets,
    start,
    unbroken,
    wait_for,
    write_csv,
)

ENDLESS = sets(steps_per_epoch=10**9)
STOPS_EARLY = sets(epochs=60, early_stopping="{patience: 2}")


def pause_midway(cluster, *job, command="pause"):
    """Stops a run just as its worker is about to take step 20."""
    worker = cluster.add_victim("spin@step=20")
    run = cluster.submit(*job)
    cluster.wait_for_fault(worker)
    with start(command, run, "--coordinator", cluster.address) as stopping:
        cluster.wait_until(run, lambda seen: "saving" in (seen["reason"] or ""))
        cluster.workers[worker].send_signal(signal.SIGUSR1)
        assert stopping.wait() == 0
    return cluster.report("inspect", run)


@pytest.mark.parametrize(("command", "state"), [("pause", "paused"), ("cancel", "cancelled")])
def test_a_stopped_run_gives_a_model_and_resumes_on_other_workers(cluster, command, state):
    stopped = pause_midway(cluster, "sold.yaml", command=command)
    assert stopped["state"] == state
    assert 19 <= stopped["steps"] == stopped["checkpoints"][-1]["steps"] < 51
    assert cluster.attached()["w1"]["run"] is None
    assert cluster.report("fetch", "sold", "-o", "model")["digest"] == stopped["digest"]
    assert report("evaluate", "model", "sales.csv")["metrics"]["auc"] > 0.9

    cluster.restart_coordinator()
    assert cluster.report("inspect", "sold")["state"] == state
    cluster.add_workers(2)
    wait_for(lambda: len(cluster.attached()) == 3)
    done = cluster.report("resume", "sold", "--wait")
    assert len(done["workers"]) == 3
    assert_same_result(done, unbroken("sold.yaml"))


@pytest.mark.parametrize("workers", [1, 2])
def test_a_running_run_gives_its_present_model(cluster, workers):
    cluster.add_workers(workers)
    run = cluster.submit("sold.yaml", *ENDLESS)
    steps = cluster.wait_until(run, lambda seen: seen["steps"] > 0)["steps"]
    fetched = cluster.report("fetch", run, "-o", "model")
    assert (fetched["state"], fetched["steps"] > steps) == ("running", True)
    expected = unbroken("sold.yaml", *sets(epochs=1, steps_per_epoch=fetched["steps"]))
    assert report("inspect", "model")["digest"] == fetched["digest"] == expected["digest"]


@pytest.mark.parametrize("workers", [1, 2])
def test_checkpoints_come_by_the_clock_and_the_newest_are_kept(cluster, workers):
    cluster.add_workers(workers)
    run = cluster.submit("sold.yaml", *ENDLESS, *sets(checkpoint__every_seconds=0.05))
    first = cluster.wait_until(run, lambda seen: seen["checkpoints"])["checkpoints"][0]
    later = cluster.wait_until(run, lambda seen: first not in seen["checkpoints"])
    assert len(later["checkpoints"]) == 3
    assert later["incidents"] == []


def test_a_restart_after_every_epoch_under_early_stopping(cluster):
    expected = unbroken("price.yaml", *STOPS_EARLY)
    assert expected["delivered_epoch"] < expected["epochs"] < 60
    run = cluster.submit("price.yaml", *STOPS_EARLY, *sets(epochs=1))
    for epochs in range(1, expected["epochs"] + 1):
        cluster.restart_coordinator()
        workers = cluster.add_workers(1 + epochs % 3)
        done = cluster.report("resume", run, "--epochs", epochs, "--wait")
        assert done["epochs"] == epochs
        assert {worker["name"] for worker in done["workers"]} <= set(workers)
        for name in workers:
            cluster.workers[name].kill()
    assert_same_result(done, expected)
    stays = cluster.command("resume", run, "--epochs", 100, "--wait")
    assert "stays stopped" in stays.stderr
    assert expected["digest"] in stays.stdout


def test_epochs_are_a_total_and_may_be_lowered_down_to_those_done(cluster):
    run = pause_midway(cluster, "sold.yaml", *sets(epochs=9))["run"]
    assert "already reached epoch" in cluster.command("resume", run, "--epochs", 1, code=2).stderr
    assert "batch_size" in cluster.command("resume", run, *sets(batch_size=8), code=2).stderr
    assert_same_result(
        cluster.report("resume", run, "--epochs", 3, "-o", "model"), unbroken("sold.yaml")
    )


def test_a_checkpoint_file_goes_on_anywhere(cluster):
    pause_midway(cluster, "price.yaml", *STOPS_EARLY)
    cluster.command("fetch", "price", "--checkpoint", "-o", "state")
    expected = unbroken("price.yaml", *STOPS_EARLY)
    assert report("evaluate", "state", "sales.csv")["rows"] == 1001
    assert_same_result(report("train", "--resume-from", "state", "--workers", 2), expected)
    assert_same_result(
        cluster.report("submit", "price.yaml", *STOPS_EARLY, "--resume-from", "state", "--wait"),
        expected,
    )

    assert "is from another job" in refusal("train", "sold.yaml", "--resume-from", "state")
    assert "init_from" in refusal("train", "--resume-from", "unbroken.safetensors")
    Path("state").write_bytes(Path("state").read_bytes()[:-1] + b"?")
    assert "training state is damaged" in refusal("train", "--resume-from", "state")


def test_changed_data_is_refused_and_moved_data_is_not(cluster):
    expected = unbroken("sold.yaml")
    run = pause_midway(cluster, "sold.yaml")["run"]
    Path("sales.csv").rename("moved.csv")
    write_csv("sales.csv", sales(1001, seed=2))
    message = cluster.command("resume", run, "--wait", code=2).stderr
    assert f"{Path('sales.csv').resolve()} on worker w1 has changed since the run began" in message
    assert_same_result(
        cluster.report("resume", run, "--wait", *sets(data__train="moved.csv")), expected
    )


def test_runs_queue_and_share_the_workers(cluster):
    cluster.add_workers(2)
    runs = [cluster.submit("sold.yaml", *ENDLESS, *sets(seed=seed)) for seed in (1, 2)]
    for run in runs:
        cluster.wait_until(run, lambda seen: seen["steps"] > 0 and len(seen["workers"]) == 1)
    last = cluster.submit("sold.yaml")
    assert cluster.report("inspect", last)["reason"] == "needs 1 worker, and other runs have them"
    cluster.command("pause", runs[0])
    assert_same_result(cluster.finish(last), unbroken("sold.yaml"))
    cluster.wait_until(runs[1], lambda seen: len(seen["workers"]) == 2)


def test_deleting_removes_the_files_and_never_frees_the_id(cluster):
    cluster.add_workers(1)
    run = cluster.submit("sold.yaml", *ENDLESS)
    cluster.wait_until(run, lambda seen: seen["steps"] > 0)
    assert "cancel it first" in cluster.command("delete", run, code=1).stderr
    assert cluster.report("cancel", run)["checkpoints"]
    assert cluster.report("delete", run)["run"] == run
    wait_for(lambda: not list((cluster.state / "checkpoints").iterdir()))
    cluster.restart_coordinator()
    assert cluster.report("runs")["runs"] == []
    assert cluster.submit("sold.yaml") == "run-2"


def test_a_model_of_100_mb_trains_and_resumes_on_two_workers(cluster):
    large = sets(
        model="[dense: {units: 5000}, dense: {units: 5000}, dense: {units: 1}]",
        optimizer="{sgd: {learning_rate: 1e-3, momentum: 0.5}}",
        lanes=2,
        batch_size=4,
        steps_per_epoch=2,
        data__validation_split=0,
    )
    first_two = cluster.add_workers(2)
    first = cluster.report("submit", "sold.yaml", *large, *sets(epochs=1), "--wait")
    assert first["weights"] * 4 > 100e6
    for name in first_two:
        cluster.workers[name].kill()
    cluster.restart_coordinator()
    other_two = cluster.add_workers(2)
    done = cluster.report("resume", "sold", "--epochs", 2, "-o", "model")
    assert {worker["name"] for worker in done["workers"]} == set(other_two)
    assert_same_result(done, unbroken("sold.yaml", *large, *sets(epochs=2)))


def test_a_fetched_checkpoint_has_the_runs_present_job(cluster):
    (worker,) = cluster.add_workers(1)
    run = cluster.finish(cluster.submit("sold.yaml", *sets(epochs=1)))["run"]
    cluster.workers[worker].kill()
    cluster.command("resume", run, "--epochs", 3)
    cluster.command("fetch", run, "--checkpoint", "-o", "state")
    assert_same_result(report("train", "--resume-from", "state"), unbroken("sold.yaml"))
