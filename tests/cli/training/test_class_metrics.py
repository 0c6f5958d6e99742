"""auc, and the class that precision, recall and f1 are about."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from harness import (
    ROOT,
    assert_same_result,
    lockstep,
    predictions,
    refusal,
    report,
    sets,
    unbroken,
    write_csv,
)
from safetensors.numpy import save_file

JOB = """\
data: {train: rows.csv, validation: rows.csv, label: y, standardize: false}
model: [dense: {units: 1}]
loss: binary_cross_entropy
optimizer: {sgd: {learning_rate: 0}}
metrics: [auc, precision, recall, f1]
init_from: weights
batch_size: 1000
"""


def fixed_job(logits, labels, outputs=1, **keys):
    """A job that learns nothing, and gives the second class these logits."""
    write_csv("rows.csv", zip(logits, labels, strict=True), ["x", "y"])
    kernel = np.array([[0, 1][-outputs:]], np.float32)
    save_file({"dense/kernel": kernel, "dense/bias": np.zeros(outputs, np.float32)}, "weights")
    Path("job.yaml").write_text(JOB)
    if outputs == 2:
        keys |= {"loss": "cross_entropy", "model__0__dense__units": 2}
    return ["job.yaml", *sets(**keys)]


def exact_auc(scores, positive):
    """The Mann-Whitney statistic, which is what roc_auc_score gives."""
    ranks, count = pd.Series(scores).rank(), positive.sum()
    return (ranks[positive].sum() - count * (count + 1) / 2) / (count * (~positive).sum())


def population(rows, bias=0.0):
    generator = np.random.default_rng(0)
    x = generator.normal(size=rows)
    return x, generator.random(rows) < 1 / (1 + np.exp(bias - 1.2 * x))


@pytest.mark.parametrize(
    ("bias", "logit", "keys"),
    [
        pytest.param(7.5, lambda x: 1.2 * x - 7.5, {}, id="rare"),
        pytest.param(7.5, lambda x: 1.2 * x - 7.5, {"outputs": 2}, id="rare, two outputs"),
        pytest.param(0, lambda x: x / 1e4, {"lanes": 1}, id="narrow"),
        pytest.param(
            3, lambda x: np.where(x < -1, 20 * x, x / 1e4 - 9), {}, id="narrow with a tail"
        ),
        pytest.param(0, lambda x: 8 * x + 12, {"lanes": 1, "batch_size": 30000}, id="saturated"),
        pytest.param(2, lambda x: np.round(x) - 30, {}, id="ties"),
    ],
)
def test_auc_is_that_of_the_predicted_probabilities(bias, logit, keys):
    x, positive = population(30_000, bias)
    run = report("train", *fixed_job(logit(x), positive * 1, **keys))
    rows = predictions("job.safetensors", "rows.csv", "--probabilities")
    expected = exact_auc([float(row["probability_1"]) for row in rows], positive)
    assert expected > 0.6
    scored = report("evaluate", "job.safetensors", "rows.csv")["metrics"]["auc"]
    assert scored == pytest.approx(expected, abs=1e-12)
    assert run["metrics"]["val_auc"] == pytest.approx(expected, abs=2e-4)
    assert run["metrics"]["auc"] == pytest.approx(expected, abs=2e-4)


def test_auc_has_the_same_bits_on_any_workers_and_through_a_failure(cluster):
    x, positive = population(40_000, 2)
    job = [*fixed_job(x, positive * 1, lanes=4), *sets(optimizer="sgd")]
    cluster.add_workers(2)
    victim = cluster.add_victim("kill@step=33")
    run = cluster.submit(*job, *sets(workers=3))
    cluster.wait_for_fault(victim)
    cluster.add_workers(1)
    assert_same_result(cluster.finish(run), unbroken(*job))


def test_a_released_checkpoint_keeps_the_auc_of_its_epoch_so_far():
    shutil.copytree(ROOT / "tests/samples/v1/ids", ".", dirs_exist_ok=True)
    run = report("train", "job.yaml", "--resume-from", "checkpoint.safetensors", *sets(epochs=2))
    # As the release computed it, at 200 thresholds.
    assert run["metrics"]["auc"] == pytest.approx(0.5437, abs=0.005)


def two_classes(rare, common, **keys):
    """The model finds 4 of the 20 rare rows, and takes 1 of the 80 others for one."""
    first = min(rare, common) if "data__classes" not in keys else keys["data__classes"][0]
    sign = -1 if rare == first else 1
    logits = [sign] * 4 + [-sign] * 16 + [sign] + [-sign] * 79
    return fixed_job(logits, [rare] * 20 + [common] * 80, **keys)


@pytest.mark.parametrize(
    ("rare", "common", "keys", "positive"),
    [
        ("churned", "stayed", {}, "churned"),
        ("churned", "stayed", {"outputs": 2}, "churned"),
        ("spam", "ham", {}, "spam"),
        ("1", "2", {}, "1"),
        ("0", "1", {}, "1"),
        ("no", "Yes", {}, "Yes"),
        ("False", "True", {}, "True"),
        ("negative", "positive", {}, "positive"),
        ("churned", "stayed", {"data__positive_class": "stayed"}, "stayed"),
        ("0", "1", {"data__positive_class": 0}, "0"),
        ("churned", "stayed", {"data__classes": ["churned", "stayed"]}, "stayed"),
    ],
)
def test_which_class_is_the_positive_one(rare, common, keys, positive):
    run = report("train", *two_classes(rare, common, **keys))
    scored = report("evaluate", "job.safetensors", "rows.csv")
    expected = (4 / 5, 4 / 20) if positive == rare else (79 / 95, 79 / 80)
    for metrics, prefix in (
        (run["metrics"], ""),
        (run["metrics"], "val_"),
        (scored["metrics"], ""),
    ):
        assert (metrics[prefix + "precision"], metrics[prefix + "recall"]) == expected
    assert scored["metrics"]["auc"] == pytest.approx((4 / 20 + 79 / 80) / 2)
    assert scored["positive_class"] == positive
    lines = lockstep("evaluate", "job.safetensors", "rows.csv").stdout.splitlines()
    assert ["positive", "class", positive] in map(str.split, lines)


def test_a_run_from_a_model_keeps_its_positive_class():
    report("train", *two_classes("churned", "stayed"), "-o", "base")
    report("train", *two_classes("stayed", "churned"), *sets(init_from="base"))
    assert report("evaluate", "job.safetensors", "rows.csv")["positive_class"] == "churned"


def test_several_labels_share_the_positive_class():
    names = ["hit"] * 2 + ["miss"] * 6
    write_csv("rows.csv", zip([-1, 1] * 4, names, names[::-1], strict=True), ["x", "y", "z"])
    save_file({"dense/kernel": np.ones((1, 2), "f"), "dense/bias": np.zeros(2, "f")}, "weights")
    Path("job.yaml").write_text(JOB)
    report("train", "job.yaml", *sets(data__label="[y, z]", model__0__dense__units=2))
    scored = report("evaluate", "job.safetensors", "rows.csv")
    assert scored["metrics"]["precision"] == 1 / 4
    assert [(each["precision"], each["rows"]) for each in scored["classes"]] == [(1 / 4, 2)] * 2


@pytest.mark.parametrize(
    ("job", "expected"),
    [
        (["sold.yaml", *sets(data__positive_class="yess")], 'did you mean "yes"'),
        (["price.yaml", *sets(data__positive_class="yes")], "predicts a number"),
        (
            [
                "sold.yaml",
                *sets(data__label="shop", data__positive_class="north", loss="cross_entropy"),
                *sets(model="[dense: {units: 3}]", metrics="f1"),
            ],
            "there are 3",
        ),
    ],
)
def test_a_positive_class_that_cannot_be(job, expected):
    message = refusal("check", *job)
    assert "data.positive_class" in message
    assert expected in message
