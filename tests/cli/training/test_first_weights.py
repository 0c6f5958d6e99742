"""init_from with plain tensors, as another program writes them."""

import numpy as np
import pytest
from harness import refusal, report, sets
from safetensors.numpy import load_file, save_file

JOB = ["price.yaml", *sets(init_from="first.safetensors")]
SHAPES = {"dense/kernel": (6, 8), "dense/bias": 8, "dense_1/kernel": (8, 1), "dense_1/bias": 1}
RANDOM = np.random.default_rng(0)
FIRST = {name: RANDOM.normal(size=shape).astype(np.float32) for name, shape in SHAPES.items()}


def test_they_give_the_weights_and_the_job_gives_the_rest():
    save_file(FIRST, "first.safetensors")
    report("train", *JOB, *sets(optimizer__sgd__learning_rate=0), "--workers", 2)
    trained = load_file("price.safetensors")
    assert all((trained[name] == FIRST[name]).all() for name in SHAPES)
    assert report("check", *JOB)["features"] == report("check", "price.yaml")["features"]


@pytest.mark.parametrize("command", ["check", "train"])
@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"dense/kernel": np.zeros((5, 8), np.float32)}, "dense/kernel of shape [6, 8], and has"),
        ({"dense/bias": np.zeros(8)}, 'and has "F64" [8]'),
        ({"dense_2/bias": np.zeros(1, np.float32)}, 'no layer has its tensor "dense_2/bias"'),
        ({"dense/bias": np.full(8, np.nan, np.float32)}, "NaN or infinite"),
    ],
)
def test_tensors_that_do_not_fit_are_refused(command, change, expected):
    save_file(FIRST | change, "first.safetensors")
    assert expected in refusal(command, *JOB)
