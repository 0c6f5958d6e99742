"""A data set of over 2 GiB, whose files are too large to hash whole."""

import os
import shutil
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from harness import lockstep, refusal, report, sales, sets, write_csv
from tables import table

ROWS = sales(20_000)
JOB = ["sold.yaml", *sets(data__train="large.parquet", epochs=1, batch_size=1000)]


@pytest.fixture(autouse=True)
def large_file(folder):
    """Nearly all of it is a hole before the footer, which no reader visits."""
    path = folder / "large.parquet"
    pq.write_table(table(ROWS), path, compression="none", use_dictionary=False)
    content = path.read_bytes()
    footer = 8 + int.from_bytes(content[-8:-4], "little")
    with open(path, "r+b") as file:
        file.seek(2**31)
        file.write(content[-footer:])


def edit_and_keep_the_time():
    before = os.stat("large.parquet")
    with open("large.parquet", "r+b") as file:
        file.seek(file.read(2**21).index(b"north", 2**17))
        file.write(b"south")
    os.utime("large.parquet", ns=(before.st_atime_ns, before.st_mtime_ns))


def test_an_edit_that_keeps_the_size_and_the_time_is_noticed():
    first = report("train", *JOB)
    shutil.copytree(".lockstep", "copy")
    edit_and_keep_the_time()
    for command in (["train", *JOB, *sets(epochs=2)], ["resume", "run-1", "--state", "copy"]):
        assert "large.parquet has changed" in refusal(*command)
    again = report("train", *JOB)
    assert again["run"] == "run-2"
    assert again["digest"] != first["digest"]


@pytest.mark.parametrize(
    "keys",
    [
        {"data__validation": "sales.csv", "data__validation_split": 0},
        {
            "data__labels_from": "{train: labels.csv, by_position: true}",
            "data__ignore": "[]",
            "data__weight": "size",
        },
        {
            "data__window": "{length: 2, group_by: shop}",
            "model": "[flatten, dense: {units: 1, activation: sigmoid}]",
        },
    ],
)
def test_a_file_is_read_again_only_if_it_was_touched_and_is_then_accepted(keys):
    write_csv("labels.csv", [row[-1:] for row in ROWS], ["sold"])
    job = [*JOB, *sets(**keys)]
    report("train", *job)
    assert "checking that" not in lockstep("train", *job).stderr
    os.utime("large.parquet", (0, 0))
    Path("large.parquet").rename("moved.parquet")
    said = lockstep("train", *job, *sets(data__train="moved.parquet")).stderr
    assert "checking that the data of run-1 is unchanged" in said
    assert "run-1 has already finished" in said


@pytest.mark.parametrize("stream", ["false", "true"])
def test_workers_notice_it_too(stream):
    run = report("train", *JOB, *sets(data__stream=stream))
    checkpoint = Path(".lockstep/checkpoints", run["checkpoints"][-1]["file"])
    edit_and_keep_the_time()
    again = ["--resume-from", checkpoint, *sets(epochs=2), "--state", "other", "-o", "more"]
    assert "large.parquet has changed" in refusal("train", *again)
