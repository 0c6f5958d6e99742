"""Keeps the package working in a process that forks, as `multiprocessing` does.

A forked child has none of its parent's other threads. But it does have the locks that they held,
and a copy of every pipe.
"""

import os
import subprocess
import threading
import time

_first_process = os.getpid()


def is_forked_child() -> bool:
    return os.getpid() != _first_process


def disown(process: "subprocess.Popen[bytes]") -> None:
    """Has a forked child let go of its parent's process, without a signal or a wait."""
    for pipe in (process.stdin, process.stdout):
        if pipe is not None:
            pipe.close()
    # Popen does nothing more to a process that it believes to have ended.
    process.returncode = 0


def lock_for_forks() -> "threading.RLock":
    """Makes a lock that no child inherits locked. Forks wait for it, so hold it only briefly."""
    lock = threading.RLock()
    os.register_at_fork(
        before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release
    )
    return lock


# Held while a new pipe or socket has an end that no child may keep open.
no_fork = lock_for_forks()


class _NativeCalls:
    """Any number of threads may be within it. A fork waits for them, and holds back new ones.

    Otherwise a child could inherit one of the library's locks from a thread that it lacks.
    """

    def __init__(self) -> None:
        self._reset()
        os.register_at_fork(
            before=self._wait,
            after_in_parent=lambda: self._entry.release(),
            after_in_child=self._reset,
        )

    def __enter__(self) -> None:
        with self._entry:
            self._inside.add(threading.get_ident())

    def __exit__(self, *_: object) -> None:
        self._inside.discard(threading.get_ident())

    def _reset(self) -> None:
        self._entry = threading.RLock()
        self._inside: set[int] = set()

    def _wait(self) -> None:
        self._entry.acquire()
        while self._inside - {threading.get_ident()}:
            time.sleep(0.001)


native_calls = _NativeCalls()
