"""Each kind of job gives one digest on 1 and 3 workers and across a kill."""

import re

import pytest
from daemons import incidents
from harness import assert_same_result, report, sets, unbroken
from texts import REVIEWS, reviews_job, tiny_encoder

NORMALISED = [
    "sold.yaml",
    *sets(
        model="[dense: {units: 12, kernel_regularizer: {l2: 0.01}}, batch_normalization, gelu,"
        " reshape: {target_shape: [4, 3]}, bidirectional: {gru: {units: 3}}, layer_normalization,"
        " dense: {units: 1}]",
        optimizer="{adamw: {learning_rate: 0.02, global_clipnorm: 0.5}}",
        schedule="[warmup, cosine, reduce_on_plateau: {patience: 1, min_delta: 1}]",
        metrics="[f1]",
        epochs=6,
    ),
]


def survives_a_kill(cluster, job, step):
    cluster.add_workers(1)
    victim = cluster.add_victim(f"kill@step={step}")
    cluster.add_workers(1, threads=2)
    run = cluster.submit(*job, *sets(workers=3))
    cluster.wait_for_fault(victim)
    cluster.add_workers(1)
    done = cluster.finish(run)
    assert f"worker {victim} died or was cut off, holding" in incidents(done)
    assert_same_result(done, unbroken(*job))


def test_batch_normalization_clipping_and_schedules(cluster):
    survives_a_kill(cluster, NORMALISED, step=60)


@pytest.mark.parametrize("job", ["oil-temperature", "banking", "news"])
def test_shared_job(cluster, shared, encoders, job):
    survives_a_kill(cluster, [shared / "jobs" / f"{job}.yaml", *sets(epochs=2)], step=130)


def texts_encoded(cluster, worker):
    log = (cluster.folder / f"{worker}.log").read_text()
    return int(re.findall(r"has encoded ([\d,]+) text", log)[-1].replace(",", ""))


def test_workers_share_the_encoding_and_need_no_copy_of_the_encoder(cluster):
    folder = tiny_encoder()
    job = reviews_job(data__text__encoder=folder, lanes=4)
    expected = unbroken(*job)
    run = cluster.submit(*job, *sets(workers=2))
    folder.rename("gone")
    cluster.restart_coordinator()
    workers = cluster.add_workers(2)
    assert_same_result(cluster.finish(run), expected)
    assert [texts_encoded(cluster, worker) for worker in workers] == [len(REVIEWS) / 2] * 2

    cluster.report("fetch", run, "-o", "fetched.safetensors")
    cluster.report("fetch", run, "--checkpoint", "-o", "checkpoint.safetensors")
    cluster.command("resume", run, "--epochs", 12)
    longer = cluster.finish(run)
    assert [texts_encoded(cluster, worker) for worker in workers] == [len(REVIEWS) / 2] * 2
    assert_same_result(
        report("train", "--resume-from", "checkpoint.safetensors", *sets(epochs=12)), longer
    )
    assert report("evaluate", "fetched.safetensors", "reviews.csv")["metrics"]["accuracy"] > 0.9


def test_a_worker_dies_while_it_encodes(cluster):
    job = reviews_job(data__text__encoder=tiny_encoder(), lanes=4)
    victim = cluster.add_victim("kill@encoding=1")
    run = cluster.submit(*job)
    cluster.wait_for_fault(victim)
    cluster.add_workers(1)
    assert_same_result(cluster.finish(run), unbroken(*job))
