"""A finished run whose last checkpoint is gone falls back to the one before."""

import re
from pathlib import Path

import pytest
from harness import assert_same_result, lockstep, report, sets
from web import dashboard_url, request

JOB = ["sold.yaml", *sets(checkpoint__every_steps=20)]


@pytest.fixture(params=[Path.unlink, lambda path: path.write_text("?")], ids=["gone", "damaged"])
def lose(request):
    def lose_last(run, state=Path(".lockstep")):
        request.param(state / "checkpoints" / run["checkpoints"][-1]["file"])

    return lose_last


def test_fetch_gives_the_one_before_and_says_so(lose):
    first = report("train", *JOB)
    lose(first)
    said = lockstep("fetch", "run-1", "-o", "model").stderr
    assert re.search("^note: .*older one of step 40", said, re.MULTILINE)
    assert report("inspect", "model")["steps"] == 40
    damaged = Path(".lockstep/checkpoints", first["checkpoints"][-1]["file"]).exists()
    assert report("inspect", "run-1")["state"] == ("paused" if damaged else "succeeded")
    assert_same_result(report("resume", "run-1"), first)


def test_a_checkpoint_that_was_away_during_a_fetch_can_be_put_back():
    first = report("train", *JOB)
    last = Path(".lockstep/checkpoints", first["checkpoints"][-1]["file"])
    last.rename("away")
    assert report("fetch", "run-1", "-o", "model")["digest"] != first["digest"]
    Path("away").rename(last)
    assert report("fetch", "run-1", "-o", "model")["digest"] == first["digest"]


@pytest.mark.parametrize(("job", "step"), [(JOB, 40), (["sold.yaml"], 0)])
def test_train_trains_the_end_again(lose, job, step):
    first = report("train", *job)
    lose(first)
    said = lockstep("train", *job, "-o", "again").stderr
    assert "is damaged or missing" in said
    assert Path("again").read_bytes() == Path("sold.safetensors").read_bytes()
    (incident,) = report("inspect", "run-1")["incidents"]
    assert incident["text"].endswith("the one before it" if step else "the start")


def test_resume_on_a_cluster_trains_the_end_again(cluster, lose):
    cluster.add_workers(1)
    first = cluster.report("submit", *JOB, "--wait")
    lose(first, cluster.state)
    assert "is damaged or missing" in cluster.command("resume", "run-1", "--wait").stderr
    assert cluster.report("fetch", "run-1", "-o", "model")["digest"] == first["digest"]


def test_the_dashboard_gives_no_older_model_for_the_last(cluster, lose):
    cluster.restart_coordinator("--dashboard", "127.0.0.1:0")
    cluster.add_workers(1)
    run = cluster.report("submit", *JOB, "--wait")
    url = dashboard_url(cluster) + "api/runs/run-1/model"
    assert request(url).status == 200
    lose(run, cluster.state)
    assert request(url).status == 500
