"""Translates Keras's callbacks into job keys, and into files to write as the run goes."""

import dataclasses
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from lockstep._keras.checkpoints import CheckpointRequest, checkpoint_request
from lockstep._keras.described import leaves, refuse
from lockstep._keras.logs import CsvLog, EventLog
from lockstep._keras.reading.objects import describe
from lockstep._keras.translate.metrics import LogNames
from lockstep._keras.translate.options import Choice, Options
from lockstep._watching.observer import Listener

_ONLY_ONE = ("EarlyStopping", "ReduceLROnPlateau", "LearningRateScheduler")
_CALLBACKS = (*_ONLY_ONE, "ModelCheckpoint", "CSVLogger", "TensorBoard", "TerminateOnNaN")


@dataclasses.dataclass
class Callbacks:
    early_stopping: dict[str, Any] | None = None
    plateau: Choice | None = None
    scheduler: Callable[..., Any] | None = None
    checkpoints: list[CheckpointRequest] = dataclasses.field(default_factory=list)
    logs: list[Listener] = dataclasses.field(default_factory=list)


def translate_callbacks(given: Any, names: LogNames, validates: bool) -> Callbacks:
    found, seen = Callbacks(), []
    for callback in leaves(given or []):
        described = describe(callback)
        name = getattr(described, "known_kind", None)
        place = f"callback {getattr(described, 'kind', described)}"
        if name not in _CALLBACKS:
            refuse(
                place,
                f"is not supported; the callbacks are Keras's own {', '.join(_CALLBACKS)}, and "
                "on_epoch_end= takes any function",
            )
        if name in _ONLY_ONE and name in seen:
            refuse(place, "is given twice, and a job has only one")
        seen.append(name)
        # Keras 2 keeps what it made of `mode`, and not `mode` itself.
        if "mode" not in described.options and getattr(callback, "monitor_op", None):
            described.options["mode"] = "min" if callback.monitor_op(0, 1) else "max"
        options = Options(described, place)
        if name == "ModelCheckpoint":
            request = checkpoint_request(callback, options, names, validates)
            found.checkpoints.append(dataclasses.replace(request, plateau=found.plateau))
        elif name == "LearningRateScheduler":
            found.scheduler = options.take("schedule")
        elif name == "CSVLogger":
            options.ignore("filename", "append")
            has_rate = found.plateau is not None or found.scheduler is not None
            found.logs.append(CsvLog(callback, names.names, has_rate))
        elif name == "TensorBoard":
            options.ignore("write_graph")
            if callback._start_batch or callback._stop_batch:
                refuse(place, "profile_batch is not supported")
            found.logs.append(EventLog(options.take("log_dir"), names.names))
        elif name == "TerminateOnNaN":
            # Every run ends with an error when its loss is no longer finite.
            options.ignore("raise_error")
        else:
            # Keras negates min_delta in a callback that it has already used for a minimum.
            keys = names.monitor(options) | {"min_delta": abs(options.take("min_delta"))}
            if name == "EarlyStopping":
                own = options.copy("patience", "restore_best_weights", "start_from_epoch")
                found.early_stopping = keys | own
            else:
                own = options.copy("patience", "factor", "cooldown", "min_lr")
                found.plateau = {"reduce_on_plateau": keys | own}
        options.finish()
    return found


def scheduled_rates(scheduler: Callable[..., Any], rate: float, epochs: int) -> list[float]:
    """Asks the function of a LearningRateScheduler for each epoch's rate, as Keras would."""
    try:
        inspect.signature(scheduler).bind(0, rate)
        takes_rate = True
    except TypeError:
        takes_rate = False
    rates = []
    for epoch in range(epochs):
        rate = float(scheduler(epoch, float(np.float32(rate))) if takes_rate else scheduler(epoch))
        if not 0 <= rate < np.inf:
            refuse("callback LearningRateScheduler", f"gives the rate {rate} for the epoch {epoch}")
        rates.append(rate)
    return rates
