"""A run that starts from a model with branches begins with that model's predictions."""

from pathlib import Path

import numpy as np
import pytest
from harness import predictions, refusal, report, sets, write_csv

JOB = """\
data:
  train: rows.csv
  label: y
  inputs: {p: {features: [a, town]}, q: {features: [b, c, d, e]}}
loss: mse
optimizer: {adam: {learning_rate: 0.05}}
epochs: 3
"""
STILL = sets(init_from="first", optimizer="{sgd: {learning_rate: 0}}", epochs=1)


def write_rows(path, towns):
    values = np.random.default_rng(0).normal(size=(200, 5))
    rows = [[*row, towns[i % len(towns)], row.sum() + i % 2] for i, row in enumerate(values)]
    write_csv(path, rows, [*"abcde", "town", "y"])


@pytest.fixture(autouse=True)
def job(folder):
    Path("job.yaml").write_text(JOB)
    write_rows("rows.csv", ["Ely", "Rye"])


def train(name, layers, *more):
    model = f"[{', '.join(layers)}]"
    return report("train", "job.yaml", *sets(model=model, name=name), *more, "-o", name)


def predicted(model, data="rows.csv"):
    return [float(row["prediction"]) for row in predictions(model, data)]


def branch(name, source, named):
    """The kernels of all branches have one shape, so only their values tell them apart."""
    first = f"{{{f'name: in_{name}, ' if named else ''}input: {source}, dense: {{units: 3}}}}"
    return f"{first}, {{name: {name}, tanh: {{}}}}"


def head(name):
    return f"{{input: [x, y, z], concatenate: {{}}}}, {{name: {name}, dense: {{units: 1}}}}"


def test_named_layers_change_places_while_another_is_renamed():
    x, y, z = branch("x", "p", True), branch("y", "q", True), branch("z", "q", True)
    train("first", [x, y, z, head("old")])
    train("again", [z, y, x, head("new")], *STILL)
    assert predicted("again") == predicted("first")


def test_so_do_named_blocks():
    x = branch("x", "p", False)
    y, z = (f"{{name: {n}, input: q, residual: [dense: {{units: 4}}]}}" for n in "yz")
    train("first", [x, y, z, head("end")])
    train("again", [x, z, y, head("end")], *STILL)
    assert predicted("again") == predicted("first")


def test_layers_without_names_go_by_their_inputs():
    x, y, z = branch("x", "p", False), branch("y", "q", False), branch("z", "q", False)
    train("first", [x, y, z, head("end")])
    train("again", [y, z, x, head("end")], *STILL)
    assert predicted("again") == predicted("first")

    wider = sets(model=f"[{x.replace('3', '5')}, {y}, {z}, {head('end')}]")
    assert "dense/kernel is [4, 5], but dense/kernel of the init_from model is [4, 3]" in refusal(
        "check", "job.yaml", *wider, *STILL
    )


@pytest.mark.parametrize(
    ("between", "grows"),
    [
        ("tanh", True),
        ("{trainable: false, batch_normalization: {beta_initializer: ones}}", True),
        ("layer_normalization", False),
        ("sigmoid", False),
        ("softmax", False),
        ("activation: exponential", False),
    ],
)
def test_a_new_category_changes_no_prediction(between, grows):
    layers = ["{input: [q, p], concatenate: {}}", between, "dense: {units: 1}"]
    first = train("first", layers)
    write_rows("more.csv", ["Ely", "Rye", "Hull"])
    again = train("again", layers, *STILL, *sets(data__train="more.csv"))
    assert (again["weights"] > first["weights"]) == grows
    assert predicted("again", "more.csv") == pytest.approx(predicted("first", "more.csv"), abs=1e-5)


@pytest.mark.parametrize(("towns", "grows"), [(["Ely", "Rye", ""], True), (["Ely"], False)])
def test_nor_does_it_for_the_old_rows_behind_a_batch_normalization_and_an_activation(towns, grows):
    write_rows("rows.csv", towns)
    layers = [
        "{input: [q, p], concatenate: {}}",
        "batch_normalization",
        "tanh",
        "dense: {units: 1}",
    ]
    first = train("first", layers)
    write_rows("more.csv", [*towns, "Hull", "York"])
    layers[1] = "{trainable: false, batch_normalization: {}}"
    again = train("again", layers, *STILL, *sets(data__train="more.csv"))
    assert (again["weights"] > first["weights"]) == grows
    assert predicted("again") == pytest.approx(predicted("first"), abs=1e-5)
