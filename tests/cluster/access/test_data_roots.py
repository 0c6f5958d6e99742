import shutil
import subprocess
from pathlib import Path

import pytest
from daemons import Cluster
from harness import BIN, DEADLINE, assert_same_result, lockstep, sets, unbroken
from object_store import ObjectStore


def refused(cluster, path):
    return cluster.command("submit", "sold.yaml", *sets(data__train=path), "--wait", code=2).stderr


def digest(cluster, path):
    return cluster.report("submit", "sold.yaml", *sets(data__train=path), "--wait")["digest"]


@pytest.fixture
def places(folder):
    for name in ("root/parts", "root/mixed", "root/nested", "rootless", "private"):
        Path(name).mkdir(parents=True)
        shutil.copy("sales.csv", name)
    Path("private/payroll.csv").touch()
    links = {
        "door": "root",
        "root/inward.csv": "root/parts/sales.csv",
        "root/outward.csv": "private/sales.csv",
        "root/out": "private",
        "root/mixed/more.csv": "private/sales.csv",
        "root/nested/more": "private",
    }
    for link, target in links.items():
        Path(link).symlink_to(folder / target)


def test_a_worker_reads_only_under_its_roots(cluster, places):
    cluster.add_workers(1, "--data-root", "door")
    expected = unbroken("sold.yaml")["digest"]
    for path in ("root/parts", "door/parts/*.csv", "root/inward.csv"):
        assert digest(cluster, path) == expected
    for path in (
        "sales.csv",
        "rootless/sales.csv",
        "root/../private/sales.csv",
        "root/.*/private/absent*",
        "root/parts/../../private/../root/parts",
        "root/outward.csv",
        "root/out",
        "root/out/absent.csv",
        "root/o*/pay*",
        "root/mixed",
        "root/nested",
        "private/absent.csv",
        "*/sales.csv",
        "s3://data/sales.csv",
    ):
        message = refused(cluster, path)
        assert "outside the data roots" in message, path
        assert "payroll" not in message


def test_a_run_cannot_be_moved_out_of_the_roots(cluster, places):
    cluster.add_workers(1, "--data-root", "root")
    digest(cluster, "root/parts")
    moved = sets(data__train="private/sales.csv", epochs=9)
    assert (
        "outside the data roots"
        in cluster.command("resume", "run-1", *moved, "--wait", code=2).stderr
    )


def test_bucket_prefixes(cluster, tmp_path_factory):
    with ObjectStore(tmp_path_factory.mktemp("s3")) as store:
        inside, beside = (
            store.put(f"{key}/sales.csv", Path("sales.csv").read_bytes())
            for key in ("open", "open2")
        )
        cluster.add_workers(1, "--data-root", "s3://data/open", **store.settings)
        assert digest(cluster, inside) == digest(cluster, "s3://data/open/")
        for path in (beside, "s3://data/open/../open2/sales.csv", "s3://data/open*", "sales.csv"):
            assert "outside the data roots" in refused(cluster, path), path


def test_a_secured_worker_without_roots_takes_only_uploads(folder, monkeypatch):
    lockstep("init-cluster", "keys", "--host", "head")
    monkeypatch.setenv("LOCKSTEP_CREDENTIALS", "keys")
    with Cluster(folder / "cluster") as cluster:
        cluster.add_workers(1)
        assert "takes only uploads" in refused(cluster, "sales.csv")
        run = cluster.report("submit", "sold.yaml", "--upload", "--wait")
    assert_same_result(run, unbroken("sold.yaml"))


def test_a_root_must_exist():
    command = [BIN / "lockstep-worker", "--coordinator", "127.0.0.1:1", "--data-root", "absent"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=DEADLINE)
    assert (result.returncode, 'no folder "absent"' in result.stderr) == (2, True)


@pytest.mark.parametrize("joins", ["first", "last", "later"])
def test_a_run_does_without_a_worker_that_may_not_read_its_data(cluster, places, joins):
    job = ["sold.yaml", *sets(data__train="root/parts", epochs=60)]
    roots = ["private", "root"] if joins == "first" else ["root", "private"]
    for root in roots[: 1 if joins == "later" else 2]:
        cluster.add_workers(1, "--data-root", root)
    if joins == "later":
        cluster.submit(*job, *sets(epochs=100_000))
        cluster.wait_until("run-1", lambda run: run["epochs"] > 0)
        cluster.add_workers(1, "--data-root", "private")
        reached = cluster.wait_until("run-1", lambda run: run["incidents"])["epochs"]
        cluster.wait_until("run-1", lambda run: run["epochs"] > reached + 1)
        job += sets(epochs=cluster.report("pause", "run-1")["epochs"] + 1)
        cluster.command("resume", "run-1", job[-1])
    else:
        cluster.submit(*job)
    run = cluster.finish("run-1")
    assert "outside the data roots" in run["incidents"][0]["text"]
    assert_same_result(run, unbroken(*job))
