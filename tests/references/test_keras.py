"""Lockstep follows Keras 3. `./dev references` computes the expected values again."""

import json

import pytest
from keras_cases import CASES, EXPECTED, train


@pytest.mark.parametrize("name", CASES)
def test_twenty_steps(name):
    assert_follows_keras(name)


@pytest.mark.parametrize("name", [name for name in CASES if "batch_normalization" in name])
def test_batch_normalization_sees_the_whole_batch_on_four_lanes(name):
    assert_follows_keras(name, lanes=4, workers=3)


def assert_follows_keras(name, **keys):
    expected = json.loads(EXPECTED.read_text())[name]
    run, weights = train(CASES[name], **keys)
    for metric in ("loss", "val_loss"):
        assert [epoch["metrics"][metric] for epoch in run["history"]] == pytest.approx(
            expected[metric], rel=1e-4
        )
    scores = {
        key: value
        for key, value in run["metrics"].items()
        if key.startswith("val_") and key != "val_loss"
    }
    assert scores == pytest.approx(expected["metrics"], abs=1e-4)
    assert weights.keys() == expected["weights"].keys()
    for tensor, values in weights.items():
        assert values.ravel() == pytest.approx(expected["weights"][tensor], abs=1e-4), tensor
