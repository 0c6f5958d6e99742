"""Windows over time series: how they are cut, and what is predicted from them."""

import datetime
import itertools
import math
import random
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from harness import lockstep, predictions, refusal, report, sets, write_csv

HEADER = ["shop", "day", "rain", "sales"]
JOB = """\
data:
  train: days.csv
  label: sales
  window: {length: 4, group_by: shop, order_by: day}
  validation_split: 0.25
model: [gru: {units: 8}, dense: {units: 1}]
loss: mse
optimizer: {adam: {learning_rate: 0.02}}
metrics: [mae]
epochs: 3
"""
UNSCALED = {"data__standardize": "false", "data__standardize_label": "false"}


def series(shop, days):
    first = datetime.date(2026, 1, 20)
    return [
        [shop, first + datetime.timedelta(day), day % 3, round(50 + 40 * math.sin(day + days))]
        for day in range(days)
    ]


SERIES = [series("east", 300), series("west", 40)]
ROWS = [row for rows in SERIES for row in rows]


def shuffled(rows):
    return random.Random(1).sample(rows, len(rows))


def days_job(rows=ROWS, **keys):
    write_csv("days.csv", rows, HEADER)
    Path("days.yaml").write_text(JOB)
    return ["days.yaml", *sets(**keys)]


@pytest.mark.parametrize(("horizon", "stride"), [(1, 1), (3, 1), (2, 5)])
def test_windows_stay_within_a_series_and_skip_missing_labels(horizon, stride):
    gappy = [[[*row[:3], None if at == 20 else row[3]] for at, row in enumerate(s)] for s in SERIES]
    filled = [[*rows[:20], [*rows[20][:3], rows[19][3]], *rows[21:]] for rows in SERIES]
    cuts = [
        (inputs[at - 4 : at], [row[3] for row in rows[at : at + horizon]])
        for rows, inputs in zip(gappy, filled, strict=True)
        for at in range(4, len(rows) - horizon + 1, stride)
    ]
    whole = [(window, labels) for window, labels in cuts if None not in labels]
    job = days_job(
        shuffled([row for rows in gappy for row in rows]),
        data__window__horizon=horizon,
        data__window__stride=stride,
        data__validation_split=0,
        model__1__dense__units=horizon,
        **UNSCALED,
    )
    plan = report("check", *job, "--show-rows", 1000)
    assert (plan["rows"], plan["series"]) == (len(whole), 2)
    assert plan["unlabelled_rows"] == len(cuts) - len(whole) > 0
    for shown, (window, labels) in zip(plan["first_rows"], whole, strict=True):
        values = [value for row in window for value in row[2:]]
        assert shown["input"] == pytest.approx(values)
        assert shown["labels"] == labels


def test_validation_is_the_end_of_each_series_and_gives_no_statistics():
    plan = report("check", *days_job(shuffled(ROWS)), "--show-rows", 1)
    assert (plan["rows"], plan["validation_rows"]) == (225 - 4 + 30 - 4, 75 + 10)
    before = np.array([row[2:] for row in SERIES[0][:225] + SERIES[1][:30]])
    first = (before[:4] - before.mean(axis=0)) / before.std(axis=0)
    assert plan["first_rows"][0]["input"] == pytest.approx(first.ravel(), abs=1e-5)


def test_no_label_is_in_both_training_and_validation():
    plan = report("check", *days_job(data__window__horizon=3, model__1__dense__units=3))
    assert (plan["rows"], plan["validation_rows"]) == (225 - 6 + 30 - 6, 75 - 2 + 10 - 2)


def test_one_model_however_the_rows_are_ordered_or_split_into_files():
    expected = report("train", *days_job())["digest"]
    assert report("train", *days_job(ROWS[::-1]))["digest"] == expected
    table = pa.Table.from_pylist(
        [dict(zip(HEADER, row, strict=True)) | {"month": row[1].month} for row in shuffled(ROWS)]
    )
    pq.write_to_dataset(table, "parts", partition_cols=["shop", "month"])
    job = days_job(data__train="parts", data__features="[rain, sales]")
    assert report("train", *job, "--workers", 2)["digest"] == expected
    assert "set data.window.order_by" in refusal("check", *job, *sets(data__window__order_by=""))


def test_a_prediction_comes_from_the_rows_before_it():
    run = report("train", *days_job())
    rows = predictions("days.safetensors", "days.csv")
    assert [at for at, row in enumerate(rows) if not row["prediction"]] == [
        first + step for first in (0, 300) for step in range(4)
    ]
    held_out = rows[225:300] + rows[330:]
    errors = [abs(float(row["prediction"]) - float(row["sales"])) for row in held_out]
    assert np.mean(errors) == pytest.approx(run["metrics"]["val_mae"], rel=1e-5)

    write_csv("mixed.csv", shuffled(ROWS), HEADER)
    assert predictions("days.safetensors", "mixed.csv") == shuffled(rows)
    write_csv("edited.csv", [*ROWS[:100], [*ROWS[100][:3], 900], *ROWS[101:]], HEADER)
    edited = predictions("days.safetensors", "edited.csv")
    changed = [at for at, row in enumerate(rows) if row["prediction"] != edited[at]["prediction"]]
    assert changed == [101, 102, 103, 104]

    errors = [
        abs(float(row["prediction"]) - float(row["sales"])) for row in rows if row["prediction"]
    ]
    result = report("evaluate", "days.safetensors", "mixed.csv")
    assert result["metrics"]["mae"] == pytest.approx(np.mean(errors), rel=1e-5)


def test_a_forecast_is_what_the_next_row_would_get():
    report("train", *days_job(data__window__horizon=2, model__1__dense__units=2))
    rows = predictions("days.safetensors", "days.csv")
    write_csv("past.csv", SERIES[1][:-1] + SERIES[0][:-1] + series("new", 3), HEADER)
    forecast = predictions("days.safetensors", "past.csv", "--forecast")
    assert [list(row.values()) for row in forecast] == [
        ["east", "1", rows[299]["prediction"]],
        ["east", "2", rows[299]["prediction_plus_1"]],
        ["new", "1", ""],
        ["new", "2", ""],
        ["west", "1", rows[-1]["prediction"]],
        ["west", "2", rows[-1]["prediction_plus_1"]],
    ]
    assert list(forecast[0]) == ["shop", "steps_ahead", "prediction"]

    write_csv("short.csv", ROWS[:3], HEADER)
    assert "needs the last 4 rows" in refusal(
        "predict", "days.safetensors", "short.csv", "--forecast"
    )
    assert "no row has the 4 rows" in lockstep("predict", "days.safetensors", "short.csv").stderr


def test_streamed_series_get_what_sorted_ones_do():
    report("train", *days_job())
    rows = SERIES[0][:50] + SERIES[0][60:] + SERIES[1] + series("new", 3)
    rows[70] = [*rows[70][:3], None]
    rows.sort(key=lambda row: row[1])
    write_csv("mixed.csv", shuffled(rows), HEADER)
    Path("parts").mkdir()
    # Some parts hold less of a series than one window.
    for begin, end in itertools.pairwise([0, 1, 5, 6, 20, 23, 200, len(rows)]):
        write_csv(f"parts/{begin:03}.csv", rows[begin:end], HEADER)

    streamed = predictions("days.safetensors", "parts")
    assert sum(bool(row["prediction"]) for row in streamed) == len(rows) - 4 - 4 - 3
    assert shuffled(streamed) == predictions("days.safetensors", "mixed.csv")
    assert predictions("days.safetensors", "parts", "--forecast") == predictions(
        "days.safetensors", "mixed.csv", "--forecast"
    )
    for data in "parts", "mixed.csv":
        notes = lockstep("predict", "days.safetensors", data).stderr
        assert "skips ahead at 1 place" in notes
        assert 'for 1 prediction the latest "sales" is empty' in notes


def test_two_rows_at_one_time_are_not_predicted():
    report("train", *days_job())
    write_csv("twice.csv", [*ROWS[:9], *ROWS[8:]], HEADER)
    result = lockstep("predict", "days.safetensors", "twice.csv", code=2)
    assert "row 10 and twice.csv, row 11 are at the same time" in result.stderr
    assert result.stdout == ""


def test_series_too_large_for_memory_are_predicted_if_they_are_in_order():
    width, each, parts = 4096, 4096, 17
    cells = pa.FixedSizeListArray.from_arrays(np.ones(width * each, np.float32), width)
    Path("parts").mkdir()
    for part in range(parts):
        days = np.arange(each) + part * each
        table = pa.table({"day": days, "cells": cells, "sales": days % 7})
        pq.write_table(table, f"parts/{part:02}.parquet", row_group_size=512)
    pq.write_table(table[-20:], "end.parquet")
    job = days_job(
        data__train="end.parquet",
        data__window__group_by="",
        data__window__length=1,
        model="[flatten, dense: {units: 1}]",
    )
    report("train", *job)

    rows = predictions("days.safetensors", "parts", "--keep", "day")
    assert len(rows) == parts * each
    assert rows[-19:] == predictions("days.safetensors", "end.parquet", "--keep", "day")[1:]
    Path("parts/03.parquet").rename("parts/99.parquet")
    message = refusal("predict", "days.safetensors", "parts", "--keep", "day")
    assert "99.parquet, row 1 is no later than the row before it" in message


def test_holes_are_counted_among_irregular_times():
    times = np.cumsum(np.random.default_rng(1).uniform(0.9, 1.1, 100_000))
    times[90_000:] += 5
    times[95_000:] += 2
    pq.write_table(pa.table({"day": times, "sales": np.sin(times)}), "times.parquet")
    job = days_job(data__train="times.parquet", data__window__group_by="")
    (note,) = report("check", *job)["notes"]
    assert "skips ahead at about 2 places" in note
    assert "row 90001" in note


def test_a_class_is_forecast_from_its_own_past():
    rows = [[*row[:2], 0, ["low", "mid", "high"][row[2]]] for row in ROWS]
    job = days_job(rows, loss="cross_entropy", metrics="accuracy", model__1__dense__units=3)
    assert report("train", *job)["metrics"]["val_accuracy"] == 1
    forecast = predictions("days.safetensors", "days.csv", "--forecast")
    assert [row["prediction"] for row in forecast] == ["low", "mid"]


def test_validation_in_a_file_of_its_own():
    write_csv("later.csv", series("north", 30), HEADER)
    run = report("train", *days_job(data__validation_split=0, data__validation="later.csv"))
    assert run["validation_rows"] == 26
    result = report("evaluate", "days.safetensors", "later.csv")
    assert result["metrics"]["mae"] == pytest.approx(run["metrics"]["val_mae"])


def test_holes_in_time_and_short_series_are_pointed_out():
    notes = report("check", *days_job(ROWS[:50] + ROWS[60:] + series("new", 2)))["notes"]
    assert "skips ahead at 1 place, furthest at" in notes[0]
    assert "days.csv, row 52" in notes[0]
    assert "1 of 3 series is too short" in notes[1]


@pytest.mark.parametrize(
    ("rows", "keys", "message"),
    [
        (ROWS, {"data__window__group_by": ""}, "row 302 are at the same time of one series"),
        ([*ROWS, ["east", None, 1, 1]], {}, 'row 342, column "day": is empty'),
        ([*ROWS, [None, ROWS[0][1], 1, 1]], {}, 'row 342, column "shop": is empty'),
        (ROWS, {"data__window__group_by": "day", "data__window__order_by": "shop"}, "no order"),
        (ROWS, {"data__window__length": 300}, "the longest series of data.train has 300"),
        (ROWS, {"data__window__length": 250}, "leaves no window for training"),
        (ROWS, {"data__window__horizon": 3}, "units: 3"),
        (ROWS, {"data__stream": "true"}, "cannot be used with data.window"),
    ],
)
def test_mistakes(rows, keys, message):
    assert message in refusal("check", *days_job(rows, **keys))


def test_empty_rows_for_the_future_are_not_forecast_in_silence():
    report("train", *days_job())
    future = [[*row[:3], None] for row in series("east", 306)[300:]]
    write_csv("future.csv", SERIES[0] + future, HEADER)
    rows = predictions("days.safetensors", "future.csv")
    assert [bool(row["prediction"]) for row in rows[-6:]] == [True] * 4 + [False] * 2
    notes = lockstep("predict", "days.safetensors", "future.csv").stderr
    assert 'for 3 predictions the latest "sales" is empty' in notes
    assert "left 2 predictions empty" in notes
    assert predictions("days.safetensors", "future.csv", "--forecast")[0]["prediction"] == ""
    clash = ["--forecast", "--prediction-column", "shop"]
    assert "already has a column" in refusal("predict", "days.safetensors", "days.csv", *clash)


def test_a_date_that_does_not_order_the_rows_gets_a_note():
    (note,) = report("check", *days_job(data__window__order_by=""))["notes"]
    assert 'if "day" says when a row is' in note


def test_a_stride_that_leaves_no_validation_is_named():
    assert "data.window.stride" in refusal("check", *days_job(data__window__stride=1000))
