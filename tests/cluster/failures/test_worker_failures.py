"""Whatever happens to a worker, the run ends on the unbroken run's bits.

sold.yaml has 17 steps in each of its 3 epochs.
"""

import re
import signal

import pytest
from daemons import incidents
from harness import assert_same_result, sets, unbroken

WIDE = sets(model="[dense: {units: 600}, dense: {units: 600}, dense: {units: 1}]", optimizer="adam")


def assert_held_lanes(run, victim, fate):
    assert re.search(f"worker {victim} {fate}.*, holding [1-8] lane", incidents(run))


@pytest.mark.parametrize("victim_leads", [True, False])
@pytest.mark.parametrize(
    "moment",
    [
        "loading",
        "step=1",
        "step=9",
        "step=17",
        "validation-after=17",
        "step=18",
        "step=51",
        "validation-after=51",
    ],
)
def test_a_killed_worker(cluster, moment, victim_leads):
    if not victim_leads:
        cluster.add_workers(2)
    victim = cluster.add_victim(f"kill@{moment}")
    if victim_leads:
        cluster.add_workers(2)
    run = cluster.finish(cluster.submit("sold.yaml", *sets(workers=3)))
    assert cluster.workers[victim].wait() == -signal.SIGKILL
    assert_held_lanes(run, victim, "died")
    assert_same_result(run, unbroken("sold.yaml"))


def test_a_worker_killed_in_the_first_pass(cluster):
    victim = cluster.add_victim("kill@planning")
    cluster.add_workers(1)
    run = cluster.finish(cluster.submit("sold.yaml"))
    assert f"worker {victim} died or was cut off, in the first pass" in incidents(run)
    assert_same_result(run, unbroken("sold.yaml"))


@pytest.mark.parametrize("offset", [0, 2 << 20])
def test_a_worker_killed_while_it_sends_a_checkpoint(cluster, offset):
    victim = cluster.add_victim(f"kill@checkpoint-piece={offset}")
    cluster.add_workers(1)
    run = cluster.finish(
        cluster.submit("sold.yaml", *WIDE, *sets(workers=2, checkpoint__every_steps=10))
    )
    assert_held_lanes(run, victim, "died")
    assert_same_result(run, unbroken("sold.yaml", *WIDE))


def test_the_only_worker_is_killed_and_another_comes(cluster):
    victim = cluster.add_victim("kill@step=31")
    run = cluster.submit("sold.yaml", *sets(checkpoint__every_steps=10))
    waiting = cluster.wait_until(run, lambda seen: seen["state"] == "waiting" and seen["incidents"])
    assert waiting["reason"] == "needs 1 worker, and the cluster has 0"
    # Step 30 waits until the checkpoint of step 20 is on disk.
    assert waiting["steps"] in (20, 30)
    cluster.add_workers(3)
    done = cluster.finish(run)
    assert_held_lanes(done, victim, "died")
    assert_same_result(done, unbroken("sold.yaml"))


@pytest.mark.parametrize("others", [0, 1])
def test_a_worker_told_to_stop_saves_its_state_first(cluster, others):
    cluster.add_workers(others)
    victim = cluster.add_victim("spin@step=20")
    long = sets(steps_per_epoch=400)
    run = cluster.submit("sold.yaml", *long, *sets(workers=others + 1))
    cluster.wait_for_fault(victim)
    cluster.workers[victim].terminate()
    cluster.wait_until(run, lambda seen: seen["incidents"])
    cluster.workers[victim].send_signal(signal.SIGUSR1)
    assert cluster.workers[victim].wait() == 0
    assert 19 <= cluster.report("inspect", run)["checkpoints"][0]["steps"] < 1200
    cluster.add_workers(1)
    done = cluster.finish(run)
    assert_held_lanes(done, victim, "was told to stop")
    assert_same_result(done, unbroken("sold.yaml", *long))


def test_a_frozen_worker_is_replaced_and_may_come_back(cluster):
    cluster.add_workers(1)
    victim = cluster.add_victim("stop@step=20")
    run = cluster.finish(cluster.submit("sold.yaml", *sets(workers=2)))
    assert_held_lanes(run, victim, "(died or was cut off|fell silent)")
    cluster.workers[victim].send_signal(signal.SIGCONT)
    again = cluster.finish(cluster.submit("sold.yaml", *sets(workers=2)))
    assert victim in [worker["name"] for worker in again["workers"]]
    expected = unbroken("sold.yaml")
    assert_same_result(run, expected)
    assert_same_result(again, expected)


def test_a_short_freeze_is_only_a_delay(cluster):
    cluster.add_workers(1)
    victim = cluster.add_victim("stop@step=20")
    run = cluster.submit("sold.yaml", *sets(workers=2))
    cluster.wait_for_fault(victim)
    assert cluster.attached()[victim]["lanes"] == 4
    cluster.workers[victim].send_signal(signal.SIGCONT)
    assert_same_result(cluster.finish(run), unbroken("sold.yaml"))


def test_a_stuck_worker_is_found_out_and_a_slow_one_is_not(cluster):
    cluster.restart_coordinator("--stall-seconds", 2)
    slow = cluster.add_victim("spin@step=20")
    slow_run = cluster.submit("sold.yaml", *sets(workers=1))
    cluster.wait_for_fault(slow)

    # By the time this one is found out, the slow step has lasted longer still.
    stuck = cluster.add_victim("block@step=20")
    cluster.add_workers(1)
    stuck_run = cluster.finish(cluster.submit("sold.yaml", *sets(workers=2)))
    assert_held_lanes(stuck_run, stuck, "answers, but has made no progress")
    assert "no progress" in cluster.attached()[stuck]["set_aside"]

    cluster.workers[slow].send_signal(signal.SIGUSR1)
    done = cluster.finish(slow_run)
    assert done["incidents"] == []
    assert [worker["name"] for worker in done["workers"]] == [slow]
    expected = unbroken("sold.yaml")
    assert_same_result(done, expected)
    assert_same_result(stuck_run, expected)


def test_a_job_that_keeps_crashing_workers_fails_and_spares_the_rest(cluster):
    # The others redo the first one's first step, which is no progress.
    first = cluster.add_victim("block@step=40")
    cluster.add_workers(4, LOCKSTEP_TEST_FAULT="kill@step=2")
    cluster.add_workers(1)
    run = cluster.submit("sold.yaml", *sets(workers=1, steps_per_epoch=100))
    cluster.wait_until(run, lambda run: run["steps"] > 0)
    cluster.workers[first].kill()
    failed = cluster.report("watch", run, code=1)
    assert "5 tries without progress" in failed["reason"]
    assert len(cluster.attached()) == 1
    assert cluster.report("submit", "price.yaml", "--wait", *sets(epochs=2))["state"] == "succeeded"


def test_a_worker_that_joins_gets_lanes(cluster):
    first = cluster.add_victim("spin@step=20")
    long = sets(steps_per_epoch=400)
    run = cluster.submit("sold.yaml", *long)
    cluster.wait_for_fault(first)
    cluster.add_workers(2)
    cluster.workers[first].send_signal(signal.SIGUSR1)
    done = cluster.finish(run)
    assert sorted(worker["lanes"] for worker in done["workers"]) == [2, 3, 3]
    assert done["checkpoints"][0]["steps"] >= 19
    assert_same_result(done, unbroken("sold.yaml", *long))
