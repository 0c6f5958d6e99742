"""Calls the user's callbacks while a run trains, whether or not anyone waits for it."""

import abc
import contextlib
import inspect
import os
import threading
from collections.abc import Callable, Sequence
from typing import Any, Protocol

from lockstep._data.tables import as_list
from lockstep._epoch import Epoch, epoch_of
from lockstep._errors import BadInputError
from lockstep._proto import client_pb2
from lockstep._watching.link import RunLink

OnEpochEnd = Callable[[Epoch], object]


class Listener(Protocol):
    """Something that acts on a run's progress, on the observer's thread."""

    def on_change(self, link: RunLink, view: client_pb2.Run, epochs: Sequence[Epoch]) -> None:
        """Called for each change of the run. `epochs` has each epoch once, and in order."""


class RunCallback(abc.ABC):
    """One of lockstep's own callbacks, which `fit` takes with a job as well as a Keras model."""

    @abc.abstractmethod
    def listener(self) -> Listener:
        """Makes the listener for one run. `fit` calls this on its caller's thread.

        The run may yet be refused, so it should leave nothing behind.
        """


def split_callbacks(callbacks: Any) -> tuple[list[Listener], list[Any]]:
    """Returns the listeners of lockstep's own callbacks, and the other callbacks."""
    given = as_list(callbacks)
    listeners = [each.listener() for each in given if isinstance(each, RunCallback)]
    return listeners, [x for x in given if x is not None and not isinstance(x, RunCallback)]


class EpochCallback:
    """The listener that calls the user's `on_epoch_end`."""

    def __init__(self, callback: OnEpochEnd) -> None:
        try:
            # Some built-in functions have no signature to check.
            with contextlib.suppress(ValueError):
                inspect.signature(callback).bind(None)
        except TypeError:
            raise BadInputError(
                "on_epoch_end: must be a function of one argument, a lockstep.Epoch"
            ) from None
        self._callback = callback

    def on_change(self, link: RunLink, view: client_pb2.Run, epochs: Sequence[Epoch]) -> None:
        for epoch in epochs:
            self._callback(epoch)


class Observer:
    """Owns the thread of a run's listeners. One that raises is not called again.

    The listeners stay with the process that gave them, so in a forked child this does nothing.
    """

    def __init__(self, link: RunLink, listeners: Sequence[Listener]) -> None:
        self._link = link
        self._listeners = list(listeners)
        self._epochs_seen = 0
        self._errors: list[BaseException] = []
        self._changed = threading.Condition()
        self._thread: threading.Thread | None = None
        self._wanted = False
        self._process_id = os.getpid()

    def follow(self) -> None:
        """Follows the run to its next end, even if the thread has just seen an earlier one."""
        if self._is_inherited():
            return
        with self._changed:
            self._wanted = bool(self._listeners)
            if self._wanted and self._thread is None:
                self._thread = threading.Thread(target=self._work, name=self._link.id, daemon=True)
                self._thread.start()

    def wait(self, seconds: float) -> bool:
        """Returns whether the listeners have been told of the run's end."""
        if self._is_inherited():
            return True
        with self._changed:
            # A callback that asks for the run's result cannot wait for itself.
            done = (None, threading.current_thread())
            return self._changed.wait_for(lambda: self._thread in done, seconds)

    def raise_error(self) -> None:
        """Raises, once, what a listener raised."""
        if self._errors and not self._is_inherited():
            raise self._errors.pop(0)

    def _is_inherited(self) -> bool:
        return os.getpid() != self._process_id

    def _work(self) -> None:
        while True:
            with self._changed:
                if not self._wanted:
                    self._thread = None
                    self._changed.notify_all()
                    return
                self._wanted = False
            try:
                for view in self._link.watch():
                    self._tell(view)
            except Exception as error:
                self._errors.append(error)

    def _tell(self, view: client_pb2.Run) -> None:
        epochs = [epoch_of(each) for each in view.history if each.epoch > self._epochs_seen]
        self._epochs_seen = epochs[-1].number if epochs else self._epochs_seen
        for listener in list(self._listeners):
            try:
                listener.on_change(self._link, view, epochs)
            except BaseException as error:
                error.add_note(f"A callback of {view.id} raised this. The run goes on without it.")
                self._errors.append(error)
                self._listeners.remove(listener)
