"""Folders whose log, and not their listing, says which rows are there."""

import json
from pathlib import Path
from urllib.parse import quote

import pyarrow.parquet as pq
import pytest
from harness import refusal, report, sets
from tables import table

MARKERS = {
    "_delta_log/00000000000000000000.json": "Delta Lake",
    ".hoodie/hoodie.properties": "Hudi",
    "metadata/00001-7c1f2a.gz.metadata.json": "Iceberg",
}


def write(path, text=""):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def write_part(path, rows):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(table().slice(0, rows), path)


def job(path):
    return ["check", "sold.yaml", *sets(data__train=f'"{path}"', data__validation_split=0)]


@pytest.mark.parametrize("marker", MARKERS)
def test_every_way_into_a_table_is_refused(marker):
    write_part("lake/t/data/day=1/part-0.parquet", 60)
    write(f"lake/t/{marker}", "{}")
    Path("partition").symlink_to("lake/t/data/day=1")
    Path("file.parquet").symlink_to("lake/t/data/day=1/part-0.parquet")
    inside = ["*", "*/*/*.parquet", "data", "data/day=1", "data/day=1/part-0.parquet"]
    for path in ["lake", "l*", "partition", "file.parquet", *(f"lake/t/{end}" for end in inside)]:
        assert MARKERS[marker] in refusal(*job(path)), path


def test_what_only_lies_beside_a_table_is_read():
    write_part("lake/plain/part-0.parquet", 60)
    write("lake/t/_delta_log/0.json", "{}")
    write("lake/metadata/report.pdf.metadata.json", "{}")
    assert report(*job("lake/plain"))["rows"] == 60


def write_batch(name, *files):
    lines = [json.dumps({"path": f"file:///old/{quote(file)}", "action": "add"}) for file in files]
    write(f"lake/sink/_spark_metadata/{name}", "\n".join(["v1", *lines]))


@pytest.fixture
def sink():
    """Has 70 committed rows, 30 of them in the first partition."""
    parts = {"at=x%3Ay/a": 10, "at=x%3Ay/b": 20, "at=z/c": 40, "at=z/a": 100, "at=x%3Ay/d": 200}
    for name, rows in parts.items():
        write_part(f"lake/sink/{name}.parquet", rows)
    write_batch("8", "at=x%3Ay/d.parquet")
    write_batch("9.compact", "at=x%3Ay/a.parquet")
    write_batch("10", "at=x%3Ay/b.parquet", "at=z/c.parquet")
    write_batch("11")
    write_batch(".12.tmp", "at=z/a.parquet")


@pytest.mark.usefixtures("sink")
def test_a_streaming_sink_gives_only_what_it_committed():
    for path in ["lake", "lake/sink", "lake/sink/*", "lake/sink/*/*"]:
        assert report(*job(path))["rows"] == 70, path
    assert report(*job("lake/sink/at=x%3Ay"))["rows"] == 30
    assert "no such file as committed" in refusal(*job("lake/sink/at=z/a.parquet"))


@pytest.mark.usefixtures("sink")
def test_a_sink_with_a_damaged_log_is_refused():
    write("lake/sink/_spark_metadata/10", 'v1\n{"path": "file:')
    assert "unreadable batch 10" in refusal(*job("lake/sink"))
    Path("lake/sink/_spark_metadata/10").unlink()
    assert "lacks batch 10" in refusal(*job("lake/sink"))


def test_a_wildcard_does_not_lead_into_a_hidden_folder():
    write_part("_out/day=1/part-0.parquet", 60)
    write_part("_out/_temporary/part-0.parquet", 30)
    assert report(*job("_out/*/*.parquet"))["rows"] == 60


@pytest.mark.parametrize("name", ["part-1.csv.snappy", "part-1.snappy", "000001_0.deflate"])
def test_a_folder_does_not_pass_over_hadoops_compressed_parts(name):
    write(f"parts/{name}", "\0damaged")
    assert f"parts/{name}" in refusal(*job("parts"))
