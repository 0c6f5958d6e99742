"""Other people's Parquet files decode to what pyarrow reads, column by column."""

import io
import math
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from harness import refusal, report
from PIL import Image
from tables import encoded, plain_job

# Each is refused by name when it is used, for the reason beside it.
UNUSABLE = {
    "e": "has the shape",
    "int64_list": "has the shape",
    "utf8_list": "cannot use its type",
    "b_struct": "cannot use its type",
    "empty_matrix_string": "NumPy array of the type",
    "matrix_string": "NumPy array of the type",
    "sensor_name": "NumPy array of the type",
    "string_array_nullable": "NumPy array of the type",
}


def array_of(cell):
    if isinstance(cell, dict):
        assert cell["type"] == 1
        return np.array(cell["values"])
    return (
        np.load(io.BytesIO(cell))
        if cell.startswith(b"\x93")
        else np.array(Image.open(io.BytesIO(cell)))
    )


def is_gap(value):
    return value is None or (isinstance(value, float) and math.isnan(value))


def check_column(job, column):
    """Returns the kind of feature that it became."""
    if pa.types.is_timestamp(column.type):
        column = column.cast(pa.int64())
    values = column.to_pylist()
    if all(map(is_gap, values)):
        assert "has no values" in refusal("check", *job)
        return "empty"
    plan, inputs = encoded(*job)
    (feature,) = plan["features"]
    assert len(inputs) == len(values)
    assert feature["missing_rows"] == sum(map(is_gap, values))
    for value, seen in zip(values, inputs, strict=True):
        if is_gap(value):
            continue
        if feature["kind"] == "number":
            assert seen == [np.float32(float(value))]
        elif feature["kind"] == "array":
            assert feature["shape"] == list(array_of(value).shape)
            assert np.array_equal(seen, array_of(value).astype(np.float32).ravel())
        elif feature["kind"] == "calendar":
            moment = np.datetime64(value, "us")
            day = moment.astype("datetime64[D]")
            month = day.astype("datetime64[M]")
            assert round(seen[1] * 9 + 16) == (day - month).astype(int) + 1
            assert seen[2:14].index(1) == month.astype(int) % 12
            assert seen[14:21].index(1) == (day.astype(int) + 3) % 7
            assert seen[21] * 25000 + 43200 == pytest.approx(
                (moment - day).astype(int) // 10**6, abs=0.1
            )
        else:
            text = (
                value.decode()
                if isinstance(value, bytes)
                else str(value).lower()
                if isinstance(value, bool)
                else value
            )
            assert feature["values"][0 if feature["constant"] else seen.index(1)] == text.strip()
    return feature["kind"]


def check_data_set(path):
    expected = pq.read_table(path, coerce_int96_timestamp_unit="us")
    Path("labels.csv").write_text("y\n" + "1\n" * len(expected))
    kinds = {}
    for name in expected.column_names:
        column = expected[name]
        kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
        is_text = (
            pa.types.is_string(kind)
            or name in ("date_string_col", "string_col", "c1")
            or name.startswith("flba")
        )
        job = plain_job(
            data__train=path,
            data__labels_from="{train: labels.csv, by_position: true}",
            data__features=name,
            data__min_category_rows=1,
            **{"data__categorical": name} if is_text else {},
        )
        if name in UNUSABLE:
            message = refusal("check", *job)
            assert f'column "{name}"' in message
            assert UNUSABLE[name] in message
        else:
            kinds[name] = check_column(job, column)
    return kinds


def test_the_parquet_projects_files(shared):
    files = sorted((shared / "data" / "parquet").iterdir())
    kinds = [kind for path in files for kind in check_data_set(path).values()]
    assert len(files) >= 24
    assert set(kinds) == {"number", "category", "calendar", "empty"}


@pytest.mark.parametrize(
    ("name", "kinds"),
    [
        ("binary-classification", {"label": "number", "features": "array"}),
        ("regression", {"label": "number", "features": "array"}),
        ("partitioned", {"num": "number", "cat": "category", "catnum": "number"}),
    ],
)
def test_sparks_folders(shared, name, kinds):
    assert check_data_set(shared / "data" / "spark" / name) == kinds


def test_petastorms_folder(shared):
    kinds = check_data_set(shared / "data" / "petastorm" / "0.7.6")
    assert [name for name, kind in kinds.items() if kind == "array"] == [
        "image_png",
        "matrix",
        "matrix_uint16",
        "matrix_uint32",
    ]


def test_a_cnn_trains_on_petastorms_images_beside_columns_that_it_cannot_use(shared):
    folder = shared / "data" / "petastorm" / "0.7.6"
    job = plain_job(
        data=f"{{train: {folder}, label: id_odd, features: image_png, divide_by: 255}}",
        model="[conv2d: {filters: 2, kernel_size: 3}, flatten, dense: {units: 2}]",
        loss="cross_entropy",
    )
    assert report("check", *job)["input_shape"] == [32, 16, 3]
    assert (
        report("train", *job)["rows"]
        == report("evaluate", "plain.safetensors", folder)["rows"]
        == 100
    )
