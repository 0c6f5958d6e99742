"""Defines `fit`, which has `lockstep submit` start a run."""

import inspect
import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lockstep._arguments import with_own_names
from lockstep._clusters.choice import Cluster, ask, choose_cluster
from lockstep._clusters.hosted import HostedCluster
from lockstep._clusters.local import LocalCluster
from lockstep._errors import BadInputError
from lockstep._job import Job
from lockstep._preparing import check_arguments, prepare
from lockstep._proto import client_pb2
from lockstep._rpc.states import has_ended
from lockstep._run import Run
from lockstep._system.paths import StrPath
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
        model_or_job: A PyTorch module or a compiled model of Keras 3 or Keras 2, which is left as
            it is; the path of a .keras or .h5 file; or a job as a path or a dict.
        data: Paths; a pandas, Polars, Arrow or Spark table; a Ray Dataset; an array; a list or a
            dict with an array for each input; or, for a module, a Dataset. By default, the job's.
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
            Keras's `x`, `sample_weight`, `validation_data` and `verbose` work too. With a module,
            `loss` and `optimizer` may be PyTorch's, and there are also `scheduler`,
            `scheduler_interval`, `scheduler_monitor`, `clip_grad_norm`, `clip_grad_value`,
            `loss_weights`, `soft_labels` and `example`.
    """
    data, progress = with_own_names(job_keys, data, progress)
    check_arguments(model_or_job, job_keys, list(inspect.signature(fit).parameters)[:-1])
    cluster = choose_cluster(coordinator, state, credentials, mirror)
    if not isinstance(cluster, LocalCluster) and (threads or device):
        raise BadInputError(
            "threads and device are for this machine; a cluster's workers have theirs"
        )
    find_program()
    listeners, callbacks = split_callbacks(callbacks)
    if on_epoch_end is not None:
        listeners.insert(0, EpochCallback(on_epoch_end))

    with scratch_folder() as folder:
        prepared = prepare(model_or_job, data, y, job_keys, callbacks, folder, spark_folder)
        if isinstance(cluster, LocalCluster):
            workers = str(prepared.job.get("workers"))
            cluster.reserve(int(workers) if workers.isdecimal() else 1, threads, device, mirror)
        run_id = _submit(cluster, prepared.job, folder, upload or prepared.needs_upload)

    view = ask(cluster, lambda found: found.inspect(run_id))
    if mirror is not None or (isinstance(cluster, HostedCluster) and cluster._state.mirror):
        _point_out_unfinished(cluster, view)
    link = RunLink(cluster, view.id, view.unique_id, tuple(prepared.label_types))
    run = Run(
        link, view.name, [*prepared.listeners, *listeners], progress, prepared.keeps_every_epoch
    )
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


def _submit(cluster: Cluster, job: Job, folder: Path, upload: bool) -> str:
    path, changes = job.for_submit(folder)
    report = ask(
        cluster,
        lambda found: found.run_program("submit", path, set=changes, upload=upload, json=True),
    )
    return str(json.loads(report)["run"])
