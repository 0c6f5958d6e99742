"""Defines `LockstepEstimator`, the Spark ML stage that trains."""

import contextlib
import hashlib
import json
import os
import sys
import threading
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

import pyspark.ml
from pyspark.ml.param import TypeConverters
from pyspark.sql import functions

from lockstep._clusters.hosted import EVERYWHERE, HostedCluster, Request, innermost_cluster
from lockstep._clusters.port_range import port_range
from lockstep._errors import BadInputError, LockstepWarning
from lockstep._fit import fit
from lockstep._preparing import is_keras, is_torch
from lockstep._run import Run, attach, runs
from lockstep._spark.cluster import spark_hosting, start_workers, with_free_slots
from lockstep._spark.frames import quoted, readable_path, remove_written, unique_name
from lockstep._spark.ml import sources
from lockstep._spark.ml.horovod import without_unused
from lockstep._spark.ml.model import LockstepModel
from lockstep._spark.ml.params import OutputParams, names, param
from lockstep._spark.ml.saving import Saved
from lockstep._system.paths import absolute
from lockstep._system.programs import scratch_folder

# The parameters that are keys of a job under another name.
_KEYS = {
    "sample_weight_col": "weight",
    "batch_size": "batch_size",
    "epochs": "epochs",
    "train_steps_per_epoch": "steps_per_epoch",
    "random_seed": "seed",
    "num_proc": "workers",
}
# The parameters that describe a cluster which `fit` starts.
_OF_OWN_CLUSTER = ("state", "mirror", "ports", "max_memory")
# Fits that each start a cluster take turns. Otherwise each could hold slots that another waits for.
_own_cluster = threading.Lock()


def _first_and_last(ports: Any) -> list[int]:
    checked = port_range(ports)
    assert checked is not None
    return [checked[0], checked[-1]]


def _name(value: Any) -> str:
    if not isinstance(value, str) or value in ("", ".", "..") or "/" in value:
        raise TypeError("it must do as the name of a folder")
    return value


class LockstepEstimator(pyspark.ml.Estimator, OutputParams, Saved):  # type: ignore[misc]
    """Trains a job, a module or a Keras model on a DataFrame, with workers in Spark's executors.

    It takes its parameters by keyword, and `explainParams()` lists them. Each has a setter and a
    getter too, such as `setFeatureCols` and `getFeatureCols`.
    """

    # A saved pipeline names the class by this module.
    __module__ = "lockstep.spark"

    model = param("A PyTorch module, a Keras model or its file, or a job as a dict or a path")
    optimizer = param("For a module, or in place of the Keras model's or the job's")
    loss = param("For a module, or in place of the Keras model's or the job's")
    loss_weights = param("The weight of each of a model's losses")
    metrics = param("For a module, or in place of the Keras model's or the job's")
    feature_cols = param("The features, or a column for each of a model's inputs", names)
    label_cols = param("The labels, or a column for each of a model's outputs", names)
    sample_weight_col = param("The column with each row's weight", TypeConverters.toString)
    validation = param("A share of the rows, chosen at random, or a column that marks them")
    batch_size = param("The rows of one step, on all workers together", TypeConverters.toInt)
    epochs = param("The number of epochs", TypeConverters.toInt)
    train_steps_per_epoch = param("By default one pass over the rows", TypeConverters.toInt)
    random_seed = param("The job's seed", TypeConverters.toInt)
    callbacks = param("As for lockstep.fit")
    job_keys = param("Any other keys of a job or of its data, as for lockstep.fit", dict)
    verbose = param("0 hides the progress", int)
    store = param(
        "A folder for the rows, which Spark can write and the workers can read", os.fspath
    )
    run_id = param("Names the run, so that the same fit goes on with it if it was cut off", _name)
    num_proc = param("The number of workers, which changes only the speed", TypeConverters.toInt)
    use_gpu = param("Whether a worker uses its task's GPU, if it has one", TypeConverters.toBoolean)
    state = param("As for lockstep.on_spark", os.fspath)
    mirror = param("As for lockstep.on_spark", os.fspath)
    ports = param("As for lockstep.on_spark", _first_and_last)
    max_memory = param("As for lockstep.on_spark")
    timeout = param("The seconds to wait for all the workers", TypeConverters.toFloat)
    coordinator = param("The HOST:PORT of a cluster to train on, in place of Spark's executors")
    credentials = param("The client's folder of credentials for that cluster", os.fspath)

    def __init__(self, **params: Any) -> None:
        super().__init__()
        self._setDefault(verbose=1, use_gpu=True, timeout=600.0)
        self.setParams(**{name: value for name, value in params.items() if value is not None})

    def setParams(self, **values: Any) -> Self:
        """Sets parameters by name."""
        return super().setParams(**without_unused(values))

    def _fit(self, frame: Any) -> LockstepModel:
        for name, meaning in (("model", self.model.doc), ("store", self.store.doc)):
            if self._value(name) is None:
                raise BadInputError(f"{name}: is missing; give a{meaning[1:]}")
        readable_path(self._value("store"), "store")
        self._warn_of_batch_size()
        run_id = self._value("run_id")
        folder = f"{absolute(self._value('store')).rstrip('/')}/{run_id or unique_name('fit')}"
        # The run's data is of no more use once its record has gone with a temporary cluster.
        is_temporary = not (run_id or self._value("state") or self._value("mirror"))

        with scratch_folder() as scratch:
            source, keys = self._job(scratch)
            rows, validation = self._split(frame, source, keys)
            if run_id:
                keys["name"] = f"{run_id}-{self._fingerprint(frame, source, keys)}"
            run = None
            with self._cluster(frame.sparkSession, folder) as (cluster, own):
                is_temporary &= own is not None
                try:
                    run = self._unfinished(cluster, keys["name"]) if run_id else None
                    run = run or fit(
                        source,
                        rows,
                        spark_folder=folder,
                        callbacks=self._value("callbacks"),
                        progress=bool(self._value("verbose")),
                        **cluster | keys | validation,
                    )
                finally:
                    if run is None and is_temporary:
                        remove_written(frame.sparkSession, folder)
                if own is not None:
                    timeout, use_gpu = self._value("timeout"), self._value("use_gpu")
                    start_workers(frame.sparkSession, own, self._workers(), timeout, use_gpu)
                try:
                    trained, epochs = run.result(), run.history
                except BadInputError:
                    if is_temporary and run.steps == 0:
                        remove_written(frame.sparkSession, folder)
                    raise
        if is_temporary:
            remove_written(frame.sparkSession, folder)
        metrics = dict.fromkeys(name for epoch in epochs for name in epoch.metrics)
        history = {name: [e.metrics[name] for e in epochs if name in e.metrics] for name in metrics}
        model = LockstepModel(trained, history)
        return model.setParams(
            **{each.name: self._value(each.name) for each in model.params if self.isSet(each.name)}
        )

    def _workers(self) -> int:
        return 1 if self._value("num_proc") is None else int(self._value("num_proc"))

    def _warn_of_batch_size(self) -> None:
        if self._value("batch_size") and self._workers() > 1:
            size = self._value("batch_size")
            warnings.warn(
                f"batch_size: {size} counts the rows of all {self._workers()} workers together. In "
                f"Horovod it counts those of each, which would be {size * self._workers()} here. "
                "Set it under job_keys to be rid of this warning",
                LockstepWarning,
                stacklevel=4,
            )

    def _job(self, scratch: Path) -> tuple[Any, dict[str, Any]]:
        """The first argument of `lockstep.fit`, and the keys of its job."""
        source = self._value("model")
        if isinstance(source, sources.SavedFile):
            source = source.on_disk(scratch)
        keys = {key: self._value(name) for name, key in _KEYS.items()}
        compiled = {name: self._value(name) for name in sources.COMPILED}
        compiled = {name: value for name, value in compiled.items() if value is not None}
        if sources.is_keras(source):
            source = sources.compiled_with(source, compiled)
        elif "loss_weights" in compiled and not is_torch(source):
            raise BadInputError(
                "loss_weights: go with a Keras model in memory; in a job, each of the outputs has "
                "a loss_weight"
            )
        else:
            keys |= compiled
        has_inputs = sources.count_inputs(source) > 1
        keys["inputs" if has_inputs else "features"] = self._value("feature_cols")
        labels = self._value("label_cols")
        keys["label"] = labels[0] if labels and len(labels) == 1 else labels
        keys = {key: value for key, value in keys.items() if value is not None}
        more = self._value("job_keys") or {}
        if twice := [key for key in more if key in keys]:
            raise BadInputError(f"job_keys: has {twice[0]}, which a parameter sets too; keep one")
        return source, keys | more

    def _split(self, frame: Any, source: Any, keys: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        """The rows to train on, and the arguments of `lockstep.fit` that say how to validate."""
        validation = self._value("validation")
        if validation is None:
            return frame, {}
        if isinstance(validation, str):
            if validation not in frame.columns:
                raise BadInputError(f"validation: the frame has no column {validation!r}")
            flag = frame[quoted([validation])].cast("boolean")
            is_marked = functions.coalesce(flag, functions.lit(False))
            rows, marked = (frame.where(each).drop(validation) for each in (~is_marked, is_marked))
            return rows, {"validation": marked, "validation_split": None}
        if not isinstance(validation, int | float) or not 0 <= validation < 1:
            raise BadInputError(
                f"validation: must be a share from 0 to below 1, or the name of a column, and is "
                f"{validation!r}"
            )
        split = {"validation": None, "validation_split": validation or None}
        # Those of a job are random anyway, and a Keras model's would be the last rows.
        if validation and is_keras(source) and not keys.get("window"):
            split["validation_rows"] = keys.get("validation_rows", "random")
        return frame, split

    def _fingerprint(self, frame: Any, source: Any, keys: dict[str, Any]) -> str:
        """Tells apart the fits that share a `run_id`, as those of a `CrossValidator` do."""
        by_place = frame.toDF(*(f"c{i}" for i in range(len(frame.columns))))
        hashes = functions.xxhash64(functions.to_json(functions.struct("*"))).cast("decimal(38,0)")
        with with_free_slots():
            rows = by_place.select(functions.sum(hashes)).first()[0]
        settings = {key: value for key, value in keys.items() if key != "workers"}
        parts = [rows, frame.columns, sources.outline(source), settings, self._value("validation")]
        return hashlib.sha256(json.dumps(parts, default=str).encode()).hexdigest()[:8]

    def _unfinished(self, cluster: dict[str, Any], name: str) -> Run | None:
        """The newest run of that name, set going again, unless it has ended."""
        found = [run for run in runs(**cluster) if run.name == name]
        if not found or found[-1].state in ("succeeded", "failed", "cancelled"):
            return None
        run = attach(found[-1].id, progress=bool(self._value("verbose")), **cluster)
        print(f"lockstep: {run.id} of {name} goes on from step {run.steps}", file=sys.stderr)
        return run.resume() if run.state == "paused" else run

    @contextlib.contextmanager
    def _cluster(
        self, spark: Any, folder: str
    ) -> Iterator[tuple[dict[str, Any], HostedCluster | None]]:
        """Gives the arguments that name the cluster, and the cluster if it is this fit's own."""
        if given := self._value("coordinator") or innermost_cluster():
            if unused := [name for name in _OF_OWN_CLUSTER if self._value(name) is not None]:
                raise BadInputError(
                    f"{unused[0]}: is for a cluster that the estimator starts, but it trains on "
                    f"{given}; set it where that cluster is started"
                )
            yield {"coordinator": given, "credentials": self._value("credentials")}, None
            return
        state, mirror = self._value("state"), self._value("mirror")
        if self._value("run_id") and state is None and mirror is None:
            mirror = f"{readable_path(folder, 'store')}/runs"
        request = Request(self._workers(), state, mirror, EVERYWHERE, self._value("ports"))
        memory, use_gpu = self._value("max_memory"), self._value("use_gpu")
        with _own_cluster, spark_hosting(spark, request, memory, use_gpu) as own:
            yield {"coordinator": own}, own

    def _store(self, folder: Path) -> dict[str, Any]:
        given = {param.name: value for param, value in self._paramMap.items()}
        source = sources.store_source(given.pop("model", None), folder)
        params = {name: sources.as_json(value, name) for name, value in given.items()}
        return {"source": source, "params": params}

    @classmethod
    def _restore(cls, folder: Path, stored: dict[str, Any]) -> Self:
        params = {name: sources.from_json(value) for name, value in stored["params"].items()}
        return cls(model=sources.restore_source(stored["source"], folder)).setParams(**params)
