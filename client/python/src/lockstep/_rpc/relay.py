"""Makes gRPC calls through a helper process, the relay.

gRPC's threads and locks do not survive a fork: the child hangs in its calls, or even in gRPC's own
fork handlers. So gRPC is never loaded into the user's process. Each process starts its own relay,
which runs relay_process.py, when it makes its first call.
"""

import atexit
import contextlib
import os
import socket
import subprocess
import sys
import tempfile
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NamedTuple

from lockstep._errors import LockstepError
from lockstep._rpc.credentials import Credentials
from lockstep._system.forks import disown, no_fork


class Status(NamedTuple):
    # The name of one of gRPC's codes, such as OK.
    code: str
    details: str


def _socket_pair() -> tuple[socket.socket, socket.socket]:
    pair = socket.socketpair()
    for end in pair:
        # The program may have called socket.setdefaulttimeout.
        end.setblocking(True)
    return pair


class _Relay:
    """The helper process. It ends when this one does. Use it only while holding `no_fork`."""

    def __init__(self) -> None:
        self._parent_id = os.getpid()
        self.calls, theirs = _socket_pair()
        self._log = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        with theirs:
            # It gets a session of its own, so that Ctrl-C does not reach it.
            self._process = subprocess.Popen(
                [sys.executable, "-P", str(Path(__file__).with_name("relay_process.py"))],
                stdin=theirs.fileno(),
                stdout=self._log,
                stderr=self._log,
                cwd="/",
                env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
                start_new_session=True,
            )

    def is_running(self) -> bool:
        return self._process.poll() is None

    def why_lost(self) -> Status:
        """The status for a call whose relay has died.

        It raises if the relay ended with an error, since a new one would fail in the same way.
        """
        with contextlib.suppress(subprocess.TimeoutExpired):
            if self._process.wait(1) > 0 and not self._log.closed:
                self._log.seek(0)
                said = self._log.read().decode(errors="replace").strip().rpartition("\n")[2]
                raise LockstepError(
                    f"{sys.executable} cannot make gRPC calls ({said}); install grpcio for it"
                )
        return Status("UNAVAILABLE", "the process that relays the calls has ended")

    def close(self) -> None:
        self.calls.close()
        self._log.close()
        if os.getpid() != self._parent_id:
            disown(self._process)
        self._process.kill()
        self._process.wait()


_relay: _Relay | None = None


def _close_relay() -> None:
    global _relay
    with no_fork:
        if _relay is not None:
            _relay.close()
        _relay = None


atexit.register(_close_relay)
os.register_at_fork(after_in_child=_close_relay)


class Call:
    """A call under way. `close` cancels it, unless it has ended."""

    def __init__(
        self,
        address: str,
        credentials: Credentials | None,
        method: str,
        message: bytes,
        seconds: float | None,
    ) -> None:
        global _relay
        with no_fork:
            if _relay is None or not _relay.is_running():
                _close_relay()
                _relay = _Relay()
            self._relay = _relay
            self._socket, theirs = _socket_pair()
            # A relay that is lost from here on shows in `receive`.
            with theirs, contextlib.suppress(ConnectionError):
                socket.send_fds(_relay.calls, [b"c"], [theirs.fileno()])
        self._process_id = os.getpid()
        self._connection = Connection(os.dup(self._socket.fileno()))
        with contextlib.suppress(ConnectionError):
            self._connection.send(
                (address, credentials and tuple(credentials), method, message, seconds)
            )

    def receive(self, seconds: float | None) -> bytes | Status | None:
        """The next reply, the status after the last, or None if neither comes in time."""
        try:
            if not self._connection.poll(seconds):
                return None
            received = self._connection.recv()
        except (EOFError, ConnectionError):
            with no_fork:
                return self._relay.why_lost()
        return received if isinstance(received, bytes) else Status(*received)

    def close(self) -> None:
        # Closing alone would go unnoticed while a forked child has a copy.
        if os.getpid() == self._process_id:
            with contextlib.suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)
        self._socket.close()
        self._connection.close()
