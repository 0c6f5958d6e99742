"""Metrics, predictions, reports and files of a model with several outputs."""

import json
import re

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xxhash
from exported import Exported
from harness import assert_same_result, lockstep, refusal, report, sets
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from shops import THREE_HEADS, auc, heads_job, predicted, shops, validation_metrics, write_shops


@pytest.fixture(autouse=True)
def data(folder):
    write_shops()


def train(*options, **keys):
    return report("train", heads_job(THREE_HEADS, **keys), "-o", "model", *options)


def numpy_metrics(columns):
    scale = report("inspect", "model")["outputs"][0]["labels"][0]["scale"]
    priced = np.array([each is not None for each in columns["price"]])
    price = columns["price"][priced].astype(float)
    errors = columns["prediction_Price"][priced] - price
    known = np.array([each is not None for each in columns["sold"]])
    sold, yes = columns["sold"][known] == "yes", columns["probability_is_sold_yes"][known]
    late, one = columns["late"] == 1, columns["probability_late_1"]
    losses = {
        "Price": (errors / scale) ** 2,
        "is_sold": -np.log(np.where(sold, yes, 1 - yes)),
        "late": -np.log(np.where(late, one, 1 - one)) * columns["trust"],
    }
    total = 0.5 * losses["Price"].sum() + losses["is_sold"].sum() + losses["late"].sum()
    return {
        "loss": total / len(late),
        "Price_loss": losses["Price"].mean(),
        "Price_mae": np.abs(errors).mean(),
        "Price_r2": 1 - (errors**2).mean() / price.var(),
        "is_sold_loss": losses["is_sold"].mean(),
        "is_sold_auc": auc(sold, yes),
        "is_sold_accuracy": (columns["prediction_is_sold"] == columns["sold"])[known].mean(),
        "late_loss": losses["late"].mean(),
        "late_auc": auc(late, one),
    }


def test_validation_and_evaluate_agree_with_numpy_on_the_predictions():
    run = train()
    columns = predicted("later.parquet", "--probabilities")
    assert list(columns)[len(shops(1, 1)) :] == [
        "prediction_Price",
        *("prediction_is_sold", "probability_is_sold_no", "probability_is_sold_yes"),
        *("prediction_late", "probability_late_0", "probability_late_1"),
    ]
    expected = numpy_metrics(columns)
    assert expected["Price_r2"] > 0.5
    assert list(validation_metrics(run)) == list(expected)
    assert validation_metrics(run) == pytest.approx(expected, rel=1e-5)
    result = report("evaluate", "model", "later.parquet")
    assert result["metrics"] == pytest.approx(expected, rel=1e-5)

    price, sold, late = result["outputs"]
    table = pq.read_table("later.parquet")
    assert [each["rows"] for each in (price, sold, late)] == [
        250 - table[name].null_count for name in ("price", "sold", "late")
    ]
    assert "classes" not in price
    assert (sold["name"], sold["positive_class"]) == ("is_sold", "yes")
    for cell in sold["confusion"]:
        actual = columns["sold"] == cell["actual"]
        assert cell["rows"] == (actual & (columns["prediction_is_sold"] == cell["predicted"])).sum()
    assert sum(cell["rows"] for cell in sold["confusion"]) == sold["rows"]
    assert "The classes of late:" in lockstep("evaluate", "model", "later.parquet").stdout

    exported = Exported("model")
    exported.assert_agrees("later.parquet")
    assert [port["name"] for port in exported.report["outputs"]] == [
        "prediction_Price",
        *("prediction_is_sold", "probabilities_is_sold", "prediction_late", "probabilities_late"),
    ]
    metadata = exported.session.get_modelmeta().custom_metadata_map
    assert json.loads(metadata["classes_is_sold"]) == ["no", "yes"]


def test_the_metrics_are_the_same_on_other_workers():
    assert_same_result(train("--workers", 3), train("--state", "alone"))


def test_a_file_without_one_label_evaluates_the_other_outputs():
    train()
    whole = report("evaluate", "model", "later.parquet")["metrics"]
    table = pq.read_table("later.parquet")
    pq.write_table(table.drop_columns(["sold"]), "some.parquet")
    result = lockstep("evaluate", "model", "some.parquet", "--json")
    assert 'no column "sold", so the output "is_sold" is not evaluated' in result.stderr
    metrics = json.loads(result.stdout)["metrics"]
    assert metrics.pop("loss") < whole.pop("loss")
    assert metrics == {name: value for name, value in whole.items() if "is_sold" not in name}
    pq.write_table(table.select(["a", "b", "shop"]), "none.parquet")
    assert 'no column "price"' in refusal("evaluate", "model", "none.parquet")


def test_an_epoch_without_an_outputs_label_leaves_its_metrics_out():
    columns = shops(600, 1)
    columns["price"] = pa.array(np.arange(600.0), mask=np.arange(600) > 2)
    pq.write_table(pa.table(columns), "shops.parquet")
    run = train(steps_per_epoch=1, epochs=10)
    assert {"Price_mae" in epoch["metrics"] for epoch in run["history"]} == {False, True}
    assert all(np.isfinite(list(epoch["metrics"].values())).all() for epoch in run["history"])
    lines = lockstep("inspect", run["run"]).stdout.splitlines()[-11:]
    assert len({len(line.split()) for line in lines}) == 1
    assert any(" - " in line for line in lines)


def test_an_output_without_validation_labels_trains_but_cannot_be_monitored():
    columns = shops(250, 2) | {"price": pa.nulls(250, pa.float64())}
    pq.write_table(pa.table(columns), "later.parquet")
    metrics = train(early_stopping={"monitor": "val_late_auc"})["metrics"]
    assert [name in metrics for name in ("Price_mae", "val_Price_mae")] == [True, False]
    job = heads_job(THREE_HEADS, early_stopping={"monitor": "val_price_mae"})
    assert 'no validation row has the label of "Price"' in refusal("train", job, "--workers", 2)


def test_a_monitor_finds_an_outputs_metric_by_any_spelling():
    stopping = {"monitor": "val_price_MEAN_absolute_error", "patience": 9}
    run = train(*sets(optimizer__adam__learning_rate=0.3), early_stopping=stopping, epochs=6)
    errors = [epoch["metrics"]["val_Price_mae"] for epoch in run["history"]]
    assert run["delivered_epoch"] == 1 + np.argmin(errors)
    assert "by val_Price_mae" in lockstep("inspect", run["run"]).stdout


@pytest.mark.parametrize(
    ("key", "expected"),
    [
        ("early_stopping.monitor=val_auc", "monitor one of loss, Price_loss, Price_mae"),
        ("early_stopping.monitor=val_late_f1", "add it under outputs[2].metrics"),
        ("outputs.0.metrics=[auc]", "outputs[0].metrics[0]: auc means nothing with the loss mse"),
        ("outputs.1.name=price", 'outputs[0] would both give "price_loss"'),
        ("outputs.1.name=val_sold", "look like those of validation"),
        ("outputs.1.name=val", "look like those of validation"),
    ],
)
def test_metrics_that_cannot_be_computed_or_told_apart(key, expected):
    assert expected in refusal("check", heads_job(THREE_HEADS), "--set", key)


def test_check_shows_the_graph():
    job = heads_job(THREE_HEADS)
    keys = sets(model__0__trainable="false", model__4__same_weights_as="Price")
    lines = [re.split(r" {2,}", line) for line in lockstep("check", job, *keys).stdout.splitlines()]
    for expected in (
        ["numbers", "input", "[2]"],
        ["shops", "embedding", "place", "[3]", "18 (not trained)"],
        ["concatenate", "concatenate", "numbers, shops", "[5]", "0"],
        ["is_sold", "dense", "trunk", "[1]", "those of Price"],
        ["total", "129 (18 not trained)"],
        ["Price", "Price", "price", "mse", "0.5", "standard deviations of the label"],
        ["trust", "weight for late", "of the row's loss"],
    ):
        assert expected in lines
    assert ["shop", "ids for place"] in [line[:2] for line in lines]

    plan = report("check", job, *keys, "--show-rows", 40)
    assert plan["inputs"] == [
        {"name": "numbers", "shape": [2], "columns": ["a", "b"]},
        {"name": "place", "shape": [1], "columns": ["shop"]},
    ]
    assert [(each["name"], each["frozen"], each["same_weights_as"]) for each in plan["layers"]] == [
        ("shops", 18, None),
        *((name, 0, None) for name in ("concatenate", "trunk", "Price")),
        ("is_sold", 0, "Price"),
        ("late", 0, None),
    ]
    prices = pq.read_table("shops.parquet")["price"]
    assert plan["outputs"][0]["labelled_rows"] == 600 - prices.null_count
    assert [row["labels"][0] is None for row in plan["first_rows"]] == (
        prices.is_null().to_pylist()[:40]
    )


def test_a_plain_stack_keeps_its_short_table():
    lines = [line.split() for line in lockstep("check", "price.yaml").stdout.splitlines()]
    start = lines.index(["layer", "output", "weights"])
    assert lines[start + 1 : start + 5] == [
        ["input", "[6]"],
        ["dense", "[8]", "56"],
        ["dense_1", "[1]", "9"],
        ["total", "65"],
    ]


def test_each_setting_can_be_given_back_to_set():
    block = {"repeat": {"times": 2, "layers": [{"residual": ["relu", {"dense": {"units": 12}}]}]}}
    job = heads_job(THREE_HEADS)
    with open(job) as file:
        model = json.load(file)["model"]
    run = train(model=[*model[:2], {"dense": {"units": 12}}, block, *model[2:]])
    settings = run["settings"]
    assert settings["data.inputs.place.ids.columns"] == "shop"
    assert settings["model[3].repeat.layers[0].residual.layers[1].dense.units"] == 12
    lines = lockstep("inspect", run["run"]).stdout.splitlines()
    again = [f"--set={line.split(None, 1)[1]}" for line in lines if line.startswith("setting ")]
    # In this order, a layer's kind must not undo its name.
    repeated = report("train", job, *reversed(again), "--fresh", "-o", "model")
    assert (repeated["settings"], repeated["digest"]) == (settings, run["digest"])


def change(parts, path, value):
    """Sets or, with None, removes the value at a dotted path."""
    *parents, last = [int(key) if key.isdigit() else key for key in path.split(".")]
    for key in parents:
        parts = parts[key]
    if value is None:
        del parts[last]
    else:
        parts[last] = value


DAMAGE = [
    ("model.job.outputs.2", None),
    ("model.job.outputs", None),
    ("model.job.outputs.0.input", "nowhere"),
    ("model.job.outputs.0.label", ["price", "a"]),
    ("model.job.outputs.0.reconstructs", "numbers"),
    ("model.job.outputs.0.loss", {"binary_cross_entropy": {}}),
    ("model.job.outputs.0.metrics", [{"top_k_accuracy": {}}]),
    ("model.job.outputs.1.loss", {"mse": {}}),
    ("model.job.outputs.2.loss", {"cross_entropy": {"soft_labels": True}}),
    ("model.job.data.inputs", None),
    ("model.job.data.inputs.1.ids.columns", ["shop", "a"]),
    ("model.encoding.inputs", None),
    ("model.encoding.inputs.0.name", "other"),
    ("model.encoding.features.0.input", 7),
    ("model.encoding.features.0.input", -1),
    ("model.encoding.features.2.input", 0),
    ("model.encoding.features.2.ids.first", 1000),
    ("model.encoding.features.2.ids.values", list("abcdefghijk")),
    ("model.encoding.features.2.ids.bag", 3),
    ("model.encoding.label", None),
    ("model.encoding.label.shape", [0]),
    ("model.encoding.label.shape", [2**28, 2**28]),
    ("model.encoding.label.output", 1),
    ("model.encoding.more_labels.1", None),
    ("model.encoding.more_labels.0.output", 0),
    ("model.encoding.more_labels.1.classes.values", ["0", "1", "2"]),
    ("model.encoding.more_labels.1.classes", None),
    ("graph.outputs.2", None),
    ("graph.outputs.0", 0),
    ("graph.layers.1.output", 0),
    ("graph.layers.1.kind", "dense"),
]


def test_a_file_whose_parts_disagree_is_refused():
    train()
    tensors = load_file("model")
    with safe_open("model", "numpy") as file:
        metadata = file.metadata()

    def write(path, value):
        parts = {key: json.loads(metadata[key]) for key in ("model", "graph")}
        change(parts, path, value)
        texts = {key: json.dumps(part) for key, part in parts.items()}
        sums = {f"{key}_checksum": xxhash.xxh3_128_hexdigest(texts[key].encode()) for key in texts}
        save_file(tensors, "other", metadata | texts | sums)
        return "other"

    lockstep("evaluate", write("model.job.name", "harmless"), "later.parquet")
    for path, value in DAMAGE:
        message = refusal("evaluate", write(path, value), "later.parquet")
        assert "cannot use other as a model: " in message
