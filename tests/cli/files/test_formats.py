"""JSON Lines, Arrow IPC, and the fields of structs."""

import gzip
import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from harness import lockstep, predictions, refusal, report, sales, sets, unbroken
from tables import encoded, plain_job, table


def write_lines(path, rows, end="\n"):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text("".join(json.dumps(row) + end for row in rows), newline="")
    return path


def write_ipc(path, content, stream=False, rows=100, **options):
    new = pa.ipc.new_stream if stream else pa.ipc.new_file
    with new(path, content.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        writer.write_table(content, max_chunksize=rows)
    return path


def without_nulls(rows):
    return [{key: value for key, value in row.items() if value is not None} for row in rows]


def test_every_format_gives_the_digest_and_the_predictions_of_csv():
    rows = table().to_pylist()
    text = Path(write_lines("plain.jsonl", rows)).read_text()
    Path("packed.json.gz").write_bytes(gzip.compress(text.encode()))
    Path("windows.ndjson").write_bytes(("\ufeff" + text.replace("\n", "\r\n \r\n")).encode())
    Path("unnamed").write_text(text.replace("null", "NaN").rstrip())
    coded = table().set_column(2, "shop", table()["shop"].dictionary_encode())
    paths = [
        *("plain.jsonl", "packed.json.gz", "windows.ndjson", "unnamed"),
        write_lines("spark/part-0.json", without_nulls(rows)),
        write_ipc("plain.arrow", table()),
        write_ipc("coded.feather", coded, compression="zstd"),
        write_ipc("stream.arrow", table(), stream=True),
        write_ipc("coded.bin", coded, stream=True, compression="lz4"),
    ]
    digest = unbroken("sold.yaml")["digest"]
    flags = ["--keep-none", "--probabilities"]
    expected = predictions("unbroken.safetensors", "sales.csv", *flags)
    for path in paths:
        assert predictions("unbroken.safetensors", path, *flags) == expected, path
        assert report("train", "sold.yaml", *sets(data__train=path))["digest"] == digest, path


@pytest.mark.parametrize("kind", ["jsonl", "file", "stream"])
def test_a_file_of_several_pieces_streams_as_parquet_does(kind):
    content = table(sales(3000)).append_column("note", pa.array(["x" * 3000] * 3000))
    pq.write_table(content, "large.parquet")
    if kind == "jsonl":
        path = write_lines("large.jsonl", content.to_pylist())
    else:
        path = write_ipc("large.arrow", content, stream=kind == "stream")
    keys = sets(data__ignore="[price, note]", epochs=1)
    expected = unbroken("sold.yaml", *keys, *sets(data__train="large.parquet"))
    job = ["sold.yaml", *keys, *sets(data__train=path)]
    assert report("train", *job, "--workers=2")["digest"] == expected["digest"]
    streamed = [
        report("train", *job, *sets(data__stream="true"), "--fresh", f"--workers={workers}")
        for workers in (1, 3)
    ]
    assert streamed[0]["digest"] == streamed[1]["digest"]
    assert streamed[0]["rows"] == expected["rows"]

    broken = content.set_column(0, "size", pa.array([1.0] * 2990 + [float("inf")] + [1.0] * 9))
    write_lines(path, broken.to_pylist()) if kind == "jsonl" else write_ipc(path, broken)
    assert f'{path}, row 2991, column "size"' in refusal("check", *job)


def test_a_key_that_one_file_lacks_is_missing_there():
    write_lines("rows/a.jsonl", [{"y": 1, "a": 1}, {"y": 2, "a": 2}])
    write_lines("rows/b.jsonl", [{"y": 3, "a": 3.5, "b": 4}, {"y": 4, "b": 8}])
    Path("rows/c.jsonl").write_text("\n")
    job = plain_job(data__train="rows")
    assert encoded(*job)[1] == [[1, 6], [2, 6], [3.5, 4], [pytest.approx(6.5 / 3), 8]]
    lockstep("train", *job, "-o", "model.safetensors")
    lockstep("predict", "model.safetensors", "rows", "-o", "out.parquet")
    assert pq.read_table("out.parquet").select(["a", "b"]).to_pydict() == {
        "a": [1, 2, 3.5, None],
        "b": [None, None, 4, 8],
    }
    assert 'has no column "b"' in refusal("predict", "model.safetensors", "rows/a.jsonl")


def test_json_values_keep_their_meaning():
    rows = [
        {
            "y": row,
            "zip": ["01234", "1234"][row % 2],
            "amount": [1, "NA", 2.5, "4"][row % 4],
            "vector": [row, 0.5],
            "text": 'says "NaN" \\',
        }
        for row in range(40)
    ]
    plan, inputs = encoded(*plain_job(data__train=write_lines("rows.jsonl", rows)))
    features = {feature["column"]: feature for feature in plan["features"]}
    assert sorted(features["zip"]["values"]) == ["01234", "1234"]
    assert features["text"]["values"] == ['says "NaN" \\']
    assert (features["amount"]["kind"], features["vector"]["kind"]) == ("number", "array")
    assert [row[3:6] for row in inputs[:4]] == [
        [1, 0, 0.5],
        [2.5, 1, 0.5],
        [2.5, 2, 0.5],
        [4, 3, 0.5],
    ]


def test_large_integers_stay_exact():
    ids = [2**63 - 1, 2**63 - 2, 2**64 - 1, 2**53 + 1]
    write_lines("rows.jsonl", [{"y": 1, "a": ids[i % 2], "b": ids[2 + i % 2]} for i in range(40)])
    plan, _ = encoded(*plain_job(data__train="rows.jsonl", data__categorical="[a, b]"))
    found = [value for feature in plan["features"] for value in feature["values"]]
    assert sorted(found) == sorted(map(str, ids))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"y": 1, "x": 1}\n\n{"y": 2, "x": }\n', "row 3: is not JSON at byte 15"),
        ('{"y": 1, "x": 1}\n{"y": 2, "x": 1', "row 2: is not JSON"),
        ('[{"y": 1, "x": 1}]', "row 1: is no JSON object; JSON Lines has one object on each line"),
        ('{\n "y": 1\n}', "lines=True"),
        ('{"y": 1, "x": ' + "[" * 10**6, "nested deeper than the limit of 32"),
        ('{"y": 1, "x": [{"a": 1}]}', 'column "x": cannot use its type'),
        ('{"y": 1, "x": 1}\n{"y": 1, "x": -Infinity}', 'row 2, column "x"'),
        ("\n", "has no rows"),
    ],
    ids=range(8),
)
def test_bad_json_is_named(text, message):
    Path("bad.jsonl").write_text(text)
    assert message in refusal("check", *plain_job(data__train="bad.jsonl"))


@pytest.mark.parametrize("stream", [False, True])
def test_a_cut_arrow_file_is_refused(stream):
    path = Path(write_ipc("cut.arrow", table(), stream=stream))
    path.write_bytes(path.read_bytes()[:-100])
    assert "cannot read" in refusal("check", "sold.yaml", *sets(data__train=path))


def test_no_rows_are_left_out_in_silence():
    unbroken("sold.yaml")
    Path("two.arrows").write_bytes(Path(write_ipc("one", table(), stream=True)).read_bytes() * 2)
    assert "more follows the end" in refusal("predict", "unbroken.safetensors", "two.arrows")
    for name in ("mixed/a.jsonl", "mixed/b.json"):
        write_lines(name, table().to_pylist())
    assert "mixed/b.json" in lockstep("predict", "unbroken.safetensors", "mixed").stderr
    write_lines("cased.jsonl", [{"size": 1, "age": 2, "shop": "north"}, {"Size": 1}])
    assert 'also as "Size"' in refusal("predict", "unbroken.safetensors", "cased.jsonl")


def test_many_files_with_keys_of_their_own_are_refused():
    for file in range(400):
        write_lines(f"rows/{file}.jsonl", [{"y": 1, "seen": {f"{file}-{i}": 1 for i in range(9)}}])
    assert "over the limit of 1,000,000" in refusal("check", *plain_job(data__train="rows"))


def test_descriptions_in_json_beside_a_table_are_no_data():
    Path("saved").mkdir()
    write_ipc("saved/data-00000-of-00001.arrow", table(), stream=True)
    Path("saved/state.json").write_text('{"_split": null}')
    plan = report("check", "sold.yaml", *sets(data__train="saved", data__validation_split=0))
    assert plan["rows"] == 1001
    assert "saved/state.json" in "".join(plan["notes"])


def nested():
    """As `table()`, but with `age` and `shop` in structs, and a struct that is of no use."""
    rows = [
        {
            "size": row["size"],
            "house": {
                "built": None if row["age"] is None else {"age": row["age"]},
                "shop": row["shop"],
            },
            "log": {"events": [{"at": 1}], "price": row["price"]},
            "sold": row["sold"],
        }
        for row in table().to_pylist()
    ]
    return pa.Table.from_pylist(rows)


@pytest.mark.parametrize("path", ["rows.parquet", "rows.arrow", "rows.jsonl"])
def test_the_fields_of_a_struct_are_columns(path):
    pq.write_table(nested(), "rows.parquet")
    write_ipc("rows.arrow", nested())
    write_lines("rows.jsonl", nested().to_pylist())
    job = ["sold.yaml", *sets(data__train=path, data__ignore="log")]
    columns = [feature["column"] for feature in report("check", *job)["features"]]
    assert columns == ["size", "house.built.age", "house.shop"]
    assert report("train", *job)["digest"] == unbroken("sold.yaml")["digest"]

    whole = sets(data__train=path, data__features="[house]", data__ignore="[]")
    assert 'fields are columns, such as "house.built"' in refusal("check", "sold.yaml", *whole)

    # The structs are carried over whole, and a field can be kept by itself.
    lockstep("predict", "sold.safetensors", path, "-o", "out.parquet")
    assert pq.read_table("out.parquet").drop("prediction").to_pylist() == nested().to_pylist()
    rows = predictions("sold.safetensors", path, "--keep", "house.shop,log.price")
    assert [row["house.shop"] for row in rows] == table()["shop"].to_pylist()
    flat = table().rename_columns(["size", "house.built.age", "house.shop", "price", "sold"])
    pq.write_table(flat, "flat.parquet")
    assert [row["prediction"] for row in predictions("sold.safetensors", "flat.parquet")] == [
        row["prediction"] for row in rows
    ]


def test_a_column_with_a_dotted_name_hides_the_field():
    content = pa.table({"y": [1, 2], "a": [{"b": 10, "c": 1}, {"b": 20, "c": 2}], "a.b": [3, 4]})
    pq.write_table(content, "table.parquet")
    assert encoded(*plain_job())[1] == [[1, 3], [2, 4]]
