"""Turns a compiled Keras model into a job with the same meaning."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import keras
import numpy as np
from safetensors.numpy import save_file

from lockstep._errors import BadInputError
from lockstep._keras.callbacks import translate_callbacks
from lockstep._keras.checkpoint_models import as_clone, with_scaling
from lockstep._keras.checkpoints import (
    CheckpointWriter,
    checkpoint_keys,
    needs_every_epoch,
)
from lockstep._keras.translate.chain import chain_of, check_kind
from lockstep._keras.translate.layers import Choice, translate_layer
from lockstep._keras.translate.losses import for_the_output, only_item, translate_loss
from lockstep._keras.translate.metrics import Metrics
from lockstep._keras.translate.network import Network
from lockstep._keras.translate.optimizers import translate_optimizer
from lockstep._keras.translate.options import refuse
from lockstep._watching.observer import Listener

_FROM_THE_MODEL = ("model", "init_from", "loss", "optimizer", "metrics")
_SCALING = ("standardize", "standardize_label", "divide_by")
# These arguments of `compile` change only the speed.
_SPEED = ("run_eagerly", "steps_per_execution", "jit_compile", "auto_scale_loss")


@dataclasses.dataclass(frozen=True)
class Imported:
    # The whole job but for its files, with the keys of `data` among the others.
    keys: dict[str, Any]
    listeners: list[Listener]
    keeps_every_epoch: bool


def import_keras(
    model: Any,
    callbacks: Any,
    given: Mapping[str, Any],
    row_shape: tuple[int, ...] | None,
    validates: bool,
    folder: Path,
) -> Imported:
    """`given` are the user's job keys. The first weights are written to `folder`."""
    check_kind(model)
    if int(keras.__version__.partition(".")[0]) < 3:
        refuse(f"Keras {keras.__version__}", "is not supported; build the model with Keras 3")
    given = {key: value for key, value in given.items() if value is not None}
    if clash := [key for key in _FROM_THE_MODEL if key in given]:
        raise BadInputError(f"{clash[0]}: comes from the Keras model, so fit takes none")
    compiled = _compile_arguments(model)
    built = _built(model, given.get("shape", row_shape))
    network = Network(built)
    _check_compile_arguments(built, compiled)
    objective = translate_loss(built, compiled["loss"], network.layers)
    metrics = Metrics(built, compiled["metrics"], objective)
    optimizer, schedule = translate_optimizer(model.optimizer)
    found = translate_callbacks(callbacks, metrics, validates)

    keys = _defaults(built, network, given) | given
    keys |= {
        "model": network.layers,
        "init_from": folder / "keras.safetensors",
        "loss": {objective.kind: objective.keys},
        "optimizer": optimizer,
        "metrics": metrics.choices,
        "schedule": _schedule(schedule, found.plateau, given.get("schedule", [])),
    }
    if found.early_stopping is not None:
        if "early_stopping" in given:
            refuse("early_stopping", "is also set by the EarlyStopping callback; keep one")
        keys["early_stopping"] = found.early_stopping
    tensors = {n: np.ascontiguousarray(each.numpy()) for n, each in network.variables.items()}
    save_file(tensors, keys["init_from"])

    listeners: list[Listener] = []
    if found.checkpoints:
        epochs = int(given.get("epochs", 1))
        keys["checkpoint"] = checkpoint_keys(found.checkpoints, given.get("checkpoint", {}), epochs)
        # A whole model must work on raw rows, so it needs any scaling that the job adds.
        scaled = any(given.get(key) for key in _SCALING)
        for each in found.checkpoints:
            if scaled and not each.weights_only:
                to_keras = with_scaling(
                    model, for_the_output(built, compiled["metrics"], "metrics"), objective
                )
            else:
                to_keras = as_clone(built, model, objective)
            listeners.append(CheckpointWriter(each, to_keras))
            # As Keras's fit does. Otherwise load_weights would skip the optimizer's state.
            if each.weights_only and built is model and not model.optimizer.built:
                model.optimizer.build(model.trainable_variables)
    return Imported(keys, listeners, needs_every_epoch(found.checkpoints))


def _compile_arguments(model: Any) -> dict[str, Any]:
    if not model.compiled:
        raise BadInputError(
            f"model {model.name!r}: is not compiled; call its compile(optimizer, loss) first"
        )
    # The public config is serialized, and there a user's function can pass for Keras's own.
    return dict(model._compile_config.config)


def _check_compile_arguments(model: Any, compiled: Mapping[str, Any]) -> None:
    for key, value in compiled.items():
        if key in ("optimizer", "loss", "metrics", *_SPEED) or not keras.tree.flatten(value):
            continue
        neutral = (None, 1) if key == "loss_weights" else (None,)
        if only_item(for_the_output(model, value, key)) not in neutral:
            refuse("compile", f"{key} is not supported; compile the model without it")


def _built(model: Any, shape: Any) -> Any:
    """The model or, if Keras would only build it when it first sees data, a built copy."""
    if type(model) is not keras.Sequential or (model.built and model._functional is not None):
        return model
    for layer in chain_of(model):
        if type(layer) is not keras.layers.Rescaling:
            translate_layer(layer)
    if shape is None:
        raise BadInputError(
            f"model {model.name!r}: does not know its input; start it with keras.Input(shape), "
            "or give fit shape="
        )
    copy = keras.models.clone_model(model)
    copy.build((None, *np.atleast_1d(shape).tolist()))
    for old, new in zip(chain_of(model), chain_of(copy), strict=True):
        if old.built:
            new.set_weights(old.get_weights())
    return copy


def _defaults(model: Any, network: Network, given: Mapping[str, Any]) -> dict[str, Any]:
    """The keys that make a job behave as Keras does, where the two have other defaults."""
    keys: dict[str, Any] = {"name": model.name, "standardize": False, "standardize_label": False}
    if None not in (shape := list(model.inputs[0].shape[1:])):
        keys["shape"] = shape or [1]
    if given.get("validation_split") and not given.get("window"):
        keys["validation_rows"] = "last"
    if any("batch_normalization" in layer for layer in network.layers):
        keys["lanes"] = 1
    if network.divisor is not None:
        keys["divide_by"] = network.divisor
        for key in ("divide_by", "standardize", "categorical", "text"):
            if given.get(key):
                refuse(key, "does not go with the model's Rescaling layer; keep one")
    return keys


def _schedule(own: list[Choice], plateau: Choice | None, given: Any) -> list[Any]:
    given = list(given) if isinstance(given, list | tuple) else [given]
    if own and (plateau or given):
        refuse(
            "callback ReduceLROnPlateau" if plateau else "schedule",
            "does not go with an optimizer that has a schedule of its own; keep one",
        )
    return [*own, *given, *([plateau] if plateau else [])]
