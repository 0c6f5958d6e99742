"""Which files a folder gives, and in what order."""

from pathlib import Path

import pyarrow.parquet as pq
import pytest
from harness import COLUMNS, lockstep, refusal, report, sets, write_csv
from tables import ROWS, table, write_parts

JOB = ["sold.yaml", *sets(data__train="parts")]


def test_part_9_comes_before_part_10_whatever_its_ending():
    Path("parts").mkdir()
    for part in range(13):
        ending = ["parquet", "parquet.gzip", "pqt", "c000"][part % 4]
        pq.write_table(table().slice(77 * part, 77), f"parts/part.{part}.{ending}")
    assert report("train", *JOB)["digest"] == report("train", "sold.yaml", "--fresh")["digest"]


def test_a_file_that_is_passed_over_is_named():
    write_parts(table(), "parts", 2)
    write_csv("parts/may.txt", ROWS)
    assert "1 file is not read" in lockstep("check", *JOB).stdout
    assert "parts/may.txt" in lockstep("train", *JOB).stderr


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("cut.parquet", b"", "cut short"),
        ("more.csv.xz", b"\xfd7zXZ\0", "is compressed"),
        ("_delta_log/0.json", b"{}", "Delta Lake"),
        (".hoodie/hoodie.properties", b"", "Hudi"),
        ("metadata/v1.metadata.json", b"{}", "Iceberg"),
    ],
)
def test_a_folder_that_would_gain_or_lose_rows(name, content, expected):
    path = Path(write_parts(table(), "parts", 2), name)
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(content)
    assert expected in refusal("check", *JOB)


@pytest.mark.parametrize("bit", [0, 3])
def test_a_damaged_count_of_rows(bit):
    file = Path("sales.parquet")
    pq.write_table(table(), file, row_group_size=700)
    content = bytearray(file.read_bytes())
    # The last 301 in the footer is the second row group's, as Thrift writes it.
    content[content.rindex(b"\x16\xda\x04") + 1] ^= 1 << bit
    file.write_bytes(content)
    assert "do not add up" in refusal("check", "sold.yaml", *sets(data__train=file))


def test_validation_may_be_one_partition():
    pq.write_to_dataset(table(), "parts", partition_cols=["shop"])
    keys = sets(data__validation="parts/shop=north", data__validation_split=0)
    assert report("check", *JOB, *keys)["validation_rows"] == [row[2] for row in ROWS].count(
        "north"
    )


def test_names_by_place_do_not_swap_the_columns_of_a_later_file():
    Path("parts").mkdir()
    write_csv("parts/a.csv", ROWS)
    write_csv(
        "parts/b.csv",
        [[age, size, *rest] for size, age, *rest in ROWS],
        ["age", "size", *COLUMNS[2:]],
    )
    assert "b.csv has its columns in another order" in refusal(
        "check", *JOB, *sets(data__csv__columns=COLUMNS)
    )
