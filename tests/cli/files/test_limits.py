"""Input past a stated limit is refused, with little memory to do it in."""

import gzip
import io
import resource
import struct
import zipfile
import zlib
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from harness import DEADLINE, start
from tables import plain_job

MEMORY = 700 << 20


def csv_job(content, name="table.csv", **keys):
    Path(name).write_bytes(content)
    return plain_job(data__train=name, **keys)


def job_file(text):
    Path("job.yaml").write_text(text)
    return ["job.yaml"]


def png_of(width, height):
    def chunk(kind, body):
        return (
            struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))
        )

    header = struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", b"")


def npy_of(shape):
    header = f"{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}, }}".encode()
    return b"\x93NUMPY\x01\x00" + struct.pack("<H", len(header)) + header


def npz_of(size):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("arr.npy", bytes(size))
    return file.getvalue()


def many_parquet_columns():
    columns = {f"x{i}": pa.nulls(0) for i in range(100_001)}
    pq.write_table(pa.table(columns), "table.parquet", store_schema=False)
    return plain_job()


def words(count, length):
    return b"x,y\n" + b"".join(b"w%dx%s,1\n" % (i, b"x" * length) for i in range(count))


SPARSE = pa.struct(
    [
        ("type", pa.int8()),
        ("size", pa.int32()),
        ("indices", pa.list_(pa.int32())),
        ("values", pa.list_(pa.float64())),
    ]
)

CASES = {
    "csv columns": (lambda: csv_job(b"x," * 1_500_000 + b"y\n"), "over the limit of 100,000"),
    "quoted csv columns": (
        lambda: csv_job(b'"x",' * 900_000 + b"y\r\n"),
        "over the limit of 100,000",
    ),
    "parquet columns": (many_parquet_columns, "over the limit of 100,000"),
    "csv row": (
        lambda: csv_job(
            gzip.compress(b"x,y\n") + gzip.compress(b"1" * (1 << 24)) * 500, "table.csv.gz"
        ),
        "longer than the limit of 4,194,304 bytes",
    ),
    "parquet row": (lambda: plain_job(pa.array([bytes(65 << 20)])), "limit of 67,108,864 bytes"),
    "categories": (lambda: csv_job(words(100_001, 0)), "over 100,000 different values"),
    "category bytes": (lambda: csv_job(words(2000, 10_000)), "16,777,216 bytes"),
    "classes": (
        lambda: csv_job(words(100_001, 0), data__label="x", loss="cross_entropy"),
        "the limit for classes",
    ),
    "image": (lambda: plain_job(pa.array([png_of(60_000, 60_000)])), "limit of 4,194,304 values"),
    "npy": (lambda: plain_job(pa.array([npy_of((2**40, 2**40))])), "limit of 4,194,304 values"),
    "npz": (lambda: plain_job(pa.array([npz_of(50 << 20)])), "limit of 4,194,304 values"),
    "sparse vector": (
        lambda: plain_job(
            pa.array([{"type": 0, "size": 2**31 - 1, "indices": [], "values": []}], SPARSE)
        ),
        "262,144 along its last axis",
    ),
    "job size": (lambda: job_file("# x\n" * 300_000), "limit of 1,048,576 bytes"),
    "job nesting": (lambda: job_file("data: " + "[" * 100_000), "nested too deeply"),
}


def capped(job, code):
    process = start(
        "check", *job, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
    )
    output = "".join(process.communicate(timeout=DEADLINE))
    assert process.returncode == code, output
    return output


@pytest.mark.parametrize("case", CASES)
def test_refused_under_a_memory_cap(case):
    make, expected = CASES[case]
    assert expected in capped(make(), code=2)


def test_a_dictionary_of_long_values_is_decoded_a_few_rows_at_a_time():
    values = pa.DictionaryArray.from_arrays([0, 1] * 4096, ["a" * 150_000, "b" * 150_000])
    job = plain_job()
    pq.write_table(pa.table({"x": values, "y": range(8192)}), "table.parquet", store_schema=False)
    assert "2 values" in capped(job, code=0)
