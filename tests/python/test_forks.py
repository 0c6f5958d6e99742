"""A forked child works, whatever its parent's threads were doing, and harms nothing of theirs."""

import os
import signal
from pathlib import Path

import pytest
from harness import report, unbroken, wait_for
from python_cases import ENDLESS, run_script, start_script

import lockstep


def test_a_forked_child_uses_its_parent_s_cluster_and_leaves_it_running():
    script = f"""
        import lockstep, os, sys
        run = lockstep.fit("price.yaml", threads=1, **{ENDLESS})
        if os.fork() == 0:
            print(run.state != "paused")
            sys.exit()
        os.wait()
        print(run.state != "paused")
    """
    assert run_script(script)[0].split() == ["True", "True"]


def test_children_of_a_parent_whose_threads_are_in_calls():
    script = f"""
        import lockstep, os, sys, threading
        run = lockstep.fit("price.yaml", threads=1, on_epoch_end=print, **{ENDLESS})
        done = threading.Event()

        def keep_asking():
            while not done.is_set():
                run.steps

        threads = [threading.Thread(target=keep_asking, daemon=True) for _ in range(3)]
        for thread in threads:
            thread.start()
        for _ in range(8):
            if (child := os.fork()) == 0:
                sys.exit(lockstep.attach(run.id).state == "paused")
            print(os.waitpid(child, 0)[1])
        done.set()
        for thread in threads:
            thread.join()
        print(run.state != "paused", "grpc" in sys.modules)
    """
    assert run_script(script)[0].split() == [*"0" * 8, "True", "False"]


def test_a_child_waits_for_a_run_whose_callbacks_stay_with_the_parent():
    script = """
        import lockstep, os, sys, threading
        heard, entered, forked = [], threading.Event(), threading.Event()

        def hear(epoch):
            entered.set()
            forked.wait()
            heard.append(epoch.number)

        run = lockstep.fit("price.yaml", threads=1, on_epoch_end=hear)
        entered.wait()
        if (child := os.fork()) == 0:
            print(run.result().digest, *heard)
            sys.exit()
        os.waitpid(child, 0)
        forked.set()
        print(run.result().digest, *heard)
    """
    digest = unbroken("price.yaml")["digest"]
    assert run_script(script)[0].split() == [digest, digest, *"12345"]


def test_a_child_s_exit_leaves_the_files_that_its_parent_is_using():
    script = """
        import lockstep, os, pandas, sys

        class Forking:
            def __arrow_c_stream__(self, requested_schema=None):
                if (child := os.fork()) == 0:
                    sys.exit()
                os.waitpid(child, 0)
                return frame.__arrow_c_stream__()

        frame = pandas.read_csv("sales.csv")
        print(lockstep.fit("price.yaml", Forking(), threads=1).result().digest)
    """
    assert run_script(script)[0].split() == [unbroken("price.yaml")["digest"]]


def test_a_child_does_not_take_the_folder_while_its_parent_starts_more_workers():
    script = f"""
        import contextlib, lockstep, multiprocessing, subprocess
        from lockstep._clusters.local import LocalCluster
        forking = multiprocessing.get_context("fork")
        asked, counted, start = forking.Event(), forking.Event(), LocalCluster._start

        def ask(cluster):
            with contextlib.suppress(lockstep.UnavailableError):
                cluster.coordinator()
            asked.set()
            counted.wait()
            # Daemons that the child had started would end with it.
            print(cluster._process is None, len(lockstep.runs()))

        def fork_and_start(cluster):
            LocalCluster._start = start
            forking.Process(target=ask, args=[cluster]).start()
            asked.wait()
            start(cluster)

        lockstep.fit("price.yaml", threads=1, **{ENDLESS})
        LocalCluster._start = fork_and_start
        lockstep.fit("price.yaml", workers=2, **{ENDLESS})
        print(subprocess.check_output(["lockstep", "workers"]).count(b"worker-"))
        counted.set()
        for child in multiprocessing.active_children():
            child.join()
    """
    assert run_script(script)[0].split() == ["2", "True", "2"]


def test_a_run_goes_on_when_the_sibling_that_started_the_daemons_exits():
    script = f"""
        import lockstep, multiprocessing
        forking = multiprocessing.get_context("fork")
        started, submitted = forking.Event(), forking.Event()

        def first():
            lockstep.fit("price.yaml", threads=1).result()
            started.set()
            submitted.wait()

        host = forking.Process(target=first)
        host.start()
        started.wait()
        run = lockstep.fit("price.yaml", **{ENDLESS})
        submitted.set()
        host.join()
        while run.state != "paused":
            pass
        while run.state == "paused":
            try:
                run.result(timeout=1)
            except TimeoutError:
                print("going on")
        run.pause()
        try:
            run.result()
        except lockstep.RunPausedError:
            print("paused")
    """
    assert run_script(script)[0].splitlines() == ["going on", "paused"]


def test_a_child_that_outlives_its_killed_parent_keeps_no_daemon_going():
    script = f"""
        import lockstep, os, sys
        run = lockstep.fit("price.yaml", threads=1, **{ENDLESS})
        if os.fork() == 0:
            print(run.state != "paused")
            sys.stdin.read()
            print(run.state)
            sys.exit()
        os.wait()
    """
    with start_script(script, stdin=-1) as python:
        assert python.stdout.readline() == "True\n"
        python.kill()
        wait_for(lambda: report("inspect", "run-1")["state"] == "paused")
        python.stdin.close()
        assert python.stdout.read() == "paused\n"


def test_a_relay_that_is_killed_is_replaced(fit):
    run = fit("price.yaml")
    digest = run.result().digest
    os.kill(lockstep._rpc.relay._relay._process.pid, signal.SIGKILL)
    assert run.result().digest == digest


def test_a_relay_that_cannot_start_says_why(fit, monkeypatch):
    run = fit("price.yaml")
    Path("broken").mkdir()
    Path("broken/grpc.py").write_text("raise ImportError('no such wheel')")
    monkeypatch.syspath_prepend("broken")
    lockstep._rpc.relay._close_relay()
    with pytest.raises(lockstep.LockstepError, match=r"no such wheel\); install grpcio"):
        run.pause()
