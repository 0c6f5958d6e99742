"""Finds the daemons free ports within a range that a firewall leaves open."""

import contextlib
import errno
import socket
import time
from collections.abc import Generator, Sequence

from lockstep._errors import BadInputError, LockstepError

Ports = range | Sequence[int]


def port_range(ports: Ports | None) -> range | None:
    """Checks the argument `ports`, which is a range, or its first and its last port."""
    if ports is None:
        return None
    if isinstance(ports, tuple | list) and [type(port) for port in ports] == [int, int]:
        checked: object = range(ports[0], ports[1] + 1)
    else:
        checked = ports
    if not isinstance(checked, range) or checked.step != 1 or not checked:
        raise BadInputError(
            f"ports: must be the first and the last port, such as (7100, 7119), or a range, and "
            f"is {ports!r}"
        )
    if checked[0] < 1 or checked[-1] > 65535:
        raise BadInputError(f"ports: must lie from 1 to 65535, and is {ports!r}")
    return checked


def address_of(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def interface_towards(host: str, port: int) -> str:
    """This machine's address on the way to `host`. Connecting a UDP socket sends nothing."""
    family, kind, _, _, address = _resolve(host, port, socket.SOCK_DGRAM)
    with socket.socket(family, kind) as probe:
        probe.connect(address)
        return str(probe.getsockname()[0])


def is_taken(host: str, port: int) -> bool:
    family, kind, _, _, address = _resolve(host, port, socket.SOCK_STREAM)
    with socket.socket(family, kind) as probe:
        # As in the daemons, so that the closed connections of an earlier one do not count.
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(address)
        except OSError as error:
            if error.errno in (errno.EADDRINUSE, errno.EACCES):
                return True
            raise LockstepError(f"cannot listen on {host}: {error.strerror}") from None
    return False


def free_ports(host: str, ports: range, patience: float = 0) -> Generator[int, None, None]:
    """Yields each free port, and raises when there has been none for `patience` seconds.

    No other process of this package on the machine gets the same port until the caller asks for
    the next one or closes the generator. Any other program may still take it first, so a caller
    whose daemon fails should go on to the next port if this one `is_taken`.
    """
    deadline = time.monotonic() + patience
    while True:
        for port in ports:
            with socket.socket(socket.AF_UNIX) as claim:
                with contextlib.suppress(OSError):
                    # An abstract address has one owner, and is released however that process ends.
                    claim.bind(f"\0lockstep-port-{port}")
                if claim.getsockname() and not is_taken(host, port):
                    yield port
        if time.monotonic() >= deadline:
            break
        time.sleep(0.2)
    raise BadInputError(
        f"ports: none from {ports[0]} to {ports[-1]} is free on {host}; each machine needs one for "
        "each of its workers, and the driver's one more"
    )


def _resolve(host: str, port: int, kind: int) -> tuple[int, int, int, str, tuple[object, ...]]:
    try:
        return socket.getaddrinfo(host, port, type=kind)[0]
    except socket.gaierror as error:
        raise LockstepError(f"cannot find the address of {host}: {error.strerror}") from None
