"""Downloads of an encoder, from a hub on loopback."""

import ctypes
import hashlib
import json
import os
import shutil
from pathlib import Path

import huggingface_hub
import pytest
from harness import lockstep, refusal, report, sets, start
from model_hub import COMMITS, WEIGHTS, Hub
from texts import reviews_job, tiny_encoder, write_json

CACHE = Path("hub-home/hub/models--acme--tiny")
SNAPSHOT = CACHE / "snapshots" / COMMITS["main"]


@pytest.fixture
def hub():
    for seed, commit in enumerate(COMMITS.values()):
        tiny_encoder(commit, seed=seed)
    with Hub() as server:
        yield server


def pool_by_first_token():
    write_json(Path(COMMITS["main"], "modules.json"), [{"type": "st.Pooling", "path": "pool"}])
    write_json(Path(COMMITS["main"], "pool/config.json"), {"pooling_mode_cls_token": True})


def failure_of(hub, code):
    job = reviews_job(data__text__encoder="acme/tiny")
    return lockstep("check", *job, code=code, **hub.variables).stderr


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


@pytest.mark.parametrize(
    "variables",
    [
        {"HF_TOKEN": " secret\r\n"},
        {"HUGGING_FACE_HUB_TOKEN": "secret"},
        {"HF_TOKEN_PATH": "~/key"},
    ],
)
def test_the_other_ways_to_give_a_token(hub, folder, variables):
    Path("key").write_text("secret\n")
    hub.variables |= variables | {"HOME": str(folder)}
    encoder_of(hub)
    assert hub.requests[0][1] == "Bearer secret"


@pytest.mark.parametrize(
    "variables",
    [{"HF_HOME": "~/a b"}, {"HF_HUB_CACHE": "${HOME}/a b/hub"}, {"HF_HOME": "$HOME/a b"}],
)
def test_a_home_or_a_variable_in_the_caches_path(hub, folder, variables):
    hub.variables |= variables | {"HOME": str(folder)}
    encoder_of(hub)
    assert Path("a b/hub/models--acme--tiny/refs/main").is_file()


def test_a_download_that_breaks_off_is_not_used_and_goes_on_next_time(hub):
    hub.sends_up_to = 1000
    assert "cannot download model.safetensors" in failure_of(hub, code=1)
    assert list(Path("hub-home").rglob("*safetensors*")) == []
    hub.sends_up_to, hub.ranges = None, []
    assert encoder_of(hub)["commit"] == COMMITS["main"]
    assert hub.ranges == [1000]


def test_passing_failures_are_tried_again_from_where_they_struck(hub):
    hub.statuses = {"config.json": [503, 429], "vocab.txt": [500]}
    hub.sends_at_once = 5000
    encoder_of(hub)
    content = Path(COMMITS["main"], WEIGHTS).read_bytes()
    assert (SNAPSHOT / WEIGHTS).read_bytes() == content
    assert hub.ranges == list(range(0, len(content), 5000))


@pytest.mark.parametrize("takes_ranges", [True, False])
def test_a_part_that_is_wrong_or_cannot_be_continued_is_replaced(hub, takes_ranges):
    content = Path(COMMITS["main"], WEIGHTS).read_bytes()
    part = CACHE / "blobs" / f"{hashlib.sha256(content).hexdigest()}.lockstep.incomplete"
    part.parent.mkdir(parents=True)
    part.write_text("wrong")
    hub.takes_ranges = takes_ranges
    encoder_of(hub)
    assert (SNAPSHOT / WEIGHTS).read_bytes() == content
    assert hub.ranges == ([5, 0] if takes_ranges else [0])


@pytest.mark.parametrize("name", [WEIGHTS, "vocab.txt"])
def test_a_file_that_fails_its_hash_is_not_kept(hub, name):
    hub.damaged = {name}
    assert "does not match the hub's hash" in failure_of(hub, code=1)
    assert not (SNAPSHOT / name).exists()


def test_offline_a_file_is_absent_only_if_the_cache_says_so(hub):
    pool_by_first_token()
    encoder = encoder_of(hub)
    hub.variables["HF_HUB_OFFLINE"] = "1"
    assert encoder_of(hub) == encoder
    (SNAPSHOT / "modules.json").unlink()
    said = failure_of(hub, code=2)
    assert "its modules.json is not in" in said
    assert "`hf download acme/tiny`" in said
    files = {path.name: {} for path in SNAPSHOT.iterdir()}
    write_json(CACHE / f"trees/{COMMITS['main']}.json", {"format_version": 1, "files": files})
    assert encoder_of(hub)["pooling"] == "mean"


def test_a_404_without_a_reason_is_not_remembered(hub):
    pool_by_first_token()
    hub.statuses = {"modules.json": [404]}
    encoder_of(hub)
    assert encoder_of(hub)["pooling"] == "cls"


def without_roots_right_to_write():
    capability_bounding_set_drop, override_file_modes = 24, 1
    ctypes.CDLL(None).prctl(capability_bounding_set_drop, override_file_modes, 0, 0, 0)


def test_a_read_only_cache_serves_what_it_has(hub, monkeypatch):
    expected = encoder_of(hub)
    (SNAPSHOT / "vocab.txt").unlink()
    shutil.rmtree(CACHE / ".no_exist")
    for folder, _, _ in os.walk("hub-home"):
        os.chmod(folder, 0o555)
    for name, value in hub.variables.items():
        monkeypatch.setenv(name, value)
    job = reviews_job(data__text__encoder="acme/tiny")
    with start("check", *job, "--json", preexec_fn=without_roots_right_to_write) as process:
        output, errors = process.communicate()
    assert "this download is not kept" in errors
    assert json.loads(output)["text"]["encoder"] == expected
    assert hub.ranges == [0]


def test_mistakes_in_the_name(hub):
    job = reviews_job(data__text__encoder="acme/tinny")
    assert "check the id" in refusal("check", *job, **hub.variables)
    assert not Path("hub-home").exists()
    assert "HF_HUB_OFFLINE is set" in refusal("check", *job)
    assert "no such folder" in refusal("check", *job, *sets(data__text__encoder="../nowhere"))
    revision = sets(data__text__revision="../../up")
    assert "no branch, tag or commit" in refusal("check", *job, *revision, **hub.variables)
