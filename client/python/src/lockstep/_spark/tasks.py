"""Runs each lockstep-worker inside a Spark task, so that Spark places it and restarts it."""

import dataclasses
import re
import sys
import threading
import uuid
from typing import Any

from lockstep._clusters.worker_process import WorkerSetup, run_worker
from lockstep._errors import BadInputError
from lockstep._spark.memory import MemoryBudget


@dataclasses.dataclass(frozen=True)
class TaskSetup:
    """What a worker takes of its executor."""

    threads: int
    memory: MemoryBudget | None
    use_gpu: bool


def _work(setup: WorkerSetup, task: TaskSetup, name: str) -> None:
    """Runs in a task."""
    from pyspark import TaskContext

    flags = [f"--name={name}", f"--threads={task.threads}"]
    if task.memory is not None:
        flags.append(f"--max-memory={task.memory.of_one_worker()}")
    assigned = TaskContext.get().resources().get("gpu")
    gpu = assigned.addresses[0] if task.use_gpu and assigned and assigned.addresses else None
    if gpu is None:
        return run_worker(setup, flags)
    try:
        # A discovery script gives either a place among the visible GPUs, or a GPU's UUID.
        if gpu.isdecimal():
            run_worker(setup, [*flags, f"--device=cuda:{gpu}"])
        else:
            run_worker(setup, flags, only_gpu=gpu)
    except BadInputError as error:
        # Spark assigns GPUs to all tasks alike, so nobody has asked for one here.
        if "built without CUDA" not in str(error):
            raise
        run_worker(setup, flags)


class WorkerTasks:
    """Each worker has a Spark job of its own, so that losing one ends no other."""

    def __init__(self, context: Any, count: int, setup: WorkerSetup, task: TaskSetup) -> None:
        from pyspark import InheritableThread

        self.error: str | None = None
        self._context = context
        self._group = f"lockstep-{uuid.uuid4().hex}"
        self._stopping = threading.Event()
        self._threads = [
            InheritableThread(self._keep_running, args=(setup, task, f"spark-{i}"), daemon=True)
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

    def _keep_running(self, setup: WorkerSetup, task: TaskSetup, name: str) -> None:
        self._context.setJobGroup(self._group, "A lockstep worker", interruptOnCancel=True)
        while not self._stopping.is_set() and self._is_connected():
            try:
                self._context.parallelize([0], 1).foreach(lambda _: _work(setup, task, name))
            except Exception as error:
                # Spark has given up after its own tries, or the job was cancelled.
                if not self._stopping.is_set():
                    self._report(error)
            self._stopping.wait(1)
