"""Stores what a release writes, for every later one to open. From tests/:

PYTHONPATH=support LOCKSTEP_TEST_BIN=RELEASE/bin python -m samples.make v2
"""

import json
import os
import shutil
import signal
import sys
import tempfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from daemons import Cluster
from harness import draws, lockstep, report, sets, start, write_csv
from job_cases import CHOICES, cases_in, cases_of
from safetensors import safe_open
from samples import sample_data
from texts import tiny_encoder

HERE = Path(__file__).resolve().parent


def write_table(path, columns):
    if path.suffix == ".parquet":
        pq.write_table(pa.table(columns), path, compression="zstd", write_statistics=False)
    else:
        write_csv(path, zip(*columns.values(), strict=True), list(columns))


def pause_within_an_epoch(cluster, *job, command="pause"):
    """Returns the run and its worker."""
    worker = cluster.workers[name := cluster.add_victim("spin@step=6")]
    run = cluster.submit(*job)
    cluster.wait_for_fault(name)
    with start(command, run, "--coordinator", cluster.address) as stopping:
        cluster.wait_until(run, lambda seen: "saving" in (seen["reason"] or ""))
        worker.send_signal(signal.SIGUSR1)
        assert stopping.wait() == 0
    stopped = cluster.report("inspect", run)
    assert stopped["steps"] > stopped["history"][-1]["steps"], "it paused too late; try again"
    return run, worker


def dismiss(process):
    process.terminate()
    process.wait()


def make_sample(cluster, job):
    """The model is what the checkpoint went on to."""
    folder = Path(job.stem)
    folder.mkdir()
    shutil.copy(job, folder / "job.yaml")
    ending = "parquet" if "train.parquet" in job.read_text() else "csv"
    columns = getattr(sample_data, job.stem)
    rows = 32 if job.stem in ("images", "palettes") else 64
    write_table(folder / f"train.{ending}", columns(draws(1), rows, new=False))
    write_table(folder / f"new.{ending}", columns(draws(2), 20, new=True))
    if job.stem == "ids":
        write_table(folder / "labels.csv", sample_data.ids_labels(draws(3), rows))
    if job.stem == "encoder":
        tiny_encoder(folder / "tiny")

    run, worker = pause_within_an_epoch(cluster, folder / "job.yaml", *sets(name=job.stem))
    model = folder / "model.safetensors"
    cluster.command("fetch", run, "--checkpoint", "-o", folder / "checkpoint.safetensors")
    cluster.command("resume", run, "-o", model)
    dismiss(worker)
    shares = ["--probabilities"] if "entropy" in job.read_text() else []
    predicted = lockstep("predict", model, folder / f"new.{ending}", "--keep-none", *shares)
    (folder / "predictions.csv").write_text(predicted.stdout)
    labels = ["--labels-from", folder / "labels.csv"] if job.stem == "ids" else []
    scores = report("evaluate", model, folder / f"train.{ending}", *labels)["metrics"]
    (folder / "metrics.json").write_text(json.dumps(scores) + "\n")


def check_that_every_case_has_a_sample():
    jobs, features = [], set()
    for file in Path().glob("*/model.safetensors"):
        with safe_open(file, "numpy") as model:
            info = json.loads(model.metadata()["model"])
        jobs.append(info["job"])
        features.update(*info["encoding"].get("features", []))
    missing = cases_of("Feature") - features
    assert not missing, f"add columns of {missing} to the jobs in tests/samples/jobs"
    for key, message in CHOICES.items():
        missing = cases_of(message) - cases_in(jobs, key)
        assert not missing, f"add {missing} to the jobs in tests/samples/jobs"


def make_state(cluster):
    """Runs that have stopped in each way, some from before a restart, and one that is deleted."""

    def job(name):
        return f"{name}/job.yaml", *sets(name=name)

    dismiss(pause_within_an_epoch(cluster, *job("categories"))[1])
    dismiss(pause_within_an_epoch(cluster, *job("encoder"), "--upload")[1])
    dismiss(pause_within_an_epoch(cluster, *job("series"), command="cancel")[1])
    cluster.restart_coordinator()
    cluster.add_workers(1)
    cluster.command("delete", cluster.report("submit", *job("dates"), "--wait")["run"])
    cluster.command("submit", *job("arrays"), "--wait", *sets(data__label="cost"), code=2)
    cluster.command("submit", *job("typed"), "--wait", *sets(epochs=2))
    dismiss(cluster.coordinator)
    Path("runs.json").write_text(lockstep("runs", "--state", cluster.state, "--json").stdout)
    for part in ("journal", "checkpoints"):
        shutil.copytree(
            cluster.state / part, f"state/{part}", ignore=shutil.ignore_patterns("LOG*")
        )


def main(version):
    # Checkpoints and journals hold the data's paths, so those must soon lead nowhere.
    with tempfile.TemporaryDirectory(prefix="samples-") as scratch:
        os.mkdir(made := Path(scratch, version))
        os.chdir(made)
        with Cluster(Path(scratch, "models"), quiet=True) as cluster:
            for job in sorted(HERE.glob("jobs/*.yaml")):
                make_sample(cluster, job)
        check_that_every_case_has_a_sample()
        with Cluster(Path(scratch, "runs"), quiet=True) as cluster:
            make_state(cluster)
        shutil.copytree(made, HERE / version, ignore=shutil.ignore_patterns("tiny"))


if __name__ == "__main__":
    main(sys.argv[1])
