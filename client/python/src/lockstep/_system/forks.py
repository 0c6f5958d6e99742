"""Keeps the package working in a process that forks, as `multiprocessing` does.

A forked child has none of its parent's other threads. But it does have the locks that they held,
and a copy of every pipe.
"""

import os
import subprocess
import threading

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
