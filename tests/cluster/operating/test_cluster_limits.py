import gzip
import os
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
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
        (
            "[dense: {units: 100000}, batch_normalization, dense: {units: 1}]",
            800,
            "batch normalization needs a worker's 800 rows at once, so lower batch_size,"
            " add workers",
        ),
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


@pytest.mark.parametrize(("shares", "state"), [(1, "succeeded"), (2, "failed")])
def test_workers_that_share_memory_cannot_add_it_up_for_batch_statistics(cluster, shares, state):
    cluster.add_workers(2, "--max-memory", "80MiB", "--memory-shares", shares)
    model = "[dense: {units: 10000}, batch_normalization, dense: {units: 1}]"
    job = ["sold.yaml", *sets(model=model, batch_size=800, epochs=1, workers=2)]
    run = cluster.report("submit", *job, "--wait", code=shares - 1)
    assert run["state"] == state
    assert ("add workers on other machines" in (run["reason"] or "")) == (shares > 1)


@pytest.mark.parametrize(("mib", "rows"), [(4, 25), (40, 400)])
def test_a_batch_that_does_not_fit_goes_in_chunks_to_the_same_weights(cluster, mib, rows):
    (name,) = cluster.add_workers(1, "--max-memory", f"{mib}MiB")
    model = "[dense: {units: 5000, activation: relu}, dropout: {rate: 0.1}, dense: {units: 1}]"
    job = ["sold.yaml", *sets(model=model, batch_size=800)]
    assert_same_result(cluster.report("submit", *job, "--wait"), unbroken(*job))
    assert (
        f"takes its 800 rows in chunks of {rows}\n" in (cluster.folder / f"{name}.log").read_text()
    )


def test_batch_statistics_that_do_not_fit_one_worker_are_shared_by_two(cluster):
    model = "[dense: {units: 5000, activation: relu}, batch_norm, dense: {units: 1}]"
    job = ["sold.yaml", *sets(model=model, batch_size=800)]
    cluster.add_workers(1, "--max-memory", "60MiB")
    refused = cluster.report("submit", *job, "--wait", code=1)
    assert "needs a worker's 800 rows at once" in refused["reason"]
    cluster.add_workers(1, "--max-memory", "60MiB")
    run = cluster.report("submit", *job, "--wait")
    assert len(run["workers"]) == 2
    assert_same_result(run, unbroken(*job))


@pytest.mark.parametrize(("shares", "chunks"), [(1, False), (1000, True)])
def test_sharing_memory_makes_chunks_smaller_but_refuses_nothing(cluster, shares, chunks):
    (name,) = cluster.add_workers(1, "--max-memory", "100MiB", "--memory-shares", shares)
    keys = sets(model="[dense: {units: 5000}, dense: {units: 1}]", batch_size=800)
    assert cluster.report("submit", "sold.yaml", *keys, "--wait")["state"] == "succeeded"
    assert ("in chunks" in (cluster.folder / f"{name}.log").read_text()) == chunks


@pytest.fixture
def wide():
    """A job whose eight lanes need about 19 MiB for their rows, and four of them 10."""
    values = np.random.default_rng(0).random((800, 2000), np.float32)
    pq.write_table(pa.table({"x": list(values), "y": values[:, 0]}), "wide.parquet")
    return ["price.yaml", *sets(data="{train: wide.parquet, label: y}", batch_size=800, lanes=8)]


def test_a_batch_whose_own_rows_do_not_fit_is_refused(cluster, wide):
    cluster.add_workers(1, "--max-memory", "13MiB")
    run = cluster.report("submit", *wide, "--wait", code=1)
    assert "the limit is 13 MiB; lower batch_size" in run["reason"]


def test_a_small_worker_gets_the_lanes_that_it_can_hold(cluster, wide):
    cluster.add_workers(1, "--max-memory", "6MiB")
    cluster.add_workers(1, "--max-memory", "100KiB")
    cluster.add_workers(1)
    run = cluster.report("submit", *wide, "--wait")
    assert {worker["name"]: worker["lanes"] for worker in run["workers"]} == {"w1": 2, "w3": 6}
    assert_same_result(run, unbroken(*wide))


def test_a_run_that_needs_two_workers_keeps_them_and_waits_for_a_lost_one(cluster, wide):
    names = cluster.add_workers(2, "--max-memory", "13MiB")
    run = cluster.submit(*wide, *sets(epochs=100_000))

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
