"""SeaweedFS as an S3 on loopback, and a proxy in front of it that fails when told to."""

import contextlib
import http.client
import http.server
import json
import select
import socket
import socketserver
import subprocess
import sys
import threading
from pathlib import Path

from harness import S3_SETTINGS, wait_for
from pyarrow import fs

SERVICES = ["master", "volume", "filer", "s3"]


def free_ports(count):
    with contextlib.ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in held]


class ObjectStore:
    """Has one bucket, `data`."""

    def __init__(self, folder):
        key, secret = S3_SETTINGS["AWS_ACCESS_KEY_ID"], S3_SETTINGS["AWS_SECRET_ACCESS_KEY"]
        identity = {
            "name": "tests",
            "credentials": [{"accessKey": key, "secretKey": secret}],
            "actions": ["Admin", "Read", "Write", "List"],
        }
        (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        flags = [f"-{service}.port{kind}" for service in SERVICES for kind in ("", ".grpc")]
        ports = dict(zip(flags, free_ports(len(flags)), strict=True))
        self.port = ports["-s3.port"]
        self.settings = {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.port}"}
        with open(folder / "weed.log", "w") as log:
            self.process = subprocess.Popen(
                [
                    Path(sys.executable).with_name("weed"),
                    "server",
                    f"-dir={folder}",
                    "-ip=127.0.0.1",
                    "-ip.bind=127.0.0.1",
                    "-master.telemetry=false",
                    "-master.volumeSizeLimitMB=64",
                    "-volume.max=100",
                    "-s3",
                    f"-s3.config={folder / 's3.json'}",
                    "-s3.port.iceberg=0",
                    *(f"{flag}={port}" for flag, port in ports.items()),
                ],
                cwd=folder,
                stdout=log,
                stderr=log,
            )
        self.files = fs.S3FileSystem(
            access_key=key,
            secret_key=secret,
            region=S3_SETTINGS["AWS_REGION"],
            endpoint_override=self.settings["AWS_ENDPOINT_URL"],
            allow_bucket_creation=True,
        )

    def __enter__(self):
        def ready():
            assert self.process.poll() is None, "SeaweedFS ended; see weed.log"
            with contextlib.suppress(OSError):
                self.files.create_dir("data")
                self.put("ready", b"yes")
                return True

        wait_for(ready)
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def put(self, key, content):
        with self.files.open_output_stream(f"data/{key}", compression=None) as stream:
            stream.write(content)
        return f"s3://data/{key}"

    def put_folder(self, folder, prefix):
        for path in Path(folder).rglob("*"):
            if path.is_file():
                self.put(f"{prefix}/{path.relative_to(folder)}", path.read_bytes())
        return f"s3://data/{prefix}"

    def get(self, key):
        return self.files.open_input_file(f"data/{key}").read()

    def names(self, folder):
        found = self.files.get_file_info(fs.FileSelector(f"data/{folder}", allow_not_found=True))
        return sorted(each.base_name for each in found)

    def newest_index(self, mirror):
        """That of a mirror, as text in which the names of its files can be found."""
        with contextlib.suppress(OSError, IndexError):
            return self.get(f"{mirror}/index/{self.names(f'{mirror}/index')[-1]}").decode("latin-1")
        return ""


class Switch(socketserver.ThreadingTCPServer):
    """Passes connections on to the store. While it is off, it hangs up on them."""

    daemon_threads = True

    def __init__(self, store):
        super().__init__(("127.0.0.1", 0), SwitchHandler)
        self.store = store
        self.is_on = True
        self.settings = {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.server_address[1]}"}
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class SwitchHandler(socketserver.BaseRequestHandler):
    def handle(self):
        address = ("127.0.0.1", self.server.store.port)
        with contextlib.suppress(OSError), socket.create_connection(address) as upstream:
            other = {self.request: upstream, upstream: self.request}
            while True:
                for source in select.select(other, [], [])[0]:
                    if not (data := source.recv(1 << 16)) or not self.server.is_on:
                        return
                    other[source].sendall(data)


class FailingProxy(http.server.ThreadingHTTPServer):
    """Passes reads on, except that every third fails, in each of three ways in turn."""

    def __init__(self, store):
        super().__init__(("127.0.0.1", 0), FailingHandler)
        self.store = store
        self.requests = 0
        self.failures = set()
        self.settings = {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.server_port}"}
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class FailingHandler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        failure = {3: "busy", 6: "hang up", 0: "cut short"}.get(self.server.requests % 9)
        self.server.failures.add(failure)
        if failure == "busy":
            self.send_error(503)
        if failure in ("busy", "hang up"):
            return
        with contextlib.closing(
            http.client.HTTPConnection("127.0.0.1", self.server.store.port)
        ) as upstream:
            upstream.request(self.command, self.path, headers=dict(self.headers))
            reply = upstream.getresponse()
            body = reply.read()
        self.send_response_only(reply.status)
        for name, value in reply.getheaders():
            if name != "Transfer-Encoding":
                self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if failure else body)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass
