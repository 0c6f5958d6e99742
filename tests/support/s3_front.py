"""Makes the tests' S3 behave as other stores, policies and networks do."""

import contextlib
import http.client
import http.server
import ssl
import subprocess
import sys
import threading
from pathlib import Path
from urllib.parse import parse_qs, urlsplit


class Front(http.server.ThreadingHTTPServer):
    """Passes a request on to the store, unless `rule(request)` gives a status and headers.

    It serves as an endpoint or as a proxy. With `tls`, it is trusted through front.pem.
    """

    def __init__(self, store, rule=lambda _: None, tls=False):
        super().__init__(("127.0.0.1", 0), Handler)
        self.store, self.rule = store, rule
        self.requests = []
        if tls:
            self.socket = server_context().wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.settings = {"AWS_ENDPOINT_URL": self.url}
        if tls:
            self.settings["AWS_CA_BUNDLE"] = str(Path("front.pem").resolve())
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


def server_context():
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=front"
    request += " -addext subjectAltName=IP:127.0.0.1 -keyout front.key -out front.pem"
    subprocess.run(
        [Path(sys.executable).with_name("openssl"), *request.split()],
        check=True,
        capture_output=True,
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("front.pem", "front.key")
    return context


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        url = urlsplit(self.path)
        # Of a listing, this is its prefix.
        self.key = url.path[1:].partition("/")[2] or parse_qs(url.query).get("prefix", [""])[0]
        self.server.requests.append((self.command, self.key))
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        if verdict := self.server.rule(self):
            status, headers = verdict
            code = {403: "AccessDenied", 429: "TooManyRequests"}.get(status, "Refused")
            # A denial is longer than the read that it answers, as a real one may be.
            host = "x" * (2**16 if status == 403 else 1)
            error = f"<Error><Code>{code}</Code><HostId>{host}</HostId></Error>"
            return self.answer(status, headers | {"Content-Length": len(error)}, error.encode())
        with contextlib.closing(
            http.client.HTTPConnection("127.0.0.1", self.server.store.port)
        ) as upstream:
            target = url.path + (f"?{url.query}" if url.query else "")
            upstream.request(self.command, target, body, dict(self.headers))
            reply = upstream.getresponse()
            return self.answer(reply.status, dict(reply.getheaders()), reply.read())

    do_HEAD = do_PUT = do_POST = do_DELETE = do_GET

    def answer(self, status, headers, body):
        self.send_response_only(status)
        headers.pop("Transfer-Encoding", None)
        for name, value in ({"Content-Length": len(body), "Connection": "close"} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, *_):
        pass
