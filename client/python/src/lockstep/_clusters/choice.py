"""Decides which cluster a call means: one at an address, one on Spark or Ray, or a local one."""

import os
import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from lockstep._clusters.hosted import HostedCluster, innermost_cluster
from lockstep._clusters.local import LocalCluster, local_cluster
from lockstep._errors import BadInputError, UnavailableError
from lockstep._rpc.coordinator import TICK_SECONDS, Coordinator
from lockstep._system.paths import StrPath, absolute, local

Answer = TypeVar("Answer")

# A coordinator that is told to stop takes up to 25 s to save its runs.
_HANDOVER_SECONDS = 30


class RemoteCluster:
    """A cluster that something else runs, known only by its address."""

    def __init__(self, address: str, credentials: Path | None) -> None:
        self._coordinator = Coordinator(address, credentials)
        self.naming = f"coordinator={address!r}"
        if credentials is not None:
            self.naming += f", credentials={str(credentials)!r}"

    def coordinator(self) -> Coordinator:
        return self._coordinator


Cluster = LocalCluster | RemoteCluster | HostedCluster


def choose_cluster(
    coordinator: str | HostedCluster | None,
    state: StrPath | None,
    credentials: StrPath | None,
    mirror: StrPath | None,
) -> Cluster:
    """Without arguments: the innermost block's, $LOCKSTEP_COORDINATOR's or else that of .lockstep.

    A `mirror` is only checked here. `LocalCluster.reserve` puts it to use.
    """
    if coordinator is not None and state is not None:
        raise BadInputError("give either coordinator= for a cluster, or state= for this machine")
    if coordinator is None and state is None:
        coordinator = innermost_cluster() or os.environ.get("LOCKSTEP_COORDINATOR") or None
    if isinstance(coordinator, HostedCluster):
        if mirror is not None and absolute(mirror) != coordinator._state.mirror:
            raise BadInputError(
                f"mirror: is for this machine's runs; give it to on_{coordinator._platform.name}"
            )
        return coordinator
    if coordinator is not None:
        if mirror is not None:
            raise BadInputError(
                f"mirror: is for this machine's runs; start the coordinator at {coordinator} with "
                "--mirror"
            )
        folder = credentials or os.environ.get("LOCKSTEP_CREDENTIALS")
        # Such a socket is a local cluster's. Its private folder takes the place of credentials.
        private = re.fullmatch(r"unix:.*/lockstep-[^/]*/[^/]*", coordinator)
        return RemoteCluster(coordinator, local(folder) if folder and not private else None)
    if credentials is not None:
        raise BadInputError("credentials: are for a cluster; give its coordinator= too")
    return local_cluster(local(".lockstep" if state is None else state))


def ask(cluster: Cluster, question: Callable[[Coordinator], Answer]) -> Answer:
    """Calls `question` with the cluster's coordinator.

    A local cluster's coordinator may belong to another process that is just exiting. So there an
    unanswered call is repeated, until this process or a third has started a new coordinator.
    """
    deadline = time.monotonic() + _HANDOVER_SECONDS
    while True:
        try:
            return question(cluster.coordinator())
        except UnavailableError:
            if not isinstance(cluster, LocalCluster) or time.monotonic() > deadline:
                raise
            time.sleep(TICK_SECONDS)
