"""Each kind of job gives one digest on 1 and 3 workers and across a kill."""

import re

import pytest
from daemons import incidents
from harness import assert_same_result, report, sets, unbroken
from ratings import STARS, TOWERS, ratings_job
from tags import tagging_job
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


def survives_a_kill(cluster, job, step, point="step"):
    cluster.add_workers(1)
    victim = cluster.add_victim(f"kill@{point}={step}")
    cluster.add_workers(1, threads=2)
    run = cluster.submit(*job, *sets(workers=3))
    cluster.wait_for_fault(victim)
    cluster.add_workers(1)
    done = cluster.finish(run)
    assert f"worker {victim} died or was cut off, holding" in incidents(done)
    assert_same_result(done, unbroken(*job))


def test_batch_normalization_clipping_and_schedules(cluster):
    survives_a_kill(cluster, NORMALISED, step=60)


@pytest.mark.parametrize(("reduce", "lanes"), [("coordinator", 4), ("workers", 16)])
def test_a_kill_between_two_exchanges_of_batch_statistics(cluster, reduce, lanes):
    cluster.restart_coordinator("--reduce", reduce)
    model = (
        "[dense: {units: 120}, batch_normalization, relu, dense: {units: 120},"
        " reshape: {target_shape: [30, 4]}, batch_normalization, relu, flatten, dense: {units: 1}]"
    )
    job = ["sold.yaml", *sets(model=model, lanes=lanes, batch_size=50)]
    survives_a_kill(cluster, job, step=20, point="mid-step")


def test_statistics_that_are_too_large_for_one_message(cluster):
    model = "[dense: {units: 1}, dense: {units: 600000}, batch_normalization, dense: {units: 1}]"
    keys = sets(model=model, lanes=2, batch_size=4, epochs=1, steps_per_epoch=2)
    job = ["sold.yaml", *keys, *sets(data__validation_split=0)]
    cluster.add_workers(2)
    run = cluster.finish(cluster.submit(*job, *sets(workers=2)))
    assert len(run["workers"]) == 2
    assert_same_result(run, unbroken(*job))


@pytest.mark.parametrize("reduce", ["coordinator", "workers"])
@pytest.mark.parametrize("text", [STARS, TOWERS], ids=["stars", "towers"])
def test_tables_whose_gradients_are_lists(cluster, reduce, text):
    cluster.restart_coordinator("--reduce", reduce)
    job = ratings_job(text, data__validation_split="{share: 0.2, last: day}")
    survives_a_kill(cluster, job, step=40)


def test_a_table_under_plain_adam(cluster):
    survives_a_kill(cluster, ratings_job(STARS, optimizer="adam"), step=40)


def test_movies(cluster, shared):
    survives_a_kill(cluster, [shared / "jobs/movies.yaml"], step=100)


def test_a_loss_that_skips_padding(cluster):
    survives_a_kill(cluster, [tagging_job(lanes=4, epochs=3)], step=12, point="mid-step")


def test_a_moving_average_with_shared_and_frozen_layers(cluster):
    model = (
        "[{trainable: false, dense: {units: 6}}, {name: block, residual: [dense: {units: 6},"
        " batch_normalization]}, {same_weights_as: block},"
        " {learning_rate_factor: 3, dense: {units: 1}}]"
    )
    optimizer = "{adagrad: {learning_rate: 0.05, use_ema: true, ema_momentum: 0.9}}"
    survives_a_kill(cluster, ["sold.yaml", *sets(model=model, optimizer=optimizer)], step=20)


@pytest.mark.parametrize("job", ["adult-two-outputs", "digits-residual", "banking-transformer"])
def test_shared_job_with_branches(cluster, shared, job):
    keys = sets(epochs=2, steps_per_epoch=25)
    survives_a_kill(cluster, [shared / "jobs" / f"{job}.yaml", *keys], step=30)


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


def first_steps(shared, name):
    keys = {"epochs": 2, "steps_per_epoch": 2, "schedule": "[warmup: {steps: 2}, cosine]"}
    return [shared / "jobs" / f"{name}.yaml", *sets(**keys, data__validation="")]


def test_banking_tuned(cluster, shared, encoders):
    survives_a_kill(cluster, first_steps(shared, "banking-tuned"), step=2)


def test_flowers(cluster, shared, encoders):
    survives_a_kill(cluster, first_steps(shared, "flowers"), step=2)


def test_batch_statistics_after_packed_tokens(cluster):
    model = f"[pretrained: {tiny_encoder()}, batch_normalization, dense: {{units: 1}}]"
    job = reviews_job(model=model, lanes=4, epochs=2)
    survives_a_kill(cluster, job, step=8, point="mid-step")
