"""Translates Keras's callbacks into job keys, and into files to write as the run goes."""

import dataclasses
from typing import Any

import keras

from lockstep._keras.checkpoints import CheckpointRequest, checkpoint_request
from lockstep._keras.translate.layers import Choice
from lockstep._keras.translate.metrics import Metrics
from lockstep._keras.translate.options import Options, keras_name, name_of, refuse


@dataclasses.dataclass
class Callbacks:
    early_stopping: dict[str, Any] | None = None
    plateau: Choice | None = None
    checkpoints: list[CheckpointRequest] = dataclasses.field(default_factory=list)


def translate_callbacks(given: Any, metrics: Metrics, validates: bool) -> Callbacks:
    found = Callbacks()
    for callback in keras.tree.flatten(given or []):
        name, place = keras_name(callback, keras.callbacks), f"callback {name_of(callback)}"
        if name not in ("EarlyStopping", "ReduceLROnPlateau", "ModelCheckpoint"):
            refuse(
                place,
                "is not supported; the callbacks are Keras's own EarlyStopping, ReduceLROnPlateau "
                "and ModelCheckpoint, and on_epoch_end= takes any function",
            )
        options = Options(callback, place)
        if name == "ModelCheckpoint":
            request = checkpoint_request(callback, options, metrics, validates)
            found.checkpoints.append(dataclasses.replace(request, plateau=found.plateau))
        elif (found.early_stopping if name == "EarlyStopping" else found.plateau) is not None:
            refuse(place, "is given twice, and a job has only one")
        else:
            # Keras negates min_delta in a callback that it has already used for a minimum.
            keys = metrics.monitor(options) | {"min_delta": abs(options.take("min_delta"))}
            if name == "EarlyStopping":
                own = options.copy("patience", "restore_best_weights", "start_from_epoch")
                found.early_stopping = keys | own
            else:
                own = options.copy("patience", "factor", "cooldown", "min_lr")
                found.plateau = {"reduce_on_plateau": keys | own}
        options.finish()
    return found
