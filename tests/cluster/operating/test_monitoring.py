import json
import re
import signal
from pathlib import Path

import pytest
from daemons import Cluster
from harness import report, sets, start, wait_for
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from texts import reviews_job, tiny_encoder
from web import dashboard_url, metrics, request, worker_url


@pytest.fixture
def watched(folder):
    with Cluster(
        folder / "cluster", flags=["--all-workers", "--dashboard", "127.0.0.1:0"]
    ) as running:
        yield running


def test_metrics_and_logs_tell_of_a_run_that_loses_a_worker(watched):
    url = dashboard_url(watched)
    run = watched.submit("sold.yaml", *sets(workers=2, name="'a\"b\\'"))
    assert metrics(url)[f'lockstep_run_state{{run="{run}",name="a\\"b\\\\",state="queued"}}'] == 1
    (survivor,) = watched.add_workers(1, "--metrics", "127.0.0.1:0")
    victim = watched.add_worker(LOCKSTEP_TEST_FAULT="kill@step=20")
    steps = watched.finish(run)["steps"]

    seen = metrics(url)
    assert seen['lockstep_runs{state="succeeded"}'] == seen['lockstep_workers{state="idle"}'] == 1
    assert (seen["lockstep_incidents_total"], seen["lockstep_failed_runs_total"]) == (1, 0)
    assert not any(name.startswith("lockstep_run_") for name in seen)
    own = metrics(worker_url(watched, survivor))
    assert (own["lockstep_worker_steps_total"], own["lockstep_worker_attached"]) == (steps, 1)
    assert own["lockstep_worker_busy_seconds_total"] > 0

    log = (watched.folder / "coordinator.log").read_text()
    assert re.search(rf"{run} step \d+: worker {victim} died", log)
    log = (watched.folder / f"{survivor}.log").read_text()
    assert f"{run} worker {survivor} step 19: reading lanes 0 to 7" in log


def test_a_worker_is_ready_only_while_it_is_attached(watched):
    url = worker_url(watched, watched.add_workers(1, "--metrics", "127.0.0.1:0")[0])
    assert request(url + "readyz").status == 200
    watched.coordinator.kill()
    wait_for(lambda: request(url + "readyz").status == 503)
    assert request(url + "healthz").status == 200


def test_the_download_is_the_file_that_fetch_writes(watched):
    text = f"{{columns: review, encoder: ./{tiny_encoder()}}}"
    jobs = [["price.yaml", *sets(early_stopping="{patience: 1}")], reviews_job(data__text=text)]
    runs = [watched.submit(*job) for job in jobs]
    url = dashboard_url(watched) + "api/runs/{}/model"
    assert [request(url.format(run)).status for run in (runs[0], "run-9")] == [409, 404]
    watched.add_workers(1)
    for run in runs:
        watched.finish(run)
        watched.command("fetch", run, "-o", "fetched")
        assert request(url.format(run)) == (200, Path("fetched").read_bytes())


def test_the_dashboard_only_shows_and_only_to_this_machine(watched):
    url = dashboard_url(watched) + f"api/runs/{watched.submit('sold.yaml')}"
    for method in ("POST", "PUT", "DELETE"):
        assert request(url, method).status in (400, 404, 405)
    assert json.loads(request(url, Host="localhost:8000").body)["name"] == "sold"
    assert request(url, Host="elsewhere.example").status == 403


def test_train_prints_where_its_dashboard_is():
    with start("train", "--dashboard", "sold.yaml", *sets(epochs=100_000)) as training:
        url = next(line for line in training.stderr if line.startswith("dashboard: ")).split()[1]
        assert re.fullmatch(r"http://127.0.0.1:\d+/[0-9a-f]{32}/", url)
        wait_for(lambda: b"RUN_STATE_RUNNING" in request(url + "api/runs").body)
        training.send_signal(signal.SIGINT)
        training.communicate()


def scalars(part):
    (folder,) = Path("logs").glob(f"run-1-*/{part}")
    reader = EventAccumulator(str(folder)).Reload()
    return {
        tag: [(event.step, event.value) for event in reader.Scalars(tag)]
        for tag in reader.Tags()["scalars"]
    }


def test_tensorboard_reads_each_epoch_once_also_after_a_resume():
    report("train", "sold.yaml", "--tensorboard", "logs")
    history = report("resume", "run-1", "--epochs", 5, "--tensorboard", "logs")["history"]
    for part, prefix in (("train", ""), ("validation", "val_")):
        for name in ("loss", "accuracy", "auc"):
            assert scalars(part)[f"epoch_{name}"] == [
                (epoch["epoch"], pytest.approx(epoch["metrics"][prefix + name]))
                for epoch in history
            ]
    assert scalars("train")["epoch_learning_rate"][-1] == (5, pytest.approx(0.02))
