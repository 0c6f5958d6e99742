"""What the keys of docs/networks.md and the weights' moving average do to a run."""

import re
from pathlib import Path

import numpy as np
import pytest
from exported import Exported
from harness import ROOT, lockstep, refusal, report, sets, unbroken, write_csv
from safetensors.numpy import load_file
from texts import reviews_job, tiny_encoder


def trained(name, **keys):
    report("train", "sold.yaml", *sets(name=name, **keys), "--fresh")
    return load_file(f"{name}.safetensors")


def test_the_manuals_job_trains_and_predicts():
    draw = np.random.default_rng(0)
    age, basket, customer = draw.normal(size=600), draw.normal(size=600), draw.integers(9, size=600)
    rows = zip(age, basket, customer, 3 * basket + customer, (age > 0).astype(int), strict=True)
    write_csv("orders.csv", rows, ["age", "basket", "customer", "spent", "returned"])
    manual = (ROOT / "docs" / "networks.md").read_text()
    Path("shop.yaml").write_text(re.search(r"```yaml\n(# shop.yaml.*?)```", manual, re.S)[1])
    metrics = report("train", "shop.yaml")["metrics"]
    assert metrics["val_returned_auc"] > 0.9
    assert metrics["val_spent_mae"] < 1.5
    header = lockstep("predict", "shop.safetensors", "orders.csv").stdout.splitlines()[0]
    assert header.endswith("prediction_spent,prediction_returned")

    Path("shop.yaml").write_text(Path("shop.yaml").read_text().replace("units: 32", "units: 8", 1))
    said = refusal("check", "shop.yaml")
    assert "shop.yaml:13: model[3].residual: its layers turn [8] into [32]" in said
    assert "trunk reads dense [8] and dense_1 [32]" in said


def test_a_layer_may_be_called_encoder_unless_a_pretrained_one_has_that_name():
    model = "[{name: encoder, dense: {units: 4}}, dense: {units: 1}]"
    assert "encoder/kernel" in trained("named", model=model, epochs=1)
    resumed = report("train", "sold.yaml", *sets(name="named", model=model, epochs=2))
    assert resumed["digest"] == unbroken("sold.yaml", *sets(model=model, epochs=2))["digest"]
    Exported("named.safetensors").assert_agrees("sales.csv")

    job = reviews_job(data__text__encoder=tiny_encoder(), model=model)
    assert "stands for the text's pretrained encoder" in refusal("check", *job)


@pytest.mark.parametrize("stopping", [{}, {"early_stopping": "{patience: 9}"}])
def test_every_way_to_a_model_gives_the_average_that_was_validated(stopping):
    keys = sets(
        optimizer="{adam: {learning_rate: 0.05, use_ema: true}}",
        data__validation_split="",
        data__validation="sales.csv",
        checkpoint="{every_epochs: 1}",
        epochs=3,
        **stopping,
    )
    run = report("train", "sold.yaml", *keys)
    report("fetch", run["run"], "--epoch", 2, "-o", "second.safetensors")
    for file, metrics in [
        ("sold.safetensors", run["metrics"]),
        ("second.safetensors", run["history"][1]["metrics"]),
    ]:
        scored = report("evaluate", file, "sales.csv")["metrics"]
        assert scored["loss"] == pytest.approx(metrics["val_loss"], rel=1e-6)


def test_a_kind_of_layer_is_spared_the_decay_in_all_its_layers():
    model = (
        "[repeat: {times: 2, layers: [dense: {units: 4}, layer_normalization]}, dense: {units: 1}]"
    )
    decay = "learning_rate: 1e-6, weight_decay: 10000"
    spared = "exclude_from_weight_decay: layer_normalization"
    tensors = trained("spared", model=model, optimizer=f"{{sgd: {{{decay}, {spared}}}}}")
    for name in ("layer_normalization/gamma", "layer_normalization_1/gamma"):
        np.testing.assert_allclose(tensors[name], 1, atol=1e-3)
    decayed = trained("decayed", model=model, optimizer=f"{{sgd: {{{decay}}}}}")
    assert decayed["layer_normalization_1/gamma"].max() < 0.9
    np.testing.assert_allclose(tensors["dense_1/kernel"], decayed["dense_1/kernel"], atol=1e-3)
    idle = sets(model=model, optimizer=f"{{sgd: {{{spared}}}}}")
    assert "does nothing without weight_decay" in refusal("check", "sold.yaml", *idle)


def test_init_from_refuses_labels_in_another_order():
    keys = {"model": "[dense: {units: 2}]", "loss": "mse", "metrics": "[]"}
    keys |= {"data__ignore": "sold"}
    trained("first", data__label="[price, size]", **keys)
    again = sets(data__label="[size, price]", init_from="first.safetensors", **keys)
    assert 'list them in its order: "price", "size"' in refusal("train", "sold.yaml", *again)


def test_an_output_that_no_training_row_reaches_fails_the_run():
    rows = [[at, at % 7, "" if at < 40 else at % 2] for at in range(50)]
    write_csv("late.csv", rows, ["x", "y", "z"])
    Path("late.yaml").write_text("""\
data: {train: late.csv, validation_split: 0.2, validation_rows: last}
model: [{name: y, dense: {units: 1}}, {name: z, dense: {units: 1}}]
outputs: [{input: y, label: y, loss: mse}, {input: z, label: z, loss: bce}]
""")
    assert "late.yaml:3: outputs[1]: no training row has all" in refusal("train", "late.yaml")
