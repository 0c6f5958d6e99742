"""Runs that outlive their coordinator's machine."""

import http.client
import re
import shutil
import signal
from pathlib import Path

import pytest
from daemons import Cluster, incidents
from harness import assert_same_result, lockstep, refusal, report, sets, unbroken, wait_for
from object_store import ObjectStore, Switch

JOB = ["sold.yaml", *sets(epochs=6, checkpoint__every_steps=10, checkpoint__keep=2)]


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    with ObjectStore(tmp_path_factory.mktemp("s3")) as running:
        yield running


def mirrored(folder, name, mirror="mirror"):
    return Cluster(folder / name, flags=["--all-workers", "--mirror", mirror])


def stop(cluster):
    cluster.coordinator.terminate()
    return cluster.coordinator.wait()


def runs_in(mirror):
    """What a new coordinator would get, from a copy so that the mirror is not taken over."""
    for folder in ("copy", "look"):
        shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(mirror, "copy")
    with mirrored(Path.cwd(), "look", "copy") as cluster:
        return {run["run"]: run for run in cluster.report("runs")["runs"]}


def log_of(cluster):
    return (cluster.folder / "coordinator.log").read_text()


def test_a_new_machine_goes_on_from_the_newest_checkpoint_in_s3(folder, store, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", store.settings["AWS_ENDPOINT_URL"])
    mirror = "s3://data/mirrors/a/"
    expected = unbroken(*JOB)
    with mirrored(folder, "first", mirror) as first:
        first.add_victim("kill@step=85")
        run = first.submit(*JOB, "--upload")
        steps = first.wait_until(run, lambda seen: "died" in incidents(seen))["steps"]
        assert 0 < steps < 85
        wait_for(lambda: f"-step-{steps}-" in store.newest_index("mirrors/a"))
    shutil.rmtree(folder / "first")
    Path("sales.csv").unlink()

    with mirrored(folder, "second", mirror) as second:
        assert second.report("inspect", run)["steps"] >= steps
        second.add_workers(2)
        assert_same_result(second.finish(run), expected)
        assert stop(second) == 0
    # It has the upload, the records and the last checkpoints, each of which is a model.
    files = store.names("mirrors/a/files")
    assert len(files) == 4
    last = next(name for name in files if f"-step-{expected['steps']}-" in name)
    assert report("inspect", f"{mirror}files/{last}")["digest"] == expected["digest"]


def test_every_run_comes_back_as_it_was(folder):
    with mirrored(folder, "first") as first:
        first.add_workers(1)
        for _ in range(2):
            first.finish(first.submit(*JOB))
        first.command("pause", first.submit("sold.yaml", *sets(steps_per_epoch=10**9)))
        first.command("submit", "sold.yaml", *sets(data__train="absent.csv"), "--wait", code=2)
        first.command("delete", "run-2")
        first.command("cancel", first.submit("sold.yaml", *sets(steps_per_epoch=10**9)))
        first.command("delete", "run-5")
        before = [first.report("inspect", f"run-{number}") for number in (1, 3, 4)]
        assert stop(first) == 0
    assert not list(Path("mirror/files").glob("run-[25]-*"))
    with mirrored(folder, "second") as second:
        after = [second.report("inspect", run["run"]) for run in second.report("runs")["runs"]]
        assert after == before
        assert second.submit(*JOB) == "run-6"
        second.command("fetch", "run-1", "-o", "model.safetensors")
    assert report("inspect", "model.safetensors")["digest"] == before[0]["digest"]
    assert Path("mirror").stat().st_mode & 0o077 == 0


def test_train_goes_on_from_a_mirror():
    expected = unbroken(*JOB)
    lockstep("train", *JOB, *sets(epochs=2), "--mirror=mirror")
    shutil.rmtree(".lockstep")
    assert (
        "going on with run-1 from step 34"
        in lockstep("train", *JOB, *sets(epochs=4), "--mirror=mirror").stderr
    )
    shutil.rmtree(".lockstep")
    assert_same_result(report("resume", "run-1", "--epochs=6", "--mirror=mirror"), expected)


def test_a_restart_keeps_its_mirror_and_a_kill_while_copying_leaves_it_whole(folder):
    with mirrored(folder, "first") as first:
        first.add_workers(1)
        first.finish(first.submit(*JOB))
        assert stop(first) == 0
        first.start_coordinator()
        first.finish(first.submit(*JOB, *sets(seed=2)))
        assert stop(first) == 0
        before = runs_in("mirror")
        assert list(before) == ["run-1", "run-2"]

        # Changes that were made without the mirror reach it later.
        lockstep("delete", "run-1", "--state", first.state)
        doomed = first.spawn(
            "lockstep-coordinator",
            "doomed",
            *("--listen=127.0.0.1:0", "--state", first.state, "--mirror=mirror"),
            LOCKSTEP_TEST_FAULT="kill@mirror-files-copied",
        )
        assert doomed.wait() == -signal.SIGKILL
        assert runs_in("mirror") == before
        first.start_coordinator()
        assert stop(first) == 0
    assert list(runs_in("mirror")) == ["run-2"]
    assert sorted(path.name for path in Path("mirror").iterdir()) == ["claims", "files", "index"]


def aside_of(cluster):
    found = wait_for(lambda: re.search(r"copies its runs to (\S+);", log_of(cluster)))
    return found[1]


def test_two_that_share_a_mirror_lose_nothing(folder):
    with mirrored(folder, "first") as first:
        first.add_workers(1)
        shared = first.finish(first.submit(*JOB))
        wait_for(lambda: any(b"-step-102-" in each for each in indexes("mirror")))
        with mirrored(folder, "second") as second:
            second.add_workers(1)
            runs = [each.submit(*JOB, *sets(seed=i + 1)) for i, each in enumerate([first, second])]
            assert runs == ["run-2", "run-2"]
            own = [first.finish("run-2")["digest"], second.finish("run-2")["digest"]]
            first.command("delete", "run-1")
            assert [stop(first), stop(second)] == [1, 0]
        aside = aside_of(first)
        # It stays aside after a restart.
        first.start_coordinator()
        assert stop(first) == 1
    assert len(list(Path("mirror").glob("aside-*"))) == 1
    assert {name: run["digest"] for name, run in runs_in(aside).items()} == {"run-2": own[0]}
    assert runs_in("mirror")["run-2"]["digest"] == own[1] != own[0]
    lockstep("fetch", "run-1", "--state=look/state", "-o", "model.safetensors")
    assert report("inspect", "model.safetensors")["digest"] == shared["digest"]


def indexes(mirror):
    try:
        return [path.read_bytes() for path in Path(mirror, "index").glob("0*")]
    except FileNotFoundError:
        return []


@pytest.mark.parametrize("other", ["stranger", "old copy"])
def test_a_state_folder_with_other_runs_leaves_the_mirror_alone(folder, other):
    lockstep("train", *JOB, "--mirror=mirror")
    if other == "old copy":
        shutil.copytree(".lockstep", "other")
    else:
        lockstep("train", "price.yaml", "--state=other")
    lockstep("train", *JOB, *sets(seed=2), "--mirror=mirror")
    before = runs_in("mirror")
    done = lockstep("train", *JOB, *sets(seed=3), "--state=other", "--mirror=mirror")
    assert "warning: the mirror belongs to another coordinator" in done.stderr
    assert runs_in("mirror") == before
    (aside,) = Path("mirror").glob("aside-*")
    assert len(runs_in(aside)) == 2
    # That subfolder is a mirror like any other.
    done = lockstep("train", *JOB, *sets(seed=4), "--state=other", f"--mirror={aside}")
    assert "mirror" not in done.stderr.replace("mirror to catch up", "")
    assert len(runs_in(aside)) == 3


def test_a_mirror_that_was_not_mounted_for_a_while_catches_up():
    lockstep("train", *JOB, "--mirror=mount/runs")
    Path("mount").rename("away")
    lockstep("train", *JOB, *sets(seed=2), "--mirror=mount/runs")
    shutil.rmtree("mount")
    Path("away").rename("mount")
    lockstep("train", *JOB, *sets(seed=3), "--mirror=mount/runs")
    assert list(runs_in("mount/runs")) == ["run-1", "run-2", "run-3"]


def test_files_that_expire_are_copied_again_or_cost_only_their_run(folder):
    def expire():
        for path in list(Path("mirror/files").glob("run-1-*")):
            path.unlink()

    with mirrored(folder, "first") as first:
        first.add_workers(1)
        for _ in range(2):
            first.finish(first.submit(*JOB))
        assert stop(first) == 0
        first.start_coordinator()
        expire()
        assert stop(first) == 0
    assert list(runs_in("mirror")) == ["run-1", "run-2"]
    expire()
    assert list(runs_in("mirror")) == ["run-2"]


def metric(cluster, name):
    url = re.match(r"http://([^/]+)", (cluster.state / "dashboard").read_text())[1]
    connection = http.client.HTTPConnection(url)
    connection.request("GET", "/metrics")
    text = connection.getresponse().read().decode()
    connection.close()
    return float(re.search(rf"^{name} (\S+)", text, re.MULTILINE)[1])


def test_an_outage_stops_no_training_and_is_made_up_for(folder, store, monkeypatch):
    with Switch(store) as switch:
        monkeypatch.setenv("AWS_ENDPOINT_URL", switch.settings["AWS_ENDPOINT_URL"])
        mirror = "s3://data/mirrors/b"
        flags = ["--mirror", mirror, "--dashboard=127.0.0.1:0", "--insecure"]
        with Cluster(folder / "first", flags=flags) as first:
            first.add_workers(1)
            switch.is_on = False
            done = first.finish(first.submit(*JOB))
            assert done["state"] == "succeeded"
            waiting = first.submit("sold.yaml", *sets(steps_per_epoch=10**9))
            first.wait_until(waiting, lambda run: "mirror is falling behind" in incidents(run))
            first.command("cancel", waiting)
            assert metric(first, "lockstep_mirror_lag_seconds") > 0
            switch.is_on = True
            wait_for(lambda: metric(first, "lockstep_mirror_lag_seconds") == 0)
        with mirrored(folder, "second", mirror) as second:
            assert_same_result(second.report("inspect", "run-1"), done)


def test_a_mirror_that_cannot_be_used_is_never_passed_over_in_silence():
    Path("file").touch()
    assert "cannot start from the mirror" in refusal("train", *JOB, "--mirror=file/below")
    assert "would be lost with the state folder" in refusal("train", *JOB, "--mirror=.lockstep/m")
    assert "not dbfs:" in refusal("train", *JOB, "--mirror=dbfs:/runs")

    lockstep("train", *JOB, "--mirror=mirror")
    # With runs of its own it trains all the same, and says what is missing.
    done = lockstep("train", *JOB, *sets(seed=2), "--mirror=file/below")
    assert "warning: the mirror lacks the latest changes" in done.stderr

    (records,) = Path("mirror/files").glob("*.records")
    records.write_bytes(records.read_bytes()[:-1])
    done = lockstep("train", *JOB, "--state=new", "--mirror=mirror", code=1)
    assert f"{records.name} is damaged" in done.stderr and "move run-1-* out" in done.stderr
    # That attempt has not taken the mirror from its owner, who mends it.
    lockstep("train", *JOB, "--mirror=mirror")
    assert list(runs_in("mirror")) == ["run-1", "run-2"]
