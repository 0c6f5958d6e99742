"""Delta tables, as the real `deltalake` writes them."""

import base64
import datetime
import json
import signal
import struct
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake
from harness import lockstep, read_until, refusal, report, sales, sets, start, unbroken
from tables import table


def numbered(first, count):
    ids = pa.array(range(first, first + count))
    return table(sales(count, seed=first)).append_column("id", ids)


def job(path="lake", **keys):
    return ["sold.yaml", *sets(data__train=path, data__ignore="[price, id]", **keys)]


def rows_read(path):
    """The table as `predict` carries it over."""
    if not Path("unbroken.safetensors").exists():
        unbroken("sold.yaml")
    lockstep("predict", "unbroken.safetensors", path, "-o", "read.parquet")
    return pq.read_table("read.parquet").drop("prediction")


def live_rows(path, version=None):
    return DeltaTable(path, version=version).to_pyarrow_table().sort_by("id").to_pylist()


def test_it_gives_exactly_the_live_rows_of_every_version():
    write_deltalake("lake", numbered(0, 200), partition_by=["shop"])
    write_deltalake("lake", numbered(200, 200), mode="append")
    DeltaTable("lake").delete("id % 7 = 0")
    merged = DeltaTable("lake").merge(numbered(350, 100), "s.id = t.id", "s", "t")
    merged.when_matched_update_all().when_not_matched_insert_all().execute()
    write_deltalake("lake", numbered(500, 30), mode="append")
    assert DeltaTable("lake").optimize.compact()["numFilesRemoved"] > 0
    DeltaTable("lake").create_checkpoint()
    added = numbered(450, 50).append_column("owner", pa.array([{"kind": "firm"}] * 50))
    write_deltalake("lake", added, mode="append", schema_mode="merge")

    newest = DeltaTable("lake").version()
    assert newest == 6
    for version in range(newest + 1):
        read = rows_read(f"lake@v{version}").sort_by("id").to_pylist()
        assert read == live_rows("lake", version), version
    assert rows_read("lake/").sort_by("id").to_pylist() == live_rows("lake")

    # Training reads the same rows in the same order, with the added column.
    pq.write_table(rows_read("lake"), "copy.parquet")
    trained = report("train", *job())
    assert trained["digest"] == unbroken(*job("copy.parquet"))["digest"]
    assert "lake is read at version 6" in "".join(trained["notes"])
    assert "owner.kind" in [each["column"] for each in report("check", *job())["features"]]
    assert report("evaluate", "sold.safetensors", "lake")["rows"] == len(live_rows("lake"))
    assert report("check", *job(data__version=0, data__validation_split=0))["rows"] == 200


def test_the_order_is_by_partition_and_then_from_old_to_new():
    for first in (0, 10, 20):
        part = numbered(first, 10).append_column("day", pa.array([10, 9] * 5))
        write_deltalake("lake", part, partition_by=["day"], mode="append")
    assert rows_read("lake")["id"].to_pylist() == [*range(1, 30, 2), *range(0, 30, 2)]


def test_partition_values_keep_their_types():
    moment = datetime.datetime(2026, 3, 1, 4, 5, 6, 7, datetime.UTC)
    values = {
        "code": ["007", "a b/%20=é", None, "NA"],
        "day": [moment.date(), None] * 2,
        "at": [moment] * 4,
        "open": [True, False] * 2,
        "rate": [0.1, -2.0] * 2,
    }
    content = numbered(0, 4)
    for name, column in values.items():
        content = content.append_column(name, pa.array(column))
    write_deltalake("my lake", content, partition_by=list(values))
    assert rows_read("my lake").sort_by("id").to_pylist() == content.to_pylist()


def test_a_table_that_changes_during_a_run_does_not_disturb_it(cluster):
    write_deltalake("lake", numbered(0, 500), partition_by=["shop"])
    keys = job(data__stream="true", epochs=4)
    expected = unbroken(*keys)
    victim = cluster.add_victim("kill@step=12")
    run = cluster.submit(*keys)
    assert cluster.workers[victim].wait() == -signal.SIGKILL

    write_deltalake("lake", numbered(500, 300), mode="append")
    DeltaTable("lake").delete("id < 100")
    DeltaTable("lake").optimize.compact()
    cluster.restart_coordinator()
    # The workers need no Python.
    cluster.add_workers(2, LOCKSTEP_PYTHON="absent")
    assert cluster.finish(run)["digest"] == expected["digest"]
    uploaded = cluster.report("submit", *keys, *sets(data__version=0), "--upload", "--wait")
    assert uploaded["digest"] == expected["digest"]
    assert cluster.report("submit", *keys, "--wait")["digest"] != expected["digest"]


def test_train_again_keeps_its_version_until_the_run_is_done():
    write_deltalake("lake", numbered(0, 500))
    expected = unbroken(*job(epochs=4))["digest"]
    lockstep("train", *job(epochs=2))
    lockstep("fetch", "run-1", "--checkpoint", "-o", "half.safetensors")
    write_deltalake("lake", numbered(500, 100), mode="append")

    again = lockstep("train", *job(epochs=4), "--json")
    assert "run-1 keeps version 0" in again.stderr
    assert json.loads(again.stdout)["digest"] == expected
    resumed = ["--resume-from=half.safetensors", "--state=other"]
    assert report("train", *job(epochs=4), *resumed)["digest"] == expected
    fresh = report("train", *job(epochs=4))
    assert (fresh["run"], fresh["rows"]) == ("run-2", 480)
    # A model file says nothing of where its data was.
    assert b"lake" not in Path("sold.safetensors").read_bytes()

    write_deltalake("lake", numbered(0, 10), mode="overwrite")
    DeltaTable("lake").vacuum(0, dry_run=False, enforce_retention_duration=False)
    assert "VACUUM" in refusal("resume", "run-2", "--epochs=9")


def test_ctrl_c_ends_the_wait_for_deltalake():
    write_deltalake("lake", numbered(0, 10))
    Path("stuck").write_text("#!/bin/sh\nexec tail -f /dev/null\n")
    Path("stuck").chmod(0o755)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LOCKSTEP_PYTHON", "./stuck")
        with start("train", *job()) as process:
            read_until(process, "waiting for deltalake")
            process.send_signal(signal.SIGINT)
            assert process.wait() == 1


def z85(data):
    """Base 85 with the alphabet of Delta's protocol."""
    return base64.z85encode(data + bytes(-len(data) % 4)).decode()


def delete_first_row_by_vector(path):
    """Only Spark writes deletion vectors, so this writes one as the protocol says."""
    first = Path(path, "_delta_log", f"{0:020}.json").read_text().splitlines()
    (add,) = (action["add"] for action in map(json.loads, first) if "add" in action)
    # A 64-bit Roaring bitmap with one bucket, whose one container has the number 0.
    bitmap = struct.pack("<IQI", 1681511377, 1, 0) + struct.pack("<IIHHIH", 12346, 1, 0, 0, 16, 0)
    vector = {"storageType": "i", "pathOrInlineDv": z85(bitmap), "sizeInBytes": len(bitmap)}
    actions = [
        {"remove": {"path": add["path"], "dataChange": True, "deletionTimestamp": 1}},
        {"add": add | {"deletionVector": vector | {"cardinality": 1}}},
    ]
    Path(path, "_delta_log", f"{1:020}.json").write_text("\n".join(map(json.dumps, actions)))


def test_deletion_vectors_are_refused_only_where_there_are_some():
    write_deltalake("lake", numbered(0, 100), configuration={"delta.enableDeletionVectors": "true"})
    assert len(rows_read("lake")) == 100
    delete_first_row_by_vector("lake")
    message = refusal("check", *job())
    assert "has deletion vectors for 1 of its files" in message and "REORG TABLE" in message


def test_a_run_goes_on_although_the_newest_version_is_refused():
    write_deltalake("lake", numbered(0, 100), configuration={"delta.enableDeletionVectors": "true"})
    expected = unbroken(*job())["digest"]
    lockstep("train", *job(epochs=1))
    delete_first_row_by_vector("lake")
    assert report("train", *job())["digest"] == expected
    assert "has deletion vectors" in refusal("train", *job())


def test_column_mapping_is_refused():
    write_deltalake("lake", numbered(0, 100), configuration={"delta.columnMapping.mode": "name"})
    assert "uses column mapping" in refusal("check", *job())


def test_mistakes_name_their_fix():
    write_deltalake("lake", numbered(0, 100), partition_by=["sold"])
    assert "cannot read its version 7" in refusal("check", *job(data__version=7))
    assert "has a version already" in refusal("check", *job("lake@v0", data__version=0))
    assert "finds no _delta_log" in refusal("check", "sold.yaml", *sets(data__version=0))
    assert "name just that folder" in refusal("check", *job("lake/sold=yes"))
    assert "unknown key" in refusal("check", *job(data__snapshots="[]"))

    Path("bare").write_text(f'#!/bin/sh\nexec {sys.executable} -S "$@"\n')
    Path("bare").chmod(0o755)
    for python in ("./bare", "./absent"):
        assert "pip install deltalake" in refusal("check", *job(), LOCKSTEP_PYTHON=python)

    DeltaTable("lake").delete()
    assert "has no rows" in refusal("check", *job())
