"""Inspects, watches and fetches one run, and makes sure that it is still the same run."""

import contextlib
import dataclasses
import time
from collections.abc import Generator

from lockstep._clusters.choice import Cluster, ask
from lockstep._errors import LockstepError, UnavailableError
from lockstep._model import Model, read_model
from lockstep._proto import client_pb2
from lockstep._rpc.coordinator import TICK_SECONDS
from lockstep._rpc.states import has_ended
from lockstep._system.programs import scratch_folder


@dataclasses.dataclass(frozen=True)
class RunLink:
    """Each method raises if the id has come to mean another run.

    That happens when a coordinator is restored from a backup and hands out the same ids again.
    """

    cluster: Cluster
    id: str
    unique_id: int
    # For each output, NumPy's name for the type in which the user gave its labels, if it is known.
    label_types: tuple[str | None, ...] = ()

    def inspect(self) -> client_pb2.Run:
        return self._checked(ask(self.cluster, lambda coordinator: coordinator.inspect(self.id)))

    def fetch(self, epoch: int | None = None, checkpoint: bool = False) -> Model:
        self.inspect()
        with scratch_folder() as folder:
            path = folder / "model.safetensors"
            ask(
                self.cluster,
                lambda found: found.run_program(
                    "fetch", self.id, epoch=epoch, checkpoint=checkpoint, output=path
                ),
            )
            return read_model(path, self.label_types)

    def watch(self) -> Generator[client_pb2.Run, None, None]:
        """Yields the run at each change and each tick, until it ends.

        A history holds the epochs that were not yielded before. While no coordinator answers,
        the run is shown as waiting for one.
        """
        view = client_pb2.Run(id=self.id)
        epochs_seen = 0
        while True:
            try:
                with contextlib.closing(self.cluster.coordinator().watch(self.id)) as stream:
                    for changes in stream:
                        if changes:
                            view = self._checked(changes[-1])
                        # A new stream starts with the whole history, and a recovery repeats some.
                        reports = {r.epoch: r for change in changes for r in change.history}
                        fresh = [reports[n] for n in sorted(reports) if n > epochs_seen]
                        epochs_seen = fresh[-1].epoch if fresh else epochs_seen
                        shown = client_pb2.Run()
                        shown.CopyFrom(view)
                        shown.ClearField("history")
                        shown.history.extend(fresh)
                        yield shown
                        if has_ended(view):
                            return
            except UnavailableError:
                view.state = client_pb2.RUN_STATE_WAITING
                view.reason = f"lost the coordinator ({self.cluster.naming}); waiting for it"
                view.ClearField("history")
                view.ClearField("checkpoints")
                yield view
                time.sleep(TICK_SECONDS)

    def _checked(self, view: client_pb2.Run) -> client_pb2.Run:
        if view.unique_id != self.unique_id:
            raise LockstepError(
                f"the coordinator's {self.id} is now another run; was its state restored from a "
                "backup, or removed? Call fit again"
            )
        return view
