"""Defines `Run`, the user's handle on one training, and `attach` and `runs`, which find runs."""

import contextlib
import math
import os
import time
import warnings
from collections.abc import Sequence
from typing import Literal, Self

from lockstep._clusters.choice import Cluster, ask, choose_cluster
from lockstep._clusters.hosted import HostedCluster
from lockstep._clusters.local import LocalCluster
from lockstep._epoch import Epoch, epoch_of
from lockstep._errors import (
    BadInputError,
    LockstepError,
    LockstepWarning,
    RunCancelledError,
    RunFailedError,
    RunPausedError,
    UnavailableError,
)
from lockstep._job import MOST_CHECKPOINTS
from lockstep._model import Model
from lockstep._proto import client_pb2
from lockstep._rpc.coordinator import TICK_SECONDS
from lockstep._rpc.states import has_ended, is_active, state_of
from lockstep._system.paths import StrPath, absolute, is_url
from lockstep._system.programs import without_scratch_paths
from lockstep._watching.link import RunLink
from lockstep._watching.observer import EpochCallback, Listener, Observer, OnEpochEnd
from lockstep._watching.progress import Progress

# How long after pausing its runs a local cluster that is ending may still answer.
_LEAVING_SECONDS = 10


class Run:
    """One training, from `fit`, `attach` or `runs`. Its properties ask the coordinator anew."""

    def __init__(
        self,
        link: RunLink,
        name: str,
        listeners: Sequence[Listener] = (),
        progress: bool = True,
        keeps_every_epoch: bool = False,
    ) -> None:
        self._link = link
        self._name = name
        self._progress = progress
        self._keeps_every_epoch = keeps_every_epoch
        self._has_warned = False
        # The address of another process's local cluster, if this one set the run going there.
        self._host: str | None = None
        self._observer = Observer(link, listeners)
        self._observer.follow()

    def __repr__(self) -> str:
        return f"<lockstep.Run {self.id} of {self.name!r}, {self._link.cluster.naming}>"

    @property
    def id(self) -> str:
        """The run's id, such as "run-3"."""
        return self._link.id

    @property
    def name(self) -> str:
        """The job's name."""
        return self._name

    @property
    def state(self) -> str:
        """One of queued, planning, waiting, running, paused, succeeded, failed and cancelled."""
        return state_of(self._link.inspect())

    @property
    def reason(self) -> str | None:
        """What the run waits for, or why it failed or was paused."""
        return without_scratch_paths(self._link.inspect().reason) or None

    @property
    def steps(self) -> int:
        """The number of steps done so far."""
        return self._link.inspect().steps

    @property
    def rows(self) -> int:
        """The training rows of one pass. This and the next two are 0 until the data is read."""
        return self._link.inspect().rows

    @property
    def validation_rows(self) -> int:
        """The rows of one validation."""
        return self._link.inspect().validation_rows

    @property
    def unlabelled_rows(self) -> int:
        """The rows that are skipped for lack of a label."""
        return self._link.inspect().unlabelled_rows

    @property
    def notes(self) -> list[str]:
        """What the first pass over the data found worth saying, though it is no error."""
        view = self._link.inspect()
        return [*map(without_scratch_paths, view.notes), *_about_skipped_rows(view)]

    @property
    def history(self) -> list[Epoch]:
        """The epochs done so far, or the last 10,000 of them."""
        return [epoch_of(report) for report in self._link.inspect().history]

    def pause(self) -> None:
        """Returns once the run has saved a checkpoint and freed its workers."""
        self._stop("Pause")

    def cancel(self) -> None:
        """Ends the run. What it has learned stays, for `fetch` and `resume`."""
        self._stop("Cancel")

    def delete(self) -> None:
        """Removes a stopped run, with its checkpoints and its uploaded data."""
        self._stop("Delete")

    def resume(self, epochs: int | None = None) -> Self:
        """Goes on from the last checkpoint, and returns at once. `epochs` is a new total."""
        job = self._link.inspect().job
        if epochs is not None:
            if self._keeps_every_epoch:
                more = max(epochs - job.epochs, 0)
                job.checkpoint.keep = min(job.checkpoint.keep + more, MOST_CHECKPOINTS)
            job.epochs = epochs
        if isinstance(self._link.cluster, LocalCluster):
            self._link.cluster.reserve(job.workers)
        ask(self._link.cluster, lambda coordinator: coordinator.resume(self.id, job))
        self._note_host()
        self._observer.follow()
        return self

    def fetch(self, epoch: int | None = None) -> Model:
        """The model as far as it has got, or as `epoch` left it if that checkpoint is stored."""
        return self._link.fetch(epoch)

    def result(self, timeout: float | None = None) -> Model:
        """Shows progress until the run and its callbacks have ended, and returns the model.

        Raises `RunPausedError`, `RunCancelledError`, `RunFailedError` or `BadInputError` if the
        run stops without one, and `TimeoutError` after `timeout` seconds. Neither that nor Ctrl-C
        stops the run.
        """
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        try:
            with contextlib.closing(Progress(self._progress)) as progress:
                while True:
                    # If the coordinator is lost, the next `_wait` says so and waits for it.
                    with contextlib.suppress(UnavailableError):
                        self._wait(progress, deadline)
                        if model := self._final_model():
                            return model
        except KeyboardInterrupt:
            raise KeyboardInterrupt(
                f"{self.id} has lost nothing, and goes on. Call result() again to wait for it, "
                f"or pause() or cancel(). If you no longer hold the run, {self._finding()} finds it"
            ) from None

    def _final_model(self) -> Model | None:
        """Returns None if the run has moved meanwhile, as a damaged last checkpoint pauses it."""
        before = self._link.inspect().outcome
        model = self._link.fetch()
        view = self._link.inspect()
        if state_of(view) != "succeeded" or view.outcome != before:
            return None
        if model.digest != view.outcome.digest:
            raise LockstepError(
                f"the last checkpoint of {self.id} is missing; put it back, or call resume() to "
                "train the rest again. fetch() gives the one before"
            )
        return model

    def _wait(self, progress: Progress, deadline: float) -> None:
        with contextlib.closing(self._link.watch()) as views:
            for view in views:
                progress.show(view)
                self._warn_of_skipped_rows(view)
                self._observer.raise_error()
                # A local cluster pauses its runs for a moment when it grows.
                is_paused = state_of(view) == "paused" and self.state == "paused"
                if is_paused and not self._outlive_host(deadline):
                    raise self._why_stopped(view)
                if not has_ended(view):
                    self._check_time(deadline)
        self._observer.follow()
        while not self._observer.wait(TICK_SECONDS):
            self._check_time(deadline)
        self._observer.raise_error()
        if state_of(view) != "succeeded":
            raise self._why_stopped(view)

    def _warn_of_skipped_rows(self, view: client_pb2.Run) -> None:
        if not self._has_warned:
            for text in _about_skipped_rows(view):
                self._has_warned = True
                warnings.warn(f"{self.id}: {text}", LockstepWarning, stacklevel=4)

    def _note_host(self) -> None:
        cluster = self._link.cluster
        if isinstance(cluster, LocalCluster):
            self._host = cluster.last_address if cluster.is_guest() else None

    def _outlive_host(self, deadline: float) -> bool:
        """Goes on with a run that is paused only because another process's daemons have ended."""
        cluster, patience = self._link.cluster, time.monotonic() + _LEAVING_SECONDS
        while self._host is not None and time.monotonic() < min(patience, deadline):
            assert isinstance(cluster, LocalCluster)
            if self.state != "paused":
                self._note_host()
                return True
            if cluster.last_address != self._host:
                try:
                    self.resume()
                except LockstepError:
                    # A process that only starts more workers resumes the runs by itself.
                    if self.state == "paused":
                        raise
                return True
            time.sleep(TICK_SECONDS)
        return False

    def _check_time(self, deadline: float) -> None:
        if time.monotonic() > deadline:
            raise TimeoutError(f"{self.id} has not ended in time, and goes on")

    def _why_stopped(self, view: client_pb2.Run) -> Exception:
        reason = without_scratch_paths(view.reason)
        where = f"at step {view.steps}: {reason}".removesuffix(": ")
        if state_of(view) == "paused":
            return RunPausedError(
                f"{self.id} is paused {where}. resume() goes on with it, and fetch() gives its "
                "model so far"
            )
        if state_of(view) == "cancelled":
            return RunCancelledError(f"{self.id} was cancelled {where}")
        if isinstance(self._link.cluster, HostedCluster):
            settings = self._link.cluster._platform.memory_settings
            reason = reason.replace("the worker's --max-memory", settings)
        if view.bad_input:
            return BadInputError(reason)
        return RunFailedError(f"{self.id} failed: {reason}")

    def _finding(self) -> str:
        return f"lockstep.attach({self.id!r}, {self._link.cluster.naming})"

    def _stop(self, method: Literal["Pause", "Cancel", "Delete"]) -> None:
        self._host = None
        self._link.inspect()
        ask(self._link.cluster, lambda coordinator: coordinator.stop(method, self.id))


def _about_skipped_rows(view: client_pb2.Run) -> list[str]:
    if view.unlabelled_rows == 0:
        return []
    total = view.rows + view.validation_rows + view.unlabelled_rows
    unit = "windows" if view.windows else "rows"
    return [f"skipped {view.unlabelled_rows:,} of {total:,} {unit} for lack of a label"]


def _with_runs(
    coordinator: str | HostedCluster | None,
    state: StrPath | None,
    credentials: StrPath | None,
    mirror: StrPath | None,
) -> Cluster:
    """The cluster that the arguments mean, once it has restored any mirror's runs."""
    cluster = choose_cluster(coordinator, state, credentials, mirror)
    if not isinstance(cluster, LocalCluster) or mirror is None:
        return cluster
    if not cluster.has_used(mirror):
        if not is_url(mirror) and not os.path.isdir(absolute(mirror)):
            raise BadInputError(f"mirror: there is no folder {os.fspath(mirror)}")
        # Only an empty folder gets a mirror's runs, and its own would be taken for those.
        if cluster.may_hold_runs() and ask(cluster, lambda found: list(found.runs())):
            raise BadInputError(
                f"mirror: {cluster.folder} has runs of its own; give state= a new folder for those "
                f"of {os.fspath(mirror)}, or leave out mirror= to get its own"
            )
    cluster.reserve(1, mirror=mirror)
    return cluster


def attach(
    run_id: str,
    *,
    coordinator: str | HostedCluster | None = None,
    credentials: StrPath | None = None,
    state: StrPath | None = None,
    mirror: StrPath | None = None,
    on_epoch_end: OnEpochEnd | None = None,
    progress: bool = True,
) -> Run:
    """Finds a run by its id, or the newest run of a job by that job's name.

    A local run whose Python has ended is paused, and goes on with `resume`. `on_epoch_end` is
    called for the past epochs too. An empty state folder first gets the runs of `mirror`.
    """
    listeners = [] if on_epoch_end is None else [EpochCallback(on_epoch_end)]
    cluster = _with_runs(coordinator, state, credentials, mirror)
    if isinstance(cluster, LocalCluster) and not cluster.may_hold_runs():
        raise BadInputError(
            f"{cluster.folder} holds no runs; give the run's state=, mirror= or coordinator="
        )
    view = ask(cluster, lambda found: found.inspect(run_id))
    if isinstance(cluster, LocalCluster) and mirror is not None and is_active(view):
        # A run that was restored goes on by itself, so no `resume` gives it its workers.
        cluster.reserve(view.job.workers)
    return Run(RunLink(cluster, view.id, view.unique_id), view.name, listeners, progress)


def runs(
    *,
    coordinator: str | HostedCluster | None = None,
    credentials: StrPath | None = None,
    state: StrPath | None = None,
    mirror: StrPath | None = None,
) -> list[Run]:
    """Every run of a cluster, of a state folder or of a mirror, from old to new."""
    cluster = _with_runs(coordinator, state, credentials, mirror)
    if isinstance(cluster, LocalCluster) and not cluster.may_hold_runs():
        return []
    views = ask(cluster, lambda found: list(found.runs()))
    return [Run(RunLink(cluster, view.id, view.unique_id), view.name) for view in views]
