"""What earlier releases stored must open whole. Add samples; never change or regenerate one."""

import csv
import io
import shutil
from pathlib import Path

import pytest
from harness import ROOT, assert_same_result, lockstep, refusal, report, sets, unbroken

DIGEST = "1aa073757d219a78912cad1d0c4eff58"


@pytest.fixture(
    autouse=True, params=sorted((ROOT / "tests" / "samples").iterdir()), ids=lambda path: path.name
)
def sample(request, folder):
    shutil.copytree(request.param, folder, dirs_exist_ok=True)


@pytest.mark.parametrize("file", ["model.safetensors", "checkpoint.safetensors"])
def test_a_model_predicts_as_it_did(file):
    def rows(text):
        return list(csv.reader(io.StringIO(text)))

    assert report("inspect", file)["digest"] == DIGEST
    assert rows(lockstep("predict", file, "sales.csv").stdout) == rows(
        Path("predictions.csv").read_text()
    )


def test_a_checkpoint_goes_on():
    run = report(
        "train", "--resume-from", "checkpoint.safetensors", *sets(data__train="sales.csv", epochs=9)
    )
    assert_same_result(run, unbroken("job.yaml", *sets(epochs=9)))


def test_a_newer_checkpoint_is_refused():
    file = Path("checkpoint.safetensors")
    file.write_bytes(
        file.read_bytes().replace(b'"checkpoint_version":"1"', b'"checkpoint_version":"9"')
    )
    assert "version 9" in refusal("train", "--resume-from", file)


def test_a_state_folder_has_all_its_runs_and_goes_on():
    runs = report("runs", "--state", "state")["runs"]
    assert [(run["run"], run["state"], run["digest"]) for run in runs] == [
        ("run-1", "succeeded", DIGEST),
        ("run-3", "failed", None),
    ]
    assert 'no column "cost"' in runs[1]["reason"]
    run = report(
        "resume", "run-1", "--state", "state", "--epochs", 9, *sets(data__train="sales.csv")
    )
    assert run["incidents"] == []
    assert_same_result(run, unbroken("job.yaml", *sets(epochs=9)))


@pytest.mark.parametrize("kind", ["words", "encoder", "series"])
def test_text_and_series_models_predict_as_they_did(kind):
    said = lockstep("predict", f"{kind}/model.safetensors", f"{kind}/rows.csv", "--probabilities")
    assert said.stdout == Path(f"{kind}/predictions.csv").read_text()
