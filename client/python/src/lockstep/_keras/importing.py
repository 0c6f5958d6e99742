"""Turns a compiled Keras model, or its file, into a job with the same meaning."""

import dataclasses
import json
import os
import warnings
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import save_file

from lockstep._data.tables import is_array_list
from lockstep._data.training import DataSet, row_shape
from lockstep._errors import BadInputError, LockstepWarning
from lockstep._keras import data_keys
from lockstep._keras.callbacks import Callbacks, scheduled_rates, translate_callbacks
from lockstep._keras.checkpoint_models import as_clone, with_scaling
from lockstep._keras.checkpoints import CheckpointWriter, checkpoint_keys, needs_every_epoch
from lockstep._keras.described import Compiled, DescribedModel, leaves, refuse
from lockstep._keras.reading.h5_files import read_h5
from lockstep._keras.reading.in_memory import built, read_model
from lockstep._keras.training_state import build_optimizer
from lockstep._keras.translate.network import Network
from lockstep._keras.translate.optimizers import translate_optimizer
from lockstep._keras.translate.options import Choice
from lockstep._keras.translate.outputs import Output, output_names, translate_outputs
from lockstep._system.paths import local
from lockstep._watching.observer import Listener

_COMPILED = ("loss", "optimizer", "metrics")
_SCALING = ("standardize", "standardize_label", "divide_by")
_CHOOSING = ("inputs", "features", "ignore", "categorical", "text", "ids", "window", "label")


@dataclasses.dataclass(frozen=True)
class Imported:
    # The whole job but for its files, with the keys of `data` among the others.
    keys: dict[str, Any]
    # The data, with its labels in a form that the job takes.
    sets: list[DataSet]
    listeners: list[Listener]
    keeps_every_epoch: bool


@dataclasses.dataclass(frozen=True)
class _Source:
    described: DescribedModel
    # The model that was compiled, and the same once it is built. A file of Keras 2 has neither.
    model: Any = None
    built: Any = None


def import_keras(
    model_or_path: Any,
    callbacks: Any,
    job_keys: Mapping[str, Any],
    sets: Sequence[DataSet],
    folder: Path,
) -> Imported:
    """`job_keys` are the user's. The first weights are written to `folder`."""
    given = {key: value for key, value in job_keys.items() if value is not None}
    is_file = isinstance(model_or_path, str | os.PathLike)
    x: Any = sets[0].x if sets else None
    shape = given.get("shape", row_shape(x[0] if is_array_list(x) and len(x) == 1 else x))
    source = _open(os.fspath(model_or_path), shape) if is_file else _read(model_or_path, shape)
    model = source.described
    # A file may have been saved uncompiled, and its user may have no Keras to compile it with.
    own = {k: given.pop(k) for k in _COMPILED if k in given and is_file and not model.compiled}
    if clash := [key for key in ("model", "init_from", *_COMPILED) if key in given]:
        raise BadInputError(f"{clash[0]}: comes from the Keras model, so fit takes none")
    if model.compiled is None and "loss" not in own:
        fix = (
            "give fit loss= and optimizer="
            if is_file
            else "call its compile(optimizer, loss) first"
        )
        raise BadInputError(f"model {model.name!r}: is not compiled; {fix}")
    compiled = model.compiled or Compiled(None, own["loss"], metrics=own.get("metrics"))

    data_keys.check_input_order(model, sets)
    inputs = data_keys.input_names(model, given)
    scaled = _is_scaled(given)
    # If the job does anything to x, the network's input is no longer y.
    is_plain = not scaled and not any(key in given for key in _CHOOSING)
    repeated = data_keys.reconstructed(sets if is_plain else [], inputs, output_names(model))
    # An output that gives the input back needs it as it was before any Rescaling.
    network = Network(model, inputs, divides=not any(repeated) and "outputs" not in given)
    outputs, log_names = translate_outputs(model, compiled, network)
    data_keys.check_integers(network, inputs, sets)
    data_keys.check_class_weight(outputs, given)
    # A job reconstructs no ids, so those that are their own labels are sent twice.
    repeated = [
        None if "class_indices" in o.objective.keys else r
        for o, r in zip(outputs, repeated, strict=True)
    ]
    optimizer, schedule = own.get("optimizer", "adam"), list[Choice]()
    if compiled.optimizer is not None:
        optimizer, schedule = translate_optimizer(compiled.optimizer, model.version, network)
        _check_fresh(compiled, is_file)
    validates = bool(given.get("validation_split")) or any(s.key == "validation" for s in sets)
    found = translate_callbacks(callbacks, log_names, validates)

    has_y = any(each.y is not None for each in sets)
    keys: dict[str, Any] = {"name": model.name}
    keys |= data_keys.input_keys(model, network, inputs, given)
    keys |= data_keys.output_keys(outputs, repeated, has_y, len(model.inputs) > 1, given)
    share = given.get("validation_split")
    if share and not isinstance(share, dict) and not given.get("window"):
        keys["validation_rows"] = "last"
    keys |= given | {
        "model": network.layers,
        "init_from": folder / "keras.safetensors",
        "optimizer": optimizer,
        "schedule": _schedule(optimizer, schedule, found, given),
    }
    if found.early_stopping is not None:
        if "early_stopping" in given:
            refuse("early_stopping", "is also set by the EarlyStopping callback; keep one")
        keys["early_stopping"] = found.early_stopping
    tensors = {n: np.ascontiguousarray(w.value, np.float32) for n, w in network.weights.items()}
    save_file(tensors, keys["init_from"])

    if found.checkpoints:
        epochs = int(given.get("epochs", 1))
        keys["checkpoint"] = checkpoint_keys(found.checkpoints, given.get("checkpoint", {}), epochs)
    listeners = [*_checkpoint_writers(found, source, outputs, scaled), *found.logs]
    return Imported(keys, list(sets), listeners, needs_every_epoch(found.checkpoints))


def _read(model: Any, shape: Any) -> _Source:
    whole = built(model, shape)
    return _Source(read_model(whole, model), model, whole)


def _open(path: str, shape: Any) -> _Source:
    if not os.path.isfile(file := str(local(path))):
        raise BadInputError(f"{path}: there is no such file")
    if not path.lower().endswith(".keras") and (described := read_h5(file)):
        return _Source(described)
    try:
        import keras

        # Keras 3 does not find these short names in the .h5 files that it writes.
        short_names = {name: keras.losses.get(name) for name in ("mse", "mae")}
        model = keras.saving.load_model(file, short_names)
    except Exception as error:
        if _is_archive_of_keras2(file):
            refuse(
                path,
                "Keras 2 saved it, and Keras 3 cannot load it; load it with "
                "tf_keras.models.load_model, and give fit the model",
            )
        raise BadInputError(
            f"{path}: Keras 3 cannot load it ({str(error).strip().splitlines()[0]}); load it "
            "yourself, and give fit the model"
        ) from error
    return _read(model, shape)


def _is_archive_of_keras2(file: str) -> bool:
    try:
        with zipfile.ZipFile(file) as archive:
            return str(json.loads(archive.read("metadata.json"))["keras_version"]).startswith("2.")
    except (OSError, zipfile.BadZipFile, KeyError, TypeError, ValueError):
        return False


def _check_fresh(compiled: Compiled, is_file: bool) -> None:
    if not compiled.steps or compiled.optimizer is None:
        return
    place = f"optimizer {compiled.optimizer.kind}"
    problem = f"has already taken {compiled.steps} steps, and its state cannot come along"
    if not is_file:
        refuse(place, f"{problem}; compile the model with a new optimizer, which keeps the weights")
    warnings.warn(f"{place}: {problem}, so it starts anew", LockstepWarning, stacklevel=4)


def _is_scaled(given: Mapping[str, Any]) -> bool:
    """Whether the user has asked for scaling, of all the data or of some input or output."""
    parts = [given.get(key, {}) for key in ("inputs", "outputs")]
    specs = [
        spec for part in parts for spec in (part.values() if isinstance(part, Mapping) else part)
    ]
    asked = [
        spec.get(key) for spec in (given, *specs) if isinstance(spec, Mapping) for key in _SCALING
    ]
    return any(leaves(asked))


def _schedule(
    optimizer: Any, own: list[Choice], found: Callbacks, given: Mapping[str, Any]
) -> list[Any]:
    """A LearningRateScheduler may also change the optimizer's rate."""
    asked = given.get("schedule", [])
    asked = list(asked) if isinstance(asked, list | tuple) else [asked]
    callback = "ReduceLROnPlateau" if found.plateau else found.scheduler and "LearningRateScheduler"
    if own and (callback or asked):
        refuse(
            f"callback {callback}" if callback else "schedule",
            "does not go with an optimizer that has a schedule of its own; keep one",
        )
    if found.scheduler is not None:
        place = "callback LearningRateScheduler"
        if found.plateau:
            refuse(place, "is asked before the run, and so cannot see ReduceLROnPlateau; keep one")
        keys = next(iter(optimizer.values())) if isinstance(optimizer, Mapping) else {}
        if "learning_rate" not in keys:
            refuse(place, "needs the optimizer's rate; give optimizer= a learning_rate")
        rates = scheduled_rates(found.scheduler, keys["learning_rate"], int(given.get("epochs", 1)))
        keys["learning_rate"] = full = keys["learning_rate"] or max(rates)
        own = [{"by_epoch": {"factors": [rate / (full or 1) for rate in rates]}}]
    return [*own, *asked, *([found.plateau] if found.plateau else [])]


def _checkpoint_writers(
    found: Callbacks, source: _Source, outputs: Sequence[Output], scaled: bool
) -> list[Listener]:
    writers: list[Listener] = []
    for each in found.checkpoints:
        if source.model is None or source.described.compiled is None:
            refuse(
                "callback ModelCheckpoint",
                "needs the model itself; load the file with Keras, and give fit the compiled model",
            )
        # A whole model must work on raw rows, so it needs any scaling that the job adds.
        if scaled and not each.weights_only:
            writers.append(CheckpointWriter(each, with_scaling(source.model, outputs)))
        else:
            writers.append(CheckpointWriter(each, as_clone(source.built, source.model)))
        # As Keras's fit does. Otherwise load_weights would skip the optimizer's state.
        is_own = each.weights_only and source.built is source.model
        if is_own and not getattr(source.model.optimizer, "built", True):
            build_optimizer(source.model)
    return writers
