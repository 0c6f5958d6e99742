"""A worker whose machine fails a run is named and set aside, and the others go on."""

from pathlib import Path

import pytest
from daemons import incidents
from harness import assert_same_result, lockstep, sets, unbroken, wait_for
from tables import table, write_parts

STREAMED = ["sold.yaml", *sets(data__stream="true")]


def add_unfit_worker(cluster):
    Path("blocked").write_text("a file, where the cache folder should be")
    return cluster.add_workers(1, "--cache-dir", "blocked/cache")[0]


@pytest.mark.parametrize("stage", ["training", "first pass"])
def test_runs_go_on_with_the_other_worker(cluster, stage):
    # An uploaded Parquet file goes through the cache from the first pass on.
    parts = ["sold.yaml", *sets(data__train=write_parts(table(), "parts", 40))]
    job, flags = (STREAMED, []) if stage == "training" else (parts, ["--upload"])
    good = cluster.add_workers(1)[0]
    unfit = add_unfit_worker(cluster)
    first, second = (cluster.report("submit", *job, *flags, "--wait") for _ in range(2))
    assert_same_result(first, unbroken(*job))
    assert f"worker {unfit} is set aside: cannot use the cache folder" in incidents(first)
    assert (second["incidents"], [each["name"] for each in second["workers"]]) == ([], [good])
    assert "blocked/cache" in cluster.attached()[unfit]["set_aside"]


def test_a_run_waits_for_a_lone_worker_to_be_repaired(cluster):
    unfit = add_unfit_worker(cluster)
    run = cluster.submit(*STREAMED)
    wait_for(lambda: cluster.attached()[unfit]["set_aside"])
    assert f"worker {unfit} is set aside" in cluster.report("inspect", run)["reason"]
    Path("blocked").unlink()
    assert_same_result(cluster.finish(run), unbroken(*STREAMED))


def test_train_fails_by_name_rather_than_wait():
    Path("blocked").touch()
    # Too long a name for the folder of the sockets, which then go elsewhere.
    cache = Path("blocked", "cache" * 20).absolute()
    said = lockstep("train", *STREAMED, "--workers", 2, code=1, TMPDIR=str(cache)).stderr
    assert "run-1 failed: worker worker-" in said
    assert "cannot use the cache folder" in said
