"""Each job in examples/ learns from data of the form that its comments show."""

import datetime
import shutil

import numpy as np
import pytest
from harness import ROOT, report, sales, write_csv
from texts import HEADER, REVIEWS

DAYS = [datetime.date(2026, 1, 1) + datetime.timedelta(day) for day in range(400)]


def metrics_of(example):
    return report("train", shutil.copy(ROOT / "examples" / f"{example}.yaml", "."))["metrics"]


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
