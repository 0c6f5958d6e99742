"""`to_keras` on models that were trained from jobs, with their preprocessing."""

import keras
import numpy as np
import pandas as pd
import pytest
from python_cases import assert_close, dense_job, numbers, outputs
from ratings import STARS, TOWERS, ratings_job

import lockstep


def reloaded(model, **options):
    model.save("model.safetensors")
    lockstep.load("model.safetensors").to_keras(**options).save("model.keras")
    return keras.saving.load_model("model.keras")


def test_categories_go_in_encoded_and_the_label_comes_out_in_its_units(fit):
    model = fit("price.yaml").result()
    assert_close(
        outputs(reloaded(model), model.encode("sales.csv"))[:, 0], model.predict("sales.csv")
    )


def test_numbers_and_vectors_go_in_raw(fit):
    year, size, vector = 2000 + numbers(80), numbers(80, seed=1) * 1e-9, numbers(80, 2, 3) * 9 + 5
    columns = {"year": year, "size": size, "vector": vector, "a": year * 3, "b": size * 1e9}
    model = fit(dense_job(2), columns, label=["a", "b"]).result()
    raw = np.column_stack([year, size, vector.reshape(80, -1)])
    expected = model.predict(columns)
    assert_close(outputs(reloaded(model), raw), expected)
    assert_close(outputs(model.to_keras(encoded=True), model.encode(columns)), expected)


@pytest.mark.parametrize(
    "last",
    [
        [{"dense": {"units": 3}}],
        [{"dense": {"units": 5, "activation": "softmax"}}],
        [{"dense": {"units": 3}}, "sigmoid", {"dropout": {"rate": 0.1}}],
    ],
    ids=["logits", "more outputs than classes", "a sigmoid that the loss replaces"],
)
def test_a_classifier_gives_the_probabilities_of_predict(fit, last):
    first = [
        {"conv1d": {"filters": 3, "kernel_size": 2, "activation": "leaky_relu"}},
        "leaky_relu",
        "max_pooling1d",
        {"activation": {"elu": {"alpha": 0.5}}},
        "flatten",
    ]
    x, y = numbers(60, 10) + 4, np.array(["a", "b", "c"] * 20)
    model = fit({"model": first + last, "loss": "cross_entropy"}, x, y, shape=[5, 2]).result()
    assert_close(outputs(reloaded(model), x.reshape(60, 5, 2)), model.predict(x, True))


def test_words_and_the_features_beside_them(fit):
    words = ["good film", "a bad film", "good good plot", "bad"]
    frame = pd.DataFrame({"text": words * 15, "stars": numbers(60), "liked": [1, 0] * 30})
    layers = [{"embedding": {"output_dim": 3}}, "global_max_pooling1d", {"dense": {"units": 1}}]
    job = {"model": layers, "loss": "binary_cross_entropy"}
    model = fit(job, frame, label="liked", text={"columns": "text", "length": 4}).result()
    assert_close(outputs(reloaded(model), model.encode(frame)), model.predict(frame, True)[:, 1:])


def test_a_time_series_takes_raw_windows(fit):
    frame = pd.DataFrame({"load": 100 + numbers(50) * 10, "heat": numbers(50, seed=1)})
    job = {"model": ["flatten", {"dense": {"units": 2}}], "loss": "mse"}
    keys = {"label": "load", "features": ["load", "heat"], "window": {"length": 4, "horizon": 2}}
    model = fit(job, frame, **keys).result()
    predicted, back = model.predict(frame), reloaded(model)
    windows = np.stack([frame.to_numpy()[start : start + 4] for start in range(47)])
    assert np.isnan(predicted[:4]).all()
    assert np.isnan(model.encode(frame)[:4]).all()
    assert_close(outputs(back, windows)[:-1], predicted[4:])
    assert_close(outputs(back, windows)[-1], model.forecast(frame)["prediction"].to_numpy())


def test_copies_of_copies_of_a_block(fit):
    frame = pd.DataFrame({name: numbers(40, seed=i) for i, name in enumerate("pqry")})
    block = [{"name": "h", "dense": {"units": 1}}, {"input": ["p", "h"], "multiply": {}}]
    layers = [
        {"name": "one", "input": "p", "residual": block},
        {"name": "two", "input": "q", "same_weights_as": "one"},
        {
            "name": "pair",
            "input": "r",
            "repeat": {"times": 2, "layers": [{"same_weights_as": "two"}]},
        },
        {"input": "one", "same_weights_as": "pair"},
        {"input": ["two", "pair", "h_5", "residual_3"], "concatenate": {}},
        {"dense": {"units": 1}},
    ]
    inputs = {name: {"features": name} for name in "pqr"}
    model = fit({"model": layers, "loss": "mse"}, frame, label="y", inputs=inputs).result()
    raw = {name: frame[[name]].to_numpy() for name in "pqr"}
    assert_close(outputs(reloaded(model), raw)[:, 0], model.predict(frame))


def test_a_shared_block_that_pools_its_masked_steps_by_attention(fit):
    words = ["good film", "a bad film", "good good plot", "bad"]
    frame = pd.DataFrame({"p": words * 15, "q": sorted(words * 15), "alike": [1, 0] * 30})
    block = [
        {"name": "words", "embedding": {"output_dim": 3, "mask_zero": True}},
        {"dense": {"units": 1}},
        {"name": "shares", "softmax": {"axis": 1}},
        {"input": ["shares", "words"], "dot": {"axes": 1}},
        "flatten",
        {"dense": {"units": 1, "activation": "sigmoid"}},
    ]
    layers = [
        {"name": "left", "input": "p", "repeat": {"times": 1, "layers": block}},
        {"name": "right", "input": "q", "same_weights_as": "left"},
        {"input": ["left", "right"], "math": "multiply"},
    ]
    inputs = {name: {"text": {"columns": name, "length": 4}} for name in "pq"}
    job = {"model": layers, "loss": "binary_cross_entropy"}
    model = fit(job, frame, label="alike", inputs=inputs).result()
    encoded = model.encode(frame)
    assert_close(outputs(reloaded(model), encoded), model.predict(frame, True)[:, 1:])


@pytest.mark.parametrize("text", [STARS, TOWERS], ids=["lazy", "towers"])
def test_recommenders(fit, text):
    model = fit(ratings_job(text)[0], epochs=1).result()
    found = reloaded(model).predict(list(model.encode("ratings.csv").values()), verbose=0)
    assert_close(found[:, 0], model.predict("ratings.csv"))
