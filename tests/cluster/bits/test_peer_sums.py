"""Gradients that are summed worker to worker."""

import signal

import pytest
from daemons import Cluster, incidents
from harness import assert_same_result, lockstep, report, sets, unbroken, wait_for
from ratings import TOWERS, ratings_job

# Its gradient has several chunks for each worker.
MODEL = "[dense: {units: 640, activation: relu}, dense: {units: 640}, dense: {units: 1}]"
JOB = ["sold.yaml", *sets(model=MODEL, epochs=2, batch_size=100, lanes=32)]


MISDIRECTED = ["--listen", "127.0.0.1:0", "--advertise", "127.0.0.1:1"]


def through_the_coordinator(run):
    return run["placement"]["coordinator_bytes_per_step"]


def test_32_workers_end_on_one_workers_digest_on_both_paths(cluster):
    # With as many rows as a step, validation sends as many scores for auc.
    job = [*JOB, *sets(epochs=1, data__validation_split=0.1)]
    cluster.add_workers(32)
    direct = cluster.finish(cluster.submit(*job, *sets(workers=32)))
    cluster.restart_coordinator("--reduce", "coordinator")
    relayed = cluster.finish(cluster.submit(*job, *sets(workers=32)))

    for run, path in ((direct, "workers"), (relayed, "coordinator")):
        assert [worker["lanes"] for worker in run["workers"]] == [1] * 32
        assert run["placement"]["reduce"] == path
        assert_same_result(run, unbroken(*job))
        print(f"{path}: {through_the_coordinator(run):,} bytes a step, {run['weights']:,} weights")
    assert through_the_coordinator(direct) == 0
    # Each worker sends and gets the gradient, and the metrics' sums with every lane's scores.
    assert through_the_coordinator(relayed) == 2 * 32 * (4 * direct["weights"] + 1568)


@pytest.mark.parametrize("without", [0, 1, 3])
def test_workers_on_one_host_share_memory_unless_told_not_to(cluster, without):
    names = cluster.add_workers(without, "--no-shared-memory") + cluster.add_workers(3 - without)
    assert_same_result(cluster.finish(cluster.submit(*JOB, *sets(workers=3))), unbroken(*JOB))
    logs = [(cluster.folder / f"{name}.log").read_text() for name in names]
    assert ["sharing memory" in log for log in logs] == [False] * without + [True] * (3 - without)


def test_training_goes_on_while_the_coordinator_is_frozen(cluster):
    """Once a first step is done, the next twenty need no word from it."""
    cluster.add_victim("spin@step=22")
    first = cluster.add_victim("spin@step=2")
    run = cluster.submit(*JOB, *sets(workers=2, steps_per_epoch=25))
    cluster.wait_for_fault(first)
    cluster.coordinator.send_signal(signal.SIGSTOP)
    cluster.workers[first].send_signal(signal.SIGUSR1)
    cluster.wait_for_fault("w1")
    cluster.coordinator.send_signal(signal.SIGCONT)
    cluster.workers["w1"].send_signal(signal.SIGUSR1)
    assert_same_result(cluster.finish(run), unbroken(*JOB, *sets(steps_per_epoch=25)))


@pytest.mark.parametrize("optimizer", ["adagrad", "adam"])
def test_a_tables_traffic_follows_the_batch_and_not_its_rows(cluster, optimizer):
    cluster.restart_coordinator("--reduce", "coordinator")
    cluster.add_workers(2)
    traffic = []
    for buckets in (10_000, 100_000):
        ids = f"{{columns: user, hash_buckets: {buckets}}}"
        keys = {"data__inputs__user__ids": ids, "optimizer": optimizer, "workers": 2, "epochs": 1}
        run = cluster.finish(cluster.submit(*ratings_job(TOWERS, **keys)))
        traffic.append(through_the_coordinator(run))
    assert traffic[1] == pytest.approx(traffic[0], rel=0.05)
    assert 0 < traffic[0] < 10_000 * 8 * 4 / 4


@pytest.mark.parametrize(
    ("fault", "fate"),
    [
        ("kill@step=1", "died"),
        ("kill@peer-sum=5", "died"),
        ("kill@validation-after=9", "died"),
        ("term@step=6", "was told to stop"),
        ("stop@peer-sum=5", ""),
    ],
)
def test_a_worker_fails(cluster, fault, fate):
    cluster.add_workers(2)
    victim = cluster.add_victim(fault)
    done = cluster.finish(cluster.submit(*JOB, *sets(workers=3, steps_per_epoch=9)))
    assert f"worker {victim} {fate}" in incidents(done)
    assert "cannot reach" not in incidents(done)
    assert done["placement"]["reduce"] == "workers"
    assert_same_result(done, unbroken(*JOB, *sets(steps_per_epoch=9)))


def test_the_coordinator_dies(cluster):
    cluster.add_workers(2)
    victim = cluster.add_victim("spin@peer-sum=5")
    run = cluster.submit(*JOB, *sets(workers=3))
    cluster.wait_for_fault(victim)
    cluster.restart_coordinator()
    cluster.workers[victim].send_signal(signal.SIGUSR1)
    assert_same_result(cluster.finish(run), unbroken(*JOB))


def test_workers_that_cannot_reach_each_other_go_through_the_coordinator(cluster):
    cluster.add_workers(1)
    cluster.add_workers(1, *MISDIRECTED)
    done = cluster.finish(cluster.submit(*JOB, *sets(workers=2)))
    assert "w1 cannot reach worker w2 at 127.0.0.1:1; summing through" in incidents(done)
    assert done["placement"]["reduce"] == "coordinator"
    assert_same_result(done, unbroken(*JOB))


def test_workers_that_give_one_address_go_through_the_coordinator(cluster):
    cluster.add_workers(2, *MISDIRECTED)
    done = cluster.finish(cluster.submit(*JOB, *sets(workers=2)))
    assert "both give the address 127.0.0.1:1; summing through" in incidents(done)


def test_workers_whose_sums_reach_a_stranger_go_through_the_coordinator(cluster, folder):
    cluster.restart_coordinator("--stall-seconds", 2)
    stranger = f"unix:{folder}/stranger"
    with Cluster(folder / "other") as other:
        other.add_workers(1, "--listen", stranger)
        cluster.add_workers(1)
        cluster.add_workers(1, "--listen", "127.0.0.1:0", "--advertise", stranger)
        done = cluster.finish(cluster.submit(*JOB, *sets(workers=2)))
    assert "check their --advertise; summing through" in incidents(done)
    assert_same_result(done, unbroken(*JOB))


def test_train_sums_among_workers_unless_told_not_to():
    runs = [
        report("train", "sold.yaml", "--workers", 3, "--fresh", "--reduce", choice)
        for choice in ("coordinator", "auto")
    ]
    assert [run["placement"]["reduce"] for run in runs] == ["coordinator", "workers"]
    assert runs[0]["digest"] == runs[1]["digest"]
    assert "worker to worker" in lockstep("inspect", runs[1]["run"]).stdout


def test_a_profile_shows_the_kernels_of_a_step(cluster, folder):
    cluster.add_workers(1, threads=2, LOCKSTEP_PROFILE=str(folder))
    cluster.submit(*JOB, *sets(epochs=100_000))
    profile = folder / "w1.txt"
    wait_for(lambda: profile.exists() and "WeightGradient 641 x 640 x 100" in profile.read_text())


def test_a_worker_that_cannot_listen_where_it_is_told_says_so(folder):
    with Cluster(folder / "cluster") as cluster:
        for address, text in ((cluster.address, "cannot listen"), ("0.0.0.0:0", "--advertise")):
            name = cluster.add_worker("--listen", address)
            assert cluster.workers[name].wait(timeout=60) != 0
            assert text in (cluster.folder / f"{name}.log").read_text()
