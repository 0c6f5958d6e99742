"""Where runs live: behind an address, or in a state folder on this machine."""

import os
import time
from collections.abc import Callable
from typing import TypeVar

from lockstep._coordinator import TICK_SECONDS, Coordinator
from lockstep._errors import BadInputError, UnavailableError
from lockstep._local_cluster import LocalCluster, local_cluster
from lockstep._paths import StrPath, local

Answer = TypeVar("Answer")

# A coordinator that is told to stop takes up to 25 s to save its runs.
_HANDOVER_SECONDS = 30


class RemoteCluster:
    def __init__(self, address: str) -> None:
        self._coordinator = Coordinator(address)
        self.naming = f"coordinator={address!r}"

    def coordinator(self) -> Coordinator:
        return self._coordinator


Cluster = LocalCluster | RemoteCluster


def choose_cluster(coordinator: str | None, state: StrPath | None) -> Cluster:
    if coordinator is not None and state is not None:
        raise BadInputError("give either coordinator= for a cluster, or state= for this machine")
    if coordinator is None and state is None:
        coordinator = os.environ.get("LOCKSTEP_COORDINATOR") or None
    if coordinator is not None:
        return RemoteCluster(coordinator)
    return local_cluster(local(".lockstep" if state is None else state))


def ask(cluster: Cluster, question: Callable[[Coordinator], Answer]) -> Answer:
    """A folder's coordinator may be another process's and about to end, so it is asked again."""
    deadline = time.monotonic() + _HANDOVER_SECONDS
    while True:
        try:
            return question(cluster.coordinator())
        except UnavailableError:
            if isinstance(cluster, RemoteCluster) or time.monotonic() > deadline:
                raise
            time.sleep(TICK_SECONDS)
