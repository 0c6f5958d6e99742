"""Defines `on_spark`, which runs a coordinator on Spark's driver and workers in its tasks."""

import contextlib
import json
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from lockstep._errors import BadInputError, LockstepError, UnavailableError
from lockstep._rpc.coordinator import Coordinator
from lockstep._spark.driver_coordinator import DriverCoordinator
from lockstep._spark.memory import memory_budget
from lockstep._spark.state import SparkState, worth_keeping
from lockstep._spark.tasks import WorkerTasks
from lockstep._system.paths import StrPath, absolute
from lockstep._system.programs import run_program, scratch_folder

_open_clusters: list["SparkCluster"] = []


class SparkCluster:
    """What `on_spark` gives. `address` and `credentials` also let other programs reach it."""

    def __init__(
        self,
        address: str,
        credentials: Path,
        state: SparkState,
        start_tasks: Callable[[], WorkerTasks],
    ) -> None:
        self.address = address
        self.credentials = credentials
        self.naming = "coordinator=cluster"
        self._state = state
        self._coordinator: Coordinator | None = Coordinator(address, credentials)
        self._process_id = os.getpid()
        self._lock = threading.Lock()
        # How many callers are within `without_workers`.
        self._freeing = 0
        self._start_tasks = start_tasks
        self._tasks = start_tasks()

    def __repr__(self) -> str:
        return f"<lockstep.SparkCluster at {self.address}>"

    def coordinator(self) -> Coordinator:
        """Only for the package's own use. Raises once the `with` block has ended."""
        if self._coordinator is None:
            advice = (
                f"give on_spark state={str(self._state.path)!r} to go on with its runs"
                if self._state.is_kept
                else "take a run's result() inside the block, or give on_spark a state= folder "
                "that keeps the runs"
            )
            raise LockstepError(f"the cluster has ended with its `with` block; {advice}")
        return self._coordinator

    def workers(self) -> list[str]:
        """The names of the workers that are attached."""
        listed = json.loads(self.coordinator().run_program("workers", json=True))["workers"]
        return [worker["name"] for worker in listed]

    @contextlib.contextmanager
    def without_workers(self) -> Iterator[None]:
        """Gives Spark its task slots back. Runs wait, and then go on from their last checkpoint."""
        self.coordinator()
        if os.getpid() != self._process_id:
            raise LockstepError(
                "a forked child cannot give Spark work, since it shares its parent's connection; "
                "write the DataFrame in the parent, and give the child its path"
            )
        try:
            with self._lock:
                self._freeing += 1
                self._tasks.stop()
            yield
        finally:
            with self._lock:
                self._freeing -= 1
                if self._freeing == 0 and self._coordinator is not None:
                    self._tasks = self._start_tasks()

    def _end(self, daemon: DriverCoordinator, workers: int, error: BaseException | None) -> None:
        """Stops the coordinator and the workers. `error` is what ended the block, if any."""
        coordinator, self._coordinator = self.coordinator(), None
        runs = None
        try:
            with contextlib.suppress(LockstepError):
                runs = worth_keeping(list(coordinator.runs()), failed=error is not None)
            # The coordinator stops first, while the workers can still send it their state.
            daemon.stop()
            (self._state.discard if runs == [] else self._state.keep)()
        finally:
            if runs != []:
                advice = f"lockstep: {self._state.advice(runs, workers)}"
                print(advice, file=sys.stderr, flush=True)
                if error is not None:
                    error.add_note(advice)
            with self._lock:
                self._tasks.stop()

    def _wait_for_workers(self, count: int, timeout: float) -> None:
        start = time.monotonic()
        notice = start + 30
        while (attached := len(self.workers())) < count:
            if self._tasks.error is not None:
                raise LockstepError(self._tasks.error)
            waiting = f"{attached} of {count} workers have attached, and each needs a task slot"
            if time.monotonic() > start + timeout:
                raise UnavailableError(
                    f"{waiting}; ask for fewer, give Spark more executors, or see in their logs "
                    f"whether they reach {self.address}"
                )
            if time.monotonic() > notice:
                print(f"lockstep: {waiting}", file=sys.stderr)
                notice += 60
            time.sleep(0.3)


def innermost_spark_cluster() -> SparkCluster | None:
    return _open_clusters[-1] if _open_clusters else None


@contextlib.contextmanager
def with_free_slots() -> Iterator[None]:
    """Stops the workers for a while. Spark work would wait for ever if they held every slot."""
    with contextlib.ExitStack() as stack:
        for cluster in list(_open_clusters):
            stack.enter_context(cluster.without_workers())
        yield


def _bracketed(host: str) -> str:
    return f"[{host}]" if ":" in host else host


@contextlib.contextmanager
def on_spark(
    spark: Any,
    workers: int,
    *,
    state: StrPath | None = None,
    data_roots: Sequence[StrPath] = ("/", "s3://"),
    timeout: float = 600,
    max_memory: int | str | None = None,
) -> Iterator[SparkCluster]:
    """Starts a coordinator on the driver and a worker in each of some tasks, for one block.

    Within the block, `fit`, `attach` and `runs` use this cluster unless they are given another.

    Args:
        spark: A SparkSession.
        workers: Each takes one task slot, and computes on `spark.task.cpus` threads.
        state: A folder on the driver that keeps the runs. By default a temporary one, which is
            kept and named if a run is unfinished or the block ends with an exception.
        data_roots: The folders and bucket prefixes that the workers may read.
        timeout: The seconds to wait for all the workers.
        max_memory: For each worker, such as "4GiB". By default its share of an executor's.
    """
    if not isinstance(workers, int) or workers < 1:
        raise BadInputError(f"workers: must be a whole number from 1, and is {workers!r}")
    if not hasattr(spark, "_jsparkSession"):
        raise BadInputError(
            "on_spark takes a SparkSession that runs on its driver, so none of Spark Connect"
        )
    context = spark.sparkContext
    settings = context.getConf()
    host = settings.get("spark.driver.host").strip("[]")
    bound = settings.get("spark.driver.bindAddress", host).strip("[]")
    roots = [data_roots] if isinstance(data_roots, str | Path) else data_roots
    flags = [f"--threads={settings.get('spark.task.cpus', '1')}"]
    flags += [f"--data-root={absolute(root)}" for root in roots]
    memory = memory_budget(settings, workers, max_memory)

    with scratch_folder() as folder:
        keys = folder / "keys"
        run_program("init-cluster", keys, host=host)
        kept = SparkState(state)
        own = [f"--credentials={keys}", "--max-upload=1024TiB"]
        daemon = DriverCoordinator(kept.path, _bracketed(bound), own)
        try:
            daemon.wait_until_ready()
            address = f"{_bracketed(host)}:{daemon.port}"
            flags.append(f"--coordinator={address}")
            start_tasks = partial(WorkerTasks, context, workers, flags, keys / "worker", memory)
            cluster = SparkCluster(address, keys / "client", kept, start_tasks)
        except BaseException:
            daemon.stop()
            kept.discard()
            raise
        _open_clusters.append(cluster)
        error = None
        try:
            cluster._wait_for_workers(workers, timeout)
            yield cluster
        except BaseException as raised:
            error = raised
            raise
        finally:
            _open_clusters.remove(cluster)
            # A forked child that exits leaves the block too.
            if os.getpid() == cluster._process_id:
                cluster._end(daemon, workers, error)
