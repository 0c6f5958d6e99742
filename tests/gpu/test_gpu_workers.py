"""The real daemons on a GPU reach the CPU's bits. docs/gpu.md says how to run these.

LOCKSTEP_TEST_DEVICE=cpu puts the CPU in the GPU's place, to try the tests themselves.
"""

import json
import os
import re
import signal

import pytest
from daemons import incidents
from golden_jobs import GOLDEN, JOBS, copy_data
from harness import DEADLINE, assert_same_result, report, sets, unbroken, wait_for

DEVICE = os.environ.get("LOCKSTEP_TEST_DEVICE", "cuda")
ON_GPU = DEVICE != "cpu"
PENALIZED = "[dense: {units: 9, kernel_regularizer: {l1: 0.01, l2: 0.02}}, dense: {units: 1}]"
OPTIONS = {
    "class weights": ["sold.yaml", *sets(data__class_weight="balanced")],
    "row weights": ["price.yaml", *sets(data__weight="size")],
    "clipping by value": ["price.yaml", *sets(optimizer="{adam: {clipvalue: 0.01}}")],
    "clipping by norm": ["price.yaml", *sets(optimizer="{rmsprop: {global_clipnorm: 0.1}}")],
    "penalties": ["price.yaml", *sets(model=PENALIZED)],
}


def log_of(cluster, worker):
    return (cluster.folder / f"{worker}.log").read_text()


def add_gpu(cluster, fault=None):
    """Fails at once, and with its own words, if the worker refuses to join."""
    name = cluster.add_worker("--device", DEVICE, **{"LOCKSTEP_TEST_FAULT": fault} if fault else {})
    process = cluster.workers[name]
    wait_for(lambda: process.poll() is not None or "attached to" in log_of(cluster, name))
    attached = re.search("attached to .* with (.*)", log_of(cluster, name))
    assert attached, log_of(cluster, name)
    assert ("cuda:" in attached[1]) == ON_GPU
    return name


def first_steps_of(cluster, worker):
    """The first step of each generation that it led, which shows the state it started from."""
    return [int(step) for step in re.findall(r"step (\d+): training", log_of(cluster, worker))]


def kill_after_a_checkpoint(cluster, run, worker):
    """Waits until the worker has blocked, and a state that it trained is stored."""
    cluster.wait_for_fault(worker)
    (first,) = first_steps_of(cluster, worker)
    cluster.wait_until(run, lambda seen: any(each["steps"] > first for each in seen["checkpoints"]))
    cluster.workers[worker].kill()
    cluster.workers[worker].wait()


def test_each_golden_job_reaches_its_digest(cluster):
    copy_data()
    workers = [add_gpu(cluster), add_gpu(cluster)]
    digests = {
        f"{key}: {name}": cluster.report("submit", *arguments, "--wait")["digest"]
        for key, jobs in JOBS.items()
        for name, arguments in jobs.items()
    }
    assert digests == json.loads(GOLDEN.read_text())
    for worker in workers:
        log = log_of(cluster, worker)
        assert "reading lanes" in log
        # Once, however many runs follow, and before the worker joins.
        assert log.count("passed its self-test") == ON_GPU
        assert log.find("passed its self-test") < log.index("attached to")


@pytest.mark.parametrize("job", OPTIONS.values(), ids=OPTIONS)
def test_train(job):
    assert_same_result(report("train", *job, "--device", DEVICE), unbroken(*job))


def test_a_gpu_and_a_cpu_share_a_run(cluster):
    workers = [add_gpu(cluster), *cluster.add_workers(1)]
    run = cluster.finish(cluster.submit("sold.yaml", *sets(workers=2)))
    assert sorted(worker["name"] for worker in run["workers"]) == workers
    assert_same_result(run, unbroken("sold.yaml"))


def test_a_run_moves_from_a_cpu_to_a_gpu_and_back_through_kills(cluster):
    """Each worker dies as the only one, so the next starts from stored weights and slots."""
    job = ["sold.yaml", *sets(checkpoint__every_steps=5)]
    first = cluster.add_victim("block@step=16")
    run = cluster.submit(*job)
    kill_after_a_checkpoint(cluster, run, first)
    gpu = add_gpu(cluster, "block@step=36")
    kill_after_a_checkpoint(cluster, run, gpu)
    last = cluster.add_worker()
    finished = cluster.finish(run)

    starts = [first_steps_of(cluster, worker)[0] for worker in (first, gpu, last)]
    assert starts[0] < starts[1] < starts[2]
    for worker in (first, gpu):
        assert f"worker {worker} died" in incidents(finished)
    assert_same_result(finished, unbroken(*job))


@pytest.mark.parametrize("survivor", ["gpu", "cpu"])
def test_the_survivor_of_a_kill_goes_on_from_its_own_state(cluster, survivor):
    """A GPU and a CPU share a run that has no checkpoint yet, and one of them dies."""
    fault = "kill@step=9"
    if survivor == "gpu":
        stays = add_gpu(cluster)
        victim = cluster.add_victim(fault)
    else:
        (stays,) = cluster.add_workers(1)
        victim = add_gpu(cluster, fault)
    finished = cluster.finish(cluster.submit("sold.yaml", *sets(workers=2)))
    assert cluster.workers[victim].wait(DEADLINE) == -signal.SIGKILL
    assert f"worker {victim} died" in incidents(finished)
    assert first_steps_of(cluster, stays)[-1] > 1
    assert_same_result(finished, unbroken("sold.yaml"))
