"""What earlier releases stored must open whole. tests/samples/make.py adds a release's samples;
never change or regenerate one."""

import csv
import io
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from harness import ROOT, lockstep, refusal, report, sets
from job_cases import CHOICES, cases_in, numbered_cases
from safetensors import safe_open
from safetensors.numpy import load_file

SAMPLES = ROOT / "tests" / "samples"
RELEASES = sorted(path.name for path in SAMPLES.glob("v*"))
MODELS = sorted(str(job.parent.relative_to(SAMPLES)) for job in SAMPLES.glob("v*/*/job.yaml"))

each_model = pytest.mark.parametrize("copy", MODELS, indirect=True)
each_release = pytest.mark.parametrize("copy", RELEASES, indirect=True)


@pytest.fixture
def copy(request, folder):
    shutil.copytree(SAMPLES / request.param, folder, dirs_exist_ok=True)


def data(name, folder="."):
    (file,) = Path(folder).glob(f"{name}.*")
    return file


def description(folder="."):
    with safe_open(Path(folder, "model.safetensors"), "numpy") as model:
        return json.loads(model.metadata()["model"])


def rounded(expected):
    """The arithmetic of a later numerics version may round differently."""
    return pytest.approx(expected, rel=1e-5, abs=1e-7)


def cells(text):
    def read(cell):
        try:
            return float(cell)
        except ValueError:
            return cell

    return [read(cell) for row in csv.reader(io.StringIO(text)) for cell in [*row, "\n"]]


def draws_masks(folder="."):
    return any("dropout" in layer for layer in description(folder)["job"]["model"])


def assert_reaches_its_model(run, file, folder="."):
    assert (run["state"], run["steps"]) == (
        "succeeded",
        int(description(folder)["outcome"]["steps"]),
    )
    reached, stored = load_file(file), load_file(Path(folder, "model.safetensors"))
    assert reached.keys() == stored.keys()
    if not draws_masks(folder):
        for name, tensor in stored.items():
            np.testing.assert_allclose(reached[name], tensor, rtol=1e-5, atol=1e-6, err_msg=name)
        return
    # Numerics version 1 drew other masks, so the rest of the run only heads the same way.
    begun = load_file(Path(folder, "checkpoint.safetensors"))
    ours, theirs = (
        np.concatenate([(end[name] - begun[name]).ravel() for name in stored])
        for end in (reached, stored)
    )
    assert np.linalg.norm(ours - theirs) < 0.5 * np.linalg.norm(theirs)


@each_model
def test_a_model_predicts_and_scores_as_it_did(copy):
    shares = ["--probabilities"] if "classes" in description()["encoding"]["label"] else []
    said = lockstep("predict", "model.safetensors", data("new"), "--keep-none", *shares)
    assert cells(said.stdout) == rounded(cells(Path("predictions.csv").read_text()))

    labels = ["--labels-from", "labels.csv"] if Path("labels.csv").exists() else []
    scores = report("evaluate", "model.safetensors", data("train"), *labels)["metrics"]
    stored = json.loads(Path("metrics.json").read_text())
    # Numerics version 1 took auc at 200 thresholds.
    rough = {"auc": pytest.approx(stored["auc"], abs=0.05)} if "auc" in stored else {}
    assert scores == {name: rounded(value) for name, value in stored.items()} | rough


@each_model
def test_a_checkpoint_goes_on_from_within_its_epoch(copy):
    name = description()["job"]["name"]
    resume = ["--resume-from", "checkpoint.safetensors", "-o", "reached"]
    run = report("train", "job.yaml", *resume, *sets(name=name))
    assert_reaches_its_model(run, "reached")
    for metric in description()["outcome"]["metrics"]:
        if not metric["name"].endswith("auc") and not draws_masks():
            assert run["metrics"][metric["name"]] == rounded(metric["value"])


@each_release
def test_a_newer_checkpoint_is_refused(copy):
    file = Path("dates/checkpoint.safetensors")
    file.write_bytes(
        file.read_bytes().replace(b'"checkpoint_version":"1"', b'"checkpoint_version":"9"')
    )
    assert "version 9" in refusal("train", "--resume-from", file)


@each_release
def test_a_state_folder_has_all_its_runs_and_each_goes_on(copy):
    stored = json.loads(Path("runs.json").read_text())["runs"]
    runs = report("runs", "--state", "state")["runs"]
    assert {run["state"] for run in stored} == {"paused", "cancelled", "failed", "succeeded"}
    for run, before in zip(runs, stored, strict=True):
        assert {key: run[key] for key in before} == before

    for run in runs:
        if run["state"] == "failed":
            continue
        name = run["name"]
        # That run's data was uploaded.
        moved = [] if name == "encoder" else sets(data__train=data("train", name))
        epochs = description(name)["job"]["epochs"]
        done = report(
            "resume", run["run"], "--state", "state", "--epochs", epochs, *moved, "-o", "reached"
        )
        assert_reaches_its_model(done, "reached", name)
        assert all("numerics version" in incident["text"] for incident in done["incidents"])


def test_the_samples_have_every_layer_loss_optimizer_schedule_and_kind_of_feature():
    models = [description(SAMPLES / model) for model in MODELS]
    for key, message in CHOICES.items():
        found = cases_in([model["job"] for model in models], key)
        # Cases with higher numbers are newer than any release. make.py insists on them.
        numbers = numbered_cases(message)
        newest = max(numbers[case] for case in found)
        assert found == {case for case, number in numbers.items() if number <= newest}, key
    features = {key for model in models for each in model["encoding"]["features"] for key in each}
    kinds = numbered_cases("Feature")
    newest = max(kinds[kind] for kind in features & kinds.keys())
    assert features >= {kind for kind, number in kinds.items() if number <= newest}
