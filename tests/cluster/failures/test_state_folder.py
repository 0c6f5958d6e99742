"""Uploads, backups, a full disk and long histories in a coordinator's folder."""

import contextlib
import os
import re
import resource
import shutil
import subprocess
from pathlib import Path

import pytest
from daemons import Cluster, incidents
from harness import assert_same_result, lockstep, refusal, report, sets, unbroken


def uploads(cluster):
    return list((cluster.state / "checkpoints").glob("upload-*"))


@pytest.mark.parametrize(
    ("damage", "expected"),
    [
        (lambda data: data.replace(b"north", b"south", 1), "is damaged"),
        (lambda data: data[:-5], "cut short"),
    ],
)
def test_an_upload_that_is_damaged_before_it_is_read_fails_its_run(cluster, damage, expected):
    run = cluster.submit("sold.yaml", "--upload")
    (upload,) = uploads(cluster)
    sent = upload.read_bytes()
    upload.write_bytes(damage(sent))
    cluster.restart_coordinator()
    cluster.add_workers(1)
    reason = cluster.report("watch", run, code=2)["reason"]
    assert upload.name in reason
    assert expected in reason
    upload.write_bytes(sent)
    assert_same_result(cluster.report("resume", run, "--wait"), unbroken("sold.yaml"))


def test_an_upload_without_a_run_is_removed(cluster):
    cluster.submit("sold.yaml", "--upload")
    (kept,) = uploads(cluster)
    # As after a crash between the file and its record.
    shutil.copy(kept, kept.with_name("upload-" + "0" * 32))
    cluster.restart_coordinator()
    assert uploads(cluster) == [kept]

    # There is room for this upload, and none for its record.
    Path("few.csv").write_text("size,sold\n1,yes\n2,no\n")
    resource.prlimit(cluster.coordinator.pid, resource.RLIMIT_FSIZE, (100, 100))
    cluster.command("submit", "sold.yaml", *sets(data__train="few.csv"), "--upload", code=1)
    assert uploads(cluster) == [kept]


def test_a_backup_and_the_state_are_private(cluster):
    cluster.add_workers(1)
    cluster.command("submit", "sold.yaml", "--upload", "--wait")
    before = os.umask(0)
    try:
        cluster.command("backup", "copy")
    finally:
        os.umask(before)
    paths = [Path("copy"), *Path("copy").rglob("*"), *cluster.state.rglob("*")]
    assert [path for path in paths if path.stat().st_mode & 0o077] == []


@pytest.fixture
def small_disk():
    """A file system of 4 MiB, which lasts as long as the process that mounted it."""
    Path("disk").mkdir()
    script = "mount -t tmpfs -o size=4m none disk && echo mounted && cat"
    if not shutil.which("unshare"):
        pytest.skip("this test needs unshare")
    with subprocess.Popen(
        ["unshare", "-rm", "sh", "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as holder:
        if not holder.stdout.readline():
            pytest.skip("this machine lets no user mount a file system")
        yield Path(f"/proc/{holder.pid}/cwd/disk")


def fill(disk):
    with open(disk / "filler", "ab", buffering=0) as filler, contextlib.suppress(OSError):
        while True:
            filler.write(bytes(4096))


def test_delete_works_however_often_the_disk_fills(small_disk):
    state = ["--state", small_disk / "state"]
    for seed in range(3):
        lockstep("train", "sold.yaml", *sets(seed=seed), *state)
    for left in (2, 1, 0):
        fill(small_disk)
        assert len(report("runs", *state)["runs"]) == left + 1
        fill(small_disk)
        lockstep("delete", "sold", *state)


def test_a_running_coordinator_deletes_however_often_the_disk_fills(folder, small_disk):
    cluster = Cluster(folder / "cluster")
    cluster.state = small_disk / "state"
    # A record of this job never fits into what is left of the journal's last block.
    large = sets(data__ignore=[f"column{i}" for i in range(500)])
    with cluster:
        runs = [cluster.submit("sold.yaml") for _ in range(3)]
        for run in runs:
            fill(small_disk)
            assert "No space" in cluster.command("submit", "sold.yaml", *large, code=1).stderr
            for command in ("cancel", "delete"):
                fill(small_disk)
                cluster.command(command, run)
        cluster.coordinator.terminate()
        cluster.coordinator.wait()
        fill(small_disk)
        cluster.start_coordinator()
        assert cluster.report("runs")["runs"] == []


def written_bytes(process):
    return int(re.search(r"wchar: (\d+)", Path(f"/proc/{process.pid}/io").read_text())[1])


def test_keep_best_writes_no_more_in_a_late_epoch_than_in_an_early_one(cluster):
    cluster.add_workers(1)
    job = ["price.yaml", *sets(steps_per_epoch=1, checkpoint__keep_best="{}")]
    cost = {}
    # The first run pays for whatever is written only once.
    for epochs in (1, 50, 200):
        before = written_bytes(cluster.coordinator)
        cluster.command("submit", *job, *sets(epochs=epochs), "--wait")
        cost[epochs] = (written_bytes(cluster.coordinator) - before) / epochs
    assert cost[200] < 1.25 * cost[50]


def test_a_checkpoint_without_its_history_gets_that_from_the_journal(cluster):
    plateau = "[reduce_on_plateau: {patience: 2, factor: 0.9, min_delta: 0.1}]"
    job = ["price.yaml", *sets(steps_per_epoch=1, epochs=40, schedule=plateau)]
    expected = unbroken(*job)
    victim = cluster.add_victim("block@step=36")
    run = cluster.submit(*job, *sets(checkpoint__every_epochs=10))
    seen = cluster.wait_until(run, lambda seen: len(seen["checkpoints"]) == 3)
    cluster.workers[victim].kill()
    stored = cluster.state / "checkpoints" / seen["checkpoints"][-1]["file"]
    assert "lacks its history" in refusal("train", "--resume-from", stored)
    cluster.command("fetch", run, "--checkpoint", "-o", "whole")
    assert_same_result(report("train", "--resume-from", "whole"), expected)
    cluster.add_workers(1)
    done = cluster.finish(run)
    assert "damaged" not in incidents(done)
    assert_same_result(done, expected)
