"""What each of a job's outputs learns from: classes, arrays, soft labels or an input."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from harness import predictions, refusal, report, sets, write_csv
from safetensors.numpy import load_file

TWO = """\
data: {train: rows.parquet, features: x}
model: [{name: a, dense: {units: 1}}, {name: b, input: input, dense: {units: 1}}]
outputs:
  - {input: a, label: amount, loss: mse}
  - {input: b, label: kind, loss: binary_cross_entropy}
"""
ONE = """\
data: {train: rows.parquet, features: x, label: y}
model: [dense: {units: 2}]
loss: mse
"""
COPY = """\
data: {train: rows.parquet, standardize: false}
model: [dense: {units: 2}]
outputs: [{reconstructs: input, loss: mse}]
"""
SOFT = "{cross_entropy: {soft_labels: true}}"
SOFT_BINARY = "{binary_cross_entropy: {soft_labels: true}}"


def job(text, **keys):
    Path("job.yaml").write_text(text)
    return ["job.yaml", *sets(**keys)]


def write(path="rows.parquet", **columns):
    count = len(next(iter(columns.values())))
    pq.write_table(pa.table({"x": range(count)} | columns), path)


def first_rows(arguments, key="labels"):
    return [row[key] for row in report("check", *arguments, "--show-rows", 100)["first_rows"]]


def test_a_row_trains_the_outputs_whose_labels_it_has():
    write(amount=[10, None, 30, None], kind=["yes", "no", None, None])
    assert first_rows(job(TWO)) == [[-1, 1], [None, 0], [1, None]]
    plan = report("check", *job(TWO))
    assert [output["labelled_rows"] for output in plan["outputs"]] == [2, 2]

    write(amount=[1, 2], kind=pa.array([None, None], pa.string()))
    assert 'no row has a value in the label column "kind"' in refusal("check", *job(TWO))


def test_one_column_is_a_number_for_one_output_and_a_class_for_another():
    write(amount=[3, 7, 7, 3])
    keys = {"outputs__1__label": "amount", "outputs__1__classes": "[7, 3]"}
    assert first_rows(job(TWO, **keys)) == [[-1, 1], [1, 0], [1, 0], [-1, 1]]


def test_each_output_has_its_own_weights():
    write(amount=[1, None, 3], kind=["a", "b", "b"], w=[2, None, 4], v=[5, 6, 7])
    assert first_rows(job(TWO, outputs__0__weight="w"), "weights") == [[2, 1], [1, 1], [4, 1]]
    both = job(TWO, outputs__0__weight="w", data__weight="v")
    assert first_rows(both, "weights") == [[2, 5], [1, 6], [4, 7]]
    assert "weight is missing" in refusal("check", *job(TWO, outputs__1__weight="w"))


def test_class_weights_hold_for_their_output_alone_and_only_in_training():
    kinds = ["a", "b", "b", None] * 10
    write(amount=range(40), kind=kinds, w=[3.0 if kind == "a" else 1.0 for kind in kinds])
    keys = {"data__validation": "rows.parquet", "epochs": 2}
    by_class = report("train", *job(TWO, **keys, outputs__1__class_weight="{a: 3}"), "-o", "m")
    by_row = report("train", *job(TWO, **keys, outputs__1__weight="w"))
    assert by_class["digest"] == by_row["digest"] != report("train", *job(TWO, **keys))["digest"]
    assert by_class["metrics"]["b_loss"] == by_row["metrics"]["b_loss"]
    assert by_class["metrics"]["val_b_loss"] < by_row["metrics"]["val_b_loss"]

    again = report("check", *job(TWO, init_from="m"))
    assert [output["class_weights"] for output in again["outputs"]] == [{}, {}]


def test_an_array_label_has_one_scaling():
    write(y=[[0, 4], [4, 0], None, [1, None]])
    assert first_rows(job(ONE)) == [[-1, 1], [1, -1]]
    write("labels.parquet", y=[[0, 4], [4, 0], None, [1, None]])
    paired = job(ONE, data__labels_from="{train: labels.parquet, by_position: true}")
    assert first_rows(paired) == [[-1, 1], [1, -1]]

    write("other.parquet", y=[[1, 2, 3]])
    message = refusal("check", *job(ONE, data__validation="other.parquet"))
    assert "row 1" in message and "the shape [3] where other rows have the shape [2]" in message
    message = refusal("check", *job(ONE, data__train="[rows.parquet, other.parquet]"))
    assert "other.parquet, row 1" in message


def test_soft_labels_are_the_same_as_columns_and_as_an_array():
    shares = [[0.25, 0.75], [1.0, 0.0], [0.5, 0.5]]
    write(y=shares, p=[each[0] for each in shares], q=[each[1] for each in shares])
    assert first_rows(job(ONE, loss=SOFT)) == shares
    digest = report("train", *job(ONE, loss=SOFT))["digest"]
    assert report("train", *job(ONE, loss=SOFT, data__label="[p, q]"))["digest"] == digest


@pytest.mark.parametrize(
    ("labels", "keys", "message"),
    [
        ([[0.5, 0.5], [0.5, 0.6]], {"loss": SOFT}, 'row 2, column "y": the soft_labels add up to'),
        ([[1.5, -0.5]], {"loss": SOFT}, "has the label 1.5"),
        ([[0.5, 0.5], [0.5, -0.1]], {"loss": SOFT_BINARY}, "probabilities from 0 to 1"),
        ([[0.3, 0.7]], {"loss": "cross_entropy"}, "soft_labels: true"),
        ([0.3, 1.0, 0.0], {"loss": "bce", "model__0__dense__units": 1}, "soft_labels: true"),
        ([[2, -1]], {"loss": "poisson", "model__0__dense__activation": "softplus"}, "0 or more"),
    ],
)
def test_labels_that_the_loss_cannot_take(labels, keys, message):
    write(y=labels)
    assert message in refusal("check", *job(ONE, **keys))


def test_counts_and_directions_are_not_scaled():
    write(y=[[0, 4], [7, 2]])
    counts = job(ONE, loss="poisson", model__0__dense__activation="exponential")
    assert first_rows(counts) == first_rows(job(ONE, loss="cosine")) == [[0, 4], [7, 2]]
    report("train", *job(ONE), "-o", "scaled")
    message = refusal("check", *job(ONE, loss="cosine", init_from="scaled"))
    assert "needs labels that are not scaled" in message


def test_a_reconstruction_needs_no_label_and_is_its_inputs_values():
    write(z=[5, None, 7])
    assert first_rows(job(COPY)) == first_rows(job(COPY), "input") == [[0, 5], [1, 6], [2, 7]]
    window = job(COPY, data__window__length=2, model="[flatten, dense: {units: 4}]")
    assert first_rows(window) == [[0, 5, 1, 5]]


def test_a_reconstruction_of_wide_one_hots_learns_them():
    codes = [f"c{row % 200}" for row in range(400)]
    write(code=codes)
    keys = {
        "data": "{train: rows.parquet, min_category_rows: 1, "
        "inputs: {first: {features: x}, code: {features: code}}}",
        "model": "[{input: [first, code], concatenate: {}}, dense: {units: 201}]",
        "outputs": "[{reconstructs: code, loss: binary_cross_entropy}]",
        "optimizer": "{adam: {learning_rate: 0.1}}",
        "epochs": 20,
    }
    report("train", *job(COPY, **keys), "-o", "model")
    rows = predictions("model", "rows.parquet")
    found = [np.argmax(np.fromstring(row["prediction"].strip("[]"), sep=",")) for row in rows]
    assert found == [sorted(set(codes)).index(code) for code in codes]
    assert load_file("model")["dense/kernel"].shape == (202, 201)


def test_an_input_that_the_loss_or_the_activation_cannot_give_back():
    write(z=[0, 255, 3])
    binary = {"outputs__0__loss": "binary_cross_entropy"}
    assert 'the column "x" gives 2; set data.divide_by' in refusal("check", *job(COPY, **binary))
    assert first_rows(job(COPY, **binary, data__divide_by=255))[1][1] == 1
    message = refusal("check", *job(COPY, **binary, data__standardize="true"))
    assert "cannot be standardised; set data.divide_by" in message
    squashed = job(COPY, data__standardize="true", model__0__dense__activation="sigmoid")
    assert "the input that it reconstructs is standardised" in refusal("check", *squashed)


def test_a_weight_that_no_output_uses_is_refused():
    Path("unused.yaml").write_text("""\
data: {train: sales.csv, weight: size}
model: [dense: {units: 1}]
outputs: [{label: sold, loss: binary_cross_entropy, class_weight: balanced}]
""")
    assert "unused.yaml:1: data.weight: no output uses it" in refusal("check", "unused.yaml")


def test_a_binary_reconstruction_needs_its_range_in_later_data_too():
    write_csv("low.csv", [[1, 9], [4, 2]], ["a", "b"])
    write_csv("high.csv", [[1, 9], [4, 30], [2, 2]], ["a", "b"])
    Path("back.yaml").write_text("""\
data: {train: low.csv, divide_by: 10}
model: [dense: {units: 2}]
outputs: [{reconstructs: input, loss: binary_cross_entropy}]
""")
    report("train", "back.yaml", "-o", "back")
    for command in [
        ["evaluate", "back", "high.csv"],
        ["train", "back.yaml", "--fresh", *sets(data__validation="high.csv")],
        ["train", "back.yaml", "--fresh", *sets(data__train="high.csv", init_from="back")],
    ]:
        assert 'row 3, column "b": gives 3, but the loss' in refusal(*command)
    assert len(predictions("back", "high.csv")) == 3
