"""Where runs live: behind an address, on Spark, or in a state folder on this machine."""

import os
import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from lockstep._coordinator import TICK_SECONDS, Coordinator
from lockstep._errors import BadInputError, UnavailableError
from lockstep._local_cluster import LocalCluster, local_cluster
from lockstep._paths import StrPath, local
from lockstep._spark_cluster import SparkCluster, innermost_spark_cluster

Answer = TypeVar("Answer")

# A coordinator that is told to stop takes up to 25 s to save its runs.
_HANDOVER_SECONDS = 30


class RemoteCluster:
    def __init__(self, address: str, credentials: Path | None) -> None:
        self._coordinator = Coordinator(address, credentials)
        self.naming = f"coordinator={address!r}"
        if credentials is not None:
            self.naming += f", credentials={str(credentials)!r}"

    def coordinator(self) -> Coordinator:
        return self._coordinator


Cluster = LocalCluster | RemoteCluster | SparkCluster


def choose_cluster(
    coordinator: str | SparkCluster | None, state: StrPath | None, credentials: StrPath | None
) -> Cluster:
    if coordinator is not None and state is not None:
        raise BadInputError("give either coordinator= for a cluster, or state= for this machine")
    if coordinator is None and state is None:
        coordinator = innermost_spark_cluster() or os.environ.get("LOCKSTEP_COORDINATOR") or None
    if isinstance(coordinator, SparkCluster):
        return coordinator
    if coordinator is not None:
        folder = credentials or os.environ.get("LOCKSTEP_CREDENTIALS")
        # Such a socket is a local cluster's, which its folder protects.
        private = re.fullmatch(r"unix:.*/lockstep-[^/]*/[^/]*", coordinator)
        return RemoteCluster(coordinator, local(folder) if folder and not private else None)
    if credentials is not None:
        raise BadInputError("credentials: are for a cluster; give its coordinator= too")
    return local_cluster(local(".lockstep" if state is None else state))


def ask(cluster: Cluster, question: Callable[[Coordinator], Answer]) -> Answer:
    """A folder's coordinator may be another process's and about to end, so it is asked again."""
    deadline = time.monotonic() + _HANDOVER_SECONDS
    while True:
        try:
            return question(cluster.coordinator())
        except UnavailableError:
            if not isinstance(cluster, LocalCluster) or time.monotonic() > deadline:
                raise
            time.sleep(TICK_SECONDS)
