"""The weights depend on the job alone."""

import re
import subprocess
from pathlib import Path

import pytest
from harness import BIN, draws, report, sets, write_csv

# New arithmetic needs a new kNumericsVersion, and only then may these change.
GOLDEN = {
    "sold.yaml": "a66dcf869cdddebff70275ae14545d19",
    "images.yaml": "54e5682b3ea46ccc0b39a9c3237e8533",
}

# Both jobs have dropout, 8 lanes, 1,001 rows and a batch size that the lanes do not divide.
IMAGES = """\
data:
  train: images.csv
  csv: {header: false}
  label: _c72
  shape: [6, 6, 2]
  divide_by: 1000
  validation_split: 0.1
model:
  - conv2d: {filters: 5, kernel_size: 3, padding: same, activation: relu}
  - max_pooling2d: {strides: 1}
  - conv2d: {filters: 19, kernel_size: 2, strides: 2, activation: tanh}
  - average_pooling2d: {padding: same, strides: 1}
  - dropout: {rate: 0.3}
  - flatten
  - dense: {units: 33, activation: leaky_relu}
  - dense: {units: 3, activation: softmax}
loss: cross_entropy
optimizer: {adadelta: {learning_rate: 1}}
metrics: [accuracy]
lanes: 8
batch_size: 99
steps_per_epoch: 7
epochs: 3
early_stopping: {patience: 5}
"""


def cpu_targets():
    usage = subprocess.run(
        [BIN / "lockstep-worker", "--help"], capture_output=True, text=True, check=True
    )
    return re.search(r"--cpu-target\s+\S*\{(.+?)\}", usage.stdout)[1].split(",")


@pytest.fixture(autouse=True)
def images(folder):
    draw = draws(2)
    pixels = [[next(draw) for _ in range(72)] for _ in range(1001)]
    write_csv("images.csv", [[*row, sum(row[:9]) // 1500 % 3] for row in pixels], header=None)
    Path("images.yaml").write_text(IMAGES)


def assert_golden(cluster, workers):
    for job, digest in GOLDEN.items():
        run = cluster.report("submit", job, "--wait", *sets(workers=len(workers)))
        held = {worker["name"]: worker["lanes"] for worker in run["workers"]}
        assert sorted(held) == sorted(workers)
        assert min(held.values()) >= 1
        assert sum(held.values()) == 8
        assert run["rows"] + run["validation_rows"] == 1001
        assert run["digest"] == digest


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("workers", [1, 2, 3, 7])
def test_any_number_of_workers_and_threads(cluster, workers, threads):
    assert_golden(cluster, cluster.add_workers(workers, threads=threads))


@pytest.mark.parametrize("target", cpu_targets())
def test_every_instruction_set(cluster, target):
    workers = cluster.add_workers(1, "--cpu-target", target)
    assert target in cluster.attached()[workers[0]]["device"]
    assert_golden(cluster, workers)


def test_workers_with_different_instruction_sets_together(cluster):
    assert_golden(cluster, [cluster.add_worker("--cpu-target", name) for name in cpu_targets()])


def test_the_whole_model_file_is_the_same():
    for workers in (1, 3):
        run = report(
            "train", "sold.yaml", "--workers", workers, "--state", f"state-{workers}", "-o", workers
        )
        assert len(run["workers"]) == workers
    assert Path("1").read_bytes() == Path("3").read_bytes()


def test_a_gradient_over_the_message_limit():
    wide = sets(
        model="[dense: {units: 1100}, dense: {units: 1100}, dense: {units: 1}]",
        epochs=1,
        steps_per_epoch=3,
    )
    one, three = (
        report("train", "sold.yaml", *wide, "--workers", n, "--state", f"state-{n}") for n in (1, 3)
    )
    assert one["weights"] * 4 > 4 << 20
    assert len(three["workers"]) == 3
    assert one["digest"] == three["digest"]


def test_workers_whose_lanes_are_empty():
    tiny = sets(batch_size=3, epochs=1, steps_per_epoch=40, data__validation_split=0.002)
    one, many = (
        report("train", "sold.yaml", *tiny, "--workers", n, "--state", f"state-{n}") for n in (1, 7)
    )
    assert len(many["workers"]) == 7
    assert (one["digest"], one["metrics"]) == (many["digest"], many["metrics"])


def test_the_seed_matters():
    assert report("train", "sold.yaml", *sets(seed=1))["digest"] != GOLDEN["sold.yaml"]
