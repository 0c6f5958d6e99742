"""What a model predicts, and how it is measured, for arrays, soft labels and reconstructions."""

import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from exported import Exported
from harness import lockstep, predictions, refusal, report, sets
from shops import auc, heads_job, predicted, validation_metrics, write_shops

ERRORS = ["mae", "mse", "r2"]
SOFT = {"cross_entropy": {"soft_labels": True}}
SOFT_BINARY = {"binary_cross_entropy": {"soft_labels": True}}
COLOURS = ["red", "green", "blue"]


@pytest.fixture(autouse=True)
def data(folder):
    write_shops()


def train(heads):
    """Returns the metrics, on which validation and `evaluate` must agree."""
    metrics = validation_metrics(report("train", heads_job(heads), "-o", "model"))
    assert report("evaluate", "model", "later.parquet")["metrics"] == pytest.approx(metrics)
    Exported("model").assert_agrees("later.parquet")
    return metrics


def assert_errors(metrics, name, ours, labels):
    mse = ((ours - labels) ** 2).mean()
    expected = [np.abs(ours - labels).mean(), mse, 1 - mse / labels.var()]
    assert [metrics[f"{name}_{each}"] for each in ERRORS] == pytest.approx(expected, rel=1e-4)


def test_an_array_and_a_reconstruction():
    metrics = train(
        {
            "curve": (10, {"label": "curve", "loss": "mse", "metrics": ERRORS}),
            "back": (2, {"reconstructs": "numbers", "loss": "mae", "metrics": ERRORS}),
        }
    )
    columns = predicted("later.parquet", "--encoded")
    assert_errors(metrics, "curve", columns["prediction_curve"], columns["curve"])
    assert_errors(metrics, "back", columns["prediction_back"], columns["encoded"][:, :2])
    assert min(metrics["curve_r2"], metrics["back_r2"]) > 0.5
    rows = predictions("model", "later.parquet", "--keep-none")
    in_csv = np.array([json.loads(row["prediction_curve"]) for row in rows], np.float32)
    assert (in_csv == columns["prediction_curve"]).all()
    assert "predicts a number" in refusal("predict", "model", "later.parquet", "--probabilities")

    pq.write_table(pq.read_table("later.parquet").select(["a", "b", "shop"]), "bare.parquet")
    bare = report("evaluate", "model", "bare.parquet")
    assert [each["rows"] for each in bare["outputs"]] == [0, 250]
    assert bare["metrics"]["back_mae"] == pytest.approx(metrics["back_mae"])


def test_soft_labels():
    measures = ["accuracy", {"top_k_accuracy": {"k": 2}}]
    binary = [*ERRORS, "auc", "accuracy"]
    metrics = train(
        {
            "colour": (3, {"label": COLOURS, "loss": SOFT, "metrics": measures}),
            "share": (3, {"label": "shares", "loss": SOFT, "metrics": measures}),
            "chance": (1, {"label": "chance", "loss": SOFT_BINARY, "metrics": binary}),
            "each": (3, {"label": "shares", "loss": SOFT_BINARY, "metrics": ERRORS}),
        }
    )
    columns = predicted("later.parquet", "--probabilities")
    labels = columns["shares"]
    for name, classes in {"colour": COLOURS, "share": [0, 1, 2]}.items():
        ours = np.stack([columns[f"probability_{name}_{each}"] for each in classes], 1)
        assert list(columns[f"prediction_{name}"]) == [classes[i] for i in ours.argmax(1)]
        assert metrics[f"{name}_loss"] == pytest.approx(
            -(labels * np.log(ours)).sum(1).mean(), rel=1e-5
        )
        assert metrics[f"{name}_accuracy"] == (ours.argmax(1) == labels.argmax(1)).mean() > 0.5
        assert metrics[f"{name}_top_k_accuracy"] == (ours.argmin(1) != labels.argmax(1)).mean()
    ours, likely = columns["prediction_chance"], columns["chance"] > 0.5
    assert_errors(metrics, "chance", ours, columns["chance"])
    assert metrics["chance_accuracy"] == ((ours > 0.5) == likely).mean()
    assert metrics["chance_auc"] == pytest.approx(auc(likely, ours))
    assert_errors(metrics, "each", columns["prediction_each"], labels)

    classes = report("evaluate", "model", "later.parquet")["outputs"][0]["classes"]
    assert [(each["class"], each["rows"]) for each in classes] == list(
        zip(COLOURS, np.bincount(labels.argmax(1)), strict=True)
    )
    assert "auc needs two classes" in refusal(
        "check", "heads.yaml", *sets(outputs__0__metrics="[auc]")
    )


def test_soft_labels_along_the_last_of_several_axes():
    head = {"label": "grids", "loss": SOFT, "metrics": ["accuracy"]}
    metrics = train({"grid": ([2, 3], head)})
    assert list(metrics) == ["loss", "grid_accuracy"]
    columns = predicted("later.parquet", "--probabilities")
    ours, labels = columns["probability_grid"].reshape(-1, 2, 3), columns["grids"]
    assert (columns["prediction_grid"] == ours.argmax(2)).all()
    assert metrics["loss"] == pytest.approx(-(labels * np.log(ours)).sum(2).mean(), rel=1e-5)
    assert metrics["grid_accuracy"] == (ours.argmax(2) == labels.argmax(2)).mean()
    assert "soft labels are of 3 classes" in refusal("check", heads_job({"grid": (6, head)}))


def test_an_autoencoder_with_a_binary_loss_predicts_probabilities():
    job = {
        "data": {"train": "shops.parquet", "features": ["shares"], "standardize": False},
        "model": [{"dense": {"units": 2}}, {"dense": {"units": 3, "activation": "sigmoid"}}],
        "outputs": [{"reconstructs": "input", "loss": "binary_cross_entropy", "metrics": "mae"}],
        "epochs": 2,
    }
    Path("auto.yaml").write_text(json.dumps(job))
    report("train", "auto.yaml", "-o", "model")
    columns = predicted()
    ours, labels = columns["prediction"], columns["shares"]
    losses = -labels * np.log(ours) - (1 - labels) * np.log(1 - ours)
    assert report("evaluate", "model", "later.parquet")["metrics"] == pytest.approx(
        {"loss": losses.mean(), "mae": np.abs(ours - labels).mean()}, rel=1e-5
    )
    assert "reconstructs input" in lockstep("inspect", "model").stdout
    Exported("model").assert_agrees("later.parquet")


def test_a_forecast_of_several_outputs():
    level = np.sin(np.arange(300) / 5)
    table = pa.table({"level": level, "trend": np.where(np.gradient(level) > 0, "up", "down")})
    pq.write_table(table, "series.parquet")
    pq.write_table(table[:-2], "early.parquet")
    window = {"length": 4, "horizon": 2}
    units = {"next": 2, "trend": 2, "back": 4}
    job = {
        "data": {"train": "series.parquet", "features": ["level"], "window": window},
        "model": [
            {"name": "flat", "flatten": {}},
            *({"name": name, "input": "flat", "dense": {"units": n}} for name, n in units.items()),
        ],
        "outputs": [
            {"input": "back", "reconstructs": "input", "loss": "mse"},
            {"input": "next", "label": "level", "loss": "mse"},
            {"input": "trend", "label": "trend", "loss": "binary_cross_entropy"},
        ],
        "epochs": 2,
    }
    Path("series.yaml").write_text(json.dumps(job))
    report("train", "series.yaml", "-o", "model")
    lockstep("predict", "model", "series.parquet", "--probabilities", "-o", "rows.parquet")
    rows = pq.read_table("rows.parquet").to_pylist()
    assert [row["prediction_back"] is None for row in rows[:5]] == [True] * 4 + [False]
    assert len(rows[4]["prediction_back"]) == 4

    forecast = predicted("early.parquet", "--forecast", "--probabilities")
    assert "prediction_back" not in forecast
    for name in ("prediction_next", "prediction_trend"):
        assert list(forecast[name]) == [rows[-2][name], rows[-2][f"{name}_plus_1"]]
    assert forecast["probability_trend_up"][1] == rows[-2]["probability_trend_plus_1_up"]
    Exported("model").assert_agrees("series.parquet")
