"""The jobs in ../shared/jobs, as written, against the floors in that folder's README."""

import pytest
from harness import report


@pytest.mark.parametrize(
    ("job", "metric", "floor", "weights"),
    [
        ("digits", "val_accuracy", 0.93, 347_146),
        ("digits-deep", "val_accuracy", 0.92, 1_199_882),
        ("digits-wide", "val_accuracy", 0.915, 2_770_634),
        ("adult", "val_auc", 0.90, 7_041),
    ],
)
def test_classifier(shared, job, metric, floor, weights):
    run = report("train", shared / "jobs" / f"{job}.yaml")
    assert run["metrics"][metric] >= floor
    assert run["weights"] == weights


def test_housing(shared):
    assert report("train", shared / "jobs" / "housing.yaml")["metrics"]["val_mae"] <= 39_000
