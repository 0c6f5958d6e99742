"""The real daemons on a GPU reach the CPU's bits. docs/gpu.md says how to run these."""

import json
import signal

import pytest
from daemons import incidents
from golden_jobs import GOLDEN, JOBS, copy_data
from harness import assert_same_result, report, sets, unbroken

CUDA = ["--device", "cuda"]
WITHOUT_GPU_KERNELS = {
    *(f"model: {layer}" for layer in ("gru", "bidirectional", "embedding", "gelu", "silu", "elu")),
    *("model: layer_normalization", "model: batch_normalization"),
    *("column: learned text", "column: ids"),
}
PENALIZED = "[dense: {units: 9, kernel_regularizer: {l1: 0.01, l2: 0.02}}, dense: {units: 1}]"
OPTIONS = {
    "class weights": ["sold.yaml", *sets(data__class_weight="balanced")],
    "row weights": ["price.yaml", *sets(data__weight="size")],
    "clipping by value": ["price.yaml", *sets(optimizer="{adam: {clipvalue: 0.01}}")],
    "clipping by norm": ["price.yaml", *sets(optimizer="{rmsprop: {global_clipnorm: 0.1}}")],
    "penalties": ["price.yaml", *sets(model=PENALIZED)],
}


def test_each_golden_job_reaches_its_digest_or_is_refused_by_name(cluster):
    copy_data()
    cluster.add_workers(2, *CUDA)
    golden = json.loads(GOLDEN.read_text())
    digests = {}
    for key, jobs in JOBS.items():
        for name, arguments in jobs.items():
            if f"{key}: {name}" not in WITHOUT_GPU_KERNELS:
                run = cluster.report("submit", *arguments, "--wait")
                digests[f"{key}: {name}"] = run["digest"]
    assert digests == {name: golden[name] for name in golden.keys() - WITHOUT_GPU_KERNELS}
    assert "gru" in cluster.command("submit", *JOBS["model"]["gru"], "--wait", code=2).stderr


@pytest.mark.parametrize("job", OPTIONS.values(), ids=OPTIONS)
def test_train(job):
    assert_same_result(report("train", *job, *CUDA), unbroken(*job))


def test_a_gpu_and_a_cpu_share_a_run(cluster):
    workers = cluster.add_workers(1, *CUDA) + cluster.add_workers(1)
    run = cluster.finish(cluster.submit("sold.yaml", *sets(workers=2)))
    assert sorted(worker["name"] for worker in run["workers"]) == workers
    assert_same_result(run, unbroken("sold.yaml"))


def test_a_run_moves_from_a_cpu_to_a_gpu_and_back_through_checkpoints(cluster):
    """Each worker dies as the only one, so the next starts from stored weights and slots."""
    job = ["sold.yaml", *sets(checkpoint__every_steps=5)]
    first = cluster.add_victim("kill@step=16")
    run = cluster.submit(*job)
    assert cluster.workers[first].wait() == -signal.SIGKILL
    second = cluster.add_worker(*CUDA, LOCKSTEP_TEST_FAULT="kill@step=36")
    assert cluster.workers[second].wait() == -signal.SIGKILL
    cluster.add_worker()
    finished = cluster.finish(run)
    assert f"worker {second} died" in incidents(finished)
    assert_same_result(finished, unbroken(*job))
