"""What `lockstep predict` writes. test_model_file.py has what it computes."""

import json
import math
import struct
import subprocess
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xxhash
from harness import BIN, COLUMNS, lockstep, predictions, refusal, report, sales, sets, write_csv
from tables import encoded, write_parts


@pytest.fixture
def model():
    report("train", "price.yaml", "-o", "model")
    return "model"


def test_keep_chooses_the_columns_and_their_order(model):
    whole = predictions(model, "sales.csv")
    for options in (["--keep", "sold, size"], ["--keep", "sold", "--keep", "size,sold"]):
        rows = predictions(model, "sales.csv", *options, "--prediction-column", "guess")
        assert [list(row.items()) for row in rows] == [
            [("sold", row["sold"]), ("size", row["size"]), ("guess", row["prediction"])]
            for row in whole
        ]
    alone = predictions(model, "sales.csv", "--keep-none")
    assert alone == [{"prediction": row["prediction"]} for row in whole]
    assert 'did you mean "sold"' in refusal("predict", model, "sales.csv", "--keep", "sodl")


def test_a_kept_column_may_have_a_comma_and_an_old_prediction_may_be_left_out(model):
    data = write_csv("new.csv", [[*sales(1)[0], 1, 2]], [*COLUMNS, "a,b", "prediction"])
    assert "leave it out with --keep" in refusal("predict", model, data)
    assert list(predictions(model, data, "--keep", "a,b")[0]) == ["a,b", "prediction"]


def test_a_gap_alone_in_its_row_is_no_blank_line():
    keys = sets(data__window__length=3, model="[flatten, dense: {units: 1}]")
    report("train", "price.yaml", *keys, "-o", "model")
    rows = predictions("model", "sales.csv", "--keep-none")
    assert [bool(row["prediction"]) for row in rows] == [False] * 3 + [True] * 998


def many_rows(count):
    random = np.random.default_rng(0)
    shops = np.array(["north", "south", "west"])[np.arange(count) % 3]
    return {
        "id": np.arange(count),
        "size": random.random(count),
        "age": np.ones(count),
        "shop": shops,
    }


def test_threads_change_neither_order_nor_bits_nor_notes(model):
    write_parts(pa.table(many_rows(60_000)), "parts", 3, row_group_size=1500)
    tables = []
    for threads in (1, 5):
        said = lockstep("predict", model, "parts", "-o", "out.parquet", "--threads", threads).stderr
        assert 'value of 20,000 rows, such as "west"' in said
        tables.append(pq.read_table("out.parquet"))
    assert tables[0] == tables[1]
    assert tables[0]["id"].to_pylist() == list(range(60_000))


def test_the_first_bad_row_is_the_one_reported(model):
    columns = many_rows(30_000)
    columns["size"][[7000, 7600, 29_000]] = np.inf
    pq.write_table(pa.table(columns), "bad.parquet", row_group_size=500)
    assert "row 7001," in refusal("predict", model, "bad.parquet", "-o", "out.csv", "--threads", 8)
    assert not Path("out.csv").exists()


def test_wide_rows_are_written_in_row_groups_of_bounded_size(model):
    notes = pa.array(["x" * 2**16] * 1500, pa.large_string())
    pq.write_table(pa.table(many_rows(1500) | {"note": notes}), "wide.parquet")
    lockstep("predict", model, "wide.parquet", "-o", "out.parquet")
    written = pq.read_metadata("out.parquet")
    assert written.num_rows == 1500
    assert written.row_group(0).num_rows * 2**16 < 80 * 2**20


def assert_has_trainings_bits(run, validation):
    """With labels of 0, the validation error is a float64 sum of the outputs themselves."""
    lockstep("predict", "model", validation, "-o", "out.parquet")
    outputs = pq.read_table("out.parquet")["prediction"].to_pylist()
    error = math.fsum(map(abs, outputs)) / len(outputs)
    assert error == pytest.approx(run["metrics"]["val_mae"], rel=1e-14, abs=0)


def test_predictions_have_the_bits_of_trainings_forward_pass():
    write_csv("zeros.csv", [[*row[:3], 0, row[4]] for row in sales(300, seed=9)])
    layers = "[dense: {units: 40, activation: gelu}, layer_normalization, dense: {units: 1}]"
    keys = sets(
        data__validation_split=0,
        data__validation="zeros.csv",
        data__standardize_label="false",
        model=layers,
    )
    run = report("train", "price.yaml", *keys, "--workers", 2, "-o", "model")
    assert_has_trainings_bits(run, "zeros.csv")


def test_encoded_rows_are_those_that_training_got():
    job = ["price.yaml", *sets(data__validation_split=0)]
    report("train", *job, "-o", "model")
    lockstep("predict", "model", "sales.csv", "--encoded", "-o", "out.parquet")
    written = np.array(pq.read_table("out.parquet")["encoded"].to_pylist(), np.float32)
    assert (written == np.array(encoded(*job)[1], np.float32)).all()
    assert "needs Parquet" in refusal("predict", "model", "sales.csv", "--encoded")


def split(model):
    data = Path(model).read_bytes()
    (length,) = struct.unpack_from("<Q", data)
    return json.loads(data[8 : 8 + length]), data[8 + length :]


def write_header(text, tensors=b""):
    Path("forged").write_bytes(struct.pack("<Q", len(text)) + text.encode() + tensors)
    return "forged"


@pytest.mark.parametrize(
    "claim",
    [
        {"shape": [2**40, 2**40]},
        {"shape": [-6, -8]},
        {"shape": "large"},
        {"dtype": "F64"},
        {"data_offsets": [0, 2**63]},
        {"data_offsets": [-4, 188]},
        {"data_offsets": [4, 196]},
        {"data_offsets": [0]},
    ],
)
def test_a_header_that_lies_about_a_tensor_is_refused(model, claim):
    header, tensors = split(model)
    header["dense/kernel"] |= claim
    forged = write_header(json.dumps(header), tensors)
    assert "cannot use forged as a model" in refusal("predict", forged, "sales.csv")


@pytest.mark.parametrize("text", ['{"a":' + "[" * 5_000_000, "{}", '{"__metadata__":[1]}'], ids=len)
def test_a_header_that_is_no_models_is_refused(text):
    assert "cannot use forged as a model" in refusal("predict", write_header(text), "sales.csv")


def variations(value):
    """Copies of a JSON value, each with one part removed or made extreme."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield {other: kept for other, kept in value.items() if other != key}
            yield from (value | {key: each} for each in variations(inner))
    elif isinstance(value, list):
        yield value[1:]
        yield value * 3
        for at, inner in enumerate(value):
            yield from ([*value[:at], each, *value[at + 1 :]] for each in variations(inner))
    elif str(value).isdigit():
        yield from (0, -1, 2**31 - 1)


def test_no_description_with_a_right_checksum_crashes_a_command():
    rows = [
        [[[row % 3, 1]] * 2, f"2026-01-{row % 28 + 1:02}", row % 2, row % 5 > 2]
        for row in range(60)
    ]
    pq.write_table(pa.table(list(zip(*rows, strict=True)), ["x", "day", "a", "b"]), "rows.parquet")
    keys = sets(
        data="{train: rows.parquet, label: a, features: [x, day, b]}",
        data__window="{length: 2, horizon: 2}",
        model="[gru: {units: 2}, dense: {units: 2}]",
        metrics="",
    )
    report("train", "sold.yaml", *keys, "-o", "model")
    header, tensors = split("model")
    metadata = header["__metadata__"]
    info = json.loads(metadata["model"])
    codes = set()
    for part in ("job", "encoding"):
        for changed in variations(info[part]):
            metadata["model"] = json.dumps(info | {part: changed})
            metadata["model_checksum"] = xxhash.xxh3_128_hexdigest(metadata["model"].encode())
            command = [BIN / "lockstep", "predict", write_header(json.dumps(header), tensors)]
            code = subprocess.run([*command, "rows.parquet"], capture_output=True).returncode
            assert code in (0, 2), changed
            codes.add(code)
    assert codes == {0, 2}


def test_images_that_go_through_the_first_layers_a_few_at_a_time_keep_their_bits():
    images = np.random.default_rng(0).normal(size=(50, 28, 28, 1))
    for name, label in [("train", 1), ("zeros", 0)]:
        pq.write_table(pa.table({"x": images.tolist(), "y": [label] * 50}), f"{name}.parquet")
    keys = sets(
        data="{train: train.parquet, validation: zeros.parquet, label: y}",
        data__standardize_label="false",
        model="[conv2d: {filters: 32, kernel_size: 3}, max_pooling2d, flatten,"
        " dense: {units: 8}, dense: {units: 1}]",
        optimizer="adam",
    )
    assert_has_trainings_bits(report("train", "price.yaml", *keys, "-o", "model"), "zeros.parquet")


def test_carried_columns_keep_their_types(model):
    others = {
        "wait": pa.array([5], pa.duration("us")),
        "when": pa.array([0], pa.timestamp("ms", "Europe/Paris")),
        "kind": pa.array(["a"]).dictionary_encode(),
        "pair": pa.array([[1, 2]], pa.list_(pa.int8(), 2)),
        "more": [{"tags": ['a"b', None]}],
        "blob": [b"\x00\xff"],
    }
    pq.write_table(pa.table(many_rows(1) | others), "typed.parquet")
    lockstep("predict", model, "typed.parquet", "-o", "out.parquet")
    assert pq.read_table("out.parquet").drop_columns("prediction") == pq.read_table("typed.parquet")
    (row,) = predictions(model, "typed.parquet")
    assert [json.loads(row["pair"]), json.loads(row["more"])] == [[1, 2], others["more"][0]]
    assert row["blob"] == "00ff"
    assert "end the name in .csv" in refusal("predict", model, "typed.parquet", "-o", "out.jsonl")
