"""A cluster for one `with` block: a coordinator on the driver, and workers in Spark or in Ray."""

import contextlib
import dataclasses
import json
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Protocol, Self, TypeVar

from lockstep._clusters.driver_coordinator import DriverCoordinator
from lockstep._clusters.kept_state import KeptState, worth_keeping
from lockstep._clusters.port_range import Ports, address_of, port_range
from lockstep._clusters.worker_process import WorkerSetup
from lockstep._errors import BadInputError, LockstepError, UnavailableError
from lockstep._rpc.coordinator import Coordinator
from lockstep._system.paths import STORE_SCHEMES, StrPath, absolute
from lockstep._system.programs import run_program, scratch_folder

EVERYWHERE = ("/", *STORE_SCHEMES)


class Workers(Protocol):
    """Keeps a number of workers running on a platform, from when it is made until `stop`."""

    # Why a worker last failed, if one has.
    error: str | None

    def stop(self) -> None: ...


@dataclasses.dataclass(frozen=True)
class Platform:
    """The words in which messages speak of Spark or of Ray."""

    # Names the temporary state folder.
    name: str
    # The call that starts a cluster, up to its keyword arguments.
    call: str
    # Where a user gives the workers more memory.
    memory_settings: str
    # What a user can do about workers that find no room.
    growing: str


@dataclasses.dataclass(frozen=True)
class Request:
    """The arguments that `on_spark` and `on_ray` have in common."""

    workers: int
    state: StrPath | None
    mirror: StrPath | None
    data_roots: Sequence[StrPath]
    ports: Ports | None

    def __post_init__(self) -> None:
        if not isinstance(self.workers, int) or self.workers < 1:
            raise BadInputError(f"workers: must be a whole number from 1, and is {self.workers!r}")
        port_range(self.ports)


class HostedCluster:
    """`address` and `credentials` also let other programs reach it."""

    _platform: ClassVar[Platform]

    def __init__(
        self, address: str, credentials: Path, state: KeptState, start: Callable[[], Workers]
    ) -> None:
        self.address = address
        self.credentials = credentials
        self.naming = "coordinator=cluster"
        self._state = state
        self._coordinator: Coordinator | None = Coordinator(address, credentials)
        self._process_id = os.getpid()
        self._lock = threading.Lock()
        self._start = start
        self._workers: Workers | None = None
        self._wants_workers = False
        # How many callers are within `without_workers`.
        self._freeing = 0

    def __repr__(self) -> str:
        return f"<lockstep.{type(self).__name__} at {self.address}>"

    def coordinator(self) -> Coordinator:
        """Only for the package's own use. Raises once the `with` block has ended."""
        if self._coordinator is None:
            call = f"on_{self._platform.name}"
            advice = (
                f"give {call} {arguments} to go on with its runs"
                if (arguments := self._state.arguments())
                else f"take a run's result() inside the block, or give {call} a state= folder "
                "that keeps the runs"
            )
            raise LockstepError(f"the cluster has ended with its `with` block; {advice}")
        return self._coordinator

    def workers(self) -> list[str]:
        """The names of the workers that are attached."""
        return [worker["name"] for worker in self._attached()]

    def _attached(self) -> list[dict[str, Any]]:
        return list(json.loads(self.coordinator().run_program("workers", json=True))["workers"])

    @contextlib.contextmanager
    def without_workers(self) -> Iterator[None]:
        """Frees what the workers hold. Runs wait, and then go on from their last checkpoint."""
        self.coordinator()
        with self._freed():
            yield

    @contextlib.contextmanager
    def _freed(self) -> Iterator[None]:
        if os.getpid() != self._process_id:
            raise LockstepError(
                f"a forked child cannot give {self._platform.name.title()} work, since it shares "
                "its parent's connection; write the data in the parent, and give the child its path"
            )
        try:
            with self._lock:
                self._freeing += 1
                self._settle()
            yield
        finally:
            with self._lock:
                self._freeing -= 1
                self._settle()

    def _settle(self) -> None:
        """Starts or stops the workers, as they are now wanted. The caller holds the lock."""
        if self._wants_workers and self._freeing == 0:
            self._workers = self._workers or self._start()
        elif self._workers is not None:
            self._workers.stop()
            self._workers = None

    def _want_workers(self, wanted: bool) -> None:
        with self._lock:
            self._wants_workers = wanted
            self._settle()

    def _start_workers(self, count: int, timeout: float, need: str) -> None:
        """Returns once all have attached. `need` is what each takes of the platform."""
        self._want_workers(True)
        start = time.monotonic()
        notice = start + 30
        while (attached := len(self.workers())) < count:
            if (workers := self._workers) is not None and workers.error is not None:
                raise LockstepError(workers.error)
            waiting = f"{attached} of {count} workers have attached, and each needs {need}"
            if time.monotonic() > start + timeout:
                raise UnavailableError(
                    f"{waiting}; ask for fewer, {self._platform.growing}, or see in their logs "
                    f"whether they reach {self.address}"
                )
            if time.monotonic() > notice:
                print(f"lockstep: {waiting}", file=sys.stderr)
                notice += 60
            time.sleep(0.3)

    @contextlib.contextmanager
    def _as_default(self) -> Iterator[Self]:
        """Makes it the cluster of the calls that name none."""
        _defaults.append(self)
        try:
            yield self
        finally:
            _defaults.remove(self)

    def _end(self, daemon: DriverCoordinator, workers: int, error: BaseException | None) -> None:
        """Stops the coordinator and the workers. `error` is what ended the block, if any."""
        coordinator, self._coordinator = self.coordinator(), None
        runs = None
        try:
            with contextlib.suppress(LockstepError):
                runs = worth_keeping(list(coordinator.runs()), failed=error is not None)
            # The coordinator stops first, while the workers can still send it their state.
            is_clean = daemon.stop()
            if self._state.mirror is None:
                is_needed = runs != []
            else:
                # Only a coordinator that has ended in good order has completed its mirror.
                is_needed, runs = not is_clean, runs if is_clean else runs or None
            (self._state.keep if is_needed else self._state.discard)()
        finally:
            if runs != []:
                call = f"{self._platform.call}workers={workers}"
                advice = f"lockstep: {self._state.advice(runs, call)}"
                print(advice, file=sys.stderr, flush=True)
                if error is not None:
                    error.add_note(advice)
            self._want_workers(False)


Hosted = TypeVar("Hosted", bound=HostedCluster)

_open: list[HostedCluster] = []
_defaults: list[HostedCluster] = []


def innermost_cluster() -> HostedCluster | None:
    return _defaults[-1] if _defaults else None


@contextlib.contextmanager
def without_workers_of(kind: type[HostedCluster]) -> Iterator[None]:
    """Stops one platform's workers for a while. Its work would wait for ever if they filled it."""
    with contextlib.ExitStack() as stack:
        for cluster in list(_open):
            if isinstance(cluster, kind):
                stack.enter_context(cluster._freed())
        yield


def say_that_workers_hold(everything: str) -> None:
    print(
        f"lockstep: the workers hold {everything}, so other work waits for this block to end, "
        "unless it is within `with cluster.without_workers():`",
        file=sys.stderr,
    )


@contextlib.contextmanager
def hosting(
    kind: type[Hosted],
    request: Request,
    host: str,
    bound: str,
    start: Callable[[WorkerSetup], Workers],
) -> Iterator[Hosted]:
    """Gives a cluster that has no workers yet. Its coordinator is at `host`, and binds `bound`."""
    roots = request.data_roots
    roots = [roots] if isinstance(roots, str | os.PathLike) else roots
    ports = port_range(request.ports)
    with scratch_folder() as folder:
        keys = folder / "keys"
        run_program("init-cluster", keys, host=host)
        state = KeptState(request.state, request.mirror, kind._platform.name)
        flags = [f"--credentials={keys}", "--max-upload=1024TiB"]
        daemon = DriverCoordinator(state.path, state.mirror, bound, ports, flags)
        try:
            daemon.wait_until_ready()
            setup = WorkerSetup(
                host,
                daemon.port,
                [f"--data-root={absolute(root)}" for root in roots],
                {path.name: path.read_bytes() for path in (keys / "worker").iterdir()},
                ports,
            )
            address = address_of(host, daemon.port)
            cluster = kind(address, keys / "client", state, partial(start, setup))
        except BaseException:
            daemon.stop()
            state.discard()
            raise
        _open.append(cluster)
        error = None
        try:
            yield cluster
        except BaseException as raised:
            error = raised
            raise
        finally:
            _open.remove(cluster)
            # A forked child that exits leaves the block too.
            if os.getpid() == cluster._process_id:
                cluster._end(daemon, request.workers, error)
