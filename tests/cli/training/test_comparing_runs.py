"""What the reports say of a run's settings, its best epoch and its positive class."""

import re

import pytest
from harness import lockstep, report, sets

RESTLESS = ["price.yaml", *sets(optimizer__sgd__learning_rate=0.7, epochs=12)]


def test_runs_shows_what_differs_and_inspect_shows_all():
    first = report("train", "sold.yaml")
    report("train", "sold.yaml", *sets(optimizer__adam__learning_rate=0.5, seed=0))
    report("train", "sold.yaml", *sets(model__0__dense__units=5, optimizer__adam__beta_1=0.8))
    report("train", "price.yaml")
    runs = report("runs")["runs"]
    keys = ["model[0].dense.units", "optimizer.adam.learning_rate", "optimizer.adam.beta_1"]
    assert [run["differences"] for run in runs] == [
        *(
            dict(zip(keys, values, strict=True))
            for values in [(12, 0.02, 0.9), (12, 0.5, 0.9), (5, 0.02, 0.8)]
        ),
        {},
    ]
    line = lockstep("runs").stdout.splitlines()[2]
    assert "optimizer.adam.learning_rate=0.5" in line
    assert "batch_size" not in line

    settings = first["settings"]
    assert settings == runs[0]["settings"] == report("inspect", "run-1")["settings"]
    assert settings["loss"] == "binary_cross_entropy"
    assert settings["metrics"] == ["accuracy", "auc"]
    assert settings["model[0].dense.activation"] == "relu"
    assert (settings["batch_size"], settings["seed"]) == (50, 0)
    shown = re.findall(r"^setting +(.*)", lockstep("inspect", "run-1").stdout, re.MULTILINE)
    assert len(shown) == len(settings)
    stored = report("inspect", "sold.safetensors")["settings"]
    assert (stored["loss"], stored["batch_size"]) == ("binary_cross_entropy", 50)
    # They read as --set takes them.
    same = report("train", "sold.yaml", *(f"--set={setting}" for setting in shown))
    assert same["run"] == "run-1"


@pytest.mark.parametrize(
    "keys",
    [
        sets(checkpoint="{keep_best: {}, keep: 1}"),
        sets(checkpoint="{every_epochs: 1, keep: 12}"),
        sets(early_stopping="{patience: 99}"),
    ],
)
def test_fetch_best(keys):
    run = report("train", *RESTLESS, *keys)
    best = min(run["history"], key=lambda epoch: epoch["metrics"]["val_loss"])
    assert best["epoch"] < 12
    lockstep("fetch", "run-1", "--best", "-o", "best")
    expected = report("train", *RESTLESS, *sets(epochs=best["epoch"]), "--state", "other")
    assert report("inspect", "best")["digest"] == expected["digest"]


def test_fetch_best_names_the_key_that_would_have_kept_it():
    report("train", *RESTLESS)
    assert "checkpoint.keep_best" in lockstep("fetch", "run-1", "--best", "-o", "m", code=1).stderr


def test_every_report_names_the_positive_class():
    job = ["sold.yaml", *sets(metrics="[recall]")]
    for command in (["train", *job], ["inspect", "run-1"], ["runs"]):
        assert re.search("positive class +yes", lockstep(*command).stdout)
    assert report("inspect", "run-1")["positive_class"] == "yes"
    assert report("train", "price.yaml")["positive_class"] is None
