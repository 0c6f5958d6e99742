"""Forecasts with several outputs, on files that lack some of the labels."""

from pathlib import Path

import pytest
from harness import lockstep, predictions, report, write_csv

JOB = """\
data: {train: days.csv, window: {length: 3}, features: [rain, sales]}
model:
  - {name: past, gru: {units: 3}}
  - {name: up, dense: {units: 1}}
  - {name: rain, input: past, dense: {units: 1}}
  - {name: sales, input: past, dense: {units: 1}}
outputs:
  - {input: up, label: up, loss: binary_cross_entropy}
  - {input: rain, label: rain, loss: mse}
  - {input: sales, label: sales, loss: mse}
"""
DAYS = [[day % 5, day % 7, day % 2] for day in range(40)]


@pytest.fixture(autouse=True)
def model(folder):
    write_csv("days.csv", DAYS, ["rain", "sales", "up"])
    Path("job.yaml").write_text(JOB)
    report("train", "job.yaml", "-o", "model")


def test_the_other_outputs_are_evaluated_if_one_has_no_column():
    whole = report("evaluate", "model", "days.csv")["metrics"]
    write_csv("some.csv", [row[:2] for row in DAYS], ["rain", "sales"])
    some = report("evaluate", "model", "some.csv")["metrics"]
    assert "up_loss" not in some and some["sales_loss"] == whole["sales_loss"]
    assert 'the output "up" is not evaluated' in lockstep("evaluate", "model", "some.csv").stderr


def test_a_window_without_one_outputs_past_gives_no_prediction():
    rows = [[rain, "" if 10 <= day < 14 else sales] for day, (rain, sales, _) in enumerate(DAYS)]
    write_csv("gap.csv", rows, ["rain", "sales"])
    empty = [i for i, row in enumerate(predictions("model", "gap.csv")) if not row["prediction_up"]]
    assert empty == [0, 1, 2, 13, 14]
    said = lockstep("predict", "model", "gap.csv").stderr
    assert 'left 2 predictions empty, since the rows before have no "sales"' in said
    assert 'for 2 predictions the latest "sales" is empty' in said
