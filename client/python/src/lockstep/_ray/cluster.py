"""Defines `on_ray`, which runs a coordinator on Ray's driver and workers in its actors."""

import contextlib
import math
import sys
from collections.abc import Iterator, Mapping, Sequence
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
from lockstep._clusters.worker_process import WorkerSetup
from lockstep._errors import BadInputError
from lockstep._ray.actors import WorkerActors
from lockstep._system.paths import StrPath
from lockstep._system.sizes import bytes_of


class RayCluster(HostedCluster):
    """What `on_ray` gives. `address` and `credentials` also let other programs reach it."""

    _platform = Platform(
        name="ray",
        call="on_ray(",
        memory_settings="on_ray's max_memory=",
        growing="give Ray more nodes",
    )


def with_free_cpus() -> contextlib.AbstractContextManager[None]:
    return without_workers_of(RayCluster)


@contextlib.contextmanager
def on_ray(
    workers: int,
    *,
    cpus_per_worker: float = 1,
    gpus_per_worker: float = 0,
    resources_per_worker: Mapping[str, float] | None = None,
    state: StrPath | None = None,
    mirror: StrPath | None = None,
    data_roots: Sequence[StrPath] = EVERYWHERE,
    ports: Ports | None = None,
    timeout: float = 600,
    max_memory: int | str | None = None,
) -> Iterator[RayCluster]:
    """Starts a coordinator on the driver and a worker in each of some actors, for one block.

    Within the block, `fit`, `attach` and `runs` use this cluster unless they are given another.
    It calls `ray.init()` unless that has been done.

    Args:
        workers: The number of actors. One that dies is replaced.
        cpus_per_worker: The CPUs that each reserves, and the threads on which it computes.
        gpus_per_worker: Up to 1. With more than 0, a worker computes on the GPU that Ray assigns.
        resources_per_worker: Custom resources that each reserves.
        state: A folder on the driver that keeps the runs. By default a temporary one, which is
            kept and named if a run is unfinished or the block ends with an exception.
        mirror: A folder or a URL to which the runs are copied. A block with the same mirror and
            an empty state goes on with them, on any driver.
        data_roots: The folders and bucket prefixes that the workers may read.
        ports: The first and the last port on which the coordinator and the workers may listen,
            or a range. By default any.
        timeout: The seconds to wait for all the workers.
        max_memory: For each worker, such as "4GiB". Ray reserves that much. By default the
            workers of a node share its memory.
    """
    request = Request(workers, state, mirror, data_roots, ports)
    needs = _needs(cpus_per_worker, gpus_per_worker, resources_per_worker or {})
    if max_memory is not None:
        needs["memory"] = bytes_of(str(max_memory), "max_memory")
    ray = _connected_ray()
    total = ray.cluster_resources()
    need = _listed(needs)
    if lacking := {
        key: total.get(key, 0) for key in needs if total.get(key, 0) < workers * needs[key]
    }:
        need += f", but Ray has {_listed(lacking)} in all"
        # An autoscaler may add nodes, so this is no error yet.
        print(f"lockstep: waiting for {workers} workers; each needs {need}", file=sys.stderr)

    def start(setup: WorkerSetup) -> WorkerActors:
        return WorkerActors(workers, setup, needs)

    host = ray.util.get_node_ip_address()
    with hosting(RayCluster, request, host, host, start) as cluster, cluster._as_default():
        cluster._start_workers(workers, timeout, need)
        if ray.cluster_resources().get("CPU", 0) - workers * cpus_per_worker < 1:
            say_that_workers_hold("every CPU of Ray")
        yield cluster


def _connected_ray() -> Any:
    try:
        import ray
        import ray.util.client
    except ModuleNotFoundError as error:
        raise BadInputError(f"on_ray needs Ray ({error}); run pip install 'ray[data]'") from None
    if not ray.is_initialized():
        ray.init()
    if ray.util.client.ray.is_connected():
        raise BadInputError(
            "on_ray needs a driver within the cluster, and Ray Client has none; run the script "
            "with `ray job submit`, or on one of the nodes"
        )
    return ray


def _needs(cpus: float, gpus: float, custom: Mapping[str, float]) -> dict[str, float]:
    """What one worker reserves, by Ray's names of resources."""
    if not isinstance(cpus, int | float) or not 0 < cpus < math.inf:
        raise BadInputError(f"cpus_per_worker: must be a number above 0, and is {cpus!r}")
    if not isinstance(gpus, int | float) or not 0 <= gpus <= 1:
        raise BadInputError(
            f"gpus_per_worker: must be from 0 to 1, and is {gpus!r}; a worker uses one GPU, so "
            "start a worker for each"
        )
    own = {"CPU": "cpus_per_worker", "GPU": "gpus_per_worker", "memory": "max_memory"}
    if clash := [key for key in own if key in custom]:
        raise BadInputError(f"resources_per_worker: give {clash[0]} as {own[clash[0]]}=")
    return {key: amount for key, amount in {"CPU": cpus, "GPU": gpus, **custom}.items() if amount}


def _listed(resources: Mapping[str, float]) -> str:
    return " and ".join(f"{amount:g} {key}" for key, amount in resources.items())
