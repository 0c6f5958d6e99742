"""Defines `Epoch`, one entry of a run's history.

Pickles name this module, so it must keep its place.
"""

import dataclasses

from lockstep._proto import model_pb2


@dataclasses.dataclass(frozen=True)
class Epoch:
    """What came of one epoch. `number` counts from 1, and `steps` from the run's start."""

    number: int
    metrics: dict[str, float]
    steps: int
    learning_rate: float
    rows_per_second: float = dataclasses.field(compare=False)


def epoch_of(report: model_pb2.EpochReport) -> Epoch:
    return Epoch(
        number=report.epoch,
        metrics={metric.name: metric.value for metric in report.metrics},
        steps=report.steps,
        learning_rate=report.learning_rate,
        rows_per_second=report.rows / report.seconds if report.seconds > 0 else 0.0,
    )
