"""Defines `Evaluation`, the result of `Model.evaluate`."""

import math
from collections.abc import Mapping
from typing import Any


class Evaluation(dict[str, float]):
    """The loss and the job's metrics by name, like `Model.metrics`.

    Its attributes are the other fields of `lockstep evaluate --json`. `classes` and `confusion` are
    lists of dicts, and empty for a model that predicts numbers. So is `entities`, unless the model
    tags words. `outputs` has a dict with those for each of several outputs.
    """

    __module__ = "lockstep"

    rows: int
    unlabelled_rows: int
    classes: list[dict[str, Any]]
    confusion: list[dict[str, Any]]
    entities: list[dict[str, Any]]
    outputs: list[dict[str, Any]]


def evaluation_of(report: Mapping[str, Any]) -> Evaluation:
    metrics = report["metrics"].items()
    result = Evaluation({name: math.nan if value is None else value for name, value in metrics})
    result.rows, result.unlabelled_rows = report["rows"], report["unlabelled_rows"]
    result.classes, result.confusion = report.get("classes", []), report.get("confusion", [])
    result.entities, result.outputs = report.get("entities", []), report.get("outputs", [])
    return result
