import subprocess
from pathlib import Path

from harness import BIN, lockstep, refusal, report, sets

REQUIRED_FIELDS = {
    "run",
    "state",
    "digest",
    "rows",
    "steps",
    "epochs",
    "rows_per_second",
    "metrics",
}
ENDLESS = sets(epochs=1000, steps_per_epoch=10**9)


def test_a_run_says_what_it_waits_for(cluster):
    run = cluster.command("submit", "sold.yaml", *sets(workers=2)).stdout.strip()
    queued = cluster.report("inspect", run)
    assert queued["state"] == "queued"
    assert "worker" in queued["reason"]
    cluster.add_workers(1)
    assert (
        "needs 2 workers"
        in cluster.wait_until(run, lambda seen: seen["state"] == "waiting")["reason"]
    )
    cluster.add_workers(1)
    assert cluster.report("watch", run)["state"] == "succeeded"


def test_runs_and_models_outlive_the_coordinator(cluster):
    cluster.add_workers(2)
    done = cluster.report("submit", "sold.yaml", "--wait", "-o", "first.safetensors")
    assert set(done) >= REQUIRED_FIELDS
    assert (done["rows"], done["steps"], done["epochs"]) == (801, 51, 3)
    cluster.coordinator.kill()
    cluster.coordinator.wait()
    cluster.start_coordinator()

    stored = cluster.report("inspect", done["run"])
    assert {key: stored[key] for key in REQUIRED_FIELDS} == {
        key: done[key] for key in REQUIRED_FIELDS
    }
    assert [epoch["epoch"] for epoch in stored["history"]] == [1, 2, 3]
    cluster.command("fetch", "sold", "-o", "second.safetensors")
    assert Path("first.safetensors").read_bytes() == Path("second.safetensors").read_bytes()
    # The workers come back by themselves.
    assert cluster.report("submit", "price.yaml", "--wait")["run"] == "run-2"
    assert [run["name"] for run in cluster.report("runs")["runs"]] == ["sold", "price"]


def test_cancelling_frees_the_workers(cluster):
    cluster.add_workers(1)
    run = cluster.report("submit", "sold.yaml", *ENDLESS)["run"]
    cluster.wait_until(run, lambda seen: seen["steps"] > 0)
    assert cluster.attached()["w1"]["run"] == run
    assert cluster.report("cancel", run)["state"] == "cancelled"
    assert "cancelled" in cluster.command("watch", run, code=1).stderr
    assert cluster.report("submit", "price.yaml", "--wait")["state"] == "succeeded"


def test_bad_data_fails_the_run_and_not_the_workers(cluster):
    cluster.add_workers(1)
    message = cluster.command(
        "submit", "sold.yaml", "--wait", *sets(data__label="bought"), code=2
    ).stderr
    assert 'no column "bought"' in message
    assert cluster.report("inspect", "run-1")["state"] == "failed"
    assert cluster.report("submit", "sold.yaml", "--wait")["state"] == "succeeded"


def test_a_cluster_is_found_by_variable_or_by_its_state_folder(cluster):
    lockstep("submit", "sold.yaml", LOCKSTEP_COORDINATOR=cluster.address)
    assert report("inspect", "run-1", "--state", cluster.state)["name"] == "sold"
    assert '"run-1"' in cluster.command("inspect", "run-9", code=2).stderr
    assert "--coordinator" in refusal("submit", "sold.yaml")
    assert "holds no runs" in refusal("runs")


def test_a_local_state_folder_needs_no_daemon():
    digest = report("train", "sold.yaml")["digest"]
    assert [run["digest"] for run in report("runs")["runs"]] == [digest]
    assert "val_auc" in lockstep("inspect", "sold").stdout
    lockstep("fetch", "run-1", "-o", "again.safetensors")
    assert report("inspect", "again.safetensors")["digest"] == digest


def test_a_coordinator_that_is_gone_is_named(cluster):
    cluster.coordinator.terminate()
    assert cluster.coordinator.wait() == 0
    assert f"no coordinator answers at {cluster.address}" in cluster.command("runs", code=1).stderr


def test_a_second_coordinator_refuses_to_start(cluster):
    def second(listen, state):
        command = [BIN / "lockstep-coordinator", "--listen", listen, "--state", state]
        result = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
        assert result.returncode != 0
        return result.stderr

    assert "another coordinator is using" in second("127.0.0.1:0", cluster.state)
    assert "cannot listen on" in second(cluster.address, "other")
    assert "--insecure" in second("0.0.0.0:0", "other")
