"""Runs each lockstep-worker inside a Spark task, so that Spark places it and restarts it."""

import os
import re
import subprocess
import sys
import tempfile
import threading
import uuid
from pathlib import Path
from typing import Any

from lockstep._spark.memory import MemoryBudget
from lockstep._system.programs import failure, find_program


def run_worker(
    flags: list[str], credentials: dict[str, bytes], memory: MemoryBudget | None
) -> None:
    """Runs in a task. The worker ends with the task's process, however that ends."""
    with tempfile.TemporaryDirectory(prefix="lockstep-keys-") as folder:
        for name, content in credentials.items():
            Path(folder, name).touch(0o600)
            Path(folder, name).write_bytes(content)
        own = [f"--credentials={folder}", f"--parent={os.getpid()}"]
        if memory is not None:
            own.append(f"--max-memory={memory.of_one_worker()}")
        worker = subprocess.Popen(
            [find_program("lockstep-worker"), *flags, *own],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            errors="replace",
        )
        assert worker.stderr is not None
        # The worker has read its credentials by the time it logs anything. They are removed at
        # once, because a task that is killed could not remove them later.
        last = worker.stderr.readline()
    sys.stderr.write(last)
    for last in worker.stderr:
        sys.stderr.write(last)
    if worker.wait() != 0:
        raise failure(worker.returncode, last)


class WorkerTasks:
    """Each worker has a Spark job of its own, so that losing one ends no other."""

    def __init__(
        self,
        context: Any,
        count: int,
        flags: list[str],
        credentials: Path,
        memory: MemoryBudget | None,
    ) -> None:
        from pyspark import InheritableThread

        self.error: str | None = None
        self._context = context
        self._memory = memory
        self._group = f"lockstep-{uuid.uuid4().hex}"
        self._stopping = threading.Event()
        files = {path.name: path.read_bytes() for path in credentials.iterdir()}
        self._threads = [
            InheritableThread(
                self._keep_running, args=([*flags, f"--name=spark-{i}"], files), daemon=True
            )
            for i in range(1, count + 1)
        ]
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        self._stopping.set()
        for thread in self._threads:
            # A job may be submitted just after its group was cancelled.
            while thread.is_alive():
                if self._is_connected():
                    self._context.cancelJobGroup(self._group)
                thread.join(0.2)

    def _is_connected(self) -> bool:
        return self._context._jsc is not None

    def _report(self, error: Exception) -> None:
        # The task's exception reaches the driver only as a traceback within Spark's message.
        raised = re.search(r"^([\w.]*Error): (.*)", str(error), re.MULTILINE)
        kind, cause = raised.groups() if raised else ("", str(error).strip().partition("\n")[0])
        message = f"a worker's task failed: {cause}"
        if kind == "ModuleNotFoundError" and "lockstep" in cause:
            message += "; install this package on every executor"
        if message != self.error:
            print(f"lockstep: {message}", file=sys.stderr)
        self.error = message

    def _keep_running(self, flags: list[str], files: dict[str, bytes]) -> None:
        self._context.setJobGroup(self._group, "A lockstep worker", interruptOnCancel=True)
        # Spark pickles whatever the task refers to, and `self` cannot be pickled.
        memory = self._memory
        while not self._stopping.is_set() and self._is_connected():
            try:
                self._context.parallelize([0], 1).foreach(
                    lambda _: run_worker(flags, files, memory)
                )
            except Exception as error:
                # Spark has given up after its own tries, or the job was cancelled.
                if not self._stopping.is_set():
                    self._report(error)
            self._stopping.wait(1)
