"""`lockstep predict --layer`."""

import json

import numpy as np
import pyarrow.parquet as pq
import pytest
from harness import lockstep, predictions, refusal, report, sets, write_csv
from ratings import STARS, TOWERS, ratings_job
from safetensors.numpy import load_file


def values(model, data, layer):
    lockstep("predict", model, data, "--layer", layer, "-o", "values.parquet")
    return np.array(pq.read_table("values.parquet")[layer].to_pylist(), np.float32)


def test_each_tower_needs_only_its_own_columns():
    report("train", *ratings_job(TOWERS), "-o", "model")
    pairs = [["u1", 5], ["u2", 6], ["nobody", 5]]
    write_csv("pairs.csv", pairs, ["user", "film"])
    write_csv("users.csv", [pair[:1] for pair in pairs], ["user"])
    write_csv("films.csv", [["x", pair[1]] for pair in pairs], ["title", "film"])
    users = values("model", "users.csv", "user_vector")
    films = values("model", "films.csv", "film_vector")
    assert pq.read_schema("values.parquet").names == ["title", "film", "film_vector"]
    scores = [float(row["prediction"]) for row in predictions("model", "pairs.csv")]
    assert (users * films).sum(1) == pytest.approx(scores, abs=1e-5)
    rows = predictions("model", "films.csv", "--layer=film_vector", "--prediction-column=v")
    np.testing.assert_array_equal(np.float32([json.loads(row["v"]) for row in rows]), films)
    assert '"user"' in refusal("predict", "model", "films.csv", "--layer", "match")


def test_a_hidden_layer_gives_what_the_next_one_takes():
    report("train", *ratings_job(STARS, data__standardize_label="false"), "-o", "model")
    weights = load_file("model")
    last = (
        values("model", "ratings.csv", "hidden") @ weights["dense/kernel"] + weights["dense/bias"]
    )
    scores = [float(row["prediction"]) for row in predictions("model", "ratings.csv")]
    assert last[:, 0] == pytest.approx(scores, abs=1e-5)
    write_csv("tags.csv", [["t0|t1"], ["t0"], ["t1"]], ["tags"])
    both, *each = values("model", "tags.csv", "topics")
    assert both == pytest.approx(np.mean(each, 0))


def test_a_classifiers_last_layer_has_its_activation():
    report("train", "sold.yaml", "-o", "model")
    rows = predictions("model", "sales.csv", "--probabilities")
    shares = [float(row["probability_yes"]) for row in rows]
    assert values("model", "sales.csv", "dense_1")[:, 0] == pytest.approx(shares, abs=1e-6)
    said = refusal("predict", "model", "sales.csv", "--layer", "dense1")
    assert 'no layer "dense1"' in said and '"dropout"' in said
    assert "--layer" in refusal("predict", "model", "sales.csv", "--layer=dense", "--probabilities")


def test_a_row_of_a_series_without_its_history_has_no_values():
    write_csv("series.csv", [[at, at % 5] for at in range(30)], ["day", "y"])
    data = "{train: series.csv, label: y, window: {length: 4, order_by: day}}"
    model = "[lstm: {units: 3}, dense: {units: 1}]"
    report("train", "price.yaml", *sets(data=data, model=model), "-o", "model")
    lockstep("predict", "model", "series.csv", "--layer", "lstm", "-o", "values.parquet")
    found = pq.read_table("values.parquet")["lstm"].to_pylist()
    assert found[:4] == [None] * 4 and {len(each) for each in found[4:]} == {3}
    assert found[4] == found[9] != found[5]


def test_a_blocks_name_stands_for_its_last_layer():
    block = "{name: tower, repeat: {times: 2, layers: [{name: inner, dense: {units: 3}}, relu]}}"
    report("train", "price.yaml", *sets(model=f"[{block}, dense: {{units: 1}}]"), "-o", "model")
    inner = values("model", "sales.csv", "inner_2")
    assert inner.min() < 0
    np.testing.assert_array_equal(values("model", "sales.csv", "tower"), np.maximum(inner, 0))
