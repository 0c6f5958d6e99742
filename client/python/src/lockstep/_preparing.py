"""Puts what `fit` or `job` is given into a job, and its data and first weights into files."""

import contextlib
import dataclasses
import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from lockstep._arguments import KERAS_ARGUMENTS, TORCH_ARGUMENTS
from lockstep._data.images import image_column
from lockstep._data.tables import comes_from
from lockstep._data.training import DataSet, TrainingData, as_sets, names_columns
from lockstep._errors import BadInputError, UnsupportedError
from lockstep._job import DATA_KEYS, JOB_FILE, Job, check_keys
from lockstep._ray.cluster import with_free_cpus
from lockstep._ray.datasets import is_ray
from lockstep._spark.cluster import with_free_slots
from lockstep._spark.frames import is_spark
from lockstep._system.paths import StrPath, absolute
from lockstep._watching.observer import Listener


@dataclasses.dataclass
class Prepared:
    job: Job
    needs_upload: bool = False
    # For each output, the NumPy type of its classes, if that is known.
    label_types: Sequence[str | None] = ()
    # These two are for Keras's callbacks.
    listeners: Sequence[Listener] = ()
    keeps_every_epoch: bool = False


def check_arguments(source: Any, job_keys: Mapping[str, Any], own: Sequence[str]) -> None:
    """`own` are the caller's other arguments."""
    for_torch = TORCH_ARGUMENTS if is_torch(source) else ()
    others = {key: value for key, value in job_keys.items() if key not in for_torch}
    check_keys(others, [*own, *KERAS_ARGUMENTS, *for_torch])


def prepare(
    source: Any,
    data: Any,
    y: Any,
    job_keys: dict[str, Any],
    callbacks: Sequence[Any] | None,
    folder: Path,
    spark_folder: StrPath | None,
) -> Prepared:
    """The files go to `folder`."""
    if isinstance(data, Mapping) and "train" in data and set(data) <= set(DATA_KEYS):
        data, job_keys = None, {**data, **job_keys}
    if "train" in job_keys:
        if data is not None:
            raise BadInputError("train: is another name for fit's `data`; give only one")
        data = job_keys.pop("train")
    validation = job_keys.pop("validation") if job_keys.get("validation") is not None else None
    weight = None if names_columns(job_keys.get("weight")) else job_keys.pop("weight")
    if data is None and (y is not None or weight is not None):
        raise BadInputError("data: is missing, and arrays of labels or weights need it")
    sets = as_sets(data, y, weight, validation)

    if is_keras(source) or is_torch(source):
        _check_no_images(job_keys)
    if is_keras(source):
        from lockstep._keras.importing import import_keras

        imported = import_keras(source, callbacks, job_keys, sets, folder)
        files = _with_data(job := Job({}), imported.keys, imported.sets, folder, spark_folder)
        return Prepared(
            job,
            files.needs_upload,
            files.label_types,
            imported.listeners,
            imported.keeps_every_epoch,
        )
    if callbacks:
        raise BadInputError(
            "callbacks: go with a Keras model, except for lockstep.mlflow.MlflowCallback; a job "
            "has the keys early_stopping, schedule and checkpoint"
        )
    if is_torch(source):
        # It is a string that compares as a version does.
        if (version := sys.modules["torch"].__version__) < "2.9":
            raise UnsupportedError(
                f"PyTorch {version} is too old for lockstep; install 2.9 or later"
            )
        from lockstep._torch.importing import ModuleImport

        module = ModuleImport(source, job_keys, sets)
        files = _with_data(job := Job({}), module.keys, module.sets, folder, spark_folder)
        types = [files.column_types.get(name or "") for name in module.complete(job, folder)]
        return Prepared(job, files.needs_upload, types)
    files = _with_data(job := _job_of(source), job_keys, sets, folder, spark_folder, imported=False)
    return Prepared(job, files.needs_upload, files.label_types)


def _check_no_images(job_keys: Mapping[str, Any]) -> None:
    """Such a model has its own ideas of the pixels' range and of the order of their axes."""
    inputs = job_keys.get("inputs")
    specs = [dict(job_keys), *(inputs.values() if isinstance(inputs, Mapping) else ())]
    if any(map(image_column, specs)):
        raise UnsupportedError(
            "image: goes with a job, and not with a Keras model or a PyTorch module; give those "
            "arrays of pixels, all of one size"
        )


def _with_data(
    job: Job,
    keys: Mapping[str, Any],
    sets: Sequence[DataSet],
    folder: Path,
    spark_folder: StrPath | None,
    imported: bool = True,
) -> TrainingData:
    for key, value in keys.items():
        job.set(key, value)
    files = TrainingData(job, folder, spark_folder, imported)
    with contextlib.ExitStack() as stack:
        # Each set needs the task slots or the CPUs. This stops the workers once for both.
        if sum(is_spark(each.x) for each in sets) > 1:
            stack.enter_context(with_free_slots())
        if sum(is_ray(each.x) for each in sets) > 1:
            stack.enter_context(with_free_cpus())
        files.add(sets, named_labels="label" in keys)
    return files


def is_torch(source: Any) -> bool:
    """A Keras model on PyTorch is a module too."""
    return comes_from(source, "torch") and hasattr(source, "forward") and not is_keras(source)


def is_keras(source: Any) -> bool:
    if isinstance(source, str | os.PathLike):
        return os.fspath(source).lower().endswith((".keras", ".h5", ".hdf5"))
    return comes_from(source, "keras") or comes_from(source, "tf_keras")


def _job_of(source: Any) -> Job:
    if not isinstance(source, str | os.PathLike | Mapping):
        raise BadInputError(
            "fit takes a PyTorch module, a compiled Keras model, or a job as a path or a dict, and "
            f"no {type(source).__name__}; to go on from a lockstep.Model, save it and use "
            "init_from="
        )
    if not isinstance(source, Mapping) and os.path.isdir(absolute(source)):
        if not os.path.exists(inside := os.path.join(absolute(source), JOB_FILE)):
            raise UnsupportedError(
                f"{os.fspath(source)}: is a folder, and no file of a job or a model; if it is a "
                "SavedModel of Keras 2, load it with tf_keras.models.load_model, and give fit the "
                "model"
            )
        return Job(inside)
    return Job(source)
