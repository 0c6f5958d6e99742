"""Columns with very many or very long categories, and models that take in new ones."""

import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from harness import draws, lockstep, predictions, refusal, report, sets, write_csv
from safetensors import safe_open
from texts import REVIEWS, reviews_job

JOB = """\
data: {train: rows.csv, label: y}
model: [dense: {units: 4}, flatten, dense: {units: 1}]
loss: mse
optimizer: {adam: {learning_rate: 0.03}}
epochs: 8
"""
FROZEN = sets(init_from="base", optimizer="{sgd: {learning_rate: 0}}", epochs=1)
EFFECTS = {"north": 0, "south": 10, "east": 20, "west": -10, "kiosk": 0}


@pytest.fixture(autouse=True)
def job_file(folder):
    Path("job.yaml").write_text(JOB)


def write_shops(shops, count=300):
    draw = draws(1)
    names = [shops[next(draw) % len(shops)] for _ in range(count)]
    rows = [[next(draw), name, "ab"[next(draw) % 2], next(draw), EFFECTS[name]] for name in names]
    write_csv("rows.csv", rows, ["before", "shop", "side", "after", "y"])


def predicted(model, data="rows.csv", column="prediction", *flags):
    return [float(row[column] or 0) for row in predictions(model, data, *flags)]


def encoding(model):
    with safe_open(model, "numpy") as file:
        return json.loads(file.metadata()["model"])["encoding"]


def test_a_run_from_a_model_learns_new_categories():
    write_shops(["north", "south"])
    report("train", "job.yaml", "-o", "base")
    write_shops(["north", "south", "east", "west"] * 40 + ["kiosk"])
    run = report("train", "job.yaml", *sets(init_from="base", epochs=20), "--workers", 2)
    assert report("evaluate", "job.safetensors", "rows.csv")["metrics"]["loss"] < 0.05
    gained, rare = run["notes"]
    assert 'column "shop"' in gained and "2 new values" in gained
    assert '"kiosk"' in rare and "count as gaps" in rare


@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"model": "[dropout: {rate: 0.1}, dense: {units: 1}]"},
        {"data__window__length": 3, "model": "[flatten, dense: {units: 1}]"},
        {
            "data__window__length": 3,
            "model": "[bidirectional: {gru: {units: 2}}, dense: {units: 1}]",
        },
        {
            "data__window__length": 3,
            "model": "[conv1d: {filters: 2, kernel_size: 2}, flatten, dense: {units: 1}]",
        },
    ],
)
def test_a_model_with_new_categories_at_first_predicts_as_it_did(keys):
    write_shops(["north", "south"])
    report("train", "job.yaml", *sets(**keys, epochs=1), "-o", "base")
    write_shops(["north", "south", "east", "west"])
    report("train", "job.yaml", *sets(**keys), *FROZEN)
    assert len(encoding("job.safetensors")["features"][1]["categories"]["values"]) == 4
    assert predicted("job.safetensors") == predicted("base")


def test_new_categories_are_left_out_where_a_row_has_a_fixed_shape():
    job = ["job.yaml", *sets(data__shape="[2, 4]", epochs=1)]
    write_shops(["north", "south"])
    report("train", *job, "-o", "base")
    write_shops(["east", "east"])
    (note,) = report("train", *job, *FROZEN)["notes"]
    assert 'lacks 1 value, such as "east"' in note and "no place for more" in note
    assert predicted("job.safetensors") == predicted("base")
    run = report("train", *job, *sets(init_from="base", data__min_category_rows=301))
    assert "300 rows" in run["notes"][0]


def test_a_run_from_a_model_names_the_columns_that_it_cannot_use():
    write_shops(["north", "south"])
    report("train", "job.yaml", *sets(data__ignore="side", epochs=1), "-o", "base")
    assert 'learn from "side"' in report("check", "job.yaml", *FROZEN)["notes"][0]
    assert report("check", "job.yaml", *FROZEN, *sets(data__ignore="side"))["notes"] == []


def test_a_run_from_a_model_learns_new_words():
    model = "[embedding: {output_dim: 4}, global_average_pooling1d, dense: {units: 1}]"
    keys = {"model": model, "data__text__length": 5}
    report("train", *reviews_job(**keys, epochs=1), "-o", "base")
    moods = {"good": "superb", "bad": "dire"}
    job = reviews_job([[f"a {moods[mood]} box", 1, mood] for *_, mood in REVIEWS], **keys)

    assert "2 new words" in report("train", *job, *FROZEN)["notes"][0]
    shares = ["reviews.csv", "probability_good", "--probabilities"]
    assert predicted("reviews.safetensors", *shares) == predicted("base", *shares)
    assert report("train", *job, *sets(init_from="base"))["metrics"]["val_accuracy"] == 1
    full = sets(data__text__vocabulary=len(encoding("base")["text"]["vocabulary"]) + 2)
    assert "raise data.text.vocabulary" in report("check", *job, *FROZEN, *full)["notes"][0]


def test_wide_one_hots_give_the_same_bits_whether_or_not_they_are_written_out():
    draw = draws(1)
    days = [None, *(f"2026-03-{day:02}" for day in range(1, 29))]
    rows = [
        [next(draw), f"c{next(draw)}", days[next(draw) % 29], next(draw), next(draw)]
        for _ in range(2000)
    ]
    write_csv("rows.csv", rows, ["before", "code", "day", "after", "y"])
    job = ["job.yaml", *sets(data__min_category_rows=1, epochs=1, lanes=4, batch_size=100)]
    packed = report("train", *job, "--workers", 3, "-o", "packed")
    # Only a first layer that is dense takes the indices.
    model = "[dropout: {rate: 1e-12}, dense: {units: 4}, dense: {units: 1}]"
    assert report("train", *job, *sets(model=model), "-o", "plain")["digest"] == packed["digest"]
    for name in ("packed", "plain"):
        lockstep("predict", name, "rows.csv", "--encoded", "-o", f"{name}.parquet")
    assert pq.read_table("packed.parquet") == pq.read_table("plain.parquet")


def long_categories(columns):
    """Each column takes 9.6 MB of a file's header, where a control character takes 7 bytes."""
    values = [f"{row}" + "\x01" * 137_000 + "." for row in range(10)]
    table = pa.table({f"c{i}": values for i in range(columns)} | {"y": range(10)})
    pq.write_table(table, "rows.parquet")
    return ["job.yaml", *sets(data__train="rows.parquet", epochs=1)]


def test_a_model_with_over_50_mb_of_categories_opens():
    report("train", *long_categories(6))
    assert len(encoding("job.safetensors")["features"]) == 6
    assert report("evaluate", "job.safetensors", "rows.parquet")["rows"] == 10


def test_categories_that_no_safetensors_file_could_hold_are_refused():
    assert "raise data.min_category_rows" in refusal("train", *long_categories(11))
