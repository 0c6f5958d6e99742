"""Version 1 ran some strided causal convolutions without padding, as `same` does. What it stored
must keep that meaning. The released samples have no such layer, so these tests relabel a run."""

import json

import pytest
import xxhash
from harness import draws, lockstep, report, sets, write_csv
from safetensors import safe_open
from safetensors.numpy import load_file, save_file


def train(padding, *more):
    model = (
        f"[conv1d: {{filters: 3, kernel_size: 2, strides: 2, padding: {padding}}}, flatten,"
        " dense: {units: 1}]"
    )
    keys = sets(data="{train: rows.csv, label: y, shape: [4, 1]}", model=model, batch_size=8)
    return report("train", "price.yaml", *keys, *more)


def predict(model):
    return lockstep("predict", model, "rows.csv").stdout


@pytest.fixture
def stored():
    """Returns the run whose checkpoint is now "old", as version 1 would have written it."""
    draw = draws(1)
    write_csv("rows.csv", [[next(draw) for _ in range(5)] for _ in range(32)], list("abcdy"))
    run = train("same", "-o", "same")
    lockstep("fetch", run["run"], "--checkpoint", "-o", "old")
    with safe_open("old", "numpy") as file:
        metadata = {key: text for key, text in file.metadata().items() if "graph" not in key}
    for key in ("model", "checkpoint"):
        info = json.loads(metadata[key])
        info["job"]["model"][0]["conv1d"]["padding"] = "PADDING_CAUSAL"
        info.get("plan", info)["numerics_version"] = 1
        metadata[key] = json.dumps(info)
        metadata[f"{key}_checksum"] = xxhash.xxh3_128_hexdigest(metadata[key].encode())
    save_file(load_file("old"), "old", metadata | {"format_version": "1"})
    return run


def test_its_model_predicts_as_it_did(stored):
    assert predict("old") == predict("same")
    assert train("causal", "--fresh", "-o", "causal")["digest"] != stored["digest"]


def test_its_run_goes_on_as_it_would_have(stored):
    longer = sets(epochs=7)
    run = report("train", "--resume-from", "old", *longer, "--state", "other", "-o", "resumed")
    assert run["digest"] == train("same", *longer, "--fresh", "-o", "same")["digest"]
    lockstep("fetch", run["run"], "--state", "other", "--checkpoint", "-o", "fetched")
    assert predict("resumed") == predict("fetched") == predict("same")
