"""A state of several transfer windows. `./dev bench-state` does the same with 500M weights."""

import re
from pathlib import Path

from daemons import incidents
from harness import (
    assert_same_result,
    lockstep,
    predictions,
    refusal,
    report,
    sets,
    unbroken,
    write_csv,
)
from ratings import ratings_job

# 32 million weights, each with a slot: 244 MiB.
JOB = """\
data:
  train: ratings.csv
  label: stars
  inputs:
    film: {ids: {columns: film, hash_buckets: 1000000}}
    day: {ids: day} # Their text has 490 bytes, which would misalign a tensor after it.
model:
  - {name: films, input: film, embedding: {output_dim: 32}}
  - {name: days, input: day, embedding: {output_dim: 32}}
  - {input: [films, days], dot: {axes: -1}}
loss: mse
optimizer: {adagrad: {learning_rate: 0.1}}
batch_size: 50
lanes: 4
checkpoint: {every_steps: 15, keep: 1}
"""
STATE_MIB = 2 * 32e6 * 4 / 2**20


def peak_mib(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) / 1024


def log_of(cluster, name):
    return (cluster.folder / f"{name}.log").read_text()


def test_a_newcomer_takes_it_from_a_worker_and_no_process_has_it_twice(cluster):
    job = ratings_job(JOB)
    (survivor,) = cluster.add_workers(1)
    victim = cluster.add_victim("kill@step=20")
    run = cluster.submit(*job, *sets(workers=2))
    cluster.wait_for_fault(victim)
    (newcomer,) = cluster.add_workers(1)
    done = cluster.finish(run)
    assert f"worker {victim} died or was cut off, holding" in incidents(done)
    assert "takes the state from the worker at" in log_of(cluster, newcomer)
    assert_same_result(done, unbroken(*job))
    # A sanitizer has memory of its own.
    if "libasan" not in Path(f"/proc/{cluster.coordinator.pid}/maps").read_text():
        assert peak_mib(cluster.coordinator) < STATE_MIB
        assert max(peak_mib(cluster.workers[name]) for name in (survivor, newcomer)) < 2 * STATE_MIB


def test_the_death_of_the_worker_that_sends_it_goes_back_to_the_checkpoint(cluster):
    job = ratings_job(JOB)
    sender = cluster.add_victim(f"kill@peer-piece={40 << 20}")
    victim = cluster.add_victim("kill@step=20")
    run = cluster.submit(*job, *sets(workers=2))
    cluster.wait_for_fault(victim)
    cluster.add_workers(1)
    cluster.wait_for_fault(sender)
    cluster.add_workers(1)
    assert_same_result(cluster.finish(run), unbroken(*job))


def test_a_run_says_so_if_the_coordinators_disk_hangs(cluster):
    cluster.restart_coordinator("--stall-seconds", 2, fault="block@checkpoint-received")
    cluster.add_workers(1)
    run = cluster.submit(
        *ratings_job(JOB, data__inputs__day__ids="{columns: day, hash_buckets: 9}")
    )
    cluster.wait_until(run, lambda seen: seen["reason"] == "waiting for the coordinator's disk")


def test_predict_checks_only_the_rows_that_it_reads():
    report("train", *ratings_job(JOB), "-o", "model")
    write_csv("one.csv", [[5, 1]], ["film", "day"])
    expected = predictions("model", "one.csv")
    damaged = bytearray(Path("model").read_bytes())
    for at in range(1 << 20, len(damaged) - (1 << 20), 16 << 20):
        damaged[at] ^= 1
    Path("model").write_bytes(damaged)
    assert predictions("model", "one.csv") == expected
    write_csv("many.csv", [[film, 1] for film in range(20_000)], ["film", "day"])
    assert "damaged" in refusal("predict", "model", "many.csv", "-o", "many.parquet")
    assert not Path("many.parquet").exists()
    assert "damaged" in refusal("inspect", "model")


def test_a_state_that_will_not_fit_is_refused_with_the_sizes():
    keys = {f"model__{layer}__embedding__output_dim": 256 for layer in (0, 1)}
    keys["data__inputs__film__ids__hash_buckets"] = 700_000_000
    said = lockstep("train", *ratings_job(JOB, **keys), code=1).stderr
    assert "1,367,188 for the model" in said and "the limit is" in said
