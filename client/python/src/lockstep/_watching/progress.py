"""Shows how a run is getting on: a bar in terminals and notebooks, and plain lines elsewhere."""

import sys
import time
import warnings
from collections.abc import Iterable
from typing import Any

from lockstep._proto import client_pb2, model_pb2
from lockstep._rpc.states import is_active, state_of
from lockstep._system.forks import is_forked_child, lock_for_forks
from lockstep._system.programs import without_scratch_paths

# Every run waits for a moment at its start, which is not worth a line.
_PATIENCE_SECONDS = 2.0
# A child that was forked in the middle of a write would find stderr's own lock taken.
_writing = lock_for_forks()


def _metrics_text(metrics: Iterable[model_pb2.MetricValue]) -> str:
    return ", ".join(f"{metric.name} {metric.value:.4g}" for metric in metrics)


def _about_metrics(view: client_pb2.Run) -> list[str]:
    names = [each.name for each in view.metrics if each.name in ("precision", "recall", "f1")]
    if not names or not view.positive_class:
        return []
    return [f"the positive class, for {' and '.join(names)}, is {view.positive_class!r}"]


def _new_bar(view: client_pb2.Run) -> Any:
    with warnings.catch_warnings():
        # Without ipywidgets a notebook gets the bar as text, which needs no warning.
        warnings.simplefilter("ignore")
        from tqdm.auto import tqdm
    return tqdm(desc=view.id, initial=view.steps, unit="step", dynamic_ncols=True)


class Progress:
    """Without `shown` it leaves out the epochs, but still prints notes, incidents and waits."""

    def __init__(self, shown: bool) -> None:
        self._shown = shown
        has_screen = sys.stderr.isatty() or "ipykernel" in sys.modules
        # A forked child may find tqdm's lock taken, and would draw over its parent's bar.
        self._as_bar = shown and has_screen and not is_forked_child()
        self._bar: Any = None
        self._said: set[str] = set()
        self._obstacle = ""
        self._blocked_since: float | None = None

    def show(self, view: client_pb2.Run) -> None:
        with _writing:
            self._show(view)

    def close(self) -> None:
        if self._bar is not None:
            with _writing:
                self._bar.close()

    def _show(self, view: client_pb2.Run) -> None:
        incidents = (incident.text for incident in view.incidents)
        for text in (*view.notes, *_about_metrics(view), *incidents):
            if text not in self._said:
                self._said.add(text)
                self._say(f"{view.id}: {without_scratch_paths(text)}")
        self._show_obstacle(view)
        if self._as_bar:
            self._draw(view)
        elif self._shown:
            for epoch in view.history:
                done = f"epoch {epoch.epoch}/{view.target_epochs}"
                self._say(f"{view.id}: {done}: {_metrics_text(epoch.metrics)}")

    def _show_obstacle(self, view: client_pb2.Run) -> None:
        if state_of(view) == "running" or not is_active(view):
            self._obstacle, self._blocked_since = "", None
            return
        obstacle = f"{view.id} is {state_of(view)}: {view.reason}".removesuffix(": ")
        if self._blocked_since is None:
            self._blocked_since = time.monotonic()
        waited = time.monotonic() - self._blocked_since
        if waited > _PATIENCE_SECONDS and obstacle != self._obstacle:
            self._obstacle = obstacle
            self._say(obstacle)

    def _draw(self, view: client_pb2.Run) -> None:
        total = view.target_epochs * view.steps_per_epoch
        if total == 0:
            return
        if self._bar is None:
            self._bar = _new_bar(view)
        self._bar.total = view.steps if view.outcome.stopped_early else total
        epoch = min(view.epochs + is_active(view), view.target_epochs)
        self._bar.set_description(f"{view.id} epoch {epoch}/{view.target_epochs}", refresh=False)
        self._bar.set_postfix_str(_metrics_text(view.metrics) or f"loss {view.loss:.4g}", False)
        self._bar.update(view.steps - self._bar.n)

    def _say(self, line: str) -> None:
        if self._bar is None:
            print(line, file=sys.stderr, flush=True)
        else:
            self._bar.write(line, file=sys.stderr)
