"""Each job in examples/ learns from data of the form that its comments show."""

import datetime
import shutil

import numpy as np
import pytest
from harness import ROOT, report, sales, sets, write_csv
from texts import HEADER, REVIEWS

DAYS = [datetime.date(2026, 1, 1) + datetime.timedelta(day) for day in range(400)]


def metrics_of(example, *options):
    job = shutil.copy(ROOT / "examples" / f"{example}.yaml", ".")
    return report("train", job, *options)["metrics"]


def test_table():
    rows = [[*row[:3], DAYS[at % 400], row[3]] for at, row in enumerate(sales(2000))]
    write_csv("houses.csv", rows, ["area", "rooms", "town", "sold_on", "price"])
    assert metrics_of("table")["val_r2"] > 0.95


def test_forecast():
    rows = [
        [shop, day, "yes" if day.day == 1 else "no", level + 100 * (day.weekday() >= 5)]
        for day in DAYS
        for shop, level in (("north", 400), ("south", 300))
    ]
    write_csv("sales.csv", rows, ["shop", "day", "promotion", "sales"])
    assert metrics_of("forecast")["val_mae"] < np.std([row[3] for row in rows]) / 10


@pytest.mark.parametrize("example", ["words", "encoder"])
def test_text(encoders, example):
    write_csv("reviews.csv", REVIEWS, HEADER)
    assert metrics_of(example)["val_accuracy"] > 0.95


def test_residual(shared):
    shutil.copy(shared / "data/mnist/mnist_5k.csv.gz", ".")
    assert metrics_of("residual")["val_accuracy"] > 0.95


def test_autoencoder(shared):
    pixels = np.loadtxt(shutil.copy(shared / "data/mnist/mnist_5k.csv.gz", "."), delimiter=",")
    of_the_mean_image = np.var(pixels[:, :784] / 255, axis=0).mean()
    assert metrics_of("autoencoder")["val_mse"] < of_the_mean_image / 3


def test_table_and_text(shared):
    shutil.copy(shared / "data/reviews/reviews.csv.gz", ".")
    metrics = metrics_of("table-and-text", *sets(epochs=2))
    assert metrics["val_recommended_auc"] > 0.92
    assert metrics["val_stars_mae"] < 0.6
