"""The client of a coordinator's `Runs` service. It turns gRPC's codes into our exceptions."""

import contextlib
import os
import re
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Literal, TypeVar

from google.protobuf.message import Message

from lockstep._errors import BadInputError, LockstepError, UnavailableError
from lockstep._proto import client_pb2, job_pb2
from lockstep._rpc.credentials import connection_advice, find_credentials
from lockstep._rpc.relay import Call, Status
from lockstep._system.paths import StrPath
from lockstep._system.programs import run_program

Reply = TypeVar("Reply", bound=Message)

TICK_SECONDS = 0.2
_CALL_SECONDS = 60
_SERVICE = "/" + client_pb2.DESCRIPTOR.services_by_name["Runs"].full_name


class Coordinator:
    """Each call has its own channel, so this holds nothing that a restart can break."""

    def __init__(self, address: str, credentials: Path | None = None) -> None:
        if not re.fullmatch(r"unix:.+|[^/]+:\d{1,5}", address, re.DOTALL):
            raise BadInputError(
                f"coordinator: {address!r} is not an address; write HOST:PORT, such as head:7070"
            )
        # The relay and later calls may have another working directory.
        is_socket = address.startswith("unix:")
        self.address = f"unix:{os.path.join(os.getcwd(), address[5:])}" if is_socket else address
        self._credentials = credentials

    def run_program(self, command: str, *operands: StrPath, **options: object) -> str:
        """Runs a `lockstep` command against this coordinator, and returns its stdout."""
        return run_program(
            command, *operands, coordinator=self.address, credentials=self._credentials, **options
        )

    def inspect(self, run: str) -> client_pb2.Run:
        return self._call("Inspect", client_pb2.RunRequest(run=run), client_pb2.Run)

    def stop(self, method: Literal["Pause", "Cancel", "Delete"], run: str) -> client_pb2.Run:
        """Takes as long as the run needs to end its step and save a checkpoint."""
        return self._call(method, client_pb2.RunRequest(run=run), client_pb2.Run, seconds=None)

    def resume(self, run: str, job: job_pb2.JobSpec | None = None) -> client_pb2.Run:
        return self._call("Resume", client_pb2.ResumeRequest(run=run, job=job), client_pb2.Run)

    def runs(self) -> Iterator[client_pb2.Run]:
        request = client_pb2.ListRequest()
        while True:
            page = self._call("List", request, client_pb2.RunList)
            yield from page.runs
            if not page.next_page_token:
                return
            request.page_token = page.next_page_token

    def watch(self, run: str) -> Generator[list[client_pb2.Run], None, None]:
        """Yields lists of changes until the run ends. A tick without any gives an empty list."""
        request = client_pb2.RunRequest(run=run)
        with self._start("Watch", request, seconds=None) as call:
            while True:
                changes = []
                received = call.receive(TICK_SECONDS)
                while isinstance(received, bytes):
                    changes.append(client_pb2.Run.FromString(received))
                    received = call.receive(0)
                yield changes
                if received is not None:
                    return self._check(received)

    def _start(
        self, method: str, request: Message, seconds: float | None
    ) -> contextlib.closing[Call]:
        credentials = find_credentials(self.address, self._credentials)
        message = request.SerializeToString()
        return contextlib.closing(
            Call(self.address, credentials, f"{_SERVICE}/{method}", message, seconds)
        )

    def _call(
        self,
        method: str,
        request: Message,
        reply: type[Reply],
        seconds: float | None = _CALL_SECONDS,
    ) -> Reply:
        answer = reply()
        with self._start(method, request, seconds) as call:
            while not isinstance(received := call.receive(None), Status):
                answer.ParseFromString(received or b"")
        self._check(received)
        return answer

    def _check(self, status: Status) -> None:
        match status.code:
            case "OK":
                return
            case "INVALID_ARGUMENT" | "NOT_FOUND":
                raise BadInputError(status.details)
            # A coordinator that shuts down cancels its calls.
            case "UNAVAILABLE" | "CANCELLED" | "DEADLINE_EXCEEDED":
                advice = connection_advice(self.address, self._credentials, status.details)
                raise UnavailableError(
                    f"no coordinator answers at {self.address}; {advice} ({status.details})"
                )
            case _:
                raise LockstepError(status.details)
