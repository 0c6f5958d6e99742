"""Honours ModelCheckpoint: writes Keras's files from the checkpoints that a run stores."""

import dataclasses
import math
import os
import string
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from lockstep._epoch import Epoch
from lockstep._errors import LockstepError, LockstepWarning
from lockstep._job import MOST_CHECKPOINTS
from lockstep._keras.described import refuse
from lockstep._keras.translate.metrics import LogNames
from lockstep._keras.translate.options import Choice, Options
from lockstep._model import Model
from lockstep._proto import client_pb2, job_pb2
from lockstep._rpc.states import has_ended
from lockstep._system.paths import is_url, replacing
from lockstep._watching.link import RunLink


@dataclasses.dataclass(frozen=True)
class CheckpointRequest:
    """What one ModelCheckpoint callback asks for."""

    folder: Path
    pattern: str
    weights_only: bool
    # From the names in Keras's logs to lockstep's.
    names: Mapping[str, str]
    # These are set under save_best_only.
    best_by: Mapping[str, str] | None
    threshold: float | None
    # A ReduceLROnPlateau that comes earlier among the callbacks, so that the files show its cuts.
    plateau: Choice | None = None

    def path(self, epoch: Epoch) -> Path:
        logs = {n: epoch.metrics[own] for n, own in self.names.items() if own in epoch.metrics}
        name = self.pattern.format(epoch=epoch.number, learning_rate=epoch.learning_rate, **logs)
        return self.folder / name

    def has_placeholders(self) -> bool:
        return any(field is not None for _, field, _, _ in string.Formatter().parse(self.pattern))


def checkpoint_request(
    callback: Any, options: Options, metrics: LogNames, validates: bool
) -> CheckpointRequest:
    pattern = options.take("filepath")
    if is_url(pattern):
        refuse(options.place, f"filepath={pattern!r} is not supported; give a local path")
    best_by = metrics.monitor(options) if options.take("save_best_only") else None
    if best_by and best_by["monitor"].startswith("val_") and not validates:
        refuse(options.place, "monitors validation, so give fit validation= or validation_split=")
    options.ignore("monitor", "mode")
    request = CheckpointRequest(
        folder=Path(os.getcwd()),
        pattern=pattern,
        weights_only=options.take("save_weights_only"),
        names=metrics.names,
        best_by=best_by,
        # Keras starts `best` at initial_value_threshold.
        threshold=None if callback.best is None else float(callback.best),
    )
    computed = [own for own in metrics.names.values() if validates or not own.startswith("val_")]
    try:
        request.path(Epoch(1, dict.fromkeys(computed, 0.5), 1, 0.5, 0.0))
    except (LookupError, ValueError) as error:
        known = [name for name, own in metrics.names.items() if own in computed]
        refuse(
            options.place,
            f"cannot fill in filepath={pattern!r} ({error}); the placeholders are epoch, "
            + ", ".join(known),
        )
    return request


def needs_every_epoch(requests: Sequence[CheckpointRequest]) -> bool:
    """Whether keeping the newest checkpoints and one best could drop one that is still needed."""
    monitors = {tuple(request.best_by.values()) for request in requests if request.best_by}
    return len(monitors) > 1 or any(request.has_placeholders() for request in requests)


def checkpoint_keys(
    requests: Sequence[CheckpointRequest], given: Mapping[str, Any], epochs: int
) -> dict[str, Any]:
    """The job's `checkpoint`: what the user gave, and what the files need."""
    keys: dict[str, Any] = {"every_epochs": 1}
    if best_by := next((request.best_by for request in requests if request.best_by), None):
        keys["keep_best"] = best_by
    if clash := [key for key in keys if given.get(key, keys[key]) != keys[key]]:
        refuse(f"checkpoint.{clash[0]}", "is set by the ModelCheckpoint callback; keep one")
    if needs_every_epoch(requests):
        usual = job_pb2.CheckpointOptions().keep
        keys["keep"] = min(max(given.get("keep") or 0, epochs + usual), MOST_CHECKPOINTS)
    return {**given, **keys}


# Makes a Keras model of a checkpoint and a learning rate.
ToKeras = Callable[[Model, float], Any]


class _Plateau:
    """ReduceLROnPlateau's rule. The history shows a cut only in the next epoch."""

    def __init__(self, keys: Mapping[str, Any]) -> None:
        self._keys = keys
        self._best = -math.inf
        self._waited = self._cooling = 0

    def rate_after(self, epoch: Epoch) -> float:
        keys, rate = self._keys, epoch.learning_rate
        value = epoch.metrics[keys["monitor"]] * (1 if keys["mode"] == "max" else -1)
        if self._cooling > 0:
            self._cooling, self._waited = self._cooling - 1, 0
        if value > self._best + keys["min_delta"]:
            self._best, self._waited = value, 0
        elif self._cooling == 0:
            self._waited += 1
            if self._waited >= keys["patience"] and rate > keys["min_lr"]:
                self._cooling, self._waited = keys["cooldown"], 0
                return float(max(rate * keys["factor"], keys["min_lr"]))
        return rate


class CheckpointWriter:
    """A listener that writes one callback's files, each once its checkpoint is stored."""

    def __init__(self, request: CheckpointRequest, to_keras: ToKeras) -> None:
        self._request = request
        self._to_keras = to_keras
        self._best = request.threshold
        # A later epoch replaces one that was due to the same file.
        self._due: dict[Path, tuple[Epoch, float]] = {}
        self._plateau = None if request.plateau is None else _Plateau(*request.plateau.values())

    def on_change(self, link: RunLink, view: client_pb2.Run, epochs: Sequence[Epoch]) -> None:
        for epoch in epochs:
            rate = self._plateau.rate_after(epoch) if self._plateau else epoch.learning_rate
            if self._is_wanted(epoch):
                self._due[self._request.path(epoch)] = epoch, rate
        stored = [checkpoint.state.outcome.steps for checkpoint in view.checkpoints]
        for path, (epoch, rate) in list(self._due.items()):
            if epoch.steps in stored:
                try:
                    self._write(link.fetch(epoch.number, checkpoint=True), rate, path)
                except LockstepError as error:
                    # The checkpoint may just have been dropped: the next view will tell.
                    if has_ended(view):
                        self._give_up(path, str(error))
            elif has_ended(view) or max(stored, default=0) > epoch.steps:
                self._give_up(path, "its checkpoint was lost in a failure, or dropped too soon")

    def _is_wanted(self, epoch: Epoch) -> bool:
        if (best_by := self._request.best_by) is None:
            return True
        value, sign = epoch.metrics[best_by["monitor"]], 1 if best_by["mode"] == "max" else -1
        if self._best is not None and not sign * value > sign * self._best:
            return False
        self._best = value
        return True

    def _write(self, checkpoint: Model, rate: float, path: Path) -> None:
        network = self._to_keras(checkpoint, rate)
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as partial:
            (network.save_weights if self._request.weights_only else network.save)(str(partial))
        del self._due[path]

    def _give_up(self, path: Path, cause: str) -> None:
        epoch, _ = self._due.pop(path)
        warnings.warn(
            f"ModelCheckpoint did not write {path} for epoch {epoch.number}: {cause}",
            LockstepWarning,
            stacklevel=1,
        )
