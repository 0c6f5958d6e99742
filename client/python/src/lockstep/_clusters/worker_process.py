"""Runs lockstep-worker as the child of a Spark task or a Ray actor."""

import contextlib
import dataclasses
import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from lockstep._clusters.port_range import address_of, free_ports, interface_towards, is_taken
from lockstep._errors import LockstepError
from lockstep._system.programs import failure, find_program

# The worker that this one replaces may still have its port: Spark ends a cancelled task after 2 s.
_PORT_SECONDS = 4


@dataclasses.dataclass(frozen=True)
class WorkerSetup:
    """What all the workers of a cluster have in common. The driver sends it to each."""

    coordinator_host: str
    coordinator_port: int
    flags: list[str]
    # The contents of the files of their credentials, by name.
    credentials: dict[str, bytes] = dataclasses.field(repr=False)
    ports: range | None


def run_worker(setup: WorkerSetup, flags: Sequence[str], only_gpu: str | None = None) -> None:
    """Returns when the worker ends. It ends with the calling thread, however that does.

    `flags` are its own. `only_gpu` is the GPU to use, as CUDA_VISIBLE_DEVICES would name it.
    """
    coordinator = (setup.coordinator_host, setup.coordinator_port)
    flags = [f"--coordinator={address_of(*coordinator)}", *setup.flags, *flags]
    environment = dict(os.environ)
    if only_gpu is not None:
        environment["CUDA_VISIBLE_DEVICES"] = only_gpu
        flags.append("--device=cuda:0")
    if setup.ports is None:
        return _run(flags, setup.credentials, environment)
    host = interface_towards(*coordinator)
    with contextlib.closing(free_ports(host, setup.ports, _PORT_SECONDS)) as ports:
        for port in ports:
            try:
                listen = f"--listen={address_of(host, port)}"
                return _run([*flags, listen], setup.credentials, environment)
            except LockstepError:
                if not is_taken(host, port):
                    raise


def _run(
    flags: Sequence[str], credentials: Mapping[str, bytes], environment: Mapping[str, str]
) -> None:
    with tempfile.TemporaryDirectory(prefix="lockstep-keys-") as folder:
        for name, content in credentials.items():
            Path(folder, name).touch(0o600)
            Path(folder, name).write_bytes(content)
        own = [f"--credentials={folder}", f"--parent={os.getpid()}"]
        worker = subprocess.Popen(
            [find_program("lockstep-worker"), *flags, *own],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            env=environment,
            errors="replace",
        )
        assert worker.stderr is not None
        # The worker has read its credentials by the time it logs anything. They are removed at
        # once, because a task that is killed could not remove them later.
        last = worker.stderr.readline()
    sys.stderr.write(last)
    with worker:
        for last in worker.stderr:
            sys.stderr.write(last)
    if worker.returncode != 0:
        raise failure(worker.returncode, last)
