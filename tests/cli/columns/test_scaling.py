"""Numbers keep their differences, and what never varied in training has no effect."""

import datetime as dt
import io

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from exported import Exported
from harness import lockstep, predictions, report, write_csv
from PIL import Image
from tables import encoded, plain_job, write_parts

SECONDS = np.arange(60) * 0.75
NOW = 1_790_000_000
STANDARD = {"data__standardize": "true", "data__standardize_label": "true"}


def npy(values):
    file = io.BytesIO()
    np.save(file, values)
    return file.getvalue()


@pytest.mark.parametrize(
    "store",
    [
        lambda: pa.array(NOW + SECONDS),
        lambda: pa.array(NOW * 10**9 + (SECONDS * 1e9).astype(np.int64)),
        lambda: pa.array(-NOW + SECONDS),
        lambda: pa.array([[NOW + each, each] for each in SECONDS]),
        lambda: pa.array([npy(np.array([NOW + each, each])) for each in SECONDS]),
    ],
)
def test_large_numbers_that_lie_close_together(store):
    inputs = np.array(encoded(*plain_job(store(), **STANDARD))[1])
    expected = (SECONDS - SECONDS.mean()) / SECONDS.std()
    np.testing.assert_allclose(inputs[:, 0], expected, atol=1e-6)


def test_such_a_feature_and_label_through_training_and_export():
    table = pa.table({"x": NOW + SECONDS, "y": NOW + 100 - 2 * SECONDS})
    write_csv("table.csv", zip(*table.to_pydict().values(), strict=True), ["x", "y"])
    keys = STANDARD | {"epochs": 60, "optimizer": "{sgd: {learning_rate: 0.1}}"}
    digests = {
        report("train", *plain_job(data__train=data, **keys), "--fresh")["digest"]
        for data in ("table.csv", write_parts(table, "parts", 7))
    }
    assert len(digests) == 1
    got = [float(row["prediction"]) for row in predictions("plain.safetensors", "table.csv")]
    np.testing.assert_allclose(got, table["y"], rtol=0, atol=0.01)
    (exported,) = Exported("plain.safetensors").run({"x": NOW + SECONDS})
    np.testing.assert_allclose(exported, table["y"], rtol=0, atol=0.01)


@pytest.mark.parametrize(
    ("constant", "later"),
    [
        ([0, 0], 250),
        ([0.3, 0.1 + 0.2], 250),
        ([5, None], 250),
        (["north", "north"], "south"),
        ([dt.date(2026, 1, 5)] * 2, dt.date(2030, 6, 7)),
        ([dt.datetime(2026, 1, 5, 1), dt.datetime(2026, 1, 5, 2)], dt.datetime(2030, 6, 7, 1)),
        ([dt.datetime(2026, 1, 5, 9), dt.datetime(2026, 1, 6, 9)], dt.datetime(2026, 1, 5, 23)),
        ([dt.date(2026, 1, 5), None], dt.date(2030, 6, 7)),
        ([[0, 1], [0, 2]], [250, 1]),
    ],
)
def test_what_was_constant_in_training_has_no_effect(constant, later):
    report("train", *plain_job(pa.array(constant * 10), **STANDARD))
    pq.write_table(pa.table({"x": [constant[0], later]}), "new.parquet")
    before, after = (row["prediction"] for row in predictions("plain.safetensors", "new.parquet"))
    assert before == after
    Exported("plain.safetensors").assert_agrees("new.parquet")


def series(rows):
    write_csv("table.csv", rows, ["shop", "day", "x", "y"])
    window = "{length: 3, group_by: shop, order_by: day}"
    return plain_job(data__train="table.csv", data__window=window, data__features="x")


def test_a_gap_in_a_series_takes_the_value_before_it():
    small = [None, 2, 3, None, None, None, None, 4, 5]
    rows = [["big", day, 1000, 1] for day in range(9)]
    rows += [["small", day, x, 1] for day, x in enumerate(small)]
    expected = [[2, 2, 3], [2, 3, 3], [3, 3, 3], [3, 3, 3], [3, 3, 3], [3, 3, 4]]
    assert encoded(*series(rows[::-1]))[1][6:] == expected
    report("train", *series(rows))
    # Rows in order are streamed, and others are sorted.
    for order in (1, -1):
        write_csv("new.csv", rows[::order], ["shop", "day", "x", "y"])
        lockstep("predict", "plain.safetensors", "new.csv", "--encoded", "-o", "seen.parquet")
        assert pq.read_table("seen.parquet")["encoded"].to_pylist()[::order][12:] == expected
    run = Exported("plain.safetensors").run
    gaps, filled = [[np.nan, 2, 3], [2, 3, np.nan]], expected[:2]
    assert (run({"x": np.float32(gaps)})[0] == run({"x": np.float32(filled)})[0]).all()


@pytest.mark.parametrize("axes", [None, [2, 0, 1]])
def test_an_arrow_tensor_keeps_its_shape(axes):
    stored = np.arange(5 * 24, dtype=np.float32).reshape(5, 2, 3, 4)
    kind = pa.fixed_shape_tensor(pa.float32(), [2, 3, 4], permutation=axes)
    column = kind.wrap_array(pa.FixedSizeListArray.from_arrays(stored.ravel(), 24))
    tensors = stored.transpose(0, 3, 1, 2) if axes else stored
    plan, inputs = encoded(*plain_job(column))
    assert plan["input_shape"] == list(tensors.shape[1:])
    assert inputs == tensors.reshape(5, -1).tolist()


def test_a_ray_tensor_keeps_its_shape():
    extension = {
        "ARROW:extension:name": "ray.data.arrow_tensor_v2",
        "ARROW:extension:metadata": "[2, 3]",
    }
    fields = [pa.field("x", pa.large_list(pa.int64()), metadata=extension), ("y", pa.int64())]
    table = pa.table({"x": [range(6)] * 2, "y": [1, 2]}, pa.schema(fields))
    pq.write_table(table, "table.parquet")
    assert report("check", *plain_job())["input_shape"] == [2, 3]


@pytest.mark.parametrize(("mode", "key"), [("P", 0), ("L", 0), ("RGB", (0, 0, 0))])
def test_a_transparent_colour_adds_no_channel(mode, key):
    image = Image.fromarray(np.arange(36, dtype=np.uint8).reshape(3, 4, 3) * 7).convert(mode)
    plain, keyed = io.BytesIO(), io.BytesIO()
    image.save(plain, "PNG")
    image.save(keyed, "PNG", transparency=key)
    plan, (first, second) = encoded(*plain_job(pa.array([keyed.getvalue(), plain.getvalue()])))
    assert plan["input_shape"] == [3, 4, 1 if mode == "L" else 3]
    assert first == second
