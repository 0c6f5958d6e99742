"""What test_keras.py cannot see: initializers, several labels' output, and the class report."""

import re

import numpy as np
import pyarrow as pa
import pytest
from harness import COLUMNS, lockstep, predictions, refusal, report, sets, write_csv
from safetensors.numpy import load_file
from tables import ROWS, plain_job


def first_kernel(initializer, inputs=200):
    job = plain_job(
        pa.array([[1.0] * inputs] * 2),
        model=f"[dense: {{units: 100, kernel_initializer: {initializer}}}, dense: {{units: 1}}]",
        optimizer__sgd__learning_rate=0,
    )
    report("train", *job)
    return load_file("plain.safetensors")["dense/kernel"]


@pytest.mark.parametrize(
    ("initializer", "mean", "deviation", "reach"),
    [
        ("glorot_uniform", 0, (2 / 300) ** 0.5, 3**0.5),
        ("glorot_normal", 0, (2 / 300) ** 0.5, 2.274),
        ("he_uniform", 0, (2 / 200) ** 0.5, 3**0.5),
        ("HeNormal", 0, (2 / 200) ** 0.5, 2.274),
        ("lecun_uniform", 0, (1 / 200) ** 0.5, 3**0.5),
        ("lecun_normal", 0, (1 / 200) ** 0.5, 2.274),
        ("{random_uniform: {minval: 1, maxval: 2}}", 1.5, 12**-0.5, 3**0.5),
        ("{random_normal: {mean: -1, stddev: 0.1}}", -1, 0.1, 4),
        ("truncated_normal", 0, 0.044, 2.274),
        ("{constant: {value: 0.25}}", 0.25, 0, 0),
    ],
)
def test_an_initializer_has_keras_distribution(initializer, mean, deviation, reach):
    kernel = first_kernel(initializer)
    assert kernel.mean() == pytest.approx(mean, abs=0.03 * deviation)
    assert kernel.std() == pytest.approx(deviation, rel=0.02)
    assert abs(kernel - mean).max() == pytest.approx(
        reach * deviation, rel=0.02 if reach < 4 else 0.2
    )


@pytest.mark.parametrize("inputs", [30, 200])
def test_orthogonal(inputs):
    kernel = first_kernel("{orthogonal: {gain: 2}}", inputs)
    assert np.linalg.svd(kernel, compute_uv=False) == pytest.approx(2, abs=1e-5)


def test_several_numbers_are_each_predicted_in_their_own_units():
    keys = sets(
        data__label="[price, age]",
        model__1__dense__units=2,
        metrics="[mae, rmse]",
        data__validation_split=0,
        data__validation="sales.csv",
    )
    run = report("train", "price.yaml", *keys)
    assert run["rows"] == sum(row[1] is not None for row in ROWS)
    errors = np.array(
        [
            [float(row[f"prediction_{name}"]) - float(row[name]) for name in ("price", "age")]
            for row in predictions("price.safetensors", "sales.csv")
            if row["age"]
        ]
    )
    assert run["metrics"]["val_mae"] == pytest.approx(abs(errors).mean(), rel=1e-5)
    assert run["metrics"]["val_rmse"] == pytest.approx((errors**2).mean() ** 0.5, rel=1e-5)


def test_several_yes_or_no_labels():
    write_csv(
        "sales.csv",
        [[*row, "yes" if row[2] == "north" else "no"] for row in ROWS],
        [*COLUMNS, "north"],
    )
    report("train", "sold.yaml", *sets(data__label="[sold, north]", model__2__dense__units=2))
    rows = predictions("sold.safetensors", "sales.csv", "--probabilities")
    assert all(row["prediction_north"] == row["north"] for row in rows)
    assert all(
        (float(row["probability_sold_yes"]) > 0.5) == (row["prediction_sold"] == "yes")
        for row in rows
    )
    assert [
        (each["class"], each["f1"] == 1)
        for each in report("evaluate", "sold.safetensors", "sales.csv")["classes"]
    ] == [("sold", False), ("north", True)]
    assert "binary_cross_entropy" in refusal(
        "check", "sold.yaml", *sets(data__label="[sold, north]", loss="cross_entropy")
    )


def test_evaluate_reports_each_class_and_the_confusion():
    report("train", "sold.yaml", *sets(metrics="[precision, recall, f1]"))
    pairs = [
        (row["sold"], row["prediction"]) for row in predictions("sold.safetensors", "sales.csv")
    ]
    result = report("evaluate", "sold.safetensors", "sales.csv")
    assert {(each["actual"], each["predicted"]): each["rows"] for each in result["confusion"]} == {
        pair: pairs.count(pair) for pair in pairs
    }
    hits, missed, false = (
        pairs.count(pair) for pair in [("yes", "yes"), ("yes", "no"), ("no", "yes")]
    )
    yes = {
        "precision": hits / (hits + false),
        "recall": hits / (hits + missed),
        "f1": 2 * hits / (2 * hits + false + missed),
    }
    assert result["classes"][1] == pytest.approx(yes | {"class": "yes", "rows": hits + missed})
    assert {key: result["metrics"][key] for key in yes} == pytest.approx(yes)
    assert lockstep("evaluate", "sold.safetensors", "sales.csv").stdout.split()[-3:] == [
        "yes",
        str(missed),
        str(hits),
    ]


def test_evaluate_gives_the_validation_loss_with_its_penalty():
    keys = sets(
        model__0__dense__kernel_regularizer="{l2: 0.1}",
        data__validation_split=0,
        data__validation="sales.csv",
    )
    run = report("train", "price.yaml", *keys)
    assert report("evaluate", "price.safetensors", "sales.csv")["metrics"]["loss"] == pytest.approx(
        run["metrics"]["val_loss"]
    )


def test_a_cosine_keeps_its_length_when_a_run_is_given_more_epochs():
    report("train", "price.yaml", *sets(schedule="{cosine: {alpha: 0.1}}"))
    rates = [
        epoch["learning_rate"] for epoch in report("resume", "run-1", "--epochs", 7)["history"]
    ]
    assert rates[:5] == sorted(rates[:5], reverse=True)
    assert rates[5:] == pytest.approx([0.005, 0.005])


@pytest.mark.parametrize("bad", [7, -1, 1.5])
def test_a_value_that_is_no_id_for_an_embedding(bad):
    model = {"model": "[embedding: {input_dim: 7, output_dim: 2}, flatten, dense: {units: 1}]"}
    report("train", *plain_job(pa.array([0.0, 6.0]), **model))
    job = plain_job(pa.array([0.0, 6.0, bad]), **model)
    for command in (["check", *job], ["predict", "plain.safetensors", "table.parquet"]):
        assert f'row 3, column "x": {bad} is no id' in refusal(*command)


def test_settings_that_undo_the_training_get_a_note():
    def notes(**keys):
        return " ".join(report("check", "sold.yaml", *sets(epochs=2, **keys))["notes"])

    assert notes(schedule="[warmup, cosine]") == ""
    assert "before its warm-up" in notes(schedule="{warmup: {epochs: 5}}")
    model = "[dense: {units: 4}, batch_normalization, dense: {units: 1}]"
    assert notes(model=model, batch_size=16, lanes=16) == ""


def test_epochs_after_a_cosine_has_reached_0_are_refused():
    job = ["sold.yaml", *sets(epochs=2, schedule="cosine")]
    before = report("train", *job)
    report("fetch", "sold", "--checkpoint", "-o", "state")
    for longer in (
        ["resume", "sold", "--epochs", 3],
        ["train", *job, *sets(epochs=3, schedule="{cosine: {epochs: 2}}")],
        ["train", "--resume-from", "state", *sets(epochs=3)],
    ):
        assert re.search("cosine: .* after 2 of the 3 epochs.*`epochs: 3`", refusal(*longer))
    assert report("inspect", "sold") == before | {"model": None}

    assert "`steps: 34`" in refusal("check", *job, *sets(schedule="{cosine: {steps: 17}}"))
    report("check", *job, *sets(schedule="{cosine: {steps: 18}}"))
    again = report("train", *job, *sets(epochs=3))
    assert all(epoch["learning_rate"] > 0 for epoch in again["history"])
