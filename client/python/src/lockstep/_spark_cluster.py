"""A lockstep cluster inside a Spark application."""

import contextlib
import json
import sys
import time
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from lockstep._coordinator import Coordinator
from lockstep._driver_coordinator import DriverCoordinator
from lockstep._errors import BadInputError, LockstepError, UnavailableError
from lockstep._paths import StrPath, absolute, local
from lockstep._programs import run_program, scratch_folder
from lockstep._spark_tasks import WorkerTasks

_open_clusters: list["SparkCluster"] = []


class SparkCluster:
    """What `on_spark` gives. `address` and `credentials` also let other programs reach it."""

    def __init__(
        self, context: Any, address: str, credentials: Path, workers: int, flags: list[str]
    ) -> None:
        self.address = address
        self.credentials = credentials / "client"
        self.naming = "coordinator=cluster"
        self._coordinator: Coordinator | None = Coordinator(address, self.credentials)
        flags = [f"--coordinator={address}", *flags]
        self._start_tasks = partial(WorkerTasks, context, workers, flags, credentials / "worker")
        self._tasks = self._start_tasks()

    def __repr__(self) -> str:
        return f"<lockstep.SparkCluster at {self.address}>"

    def coordinator(self) -> Coordinator:
        """For the package's own use."""
        if self._coordinator is None:
            raise LockstepError(
                "the cluster has ended with its `with` block; take a run's result() inside the "
                "block, or give on_spark a state= folder that keeps the runs"
            )
        return self._coordinator

    def workers(self) -> list[str]:
        """The names of those that are attached."""
        listed = json.loads(self.coordinator().run_program("workers", json=True))["workers"]
        return [worker["name"] for worker in listed]

    @contextlib.contextmanager
    def without_workers(self) -> Iterator[None]:
        """Gives Spark its task slots back. Runs wait, and then go on from their last checkpoint."""
        self.coordinator()
        self._tasks.stop()
        try:
            yield
        finally:
            self._tasks = self._start_tasks()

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
) -> Iterator[SparkCluster]:
    """Starts a coordinator on the driver and a worker in each of some tasks, for one block.

    Within the block, `fit`, `attach` and `runs` use this cluster unless they are given another.

    Args:
        spark: A SparkSession.
        workers: Each takes one task slot, and computes on `spark.task.cpus` threads.
        state: A folder on the driver that keeps the runs. By default they end with the block.
        data_roots: The folders and bucket prefixes that the workers may read.
        timeout: The seconds to wait for all the workers.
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

    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(scratch_folder())
        keys = folder / "keys"
        run_program("init-cluster", keys, host=host)
        own = [f"--credentials={keys}", "--max-upload=1024TiB"]
        kept = folder / "state" if state is None else local(state)
        coordinator = DriverCoordinator(kept, _bracketed(bound), own)
        stack.callback(coordinator.stop)
        coordinator.wait_until_ready()
        address = f"{_bracketed(host)}:{coordinator.port}"
        cluster = SparkCluster(context, address, keys, workers, flags)
        _open_clusters.append(cluster)
        try:
            cluster._wait_for_workers(workers, timeout)
            yield cluster
        finally:
            _open_clusters.remove(cluster)
            cluster._coordinator = None
            # While the workers are still there to hand their state over.
            coordinator.stop()
            cluster._tasks.stop()
