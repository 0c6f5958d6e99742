"""The helper process that relay.py starts, and the only code in the package that loads gRPC.

Its stdin is a Unix socket, over which it receives another socket for each call. From that one it
reads the arguments of `Call`. It writes back each reply as bytes, and then the status as
`(code, details)`. It imports nothing from the package, because that would make it slow to start.
"""

import contextlib
import os
import socket
import threading
from multiprocessing.connection import Connection

import grpc

# These must suit the coordinator's settings, which are in common/rpc/transport.cc.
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


def _channel(address: str, credentials: tuple[bytes, str, str | None] | None) -> grpc.Channel:
    if credentials is None:
        return grpc.insecure_channel(address, _CHANNEL_OPTIONS)
    authority, token, host = credentials
    secured = grpc.composite_channel_credentials(
        grpc.ssl_channel_credentials(authority), grpc.access_token_call_credentials(token)
    )
    name = [("grpc.ssl_target_name_override", host)] if host else []
    return grpc.secure_channel(address, secured, [*_CHANNEL_OPTIONS, *name])


def _pass_on(replies: "grpc._CallIterator[bytes]", caller: Connection) -> None:
    with contextlib.suppress(OSError):
        with contextlib.suppress(grpc.RpcError):
            for reply in replies:
                caller.send(reply)
        caller.send((replies.code().name, replies.details()))


def _serve(caller: Connection) -> None:
    with caller, contextlib.suppress(EOFError, OSError):
        address, credentials, method, message, seconds = caller.recv()
        try:
            with _channel(address, credentials) as channel:
                # On the wire, a single reply is a stream of one.
                call: grpc.UnaryStreamMultiCallable[bytes, bytes] = channel.unary_stream(method)
                replies = call(message, timeout=seconds)
                passing = threading.Thread(target=_pass_on, args=[replies, caller])
                passing.start()
                # The caller has all that it wants once it shuts its socket down.
                caller.poll(None)
                replies.cancel()
                passing.join()
        except Exception as error:
            caller.send(("INTERNAL", f"cannot call {address}: {error}"))


def main() -> None:
    calls = socket.socket(fileno=0)
    while descriptors := socket.recv_fds(calls, 1, 1)[1]:
        threading.Thread(target=_serve, args=[Connection(descriptors[0])]).start()
    # Nobody waits for the calls that are left.
    os._exit(0)


if __name__ == "__main__":
    main()
