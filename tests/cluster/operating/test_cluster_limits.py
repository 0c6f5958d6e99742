import gzip
import os
from pathlib import Path

import pytest
from harness import assert_same_result, refusal, sales, sets, unbroken, wait_for, write_csv


def stored_files(cluster):
    return list((cluster.state / "checkpoints").iterdir())


def test_a_full_queue_refuses_runs_until_there_is_room(cluster):
    cluster.restart_coordinator("--max-queued", 2)
    first, second = cluster.submit("sold.yaml"), cluster.submit("sold.yaml")
    for flags in ([], ["--upload"]):
        assert "--max-queued" in cluster.command("submit", "sold.yaml", *flags, code=1).stderr
    assert stored_files(cluster) == []
    cluster.command("pause", first)
    assert cluster.submit("sold.yaml") == "run-3"
    assert "--max-queued" in cluster.command("resume", first, code=1).stderr
    cluster.command("resume", second, "--epochs", 9)


@pytest.mark.parametrize(
    ("model", "batch", "advice"),
    [
        (
            "[dense: {units: 3000}, dense: {units: 3000}, dense: {units: 1}]",
            50,
            "make the model smaller",
        ),
        ("[dense: {units: 50000}, dense: {units: 1}]", 800, "lower batch_size"),
    ],
)
def test_a_job_that_needs_too_much_memory_fails_and_leaves_the_worker(
    cluster, model, batch, advice
):
    cluster.add_workers(1, "--max-memory", "100MiB")
    job = ["sold.yaml", *sets(model=model, batch_size=batch)]
    run = cluster.report("submit", *job, "--wait", code=1)
    assert (run["state"], run["steps"], len(run["incidents"])) == ("failed", 0, 1)
    assert f"the limit is 100 MiB; {advice}" in run["reason"]
    assert cluster.report("submit", "sold.yaml", "--wait")["state"] == "succeeded"


# Its eight lanes need about 19 MiB, and four of them 11.
WIDE = ["sold.yaml", *sets(model="[dense: {units: 5000}, dense: {units: 1}]", batch_size=800)]


def test_a_small_worker_gets_the_lanes_that_it_can_hold(cluster):
    cluster.add_workers(1, "--max-memory", "6MiB")
    cluster.add_workers(1, "--max-memory", "100KiB")
    cluster.add_workers(1)
    run = cluster.report("submit", *WIDE, "--wait")
    assert {worker["name"]: worker["lanes"] for worker in run["workers"]} == {"w1": 2, "w3": 6}
    assert_same_result(run, unbroken(*WIDE))


def test_a_run_that_needs_two_workers_keeps_them_and_waits_for_a_lost_one(cluster):
    names = cluster.add_workers(2, "--max-memory", "13MiB")
    run = cluster.submit(*WIDE, *sets(epochs=100_000))

    def moves_on():
        steps = cluster.report("inspect", run)["steps"]
        cluster.wait_until(run, lambda seen: seen["steps"] > steps and len(seen["workers"]) == 2)

    moves_on()
    other = cluster.submit("sold.yaml")
    cluster.wait_until(run, lambda seen: seen["incidents"])
    moves_on()
    cluster.command("cancel", other)
    cluster.workers[names[0]].kill()
    cluster.wait_until(
        run, lambda seen: "needs more workers that can hold it" in str(seen["reason"])
    )
    cluster.add_workers(1, "--max-memory", "13MiB")
    moves_on()


def test_ended_runs_expire_with_their_files_and_others_stay(cluster):
    paused = cluster.submit("sold.yaml")
    cluster.command("pause", paused)
    waiting = cluster.submit("sold.yaml", *sets(workers=2))
    cluster.add_workers(1)
    assert cluster.report("submit", "sold.yaml", "--upload", "--wait")["ended"]

    def runs():
        return [run["run"] for run in cluster.report("runs")["runs"]]

    cluster.restart_coordinator("--expire-days", 1)
    assert len(runs()) == 3
    cluster.restart_coordinator("--expire-days", 1e-6)
    wait_for(lambda: runs() == [paused, waiting] and not stored_files(cluster))


def cache_bytes(worker):
    """Its files have no names."""
    total = 0
    for descriptor in Path(f"/proc/{worker.pid}/fd").iterdir():
        try:
            if "/cache/" in os.readlink(descriptor):
                total += descriptor.stat().st_blocks * 512
        except FileNotFoundError:
            continue
    return total


def test_unpacked_text_makes_way_in_a_small_cache(cluster):
    Path("parts").mkdir()
    for part in range(4):
        rows = [[*row, os.urandom(3000).hex()] for row in sales(1500, seed=part)]
        text = write_csv("part.csv", rows, ["size", "age", "shop", "price", "sold", "note"])
        Path(f"parts/{part}.csv.gz").write_bytes(gzip.compress(text.read_bytes(), 1))
    job = [
        "sold.yaml",
        *sets(data__train="parts", data__ignore="[price, note]", data__stream="true"),
    ]
    name = cluster.add_workers(
        1, "--cache-dir", "cache", "--cache-size", "1MiB", LOCKSTEP_TEST_FAULT="block@step=200"
    )[0]
    run = cluster.submit(*job)
    cluster.wait_for_fault(name)
    assert 0 < cache_bytes(cluster.workers[name]) < 2.5 * text.stat().st_size
    cluster.workers[name].kill()
    cluster.add_workers(1, "--cache-size", "1MiB")
    assert_same_result(cluster.finish(run), unbroken(*job))


@pytest.mark.parametrize("name", ["../outside", "/outside"])
def test_a_name_is_no_path(name):
    assert "without slashes" in refusal("train", "sold.yaml", *sets(name=name))


def test_the_coordinators_files_are_not_named_after_runs(cluster):
    cluster.add_workers(1)
    cluster.report("submit", "sold.yaml", *sets(name="..odd"), "--upload", "--tensorboard", "logs")
    assert not list(Path().rglob("*odd*"))
