"""Trains on this machine, by keeping one `lockstep cluster` process for each state folder."""

import atexit
import contextlib
import dataclasses
import multiprocessing.connection
import os
import re
import subprocess
import sys
import tempfile
import threading
import warnings
from pathlib import Path
from typing import IO

from lockstep._errors import FolderInUseError, LockstepError, LockstepWarning, UnavailableError
from lockstep._proto import client_pb2
from lockstep._rpc.coordinator import TICK_SECONDS, Coordinator
from lockstep._rpc.states import is_active
from lockstep._system.forks import disown, no_fork
from lockstep._system.paths import StrPath, absolute, is_url
from lockstep._system.programs import failure, find_program, program_environment


@dataclasses.dataclass(frozen=True)
class Options:
    """The options of `lockstep cluster` that calls choose."""

    workers: int = 1
    threads: int | None = None
    device: str | None = None
    mirror: str | None = None


def _wait_for_output(output: IO[bytes], log: IO[bytes]) -> None:
    """Blocks until `output` can be read, and meanwhile shows the log's "waiting for" lines."""
    said = 0
    while not multiprocessing.connection.wait([output.fileno()], TICK_SECONDS):
        waits = re.findall(rb"^(waiting for .*)\n", os.pread(log.fileno(), 1 << 16, 0), re.M)
        for line in waits[said:]:
            print(f"lockstep: {line.decode(errors='replace')}", file=sys.stderr, flush=True)
        said = len(waits)


class LocalCluster:
    """Starts on demand, and stops when Python exits or is killed. Any thread may call it.

    A forked child uses the daemons of its parent, and leaves it to the parent to start them again.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._lock = threading.RLock()
        self._options = Options()
        self._process: subprocess.Popen[bytes] | None = None
        self.last_address = ""
        self._closed = False
        # A pipe that tells forked children whether the host is alive. Only the process that runs
        # the daemons keeps the write end, so the others see end-of-file once it has gone.
        self._host_read_end: int | None = None
        self._host_write_end: int | None = None
        atexit.register(self._close)
        os.register_at_fork(after_in_child=self._disown)

    @property
    def naming(self) -> str:
        """The arguments that name this cluster in a call, for use in messages."""
        mirror = self._options.mirror
        return f"state={str(self.folder)!r}" + (f", mirror={mirror!r}" if mirror else "")

    def may_hold_runs(self) -> bool:
        return self._options.mirror is not None or (self.folder / "journal").is_dir()

    def has_used(self, mirror: StrPath) -> bool:
        """Whether that is the mirror to which this folder's runs last went."""
        wanted = absolute(mirror)
        if wanted == self._options.mirror:
            return True
        wanted = wanted.rstrip("/") if is_url(wanted) else os.path.realpath(wanted)
        with contextlib.suppress(FileNotFoundError):
            return os.fsdecode((self.folder / "mirror-address").read_bytes()) == wanted
        return False

    def coordinator(self) -> Coordinator:
        """Starts the folder's coordinator, unless this process or another already runs it."""
        with self._lock:
            if self._closed:
                raise UnavailableError("the local cluster has stopped, since Python is exiting")
            if self._parent_is_host():
                self.last_address = self._published_address()
            elif not self._is_running():
                self._start()
            return Coordinator(self.last_address)

    def is_guest(self) -> bool:
        """Whether the daemons that it last used were another process's."""
        return self._host_write_end is None

    def reserve(
        self,
        workers: int,
        threads: int | None = None,
        device: str | None = None,
        mirror: StrPath | None = None,
    ) -> None:
        """Restarts the daemons if they have fewer workers or other options.

        Runs that are under way are paused for that, and resumed afterwards.
        """
        with self._lock:
            old = self._options
            new = Options(
                max(workers, old.workers),
                threads or old.threads,
                device or old.device,
                old.mirror if mirror is None else absolute(mirror),
            )
            if new == old or self._parent_is_host():
                self._warn_if_unmirrored(old, new)
                return
            interrupted = self._stop()
            self._options = new
            try:
                self._start()
            except LockstepError:
                self._options = old
                raise
            finally:
                for run in interrupted:
                    # It may have ended before it could be paused.
                    if self.coordinator().inspect(run).state == client_pb2.RUN_STATE_PAUSED:
                        self.coordinator().resume(run)
            self._warn_if_unmirrored(old, new)

    def _warn_if_unmirrored(self, old: Options, new: Options) -> None:
        if new.mirror != old.mirror and self.is_guest():
            warnings.warn(
                f"mirror: another process runs the coordinator of {self.folder}, so runs reach "
                f"{new.mirror} only if that one has the same mirror; to be sure, change state=",
                LockstepWarning,
                stacklevel=4,
            )

    def _is_running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def _parent_is_host(self) -> bool:
        """Whether a process from which this one was forked still runs the daemons."""
        if self._host_read_end is None or self._host_write_end is not None:
            return False
        return not multiprocessing.connection.wait([self._host_read_end], 0)

    def _set_host(self, is_host: bool) -> None:
        if is_host and self._host_write_end is not None:
            return
        with no_fork:
            for end in (self._host_read_end, self._host_write_end):
                if end is not None:
                    os.close(end)
            self._host_read_end, self._host_write_end = os.pipe() if is_host else (None, None)

    def _published_address(self) -> str:
        with contextlib.suppress(FileNotFoundError):
            if address := (self.folder / "address").read_text().strip():
                return address
        raise UnavailableError(f"another process has {self.folder}, but runs no coordinator there")

    def _start(self) -> None:
        self._stop()
        self._set_host(True)
        try:
            self.last_address = self._start_daemons()
        except FolderInUseError:
            self._set_host(False)
            self.last_address = self._published_address()
        except BaseException:
            self._set_host(False)
            raise

    def _start_daemons(self) -> str:
        """Starts `lockstep cluster`, and returns the address that it prints."""
        options = dataclasses.asdict(self._options) | {"state": self.folder}
        words = [f"--{key}={value}" for key, value in options.items() if value is not None]
        with tempfile.TemporaryFile() as log:
            # It gets a session of its own, so that Ctrl-C does not reach it. It stops when its
            # stdin closes, which happens however Python ends. The pipes are unbuffered, because a
            # buffer has a lock that a forked child may find taken.
            with no_fork:
                self._process = process = subprocess.Popen(
                    [find_program(), "cluster", "--until-eof", *words],
                    bufsize=0,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=log,
                    env=program_environment(),
                    start_new_session=True,
                )
            assert process.stdout is not None
            try:
                _wait_for_output(process.stdout, log)
                if address := os.fsdecode(process.stdout.readline()).rstrip("\n"):
                    return address
                process.wait()
            except BaseException:
                self._end(process)
                raise
            self._end(process)
            log.seek(0)
            raise failure(process.returncode, log.read().decode(errors="replace"))

    def _stop(self) -> list[str]:
        """Stops the daemons, and returns the ids of the runs that this paused."""
        active = []
        if self._is_running():
            with contextlib.suppress(LockstepError):
                active = [run.id for run in Coordinator(self.last_address).runs() if is_active(run)]
        if self._process is not None:
            self._end(self._process)
        return active

    def _end(self, process: subprocess.Popen[bytes]) -> None:
        # Leaving the block closes its pipes, and waits for it.
        with process:
            process.terminate()
        self._process = None

    def _disown(self) -> None:
        """Runs in a forked child, whose copies of the pipes would keep the daemons going."""
        self._lock = threading.RLock()
        if self._host_write_end is not None:
            os.close(self._host_write_end)
        if self._process is not None:
            disown(self._process)
        self._process = self._host_write_end = None

    def _close(self) -> None:
        with self._lock:
            self._closed = True
            for run in self._stop():
                print(
                    f"lockstep: paused {run}, since Python is exiting; go on with "
                    f"lockstep.attach({run!r}, {self.naming}).resume()",
                    file=sys.stderr,
                )


_clusters: dict[Path, LocalCluster] = {}


def local_cluster(folder: Path) -> LocalCluster:
    """Returns this process's one cluster for the folder."""
    folder = folder.resolve()
    with no_fork:
        if folder not in _clusters:
            _clusters[folder] = LocalCluster(folder)
        return _clusters[folder]
