"""Typed calls of the coordinator's `Runs` service."""

import queue
import re
import threading
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Literal, TypeVar

import grpc
from google.protobuf.message import Message

from lockstep._credentials import channel_credentials
from lockstep._errors import BadInputError, LockstepError, UnavailableError
from lockstep._paths import StrPath
from lockstep._programs import run_program
from lockstep._proto import client_pb2, job_pb2

Reply = TypeVar("Reply", bound=Message)

TICK_SECONDS = 0.2
_CALL_SECONDS = 60
_SERVICE = "/" + client_pb2.DESCRIPTOR.services_by_name["Runs"].full_name
# As in common/rpc/transport.cc.
_CHANNEL_OPTIONS = [
    ("grpc.max_receive_message_length", 256 << 20),
    ("grpc.keepalive_time_ms", 5000),
    ("grpc.keepalive_timeout_ms", 5000),
    ("grpc.http2.ping_timeout_ms", 5000),
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.min_reconnect_backoff_ms", 5000),
    ("grpc.enable_http_proxy", 0),
    ("grpc.enable_retries", 0),
    # A shared connection would remember that the coordinator was down a moment ago.
    ("grpc.use_local_subchannel_pool", 1),
]


class Coordinator:
    """Each call has its own channel, so this holds nothing that a fork or a restart can break."""

    def __init__(self, address: str, credentials: Path | None = None) -> None:
        if not re.fullmatch(r"unix:.+|[^/]+:\d{1,5}", address, re.DOTALL):
            raise BadInputError(
                f"coordinator: {address!r} is not an address; write HOST:PORT, such as head:7070"
            )
        self.address = address
        self._credentials = credentials

    def run_program(self, command: str, *operands: StrPath, **options: object) -> str:
        """Has `lockstep` make the calls."""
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
        """Until the run ends, yields the changes since the last time, or none after a tick."""
        arrived: queue.SimpleQueue[client_pb2.Run | grpc.RpcError | None] = queue.SimpleQueue()

        def read(stream: Iterator[client_pb2.Run]) -> None:
            try:
                for change in stream:
                    arrived.put(change)
                arrived.put(None)
            except grpc.RpcError as error:
                arrived.put(error)

        with self._channel() as channel:
            stream = channel.unary_stream(
                f"{_SERVICE}/Watch",
                client_pb2.RunRequest.SerializeToString,
                client_pb2.Run.FromString,
            )(client_pb2.RunRequest(run=run))
            threading.Thread(target=read, args=[stream], daemon=True).start()
            while True:
                try:
                    items = [arrived.get(timeout=TICK_SECONDS)]
                except queue.Empty:
                    yield []
                    continue
                items += [arrived.get() for _ in range(arrived.qsize())]
                yield [item for item in items if isinstance(item, client_pb2.Run)]
                if isinstance(items[-1], grpc.RpcError):
                    raise self._explain(items[-1])
                if items[-1] is None:
                    return

    def _channel(self) -> grpc.Channel:
        if self._credentials is None:
            return grpc.insecure_channel(self.address, _CHANNEL_OPTIONS)
        secured = channel_credentials(self._credentials)
        return grpc.secure_channel(self.address, secured, _CHANNEL_OPTIONS)

    def _call(
        self,
        method: str,
        request: Message,
        reply: type[Reply],
        seconds: float | None = _CALL_SECONDS,
    ) -> Reply:
        with self._channel() as channel:
            call = channel.unary_unary(
                f"{_SERVICE}/{method}", type(request).SerializeToString, reply.FromString
            )
            try:
                return call(request, timeout=seconds)
            except grpc.RpcError as error:
                raise self._explain(error) from None

    def _explain(self, error: grpc.RpcError) -> LockstepError:
        match error.code():
            case grpc.StatusCode.INVALID_ARGUMENT | grpc.StatusCode.NOT_FOUND:
                return BadInputError(error.details())
            # A coordinator that shuts down cancels its calls.
            case (
                grpc.StatusCode.UNAVAILABLE
                | grpc.StatusCode.CANCELLED
                | grpc.StatusCode.DEADLINE_EXCEEDED
            ):
                return UnavailableError(
                    f"no coordinator answers at {self.address}; check the address and "
                    f"credentials=, and that lockstep-coordinator is running ({error.details()})"
                )
            case _:
                return LockstepError(error.details())
