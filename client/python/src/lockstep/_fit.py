"""Defines `fit`, which puts a job and its data into files and has `lockstep submit` start a run."""

import contextlib
import inspect
import json
import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from lockstep._arguments import KERAS_ARGUMENTS, with_own_names
from lockstep._clusters.choice import Cluster, ask, choose_cluster
from lockstep._clusters.hosted import HostedCluster
from lockstep._clusters.local import LocalCluster
from lockstep._data.tables import comes_from
from lockstep._data.training import TrainingData, as_sets, names_columns
from lockstep._errors import BadInputError, UnsupportedError
from lockstep._job import DATA_KEYS, Job, check_keys
from lockstep._proto import client_pb2
from lockstep._ray.cluster import with_free_cpus
from lockstep._ray.datasets import is_ray
from lockstep._rpc.states import has_ended
from lockstep._run import Run
from lockstep._spark.cluster import with_free_slots
from lockstep._spark.frames import is_spark
from lockstep._system.paths import StrPath, absolute
from lockstep._system.programs import find_program, scratch_folder
from lockstep._watching.link import RunLink
from lockstep._watching.observer import EpochCallback, OnEpochEnd, split_callbacks


def fit(
    model_or_job: Any,
    data: Any = None,
    y: Any = None,
    *,
    coordinator: str | HostedCluster | None = None,
    credentials: StrPath | None = None,
    state: StrPath | None = None,
    mirror: StrPath | None = None,
    callbacks: Sequence[Any] | None = None,
    on_epoch_end: OnEpochEnd | None = None,
    progress: bool = True,
    spark_folder: StrPath | None = None,
    upload: bool = False,
    threads: int | None = None,
    device: str | None = None,
    **job_keys: Any,
) -> Run:
    """Starts a new run, and returns as soon as the coordinator has it.

    Args:
        model_or_job: A compiled model of Keras 3 or Keras 2, which is left as it is; the path of
            one's .keras or .h5 file; or a job as a path or a dict.
        data: Paths; a pandas, Polars, Arrow or Spark table; a Ray Dataset; an array; or a list or
            a dict with an array for each input. By default, the job's.
        y: The labels, unless `label` names a column. For several outputs, a list or a dict.
        coordinator: HOST:PORT. By default `$LOCKSTEP_COORDINATOR`, or else this machine trains.
        credentials: A folder from `lockstep init-cluster`. By default `$LOCKSTEP_CREDENTIALS`.
        state: The folder that keeps this machine's runs. By default `.lockstep`.
        mirror: A folder or a URL to which this machine's runs are copied, from now on.
        callbacks: `lockstep.mlflow.MlflowCallback`. With a Keras model also Keras's EarlyStopping,
            ReduceLROnPlateau, LearningRateScheduler, ModelCheckpoint, CSVLogger, TensorBoard and
            TerminateOnNaN.
        on_epoch_end: Is called with each `Epoch`, in order, on a thread of its own.
        progress: Whether `Run.result` shows it.
        spark_folder: Where a Spark DataFrame is written as Parquet.
        upload: Sends files too, for workers that cannot see them. Data in memory is always sent.
        threads: For each worker on this machine.
        device: "cpu", "cuda" or "cuda:N", for the workers on this machine.
        **job_keys: Any key of a job or of its `data`, such as `epochs`, `workers` or `label`.
            Keras's `x`, `sample_weight`, `validation_data` and `verbose` work too.
    """
    data, progress = with_own_names(job_keys, data, progress)
    check_keys(job_keys, [*list(inspect.signature(fit).parameters)[:-1], *KERAS_ARGUMENTS])
    cluster = choose_cluster(coordinator, state, credentials, mirror)
    if not isinstance(cluster, LocalCluster) and (threads or device):
        raise BadInputError(
            "threads and device are for this machine; a cluster's workers have theirs"
        )
    find_program()
    listeners, callbacks = split_callbacks(callbacks)
    if on_epoch_end is not None:
        listeners.insert(0, EpochCallback(on_epoch_end))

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
    if isinstance(model_or_job, str | os.PathLike) and os.path.isdir(absolute(model_or_job)):
        raise UnsupportedError(
            f"{os.fspath(model_or_job)}: is a folder, and no file of a job or a model; if it is a "
            "SavedModel of Keras 2, load it with tf_keras.models.load_model, and give fit the model"
        )

    with scratch_folder() as folder:
        keras, keeps_every_epoch = _is_keras(model_or_job), False
        if keras:
            from lockstep._keras.importing import import_keras

            imported = import_keras(model_or_job, callbacks, job_keys, sets, folder)
            job, keeps_every_epoch = Job({}), imported.keeps_every_epoch
            job_keys, sets = imported.keys, imported.sets
            listeners = [*imported.listeners, *listeners]
        else:
            job = _job_of(model_or_job, callbacks)
        for key, value in job_keys.items():
            job.set(key, value)

        files = TrainingData(job, folder, spark_folder, keras)
        with contextlib.ExitStack() as stack:
            # Each set needs the task slots or the CPUs. This stops the workers once for both.
            if is_spark(data) and is_spark(validation):
                stack.enter_context(with_free_slots())
            if is_ray(data) and is_ray(validation):
                stack.enter_context(with_free_cpus())
            files.add(sets, named_labels="label" in job_keys)
        if isinstance(cluster, LocalCluster):
            workers = str(job.get("workers"))
            cluster.reserve(int(workers) if workers.isdecimal() else 1, threads, device, mirror)
        run_id = _submit(cluster, job, folder, upload or files.needs_upload)

    view = ask(cluster, lambda found: found.inspect(run_id))
    if mirror is not None or (isinstance(cluster, HostedCluster) and cluster._state.mirror):
        _point_out_unfinished(cluster, view)
    link = RunLink(cluster, view.id, view.unique_id, tuple(files.label_types))
    run = Run(link, view.name, listeners, progress, keeps_every_epoch)
    run._note_host()
    return run


def _point_out_unfinished(cluster: Cluster, new: client_pb2.Run) -> None:
    """A script that is run again after a lost driver starts anew, which its user may not want."""
    views = ask(cluster, lambda found: list(found.runs()))
    earlier = [v.id for v in views if v.name == new.name and v.id != new.id and not has_ended(v)]
    if earlier:
        print(
            f"lockstep: {new.id} starts from the beginning, while {earlier[-1]} of the same job is "
            f"unfinished; lockstep.attach({earlier[-1]!r}, {cluster.naming}) finds that one",
            file=sys.stderr,
        )


def _is_keras(source: Any) -> bool:
    if isinstance(source, str | os.PathLike):
        return os.fspath(source).lower().endswith((".keras", ".h5", ".hdf5"))
    return comes_from(source, "keras") or comes_from(source, "tf_keras")


def _job_of(source: Any, callbacks: Sequence[Any] | None) -> Job:
    if not isinstance(source, str | os.PathLike | Mapping):
        raise BadInputError(
            f"fit takes a compiled Keras model, or a job as a path or a dict, and no "
            f"{type(source).__name__}; to go on from a lockstep.Model, save it and use init_from="
        )
    if callbacks:
        raise BadInputError(
            "callbacks: go with a Keras model, except for lockstep.mlflow.MlflowCallback; a job "
            "has the keys early_stopping, schedule and checkpoint"
        )
    return Job(source)


def _submit(cluster: Cluster, job: Job, folder: Path, upload: bool) -> str:
    path, changes = job.for_submit(folder)
    report = ask(
        cluster,
        lambda found: found.run_program("submit", path, set=changes, upload=upload, json=True),
    )
    return str(json.loads(report)["run"])
