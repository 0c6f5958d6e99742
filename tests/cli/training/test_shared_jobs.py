"""The jobs in ../shared/jobs, as written, against the floors in that folder's README."""

from pathlib import Path

import numpy as np
import pytest
from exported import Exported
from harness import predictions, report


def train_and_predict(shared, job, data):
    run = report("train", shared / "jobs" / f"{job}.yaml")
    Exported(f"{job}.safetensors").assert_agrees(shared / "data" / data)
    # An empty Hub cache shows that the model file is all that it takes.
    return run, predictions(f"{job}.safetensors", shared / "data" / data, HF_HUB_CACHE="empty")


def share_right(rows, label):
    return np.mean([row["prediction"] == row[label].strip() for row in rows])


@pytest.mark.parametrize(
    ("job", "floor", "weights"),
    [
        ("digits", 0.93, 347_146),
        ("digits-deep", 0.92, 1_199_882),
        ("digits-wide", 0.915, 2_770_634),
        ("digits-residual", 0.93, 56_554),
    ],
)
def test_digits(shared, job, floor, weights):
    run, rows = train_and_predict(shared, job, "mnist/mnist_5k.csv.gz")
    assert run["metrics"]["val_accuracy"] >= floor
    assert run["weights"] == weights
    assert share_right(rows, "_c784") >= floor


def test_adult(shared):
    run, rows = train_and_predict(shared, "adult", "adult/train.csv")
    assert run["metrics"]["val_auc"] >= 0.90
    assert run["weights"] == 7_041
    assert share_right(rows, "income") >= 0.84


def test_adult_with_two_outputs(shared):
    run, rows = train_and_predict(shared, "adult-two-outputs", "adult/train.csv")
    assert run["metrics"]["val_income_auc"] >= 0.895
    assert run["metrics"]["val_hours_mae"] < 7.39  # That of always predicting the median.
    assert np.mean([row["prediction_income"] == row["income"].strip() for row in rows]) >= 0.84
    off = [abs(float(row["prediction_hours"]) - float(row["hours_per_week"])) for row in rows]
    assert np.mean(off) < 7.39


@pytest.mark.parametrize(("job", "floor"), [("banking", 0.88), ("banking-transformer", 0.82)])
def test_banking(shared, job, floor):
    run, rows = train_and_predict(shared, job, "banking77/test.csv")
    assert run["metrics"]["val_accuracy"] >= floor
    assert share_right(rows, "category") == pytest.approx(run["metrics"]["val_accuracy"])


def test_news(shared, encoders):
    run = report("train", shared / "jobs" / "news.yaml")
    assert run["metrics"]["val_accuracy"] >= 0.86
    lines = (shared / "data/ag_news/test.csv").read_text().splitlines(keepends=True)
    Path("some.csv").write_text("".join(lines[::20]))
    Exported("news.safetensors").assert_agrees("some.csv")
    rows = predictions("news.safetensors", "some.csv", HF_HUB_CACHE="empty")
    assert share_right(rows, "topic") >= 0.86


def errors(rows, label):
    return [abs(float(row["prediction"]) - float(row[label])) for row in rows if row[label] != "NA"]


def test_housing(shared):
    run, rows = train_and_predict(shared, "housing", "housing/housing.csv")
    assert run["metrics"]["val_mae"] <= 39_000
    assert np.mean(errors(rows, "median_house_value")) <= 39_000


def test_movies(shared):
    run, rows = train_and_predict(shared, "movies", "movielens/ratings.csv.gz")
    assert run["metrics"]["val_rmse"] <= 0.88
    assert np.sqrt(np.mean(np.square(errors(rows, "rating")))) <= 0.88


@pytest.mark.parametrize(
    ("job", "data", "label", "leak", "floor"),
    [
        ("oil-temperature", "ett/ETTh1.csv", "OT", 0.4, 0.52),
        ("pollution", "pollution/pollution.csv", "pm2.5", 10.5, 12.8),
    ],
)
def test_time_series(shared, job, data, label, leak, floor):
    run, rows = train_and_predict(shared, job, data)
    assert leak < run["metrics"]["val_mae"] <= floor
    last_fifth = rows[-round(len(rows) / 5) :]
    assert np.mean(errors(last_fifth, label)) == pytest.approx(run["metrics"]["val_mae"], rel=1e-4)
