"""Downloads of an encoder, from a hub on loopback."""

import http.server
import threading
from pathlib import Path

import huggingface_hub
import pytest
from harness import lockstep, refusal, report, sets
from texts import reviews_job, tiny_encoder

COMMITS = {"main": "a" * 40, "v1": "b" * 40}


class Handler(http.server.BaseHTTPRequestHandler):
    """Serves acme/tiny. Like the real hub, it redirects to another host for the weights."""

    def do_HEAD(self):
        self.do_GET()

    def do_GET(self):
        hub = self.server
        hub.requests.append((self.path, self.headers["Authorization"]))
        model, _, rest = self.path.partition("/resolve/")
        revision, _, name = rest.partition("/")
        commit = COMMITS.get(revision, revision)
        file = Path(commit) / name
        if model not in ("/acme/tiny", "/storage") or not file.is_file():
            return self.send_error(404)
        moved = name == "model.safetensors" and model != "/storage"
        content = b"" if moved else file.read_bytes()
        self.send_response(302 if moved else 200)
        if self.command == "HEAD":
            # A mirror says this in no other answer.
            self.send_header("X-Repo-Commit", commit)
            content = b""
        self.send_header("Location", f"http://localhost:{hub.server_port}/storage/resolve/{rest}")
        self.send_header("Content-Length", len(content))
        self.end_headers()
        return self.wfile.write(content[:1000] if hub.breaks_off else content)


@pytest.fixture
def hub():
    for seed, commit in enumerate(COMMITS.values()):
        tiny_encoder(commit, seed=seed)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests = []
        server.breaks_off = False
        server.variables = {
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "HF_HUB_OFFLINE": "",
            "HF_HUB_CACHE": "",
        }
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def encoder_of(hub, **keys):
    job = reviews_job(data__text__encoder="acme/tiny", **keys)
    return report("check", *job, **hub.variables)["text"]["encoder"]


def test_a_model_is_downloaded_once_into_the_usual_cache(hub):
    encoder = encoder_of(hub)
    assert (encoder["name"], encoder["commit"]) == ("acme/tiny", COMMITS["main"])
    cached = huggingface_hub.try_to_load_from_cache("acme/tiny", "vocab.txt", "hub-home/hub")
    assert Path(cached).read_text() == Path(COMMITS["main"], "vocab.txt").read_text()
    hub.requests.clear()
    assert encoder_of(hub) == encoder
    assert hub.requests == []


def test_a_revision_gives_its_own_weights(hub):
    tagged = encoder_of(hub, data__text__revision="v1")
    assert tagged["commit"] == COMMITS["v1"]
    assert tagged["digest"] != encoder_of(hub)["digest"]
    assert encoder_of(hub, data__text__revision=COMMITS["v1"]) == tagged


def test_a_token_goes_to_the_hub_and_to_no_other_host(hub):
    hub.variables["HF_TOKEN"] = "secret"
    encoder_of(hub)
    assert {(path.split("/")[1], token) for path, token in hub.requests} == {
        ("acme", "Bearer secret"),
        ("storage", None),
    }


def test_a_download_that_breaks_off_leaves_no_part_behind(hub):
    hub.breaks_off = True
    job = reviews_job(data__text__encoder="acme/tiny")
    message = lockstep("check", *job, code=1, **hub.variables).stderr
    assert "cannot download model.safetensors" in message
    assert list(Path("hub-home").rglob("*safetensors*")) == []
    hub.breaks_off = False
    assert encoder_of(hub)["commit"] == COMMITS["main"]


def test_mistakes_in_the_name(hub):
    job = reviews_job(data__text__encoder="acme/tinny")
    assert "check the id" in refusal("check", *job, **hub.variables)
    assert not Path("hub-home").exists()
    assert "HF_HUB_OFFLINE is set" in refusal("check", *job)
    assert "no such folder" in refusal("check", *job, *sets(data__text__encoder="../nowhere"))
    revision = sets(data__text__revision="../../up")
    assert "no branch, tag or commit" in refusal("check", *job, *revision, **hub.variables)
