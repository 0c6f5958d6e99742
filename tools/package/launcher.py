"""The wheel's three commands. Outside the package `lockstep`, which is slow to import."""

import os
import signal
import sys


def become(name: str) -> None:
    program = os.path.join(os.path.dirname(__file__), "lockstep", "_programs", "bin", name)
    # Python ignores these, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    # That is where `deltalake` would be installed.
    os.environ.setdefault("LOCKSTEP_PYTHON", sys.executable)
    os.execv(program, [program, *sys.argv[1:]])


def client() -> None:
    become("lockstep")


def coordinator() -> None:
    become("lockstep-coordinator")


def worker() -> None:
    become("lockstep-worker")
