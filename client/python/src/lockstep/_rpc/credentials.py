"""Finds the certificate and the token with which to call a coordinator.

They are either in a folder that `lockstep init-cluster` wrote, or the local credentials of a
coordinator that this user started on this machine. The rules must match the C++ client's.
"""

import contextlib
import ipaddress
import os
import pwd
import socket
import stat
from pathlib import Path
from typing import NamedTuple

from lockstep._errors import BadInputError


class Credentials(NamedTuple):
    # The certificate of the authority that signed the coordinator's.
    authority: bytes
    token: str
    # The name that the coordinator's certificate must be for, if not that in its address.
    host: str | None = None


def find_credentials(address: str, folder: Path | None) -> Credentials | None:
    """Follows client/local/connection.cc. None means a plain-text channel without a token."""
    if folder is not None:
        return _read(folder)
    if record := _port_record(address):
        return _read(record.parent.parent / "credentials")._replace(host="localhost")
    return None


def connection_advice(address: str, folder: Path | None, details: str) -> str:
    """Says what to do about a call that found no coordinator.

    gRPC gives a failed TLS handshake the same code as a closed port, so only `details` can tell.
    """
    record = _port_record(address) if folder is None else None
    if record and any(word in details.lower() for word in ("handshake", "certificate")):
        return (
            "what listens there is not your own coordinator; if you trust it, give its "
            f"credentials=, or delete {record} if it has none"
        )
    return "check the address and credentials=, and that lockstep-coordinator is running"


def _read(folder: Path) -> Credentials:
    own = folder / "client" if (folder / "client").is_dir() else folder
    try:
        authority = (own / "ca.pem").read_bytes()
        file, given = own / "client.token", os.environ.get("LOCKSTEP_CLIENT_TOKEN")
        token = given if given and not file.exists() else file.read_text()
    except OSError as error:
        raise BadInputError(
            f"cannot read {error.filename}: {error.strerror}; credentials= takes what "
            "`lockstep init-cluster` wrote, or its folder `client`"
        ) from None
    return Credentials(authority, token.strip())


def _is_loopback(host: str) -> bool:
    try:
        return host in ("localhost", "[::1]") or ipaddress.IPv4Address(host).is_loopback
    except ValueError:
        return False


def _user_folders() -> list[Path]:
    """Where local credentials may be. It must match UserFolders in common/files/user_folder.cc."""
    folders = []
    state, home = os.environ.get("XDG_STATE_HOME", ""), os.environ.get("HOME", "")
    if not home:
        with contextlib.suppress(KeyError):
            home = pwd.getpwuid(os.geteuid()).pw_dir
    if state.startswith("/"):
        folders.append(Path(state, "lockstep"))
    elif home.startswith("/"):
        folders.append(Path(home, ".local/state/lockstep"))
    temporary = os.environ.get("TMPDIR", "")
    folders.append(
        Path(temporary if temporary.startswith("/") else "/tmp", f"lockstep-user-{os.geteuid()}")
    )
    return folders


def _port_record(address: str) -> Path | None:
    """The newest file which says that this user's coordinator has listened there."""
    host, _, port = address.rpartition(":")
    if not _is_loopback(host):
        return None
    # The file's name must match RecordFile in common/rpc/port_record.cc.
    if host in ("127.0.0.1", "[::1]"):
        host = "localhost"
    records = {}
    for folder in _user_folders():
        with contextlib.suppress(OSError):
            status = folder.lstat()
            private = stat.S_ISDIR(status.st_mode) and not status.st_mode & 0o077
            if private and status.st_uid == os.geteuid():
                record = folder / "ports" / f"{socket.gethostname()}@{host}@{int(port)}"
                records[record] = record.stat().st_mtime_ns
    return max(records, key=records.__getitem__, default=None)
