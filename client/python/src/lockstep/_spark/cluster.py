"""Defines `on_spark`, which runs a coordinator on Spark's driver and workers in its tasks."""

import contextlib
import sys
from collections.abc import Iterator, Sequence
from typing import Any

from lockstep._clusters.hosted import (
    EVERYWHERE,
    HostedCluster,
    Platform,
    Request,
    hosting,
    say_that_workers_hold,
    without_workers_of,
)
from lockstep._clusters.port_range import Ports
from lockstep._errors import BadInputError
from lockstep._spark.files import has_hadoop
from lockstep._spark.memory import memory_budget
from lockstep._spark.tasks import TaskSetup, WorkerTasks
from lockstep._system.paths import StrPath

_WORKER_NEEDS = "a task slot"


class SparkCluster(HostedCluster):
    """What `on_spark` gives. `address` and `credentials` also let other programs reach it."""

    _platform = Platform(
        name="spark",
        call="on_spark(spark, ",
        memory_settings="spark.executor.memoryOverhead or on_spark's max_memory=",
        growing="give Spark more executors",
    )


def with_free_slots() -> contextlib.AbstractContextManager[None]:
    return without_workers_of(SparkCluster)


def spark_hosting(
    spark: Any, request: Request, max_memory: int | str | None, use_gpu: bool
) -> contextlib.AbstractContextManager[SparkCluster]:
    """The cluster of `on_spark`, before it has workers or is the default."""
    if not has_hadoop(spark):
        raise BadInputError(
            "on_spark takes a SparkSession that runs on its driver, so none of Spark Connect"
        )
    context = spark.sparkContext
    settings = context.getConf()
    host = settings.get("spark.driver.host").strip("[]")
    bound = settings.get("spark.driver.bindAddress", host).strip("[]")
    task = TaskSetup(
        threads=int(settings.get("spark.task.cpus", "1")),
        memory=memory_budget(settings, request.workers, max_memory),
        use_gpu=use_gpu,
    )
    return hosting(
        SparkCluster,
        request,
        host,
        bound,
        lambda setup: WorkerTasks(context, request.workers, setup, task),
    )


def start_workers(
    spark: Any, cluster: HostedCluster, count: int, timeout: float, use_gpu: bool
) -> None:
    """Returns once all have attached."""
    cluster._start_workers(count, timeout, _WORKER_NEEDS)
    has_gpus = spark.sparkContext.getConf().contains("spark.task.resource.gpu.amount")
    if use_gpu and has_gpus and any("cuda:" not in w["device"] for w in cluster._attached()):
        print(
            "lockstep: Spark gives the workers GPUs, but they compute on the CPU; install a build "
            "with CUDA on the executors, or pass use_gpu=False to be rid of this notice",
            file=sys.stderr,
        )


@contextlib.contextmanager
def on_spark(
    spark: Any,
    workers: int,
    *,
    state: StrPath | None = None,
    mirror: StrPath | None = None,
    data_roots: Sequence[StrPath] = EVERYWHERE,
    ports: Ports | None = None,
    use_gpu: bool = True,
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
        mirror: A folder or a URL to which the runs are copied. A block with the same mirror and
            an empty state goes on with them, on any driver.
        data_roots: The folders and bucket prefixes that the workers may read.
        ports: The first and the last port on which the coordinator and the workers may listen,
            or a range. By default any.
        use_gpu: Whether a worker computes on the GPU that Spark has assigned to its task, if any.
        timeout: The seconds to wait for all the workers.
        max_memory: For each worker, such as "4GiB". By default its share of an executor's.
    """
    request = Request(workers, state, mirror, data_roots, ports)
    with spark_hosting(spark, request, max_memory, use_gpu) as cluster, cluster._as_default():
        start_workers(spark, cluster, workers, timeout, use_gpu)
        if _fill_every_slot(spark.sparkContext, workers):
            say_that_workers_hold("every task slot of Spark")
        yield cluster


def _fill_every_slot(context: Any, workers: int) -> bool:
    settings = context.getConf()
    # The default parallelism is the number of cores, unless it has been set.
    if settings.contains("spark.default.parallelism"):
        return False
    return bool(context.defaultParallelism // int(settings.get("spark.task.cpus", "1")) <= workers)
