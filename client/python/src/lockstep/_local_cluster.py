"""The daemons that train on this machine: one `lockstep cluster` for each state folder."""

import atexit
import contextlib
import dataclasses
import os
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

from lockstep._coordinator import Coordinator
from lockstep._errors import LockstepError, UnavailableError
from lockstep._programs import failure, find_program
from lockstep._proto import client_pb2
from lockstep._states import is_active


@dataclasses.dataclass(frozen=True)
class Size:
    workers: int = 1
    threads: int | None = None
    device: str | None = None


class LocalCluster:
    """Starts on demand, and stops when Python exits or is killed. Any thread may call it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.naming = f"state={str(folder)!r}"
        self._lock = threading.RLock()
        self._size = Size()
        self._process: subprocess.Popen[bytes] | None = None
        self._address = ""
        self._closed = False
        atexit.register(self._close)
        os.register_at_fork(after_in_child=self._disown)

    def holds_runs(self) -> bool:
        return (self.folder / "journal").is_dir()

    def coordinator(self) -> Coordinator:
        """The folder's, which is another process's if that came first."""
        with self._lock:
            if self._closed:
                raise UnavailableError("the local cluster has stopped, since Python is exiting")
            if not self._is_running():
                self._start()
            return Coordinator(self._address)

    def reserve(self, workers: int, threads: int | None = None, device: str | None = None) -> None:
        """Makes sure of that many workers. Runs under way are paused and resumed if need be."""
        with self._lock:
            old = self._size
            new = Size(max(workers, old.workers), threads or old.threads, device or old.device)
            if new == old:
                return
            interrupted = self._stop()
            self._size = new
            try:
                self._start()
            except LockstepError:
                self._size = old
                raise
            finally:
                for run in interrupted:
                    # It may have ended before it could be paused.
                    if self.coordinator().inspect(run).state == client_pb2.RUN_STATE_PAUSED:
                        self.coordinator().resume(run)

    def _is_running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def _start(self) -> None:
        options = dataclasses.asdict(self._size) | {"state": self.folder}
        words = [f"--{key}={value}" for key, value in options.items() if value is not None]
        self._stop()
        with tempfile.TemporaryFile() as log:
            # In its own session, Ctrl-C does not reach it. Its stdin closes however Python ends.
            self._process = process = subprocess.Popen(
                [find_program(), "cluster", "--until-eof", *words],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                start_new_session=True,
            )
            assert process.stdout is not None
            try:
                self._address = os.fsdecode(process.stdout.readline()).rstrip("\n")
            except BaseException:
                self._end(process)
                raise
            if self._address:
                return
            process.wait()
            self._end(process)
            log.seek(0)
            error = failure(process.returncode, log.read().decode(errors="replace"))
        if "another coordinator" not in str(error):
            raise error
        with contextlib.suppress(FileNotFoundError):
            self._address = (self.folder / "address").read_text().strip()
        if not self._address:
            raise UnavailableError(str(error))

    def _stop(self) -> list[str]:
        """Returns the runs that were under way."""
        active = []
        if self._is_running():
            with contextlib.suppress(LockstepError):
                active = [run.id for run in Coordinator(self._address).runs() if is_active(run)]
        if self._process is not None:
            self._end(self._process)
        return active

    def _end(self, process: subprocess.Popen[bytes]) -> None:
        # Leaving the block closes its pipes, and waits for it.
        with process:
            process.terminate()
        self._process = None

    def _disown(self) -> None:
        """A forked child finds its parent's daemons through their folder, as any process does."""
        self._lock = threading.RLock()
        process, self._process = self._process, None
        if process is not None:
            # It is no child of this process, so this waits for nothing.
            with process:
                pass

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
_clusters_lock = threading.Lock()


def local_cluster(folder: Path) -> LocalCluster:
    folder = folder.resolve()
    with _clusters_lock:
        if folder not in _clusters:
            _clusters[folder] = LocalCluster(folder)
        return _clusters[folder]
