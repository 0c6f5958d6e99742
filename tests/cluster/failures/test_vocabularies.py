"""A run's vocabularies, which the coordinator keeps as a file beside its journal."""

import shutil

import pytest
from harness import assert_same_result, lockstep, report, sets, unbroken
from ratings import STARS, ratings_job


@pytest.mark.parametrize("loss", ["damaged", "missing", "journal"])
def test_a_checkpoint_stands_in_for_their_file(folder, loss):
    job = ratings_job(STARS, epochs=3)
    report("train", *job, *sets(epochs=1), "--state", "state")
    (ids,) = (folder / "state").rglob("ids-*.safetensors")
    if loss == "damaged":
        ids.write_bytes(ids.read_bytes()[:-1] + b"?")
    elif loss == "missing":
        ids.unlink()
    else:
        shutil.rmtree("state/journal")
        lockstep("rebuild", "--state", "state")
    resumed = lockstep("train", *job, "--state", "state", "--json")
    assert "epoch 1/" not in resumed.stderr and "epoch 2/" in resumed.stderr
    assert_same_result(report("inspect", "run-1", "--state", "state"), unbroken(*job))


def test_they_move_to_another_cluster_with_a_checkpoint(cluster):
    job = ratings_job(STARS, epochs=3)
    report("train", *job, *sets(epochs=1), "--state", "state")
    lockstep("fetch", "run-1", "--state", "state", "--checkpoint", "-o", "moved")
    cluster.add_workers(2)
    run = cluster.submit(*job, "--resume-from", "moved", *sets(workers=2))
    assert_same_result(cluster.finish(run), unbroken(*job))
