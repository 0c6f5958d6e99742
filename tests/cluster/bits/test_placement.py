"""The coordinator chooses how many workers to use. tests/coordinator has the finer points."""

import pytest
from daemons import Cluster
from harness import assert_same_result, sets, unbroken

ENDLESS = ["sold.yaml", *sets(epochs=100_000, steps_per_epoch=500)]


@pytest.fixture
def far_apart(folder):
    """Two workers, for which a step's exchange takes a thousand times its computing.

    The slow link is the one to the coordinator, so the sums go that way.
    """
    with Cluster(folder / "cluster", flags=("--reduce", "coordinator")) as cluster:
        cluster.add_workers(2, address=cluster.slow_address(0.02))
        yield cluster


def test_a_worker_is_left_spare_and_steps_in_when_the_other_dies(far_apart):
    cluster = far_apart
    run = cluster.submit(*ENDLESS)
    seen = cluster.wait_until(run, lambda r: r["placement"] and len(r["placement"]["trials"]) == 2)
    assert [len(trial["lanes"]) for trial in seen["placement"]["trials"]] == [1, 2]
    (working,), (spare,) = seen["workers"], seen["placement"]["spare_workers"]
    assert cluster.attached()[spare]["lanes"] == 0
    shown = cluster.command("inspect", run).stdout
    assert all(text in shown for text in (f"  {spare}\n", "2 workers with", "% computing"))

    cluster.workers[working["name"]].kill()
    cluster.wait_until(run, lambda r: [worker["name"] for worker in r["workers"]] == [spare])
    cluster.command("pause", run)
    epochs = cluster.wait_until(run, lambda r: r["state"] == "paused")["history"][-1]["epoch"] + 1
    cluster.command("resume", run, "--epochs", epochs)
    assert_same_result(cluster.finish(run), unbroken(*ENDLESS, *sets(epochs=epochs)))


def test_a_pinned_count_is_kept(far_apart):
    run = far_apart.submit(*ENDLESS, *sets(workers=2))
    seen = far_apart.wait_until(run, lambda r: r["placement"] and r["placement"]["trials"])
    later = far_apart.wait_until(run, lambda r: r["steps"] > seen["steps"] + 30)
    assert len(later["workers"]) == 2
    assert "pinned" in later["placement"]["reason"]
    assert later["placement"]["step_seconds"]["waiting"] >= 0.02
