"""Who can read what lockstep writes."""

import os
import stat
import struct
import subprocess
from pathlib import Path

import pytest
from daemons import Cluster
from harness import lockstep, report, start, wait_for

OUTPUTS = {
    "m.safetensors": ["train", "sold.yaml"],
    "fetched.safetensors": ["fetch", "run-1"],
    "p.csv": ["predict", "sold.safetensors", "sales.csv"],
    "p.parquet": ["predict", "sold.safetensors", "sales.csv"],
    "m.onnx": ["export", "sold.safetensors"],
}


@pytest.fixture(autouse=True)
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


def mode(path):
    return stat.S_IMODE(os.stat(path).st_mode)


def tree(folder):
    return [Path(folder), *Path(folder).rglob("*")]


def open_to_others(folder):
    return [path for path in tree(folder) if mode(path) & 0o077]


def git(*arguments):
    command = ["git", "-c", "core.excludesFile=", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_the_folder_of_train_is_private_and_git_ignores_it():
    git("init")
    report("train", "sold.yaml")
    assert open_to_others(".lockstep") == []
    untracked = git("ls-files", "--others", "--exclude-standard").split()
    assert untracked == ["price.yaml", "sales.csv", "sold.safetensors", "sold.yaml"]
    assert mode("sold.safetensors") == 0o644


def test_a_coordinators_folder_is_private_with_its_uploads(folder):
    with Cluster(folder / "cluster") as cluster:
        cluster.add_workers(1)
        cluster.finish(cluster.submit("sold.yaml", "--upload"))
        assert any("upload" in path.name for path in tree(cluster.state))
        assert open_to_others(cluster.state) == []


@pytest.mark.parametrize("state", [".lockstep", "runs"])
def test_a_folder_that_was_left_open_is_closed(state):
    digest = report("train", "sold.yaml", "--state", state)["digest"]
    Path(state, ".gitignore").unlink(missing_ok=True)
    for path in tree(state):
        path.chmod(0o755 if path.is_dir() else 0o644)
    assert report("inspect", "run-1", "--state", state)["digest"] == digest
    assert open_to_others(state) == []
    git("init")
    assert state not in git("status", "--short")


def test_a_folder_with_the_users_own_files_is_left_as_it_is(folder):
    folder.chmod(0o755)
    report("train", "sold.yaml", "--state", ".")
    assert (mode("."), mode("sales.csv")) == (0o755, 0o644)
    assert not Path(".gitignore").exists()
    for part in ("journal", "checkpoints", "logs"):
        assert open_to_others(part) == []


def test_a_rewritten_output_keeps_its_mode():
    report("train", "sold.yaml")
    for name, command in OUTPUTS.items():
        for wanted in (0o600, 0o664):
            Path(name).write_text("old")
            Path(name).chmod(wanted)
            lockstep(*command, "-o", name)
            assert (mode(name), Path(name).read_bytes() != b"old") == (wanted, True), name


def test_a_rewritten_output_keeps_its_access_list():
    # The owner may write, one other user may read, and the group may do nothing.
    entries = [(1, 6, -1), (2, 4, os.getuid()), (4, 0, -1), (16, 4, -1), (32, 0, -1)]
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    Path("sold.safetensors").touch()
    try:
        os.setxattr("sold.safetensors", "system.posix_acl_access", acl)
    except OSError as error:
        pytest.skip(f"this file system has no access lists: {error}")
    report("train", "sold.yaml")
    assert os.getxattr("sold.safetensors", "system.posix_acl_access") == acl


def test_a_rewritten_output_keeps_its_owner_and_group():
    if os.geteuid() != 0:
        pytest.skip("only root can make another user's file")
    Path("sold.safetensors").touch(0o640)
    os.chown("sold.safetensors", 1234, 5678)
    report("train", "sold.yaml")
    after = os.stat("sold.safetensors")
    assert (after.st_uid, after.st_gid, mode("sold.safetensors")) == (1234, 5678, 0o640)


def unfinished_outputs(process, folder):
    """The modes of the files that it is writing there, which need have no name."""
    modes = []
    for descriptor in Path(f"/proc/{process.pid}/fd").iterdir():
        try:
            if descriptor.readlink().parent == folder and descriptor.stat().st_size:
                modes.append(mode(descriptor))
        except FileNotFoundError:
            continue
    return modes


def test_an_output_is_private_while_it_is_written(folder):
    report("train", "sold.yaml")
    header, rows = Path("sales.csv").read_text().split("\n", 1)
    Path("many.csv").write_text(f"{header}\n{rows * 2000}")
    Path("out").mkdir()
    Path("out/p.csv").touch(0o600)
    with start("predict", "sold.safetensors", "many.csv", "-o", "out/p.csv") as process:
        modes = wait_for(lambda: unfinished_outputs(process, folder / "out") or process.poll() == 0)
        process.kill()
    assert modes == [0o600]
