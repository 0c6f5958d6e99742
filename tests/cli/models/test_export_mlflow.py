"""The folder that `export --format mlflow` writes. tests/python/with_mlflow loads it."""

import json
from pathlib import Path

import pytest
import yaml
from harness import COLUMNS, lockstep, refusal, report, sales, write_csv

FILES = {"MLmodel", "conda.yaml", "model.safetensors", "python_env.yaml", "requirements.txt"}


@pytest.fixture
def sold():
    report("train", "sold.yaml")
    return ["export", "sold.safetensors", "--format", "mlflow", "-o"]


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def test_the_folder_has_the_model_its_signature_and_its_requirements(sold):
    listed = report(*sold, "models/sold/", "--probabilities", "--prediction-column", "guess")
    files = contents("models/sold")
    assert set(files) == FILES
    assert files["model.safetensors"] == Path("sold.safetensors").read_bytes()
    described = yaml.safe_load(files["MLmodel"])
    assert described["flavors"]["python_function"]["loader_module"] == "lockstep.mlflow"
    for part, names in {
        "inputs": ["size", "age", "shop"],
        "outputs": ["guess", "probability_no", "probability_yes"],
        "params": ["probabilities"],
    }.items():
        assert [each["name"] for each in json.loads(described["signature"][part])] == names
        assert [each["name"] for each in listed[part]] == names
    needs = ["mlflow>=3", f"lockstep-trainer=={lockstep('--version').stdout.strip()}"]
    assert files["requirements.txt"].decode().split() == needs
    assert yaml.safe_load(files["conda.yaml"])["dependencies"][-1] == {"pip": needs}
    assert yaml.safe_load(files["python_env.yaml"])["dependencies"] == ["-r requirements.txt"]


def test_names_stay_text():
    names = ["no", "1e3", "!!x: {'é🍵\"\\\x7f} #"]
    write_csv("sales.csv", sales(200), [*names, *COLUMNS[3:]])
    report("train", "price.yaml")
    options = ["--format", "mlflow", "--prediction-column", "null", "-o", "price"]
    lockstep("export", "price.safetensors", *options)
    described = yaml.safe_load(Path("price/MLmodel").read_text("ascii"))
    flavor = described["flavors"]["lockstep"]
    assert [each["name"] for each in json.loads(described["signature"]["inputs"])] == names
    assert [each["name"] for each in flavor["inputs"]] == names
    assert flavor["prediction_column"] == "null"


def test_only_an_earlier_export_is_replaced(sold):
    lockstep(*sold, "out")
    first = contents("out")
    Path("out/MLmodel").unlink()
    lockstep(*sold, "out")
    assert contents("out") == first
    report("train", "price.yaml")
    lockstep("export", "price.safetensors", "--format", "mlflow", "-o", "out")
    assert contents("out")["model.safetensors"] == Path("price.safetensors").read_bytes()

    for folder, name in [("out", "notes.txt"), ("app", "requirements.txt"), ("other", "MLmodel")]:
        Path(folder).mkdir(exist_ok=True)
        Path(folder, name).write_text("flavors: {sklearn: {}}")
        before = contents(folder)
        assert f'{folder} holds "{name}", which is not from an export' in refusal(*sold, folder)
        assert contents(folder) == before


def test_mistakes_write_nothing(sold):
    report("train", "price.yaml")
    before = set(Path().iterdir())
    price = ["export", "price.safetensors", "-o"]
    for message, arguments in {
        "cannot use sales.csv as a folder": [*sold, "sales.csv"],
        "MLflow's format is a folder": [*sold, "sold.onnx"],
        "another new column is called": [*sold, "out", "--prediction-column", "probability_no"],
        "add --format mlflow": [*price, "out"],
        "pickle not in {onnx,mlflow,transformers}": [*price, "out", "--format", "pickle"],
        "is for --format mlflow": [*price, "out.onnx", "--probabilities"],
        "predicts a number, not classes": [*price, "out", "--format", "mlflow", "--probabilities"],
        "cannot use sales.csv as a model": ["export", "sales.csv", *sold[2:], "out"],
    }.items():
        assert message in refusal(*arguments)
    assert set(Path().iterdir()) == before
