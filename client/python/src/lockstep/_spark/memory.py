"""Works out from Spark's settings how much memory a worker may use in an executor."""

import dataclasses
import os
import re
from typing import Any

from lockstep._system.sizes import bytes_of

_MIB = 1 << 20


@dataclasses.dataclass(frozen=True)
class MemoryBudget:
    """The memory that the workers in one executor share."""

    bytes: int
    workers: int
    task_cores: int
    # None if an executor has all the cores of its machine.
    executor_cores: int | None

    def of_one_worker(self) -> int:
        """One worker's share. Call it in the executor, since it may count that machine's cores."""
        slots = (self.executor_cores or os.cpu_count() or 1) // self.task_cores
        return self.bytes // max(min(slots, self.workers), 1)


def memory_budget(settings: Any, workers: int, max_memory: int | str | None) -> MemoryBudget | None:
    """None in local mode with no memory set, where a worker may take the machine's."""
    task_cores = int(settings.get("spark.task.cpus", "1"))
    if max_memory is not None:
        return MemoryBudget(bytes_of(str(max_memory), "max_memory"), 1, task_cores, task_cores)

    def size(key: str, default: int = 0) -> int:
        value = settings.get(f"spark.executor.{key}", None)
        return default if value is None else bytes_of(value, f"spark.executor.{key}", _MIB)

    master = settings.get("spark.master", "local")
    is_local = re.fullmatch(r"local(\[.*\])?", master) is not None
    in_containers = master.startswith(("yarn", "k8s"))
    heap = size("memory", 0 if is_local else 1024 * _MIB)
    if in_containers:
        # A container is killed once it outgrows the heap by more than the overhead.
        usual = "0.1" if master == "yarn" else "0.4"
        usual = settings.get("spark.kubernetes.memoryOverheadFactor", usual)
        factor = float(settings.get("spark.executor.memoryOverheadFactor", usual))
        otherwise = max(int(heap * factor), size("minMemoryOverhead", 384 * _MIB))
    else:
        otherwise = heap
    shared = size("pyspark.memory") or size("memoryOverhead") or otherwise
    if shared == 0:
        return None
    cores = settings.get("spark.executor.cores", "1" if in_containers else None)
    if is_local:
        cores = workers * task_cores
    return MemoryBudget(shared, workers, task_cores, None if cores is None else int(cores))
