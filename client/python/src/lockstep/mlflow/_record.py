"""Brings an MLflow run up to date with a lockstep run."""

import dataclasses
import os
import time
from collections.abc import Mapping, Sequence
from typing import Any, Self

import mlflow
import mlflow.tracking.context.registry
from mlflow.entities import LoggedModelOutput, Metric, Param, RunTag

from lockstep._epoch import Epoch
from lockstep._model import Model
from lockstep._proto import client_pb2
from lockstep._rpc.states import state_of
from lockstep._system.programs import scratch_folder, without_scratch_paths
from lockstep._watching.link import RunLink
from lockstep.mlflow._flavor import save_model
from lockstep.mlflow._settings import legal_name, legal_value, params_of, settings_of

# MLflow has no status for a pause. SCHEDULED is its word for a run that is yet to go on.
_STATUSES = {
    "succeeded": "FINISHED",
    "failed": "FAILED",
    "cancelled": "KILLED",
    "paused": "SCHEDULED",
}


@dataclasses.dataclass(frozen=True)
class Destination:
    tracking_uri: str
    # Without a run, one is made in the experiment.
    run_id: str | None
    experiment_id: str | None

    @classmethod
    def current(cls, run_id: str | None) -> Self:
        """MLflow's active run belongs to a thread, so call this on the user's. It sends nothing."""
        active = mlflow.active_run()
        run_id = run_id or (active.info.run_id if active else os.environ.get("MLFLOW_RUN_ID"))
        return cls(mlflow.get_tracking_uri(), run_id, mlflow.tracking.fluent._active_experiment_id)


@dataclasses.dataclass(frozen=True)
class RecordOptions:
    run_name: str | None
    prefix: str
    model_name: str | None
    # For `save_model`.
    saving: Mapping[str, Any]


class Record:
    """One lockstep run in MLflow. Only one thread at a time may call it.

    Tags in MLflow say how far it has got, so a call that fails can be repeated, in any process,
    and sends only the rest.
    """

    def __init__(self, destination: Destination, options: RecordOptions) -> None:
        self.run_id = destination.run_id
        self.model_uri: str | None = None
        self._destination = destination
        self._options = options
        self._client: Any = None
        self._run: Any = None
        self._tags: dict[str, str] = {}
        self._status = ""
        self._target_epochs = 0

    def update(self, link: RunLink, view: client_pb2.Run, epochs: Sequence[Epoch]) -> None:
        """Sends what MLflow lacks of `epochs`, the run's state, and its model if it succeeded."""
        if self._run is None:
            self._open(view)
        if view.target_epochs != self._target_epochs:
            self._log_settings(link.inspect().job)
            self._target_epochs = view.target_epochs
        self._log_epochs(epochs)
        state = state_of(view)
        if state == "succeeded" and self._options.model_name is not None:
            if view.outcome.digest != self._tags.get("digest") or "model" not in self._tags:
                self._log_model(link.fetch(), view.outcome.delivered_epoch)
            self.model_uri = self._tags["model"]
        has_stopped = state in _STATUSES
        self._set_tags(
            state=state if has_stopped else "running",
            reason=without_scratch_paths(view.reason) if has_stopped else "",
        )
        self._set_status(_STATUSES.get(state, "RUNNING"))

    def _open(self, view: client_pb2.Run) -> None:
        self._client = mlflow.MlflowClient(self._destination.tracking_uri)
        unique_id = f"{view.unique_id:016x}"
        if self.run_id is None:
            experiment = (
                self._destination.experiment_id or mlflow.tracking.fluent._get_experiment_id()
            )
            tags = mlflow.tracking.context.registry.resolve_tags({"lockstep.made_for": unique_id})
            name = self._options.run_name or legal_name(f"{view.name} {view.id}".strip())
            self.run_id = self._client.create_run(experiment, tags=tags, run_name=name).info.run_id
        run = self._client.get_run(self.run_id)
        if run.data.tags.get(self._tag_name("unique_id")) == unique_id:
            for key in ("epochs", "digest", "model", "reason"):
                if self._tag_name(key) in run.data.tags:
                    self._tags[key] = run.data.tags[self._tag_name(key)]
        else:
            self._set_tags(run=view.id, unique_id=unique_id, epochs="0", digest="none")
        # The status of a run that the user made is the user's to set.
        is_own = run.data.tags.get("lockstep.made_for") == unique_id
        self._run, self._status = run, run.info.status if is_own else ""

    def _name(self, name: str) -> str:
        return legal_name(self._options.prefix + name)

    def _tag_name(self, key: str) -> str:
        return self._name(f"lockstep.{key}")

    def _set_tags(self, **tags: str) -> None:
        new = {key: text for key, text in tags.items() if self._tags.get(key, "") != text}
        if new:
            batch = [RunTag(self._tag_name(key), legal_value(text)) for key, text in new.items()]
            self._client.log_batch(self.run_id, tags=batch, synchronous=True)
            self._tags |= new

    def _set_status(self, status: str) -> None:
        if self._status in ("", status):
            return
        if status in ("RUNNING", "SCHEDULED"):
            self._client.update_run(self.run_id, status=status)
        else:
            self._client.set_terminated(self.run_id, status)
        self._status = status

    def _log_settings(self, job: Any) -> None:
        """MLflow never changes a param, so a value that differs from a logged one becomes a tag."""
        logged = self._client.get_run(self.run_id).data.params
        params, tags = [], []
        for key, value in params_of(job).items():
            name, text = self._name(key), legal_value(value)
            if name not in logged:
                params.append(Param(name, text))
            elif logged[name] != text:
                tags.append(RunTag(self._tag_name(f"param.{key}"), text))
        self._client.log_batch(self.run_id, params=params, tags=tags, synchronous=True)
        self._client.log_dict(self.run_id, settings_of(job), self._name("job.json"))

    def _log_epochs(self, epochs: Sequence[Epoch]) -> None:
        done, now = int(self._tags.get("epochs", 0)), int(time.time() * 1000)
        fresh = [epoch for epoch in epochs if epoch.number > done]
        metrics = []
        for epoch in fresh:
            more = {"learning_rate": epoch.learning_rate, "rows_per_second": epoch.rows_per_second}
            for name, value in (epoch.metrics | more).items():
                metrics.append(Metric(self._name(name), value, now, epoch.number))
        if fresh:
            self._client.log_batch(self.run_id, metrics=metrics, synchronous=True)
            self._set_tags(epochs=str(fresh[-1].number))

    def _log_model(self, model: Model, epoch: int) -> None:
        """`log_model` would use the tracking server and the experiment that are set by now."""
        client = self._client
        logged = client.create_logged_model(
            self._run.info.experiment_id,
            name=self._options.model_name,
            source_run_id=self.run_id,
            params=client.get_run(self.run_id).data.params,
        )
        described = mlflow.models.Model(
            artifact_path=logged.artifact_location,
            run_id=self.run_id,
            model_uuid=logged.model_id,
            model_id=logged.model_id,
        )
        try:
            with scratch_folder() as folder:
                save_model(model, folder, mlflow_model=described, **self._options.saving)
                client.log_model_artifacts(logged.model_id, str(folder))
        except Exception:
            # An empty model would otherwise answer to the name in `runs:/`.
            client.delete_logged_model(logged.model_id)
            raise
        client.finalize_logged_model(logged.model_id, "READY")
        client.log_outputs(self.run_id, [LoggedModelOutput(logged.model_id, epoch)])
        # Under early stopping these are not the last epoch's.
        now = int(time.time() * 1000)
        metrics = [
            Metric(self._name(f"final_{name}"), value, now, epoch, model_id=logged.model_id)
            for name, value in model.metrics.items()
        ]
        client.log_batch(self.run_id, metrics=metrics, synchronous=True)
        self._set_tags(model=logged.model_uri, digest=model.digest)
