"""A model hub on loopback, which fails when told to."""

import hashlib
import http.server
import threading
from pathlib import Path

COMMITS = {"main": "a" * 40, "v1": "b" * 40}
WEIGHTS = "model.safetensors"


class Hub(http.server.ThreadingHTTPServer):
    """Serves acme/tiny from the folders that are named after its commits."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.requests = []
        self.ranges = []
        # For a file's name, the statuses of its next answers, which give no reason.
        self.statuses = {}
        # The weights' bytes from here on are never sent, or no more than so many at a time.
        self.sends_up_to = self.sends_at_once = None
        self.takes_ranges = True
        self.damaged = set()
        self.variables = {
            "HF_ENDPOINT": f"http://127.0.0.1:{self.server_port}",
            "HF_HUB_OFFLINE": "",
            "HF_HUB_CACHE": "",
        }
        threading.Thread(target=self.serve_forever, args=[0.01]).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Handler(http.server.BaseHTTPRequestHandler):
    """Like the real hub, it redirects to another host for the weights."""

    def do_GET(self):
        hub = self.server
        hub.requests.append((self.path, self.headers["Authorization"]))
        model, _, rest = self.path.partition("/resolve/")
        revision, _, name = rest.partition("/")
        commit = COMMITS.get(revision, revision)
        if hub.statuses.get(name):
            return self.answer(hub.statuses[name].pop(0))
        if model not in ("/acme/tiny", "/storage"):
            return self.answer(404, {"X-Error-Code": "RepoNotFound"})
        # A mirror names the commit in no other answer.
        headers = {"X-Repo-Commit": commit} if self.command == "HEAD" else {}
        if not Path(commit, name).is_file():
            return self.answer(404, headers | {"X-Error-Code": "EntryNotFound"})
        content = Path(commit, name).read_bytes()
        sent = content[:-1] + b" " if name in hub.damaged else content
        if model == "/storage":
            return self.send_weights(sent)
        if name == WEIGHTS:
            headers["X-Linked-Etag"] = f'"{hashlib.sha256(content).hexdigest()}"'
            headers["Location"] = f"http://localhost:{hub.server_port}/storage/resolve/{rest}"
            return self.answer(302, headers)
        blob = hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()
        return self.answer(200, headers | {"ETag": f'W/"{blob}"'}, sent)

    do_HEAD = do_GET

    def send_weights(self, content):
        hub = self.server
        # This tag only looks like a SHA-256.
        headers = {"ETag": f'"{"0" * 64}"'}
        first = 0
        if self.headers["Range"] and hub.takes_ranges:
            first = int(self.headers["Range"].removeprefix("bytes=").rstrip("-"))
            headers["Content-Range"] = f"bytes {first}-{len(content) - 1}/{len(content)}"
        if self.command == "GET":
            hub.ranges.append(first)
        headers["Content-Length"] = len(content) - first
        body = content[first : hub.sends_up_to][: hub.sends_at_once]
        self.answer(206 if first else 200, headers, body)

    def answer(self, status, headers=None, body=b""):
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | (headers or {})).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *_):
        pass
