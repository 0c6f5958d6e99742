"""Runs lockstep-coordinator on the driver, for the length of an `on_spark` or `on_ray` block."""

import contextlib
import os
import socket
import struct
import subprocess
import sys
import threading
import time
from pathlib import Path

from lockstep._clusters.port_range import address_of, free_ports, is_taken
from lockstep._errors import LockstepError
from lockstep._system.forks import no_fork
from lockstep._system.programs import failure, find_program

_RESTARTS = 5
_NOTICE_SECONDS = 10


class DriverCoordinator:
    """Starts on a free port. If the process is killed, it is started again on the same port."""

    def __init__(
        self, state: Path, mirror: str | None, host: str, ports: range | None, flags: list[str]
    ) -> None:
        self.port = 0
        self._host = host
        self._command = [find_program("lockstep-coordinator"), f"--state={state}", *flags]
        if mirror is not None:
            self._command.append(f"--mirror={mirror}")
        self._mirror = mirror
        self._ports = ports
        self._error: LockstepError | None = None
        self._log = state / "logs" / "coordinator.log"
        self._address_file = state / "address"
        state.mkdir(0o700, parents=True, exist_ok=True)
        self._log.parent.mkdir(0o700, exist_ok=True)
        self._log.touch(0o600)
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._stopping = False
        self._ready = threading.Event()
        # --parent ties the process's life to the thread that starts it, so that thread must last.
        self._thread = threading.Thread(target=self._keep_running, daemon=True)
        self._thread.start()

    def wait_until_ready(self) -> None:
        notice = time.monotonic() + _NOTICE_SECONDS
        while not self._ready.wait(0.02):
            if not self._thread.is_alive():
                code = self._process.returncode if self._process else 1
                raise self._error or failure(code, "".join(self._log.read_text().splitlines()[-1:]))
            if time.monotonic() > notice:
                self._say_waiting(
                    f"restore the runs of {self._mirror}" if self._mirror else "start"
                )
                notice += 60

    def stop(self) -> bool:
        """Waits for the runs' checkpoints and the mirror. Returns whether it ended well."""
        with self._lock:
            self._stopping = True
            if self._process is not None:
                self._process.terminate()
        self._thread.join(_NOTICE_SECONDS)
        while self._thread.is_alive():
            self._say_waiting(
                f"save its runs to {self._mirror}" if self._mirror else "save its runs"
            )
            self._thread.join(60)
        return self._process is not None and self._process.returncode == 0

    def _say_waiting(self, task: str) -> None:
        print(
            f"lockstep: waiting for the coordinator to {task}; its log is {self._log}",
            file=sys.stderr,
            flush=True,
        )

    def _keep_running(self) -> None:
        if self._ports is None:
            return self._run_with_restarts()
        try:
            with contextlib.closing(free_ports(self._host, self._ports)) as ports:
                for port in ports:
                    self.port = port
                    self._run_with_restarts()
                    if self._ready.is_set() or not is_taken(self._host, self.port):
                        return
        except LockstepError as error:
            self._error = error

    def _run_with_restarts(self) -> None:
        for _ in range(1 + _RESTARTS):
            with _notice_socket() as notices:
                if (process := self._start(notices)) is None:
                    return
                self._wait_for_port(process, notices)
            # Only a signal is worth a restart. After an error it would just fail again.
            if process.wait() >= 0:
                return

    def _start(self, notices: socket.socket) -> subprocess.Popen[bytes] | None:
        """Returns None if `stop` has been called."""
        with self._lock, self._log.open("ab") as log:
            if self._stopping:
                return None
            own = [f"--listen={address_of(self._host, self.port)}", f"--parent={os.getpid()}"]
            environment = dict(os.environ)
            if not self._ready.is_set():
                environment["NOTIFY_SOCKET"] = "@" + notices.getsockname()[1:].decode()
            with no_fork:
                self._process = subprocess.Popen(
                    [*self._command, *own],
                    stdout=log,
                    stderr=log,
                    env=environment,
                    start_new_session=True,
                )
            return self._process

    def _wait_for_port(self, process: subprocess.Popen[bytes], notices: socket.socket) -> None:
        """Returns once the port is known, or the process has ended.

        The folder's address file may be an earlier coordinator's until this one says that it is
        ready, which it does as it would to systemd.
        """
        while not self._ready.is_set() and process.poll() is None:
            with contextlib.suppress(TimeoutError):
                message, sender = _receive(notices)
                if sender == process.pid and b"READY=1" in message.splitlines():
                    self.port = int(self._address_file.read_text().rpartition(":")[2])
                    self._ready.set()


def _notice_socket() -> socket.socket:
    """A socket for the messages of sd_notify(3), at a new abstract address."""
    notices = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    # Any process can write to such an address, so the kernel must say which one did.
    notices.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, 1)
    notices.bind("")
    notices.settimeout(0.02)
    return notices


def _receive(notices: socket.socket) -> tuple[bytes, int]:
    """The next message, and the id of the process that sent it."""
    credentials = struct.Struct("3i")
    message, ancillary, _, _ = notices.recvmsg(4096, socket.CMSG_SPACE(credentials.size))
    return message, int(credentials.unpack(ancillary[0][2])[0])
