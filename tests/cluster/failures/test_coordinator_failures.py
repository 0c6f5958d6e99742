import json
import resource
import signal
from pathlib import Path

import pytest
from daemons import Cluster, incidents
from harness import assert_same_result, lockstep, read_until, sets, start, unbroken, wait_for


def submit_and_wait(cluster, *job):
    return start(
        "submit", *job, "--wait", "--json", "-o", "model", "--coordinator", cluster.address
    )


def result_of(process):
    output, errors = process.communicate()
    assert process.returncode == 0, errors
    return json.loads(output)


def stored_files(cluster):
    return sorted(path.name for path in (cluster.state / "checkpoints").iterdir())


def hold_at(cluster, step, workers=1):
    """Workers of which the first stands still at `step`, and a function that lets it go."""
    first = cluster.add_victim(f"spin@step={step}")
    cluster.add_workers(workers - 1)
    return first, lambda: cluster.workers[first].send_signal(signal.SIGUSR1)


@pytest.mark.parametrize("workers", [1, 2])
def test_workers_keep_their_state_and_clients_carry_on(cluster, workers):
    first, let_go = hold_at(cluster, 30, workers)
    with submit_and_wait(cluster, "sold.yaml", *sets(workers=workers)) as client:
        cluster.wait_for_fault(first)
        assert cluster.attached()[first]["lanes"] == 8 // workers
        assert cluster.report("inspect", "sold")["checkpoints"] == []
        cluster.coordinator.kill()
        read_until(client, "lost the coordinator")
        # With its data gone, the run can end only from what the workers hold.
        data = Path("sales.csv").rename("away.csv") if workers == 1 else None
        let_go()
        cluster.restart_coordinator()
        run = result_of(client)
    if data:
        data.rename("sales.csv")
    assert_same_result(run, unbroken("sold.yaml"))
    assert Path("model").read_bytes() == Path("unbroken.safetensors").read_bytes()


@pytest.mark.parametrize(
    "moment",
    [
        "submit-recorded",
        "checkpoint-received",
        "checkpoint-written",
        "checkpoint-synced",
        "checkpoint-recorded=10",
        "checkpoint-recorded=30",
        "checkpoint-recorded=51",
        "epoch-recorded=1",
        "epoch-recorded=3",
    ],
)
@pytest.mark.parametrize("with_workers", [False, True])
def test_a_kill_at_each_stage(cluster, moment, with_workers):
    cluster.restart_coordinator(fault=f"kill@{moment}")
    workers = cluster.add_workers(2)
    with submit_and_wait(
        cluster, "sold.yaml", *sets(workers=2, checkpoint="{every_steps: 10, keep: 2}")
    ) as client:
        assert cluster.coordinator.wait() == -signal.SIGKILL
        for name in workers:
            assert (
                moment == "submit-recorded"
                or "reading lanes" in (cluster.folder / f"{name}.log").read_text()
            )
            if with_workers:
                cluster.workers[name].kill()
        cluster.start_coordinator()
        cluster.add_workers(3 if with_workers else 0)
        run = result_of(client)
    assert_same_result(run, unbroken("sold.yaml"))
    assert len(cluster.report("runs")["runs"]) == 1
    assert len(run["checkpoints"]) == 2
    wait_for(lambda: stored_files(cluster) == sorted(each["file"] for each in run["checkpoints"]))


@pytest.mark.parametrize("stage", ["epoch-syncing=1", "checkpoint-written"])
def test_training_goes_on_while_the_disk_stands_still(cluster, stage):
    cluster.restart_coordinator(fault=f"spin@{stage}")
    # The first epoch ends at step 17, the second at 34, and a checkpoint is due at 26.
    first, let_go = hold_at(cluster, 45, workers=2)
    job = ["sold.yaml", *sets(workers=2, checkpoint__every_steps=26)]
    with submit_and_wait(cluster, *job) as client:
        cluster.wait_for_fault("coordinator")
        cluster.wait_for_fault(first)
        cluster.coordinator.send_signal(signal.SIGUSR1)
        let_go()
        run = result_of(client)
    assert run["incidents"] == []
    assert_same_result(run, unbroken("sold.yaml"))


def test_a_coordinator_told_to_stop_saves_a_checkpoint(cluster):
    workers = cluster.add_workers(2)
    run = cluster.submit("sold.yaml", *sets(steps_per_epoch=10**9))
    steps = cluster.wait_until(run, lambda seen: seen["steps"] > 0)["steps"]
    cluster.coordinator.terminate()
    assert cluster.coordinator.wait() == 0
    for name in workers:
        cluster.workers[name].kill()
    cluster.start_coordinator()
    after = cluster.report("inspect", run)
    assert after["state"] == "waiting"
    assert after["checkpoints"][0]["steps"] >= steps


@pytest.mark.parametrize(
    "damage", [lambda path: path.write_bytes(path.read_bytes()[:-1] + b"?"), Path.unlink]
)
def test_a_damaged_checkpoint_is_reported_and_the_one_before_used(cluster, damage):
    cluster.add_victim("kill@step=45")
    run = cluster.submit("sold.yaml", *sets(checkpoint__every_steps=10))
    newest = cluster.wait_until(run, lambda seen: seen["state"] == "waiting" and seen["incidents"])[
        "checkpoints"
    ][-1]
    damage(cluster.state / "checkpoints" / newest["file"])
    cluster.add_workers(2)
    done = cluster.finish(run)
    assert (
        f"step {newest['steps']} ({newest['file']}) is damaged or missing; going back to the one"
        in incidents(done)
    )
    assert_same_result(done, unbroken("sold.yaml"))
    # Someone may put a good copy back, and it is not for us to remove.
    (cluster.state / "checkpoints" / newest["file"]).write_text("restored")
    cluster.restart_coordinator()
    assert newest["file"] in stored_files(cluster)


@pytest.mark.parametrize("limit", [0, 100_000], ids=["journal too", "checkpoint alone"])
def test_a_full_disk_pauses_the_run_and_harms_nothing(cluster, limit):
    wide = sets(model__0__dense__units=4000)
    first, let_go = hold_at(cluster, 25, workers=2)
    run = cluster.submit("sold.yaml", *wide, *sets(workers=2, checkpoint__every_steps=10))
    cluster.wait_for_fault(first)
    before = cluster.wait_until(run, lambda seen: len(seen["checkpoints"]) == 2)["checkpoints"]
    _, no_limit = resource.prlimit(cluster.coordinator.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(cluster.coordinator.pid, resource.RLIMIT_FSIZE, (limit, no_limit))
    let_go()

    paused = cluster.wait_until(run, lambda seen: seen["state"] == "paused")
    assert "File too large" in paused["reason"]
    assert paused["checkpoints"] == before
    assert stored_files(cluster) == [each["file"] for each in before]
    assert cluster.report("fetch", run, "-o", "model")["steps"] == 20
    if limit == 0:
        cluster.command("submit", "price.yaml", code=1)
        cluster.command("resume", run, code=1)

    resource.prlimit(cluster.coordinator.pid, resource.RLIMIT_FSIZE, (no_limit, no_limit))
    assert_same_result(cluster.report("resume", run, "--wait"), unbroken("sold.yaml", *wide))
    cluster.restart_coordinator()
    assert "File too large" in incidents(cluster.report("inspect", run))
    assert [each["state"] for each in cluster.report("runs")["runs"]] == ["succeeded"]


def test_another_coordinator_starts_from_a_backup(cluster, folder):
    first, _ = hold_at(cluster, 25)
    run = cluster.submit("sold.yaml", *sets(checkpoint__every_steps=10))
    cluster.wait_for_fault(first)
    cluster.wait_until(run, lambda seen: len(seen["checkpoints"]) == 2)
    second = Cluster(folder / "second")
    cluster.command("backup", second.state)
    assert "is in use" in cluster.command("backup", second.state, code=2).stderr
    assert not list((cluster.state / "snapshots").iterdir())
    with second:
        assert second.report("inspect", run)["steps"] == 20
        second.add_workers(2)
        done = second.finish(run)
    assert done["incidents"] == []
    assert_same_result(done, unbroken("sold.yaml"))


def test_a_damaged_journal_is_refused_and_left_alone(cluster):
    cluster.add_workers(1)
    cluster.finish(cluster.submit("sold.yaml"))
    cluster.coordinator.kill()
    cluster.coordinator.wait()
    files = stored_files(cluster)
    (log,) = (cluster.state / "journal").glob("*.log")
    log.write_bytes(log.read_bytes().replace(b"sold", b"gold", 1))
    assert "Corruption" in lockstep("runs", "--state", cluster.state, code=1).stderr
    assert stored_files(cluster) == files


def test_a_waiting_client_does_not_take_a_restored_coordinators_run_for_its_own(cluster):
    cluster.command("backup", "empty")
    with submit_and_wait(cluster, "sold.yaml") as client:
        read_until(client, "queued")
        client.send_signal(signal.SIGSTOP)
        cluster.state = Path("empty")
        cluster.restart_coordinator()
        cluster.add_workers(1)
        assert cluster.finish(cluster.submit("price.yaml"))["run"] == "run-1"
        client.send_signal(signal.SIGCONT)
        assert "is now another run" in client.communicate()[1]
    assert client.returncode == 1
    assert not Path("model").exists()
