"""Defines `MlflowCallback`, which logs a run as it trains, and `log_run`, which logs it later."""

import inspect
import threading
import time
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from lockstep._epoch import Epoch, epoch_of
from lockstep._errors import BadInputError, LockstepWarning, suggestion
from lockstep._proto import client_pb2
from lockstep._rpc.states import has_ended, state_of
from lockstep._run import Run
from lockstep._watching.link import RunLink
from lockstep._watching.observer import Listener, RunCallback
from lockstep.mlflow._flavor import check_wheel, save_model
from lockstep.mlflow._record import Destination, Record, RecordOptions

# How long a tracking server that has failed is left alone, unless the run ends.
_RETRY_SECONDS = 10


class MlflowCallback(RunCallback):
    """Logs a run's settings, its curves and at last its model. Pass it in `fit`'s `callbacks`.

    It logs to the MLflow run that is active where `fit` is called, or else to a new one. If MLflow
    fails, it warns and tries again, and the run and its `result` are as without it.

    Args:
        run_id: An MLflow run to log to, in place of the active one.
        run_name: The name for a new MLflow run. By default, the job's name and the run's id.
        prefix: Goes before every name, to keep several fits in one MLflow run apart.
        model_name: The name of the logged model. None logs no model.
        **saving: Options of `save_model`, such as `probabilities`, `wheel` or `input_example`.
    """

    def __init__(
        self,
        *,
        run_id: str | None = None,
        run_name: str | None = None,
        prefix: str = "",
        model_name: str | None = "model",
        **saving: Any,
    ) -> None:
        _check_saving(saving)
        self._run_id = run_id
        self._options = RecordOptions(run_name, prefix, model_name, saving)
        self._record: Record | None = None

    @property
    def run_id(self) -> str | None:
        """The MLflow run of the latest `fit`, once there is one."""
        return self._run_id if self._record is None else self._record.run_id

    @property
    def model_uri(self) -> str | None:
        """The model of the latest `fit`, for `load_model` or `register_model`, once logged."""
        return None if self._record is None else self._record.model_uri

    def listener(self) -> Listener:
        return _Sender(self._new_record())

    def _new_record(self) -> Record:
        self._record = Record(Destination.current(self._run_id), self._options)
        return self._record


def log_run(run: Run, **options: Any) -> str:
    """Logs a run as far as it has got, and returns the id of the MLflow run.

    It takes the options of `MlflowCallback`. With the `run_id` to which this run was logged before,
    it adds only what is missing there. Unlike the callback, it raises MLflow's errors.
    """
    record = MlflowCallback(**options)._new_record()
    view = run._link.inspect()
    record.update(run._link, view, [epoch_of(report) for report in view.history])
    assert record.run_id is not None
    return record.run_id


def _check_saving(saving: Mapping[str, Any]) -> None:
    """Finds a mistake before the run, and not at its end."""
    known = set(inspect.signature(save_model).parameters) - {"model", "path", "mlflow_model"}
    for key in saving:
        if key not in known:
            raise BadInputError(
                f"{key}: is no option of MlflowCallback; {suggestion(key, known)}it takes run_id, "
                f"run_name, prefix, model_name, {', '.join(sorted(known))}"
            )
    check_wheel(saving.get("wheel"))


class _Sender:
    """Talks to MLflow on a thread of its own, so that a slow server holds up no other callback."""

    def __init__(self, record: Record) -> None:
        self._record = record
        self._thread: threading.Thread | None = None
        # The thread only replaces `_sent`, `_failed` and `_retry_at`, and only one runs at a time.
        self._epochs: list[Epoch] = []
        self._sent: tuple[str, int, int] | None = None
        self._failed: tuple[str, int, int] | None = None
        self._retry_at = 0.0

    def on_change(self, link: RunLink, view: client_pb2.Run, epochs: Sequence[Epoch]) -> None:
        self._epochs += epochs
        progress = (state_of(view), len(self._epochs), view.target_epochs)
        if has_ended(view):
            # `result` waits for this call, so the model is logged by the time it returns.
            if self._thread is not None:
                self._thread.join()
            if progress not in (self._sent, self._failed):
                self._send(link, view, self._epochs, progress)
            return
        is_busy = self._thread is not None and self._thread.is_alive()
        if not is_busy and progress != self._sent and time.monotonic() >= self._retry_at:
            latest = client_pb2.Run()
            latest.CopyFrom(view)
            arguments = (link, latest, list(self._epochs), progress)
            self._thread = threading.Thread(target=self._send, args=arguments, daemon=True)
            self._thread.start()

    def _send(
        self,
        link: RunLink,
        view: client_pb2.Run,
        epochs: Sequence[Epoch],
        progress: tuple[str, int, int],
    ) -> None:
        try:
            self._record.update(link, view, epochs)
        except Exception as error:
            is_news = self._failed is None or has_ended(view)
            self._failed, self._retry_at = progress, time.monotonic() + _RETRY_SECONDS
            if is_news:
                warnings.warn(self._complaint(view, error), LockstepWarning, stacklevel=1)
        else:
            self._sent, self._failed = progress, None

    def _complaint(self, view: client_pb2.Run, error: Exception) -> str:
        advice = "Training goes on, and so do the attempts"
        if has_ended(view):
            where = f", run_id={self._record.run_id!r}" if self._record.run_id else ""
            advice = f"The run has lost nothing; log it with lockstep.mlflow.log_run(run{where})"
        return f"cannot log {view.id} to MLflow ({type(error).__name__}: {error}). {advice}"
