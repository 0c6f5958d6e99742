"""Following and steering runs."""

import contextlib
import os
import pty
import shutil
import signal
import termios
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import read_until, report, sets, unbroken, wait_for
from python_cases import ENDLESS, run_script, start_script

import lockstep


def test_each_epoch_is_heard_once_and_in_order_without_a_call_of_result(fit):
    heard = []
    run = fit("price.yaml", epochs=40, on_epoch_end=heard.append)
    wait_for(lambda: len(heard) == 40)
    model = run.resume(epochs=45).result()
    assert [epoch.number for epoch in heard] == list(range(1, 46))
    assert heard == run.history
    assert (run.state, run.reason, model.metrics) == ("succeeded", None, heard[-1].metrics)
    assert model.digest == unbroken("price.yaml", *sets(epochs=45))["digest"]


def test_an_error_in_a_callback_comes_out_of_result_once(fit):
    run = fit("price.yaml", on_epoch_end=lambda epoch: 1 / (epoch.number - 2))
    with pytest.raises(ZeroDivisionError):
        run.result()
    assert run.result().metrics == run.history[4].metrics


def test_a_callback_may_steer_its_own_run(fit):
    runs, digests = [], []

    def extend_once(epoch):
        if epoch.number == 5:
            digests.append(wait_for(lambda: runs)[0].resume(epochs=6).result().digest)

    runs.append(fit("price.yaml", on_epoch_end=extend_once))
    assert wait_for(lambda: digests) == [runs[0].result().digest]
    assert len(runs[0].history) == 6


def test_pause_resume_cancel_and_delete(fit):
    run = fit("price.yaml", **ENDLESS)
    wait_for(lambda: run.steps > 0)
    with pytest.raises(TimeoutError, match="goes on"):
        run.result(timeout=0)
    run.pause()
    paused_at = run.steps
    with pytest.raises(lockstep.RunPausedError, match=rf"at step {paused_at}\. resume\(\)"):
        run.result()
    assert run.fetch().predict("sales.csv").shape == (1001,)

    run.resume()
    wait_for(lambda: run.steps > paused_at)
    run.cancel()
    with pytest.raises(lockstep.RunCancelledError):
        run.result()
    with pytest.raises(lockstep.LockstepError, match="its state is cancelled"):
        run.pause()
    run.delete()
    with pytest.raises(lockstep.BadInputError, match=run.id):
        lockstep.attach(run.id, state=fit.state)


def test_a_failure_has_its_cause(fit):
    run = fit("price.yaml", loss="mse", optimizer={"sgd": {"learning_rate": 1e30}})
    with pytest.raises(lockstep.LockstepError, match="step") as raised:
        run.result()
    assert run.state == "failed"
    assert run.reason in str(raised.value)


def test_the_local_cluster_grows_under_a_run():
    assert lockstep.runs() == []
    with pytest.raises(lockstep.BadInputError, match="holds no runs"):
        lockstep.attach("run-1")
    first = lockstep.fit("price.yaml", threads=1, workers=1, progress=False, **ENDLESS)
    wait_for(lambda: first.steps > 0)
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(first.result)
        second = lockstep.fit("sold.yaml", workers=2, progress=False, **ENDLESS)
        reached = first.steps
        wait_for(lambda: first.steps > reached and first.state == "running")
        first.cancel()
        assert isinstance(waiting.exception(), lockstep.RunCancelledError)
    wait_for(lambda: len(report("inspect", second.id)["workers"]) == 2)
    second.cancel()
    assert [run.id for run in lockstep.runs()] == [first.id, second.id]


def test_waiting_is_said_and_survives_a_restart_of_the_coordinator(cluster):
    script = f"""
        import lockstep
        heard = []
        run = lockstep.fit("price.yaml", coordinator="{cluster.address}", on_epoch_end=heard.append)
        print(run.result().digest, *(epoch.number for epoch in heard))
    """
    with start_script(script) as python:
        read_until(python, "run-1 is queued")
        cluster.coordinator.kill()
        read_until(python, "lost the coordinator")
        cluster.restart_coordinator()
        cluster.add_workers(1)
        read_until(python, "run-1: epoch 5/5: loss")
        assert python.stdout.read().split() == [unbroken("price.yaml")["digest"], *"12345"]


def test_another_run_with_the_same_id_is_not_taken_for_it(cluster):
    run = lockstep.fit("price.yaml", coordinator=cluster.address)
    cluster.coordinator.kill()
    cluster.coordinator.wait()
    with pytest.raises(lockstep.UnavailableError, match=cluster.address):
        run.pause()
    with pytest.raises(lockstep.UnavailableError, match=cluster.address):
        lockstep.fit("price.yaml", coordinator=cluster.address)
    shutil.rmtree(cluster.state)
    cluster.start_coordinator()
    assert cluster.submit("sold.yaml") == run.id
    for call in (run.result, run.cancel, run.fetch):
        with pytest.raises(lockstep.LockstepError, match="is now another run"):
            call()
    assert cluster.report("inspect", run.id)["state"] == "queued"


def test_the_kind_of_a_program_s_error_does_not_depend_on_its_words():
    from lockstep._errors import FolderInUseError
    from lockstep._system.programs import failure

    for kind, expected in (
        ("folder_in_use", FolderInUseError),
        ("no_coordinator", lockstep.UnavailableError),
        ("one_from_a_later_release", lockstep.LockstepError),
    ):
        error = failure(1, f'waiting for it\n{{"error_kind":"{kind}"}}\nerror: other words\n')
        assert (type(error), str(error)) == (expected, "other words")
    quoting = 'error: no coordinator answers in\n{"error_kind":"folder_in_use"}\n'
    assert type(failure(1, quoting)) is lockstep.LockstepError


def test_runs_lists_every_page(cluster):
    from lockstep._proto import client_pb2
    from lockstep._rpc.coordinator import Coordinator

    client = Coordinator(cluster.address)
    request = client_pb2.SubmitRequest(job=client.inspect(cluster.submit("price.yaml")).job)
    for number in range(104):
        request.request_id = str(number)
        client._call("Submit", request, client_pb2.Run)
    found = lockstep.runs(coordinator=cluster.address)
    assert [run.id for run in found] == [f"run-{number}" for number in range(1, 106)]


def test_ctrl_c_loses_nothing_and_says_how_to_go_on():
    script = """
        import lockstep, signal
        signal.signal(signal.SIGINT, signal.default_int_handler)
        lockstep.fit("price.yaml", epochs=100000, steps_per_epoch=1000, threads=1).result()
    """
    with start_script(script, start_new_session=True) as python:
        read_until(python, "epoch 1/100000")
        # As a terminal does, to every process of the group.
        os.killpg(python.pid, signal.SIGINT)
        said = python.stderr.read()
    finding = f"lockstep.attach('run-1', state='{Path('.lockstep').resolve()}')"
    assert "KeyboardInterrupt: run-1 has lost nothing" in said
    assert f"go on with {finding}.resume()" in said
    stopped = report("inspect", "run-1")
    assert stopped["state"] == "paused"
    assert stopped["checkpoints"][-1]["steps"] == stopped["steps"] >= 1000


def test_a_second_process_shares_the_folder_s_cluster(fit):
    run = fit("price.yaml")
    script = f"import lockstep; print(lockstep.attach('{run.id}', state='{fit.state}').result())"
    assert run.result().digest in run_script(script)[0]


def test_a_terminal_gets_a_bar():
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 160))
    script = "import lockstep; lockstep.fit('price.yaml').result()"
    shown = b""
    with start_script(script, stderr=theirs) as python, open(ours, "rb", buffering=0) as terminal:
        os.close(theirs)
        # Reading a terminal fails once nothing holds its other end.
        with contextlib.suppress(OSError):
            while piece := terminal.read(4096):
                shown += piece
    assert python.returncode == 0
    assert b"run-1 epoch 5/5: 100%" in shown


def test_an_older_model_never_passes_for_the_last(fit):
    run = fit("price.yaml", checkpoint={"every_epochs": 2}, seed=77)
    digest = run.result().digest
    name = report("inspect", run.id, "--state", fit.state)["checkpoints"][-1]["file"]
    (fit.state / "checkpoints" / name).unlink()
    with pytest.warns(lockstep.LockstepWarning, match="the older one"):
        assert run.fetch().digest != digest
    with (
        pytest.warns(lockstep.LockstepWarning),
        pytest.raises(lockstep.LockstepError, match=r"last checkpoint .* is missing"),
    ):
        run.result()
    assert run.resume().result().digest == digest
