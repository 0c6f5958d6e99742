"""Keras models go through `fit` and come back from `to_keras`."""

import keras
import numpy as np
import pandas as pd
import pytest
from harness import report
from keras import layers
from python_cases import assert_close, compiled, numbers, outputs

import lockstep

ROWS = 96


@pytest.fixture(autouse=True)
def seeded():
    keras.utils.set_random_seed(1)


def mlp():
    row = keras.Input((5,))
    x = layers.Dense(8, activation=layers.LeakyReLU(0.1), kernel_regularizer="l2")(row)
    x = keras.Sequential([layers.Dropout(0.2), layers.Dense(6), layers.ELU(0.7)])(x)
    model = keras.Model(row, layers.Dense(1, name="price")(x))
    model.compile("adam", loss={"price": "mse"}, metrics={"price": ["mae"]})
    x = numbers(ROWS, 5)
    return model, x, 50 + x.sum(axis=1)


def cnn():
    model = compiled(
        layers.Rescaling(1 / 255),
        layers.Conv2D(4, (3, 2), padding="same", activation="relu"),
        layers.MaxPooling2D(),
        layers.Conv2D(3, 2, strides=2, use_bias=False),
        layers.Flatten(),
        layers.Dense(3, activation="softmax"),
        shape=(8, 10, 2),
        optimizer="rmsprop",
        loss="categorical_crossentropy",
        metrics=["accuracy"],
    )
    x = np.random.default_rng(0).integers(0, 256, (ROWS, 8, 10, 2), dtype=np.uint8)
    return model, x, np.eye(3)[np.arange(ROWS) % 3]


def lstm():
    model = compiled(layers.LSTM(5), layers.Dense(2), shape=(6, 3), loss=keras.losses.Huber(0.5))
    x = numbers(ROWS, 6, 3)
    return model, x, x[:, -1, :2]


def gru():
    model = compiled(
        layers.Embedding(20, 4),
        layers.Bidirectional(layers.GRU(3, return_sequences=True)),
        layers.GlobalAveragePooling1D(),
        layers.Dense(1, activation="sigmoid"),
        shape=(7,),
        optimizer="adamw",
        loss="binary_crossentropy",
        metrics=["accuracy", keras.metrics.AUC()],
    )
    x = np.random.default_rng(0).integers(0, 20, (ROWS, 7))
    return model, x, x[:, 0] > 9


def as_keras_gives_it(model, x):
    if model.classes is None:
        return model.predict(x).reshape(len(x), -1)
    probabilities = model.predict(x, probabilities=True)
    return probabilities[:, 1:] if len(model.classes) == 2 else probabilities


@pytest.mark.parametrize("case", [mlp, cnn, lstm, gru])
def test_a_model_trains_on_two_workers_and_comes_back(fit, case):
    original, x, y = case()
    first = original.get_weights()
    run = fit(original, x, y, epochs=3, workers=2)
    model = run.result()

    assert len(report("inspect", run.id, "--state", fit.state)["workers"]) == 2
    assert run.history[-1].metrics["loss"] < run.history[0].metrics["loss"]
    assert all(map(np.array_equal, first, original.get_weights()))
    assert original.optimizer.iterations.numpy() == 0

    model.to_keras().save("back.keras")
    back = keras.saving.load_model("back.keras")
    expected = as_keras_gives_it(model, x)
    assert_close(outputs(back, x), expected)
    # The user's own model agrees too, so nothing was scaled behind its back.
    original.set_weights(back.get_weights())
    assert_close(outputs(original, x), expected)


def normalized_classifier():
    rate = keras.optimizers.schedules.CosineDecay(0.0, 3, 0.1, warmup_target=0.05, warmup_steps=2)
    model = compiled(
        layers.Conv1D(4, 2, padding="causal", use_bias=False),
        layers.BatchNormalization(momentum=0.8),
        layers.ReLU(negative_slope=0.05),
        layers.AveragePooling1D(2),
        layers.LayerNormalization(axis=2),
        layers.Reshape((-1,)),
        layers.Dense(
            4, bias_initializer="ones", bias_regularizer=keras.regularizers.L1L2(0.01, 0.02)
        ),
        shape=(4, 3),
        optimizer=keras.optimizers.SGD(rate, momentum=0.9, nesterov=True, global_clipnorm=0.5),
        loss=keras.losses.SparseCategoricalCrossentropy(from_logits=True),
        metrics=["acc", keras.metrics.SparseTopKCategoricalAccuracy(2, name="top_k_accuracy")],
    )
    return model, numbers(ROWS, 4, 3), np.arange(ROWS) % 4, {"acc": "accuracy"}


def regressor():
    rate = keras.optimizers.schedules.ExponentialDecay(0.05, 2, 0.5)
    model = compiled(
        layers.Dense(5, activation="gelu"),
        layers.Dense(2),
        optimizer=keras.optimizers.Adam(rate, beta_1=0.8, weight_decay=0.1),
        loss=keras.losses.Huber(delta=0.3),
        metrics=["mse", keras.metrics.mean_absolute_error, keras.metrics.R2Score(name="r2")],
    )
    x = numbers(ROWS, 4) * 3 + 2
    return model, x, x[:, :2] * 2 + 1, {"mean_absolute_error": "mae"}


def binary_on_logits():
    metrics = keras.metrics
    model = compiled(
        layers.Dense(1),
        optimizer=keras.optimizers.RMSprop(0.05, momentum=0.5),
        loss=keras.losses.BinaryCrossentropy(from_logits=True),
        metrics=[
            metrics.BinaryAccuracy("accuracy", threshold=0.0),
            metrics.AUC(10**6, name="auc", from_logits=True),
        ],
    )
    x = numbers(ROWS, 4)
    return model, x, (x[:, 0] > 0).astype(int), {}


def binary_on_probabilities():
    metrics = keras.metrics
    model = compiled(
        layers.Dense(1),
        layers.Activation("sigmoid"),
        optimizer=keras.optimizers.Adadelta(1.0),
        loss="bce",
        metrics=[
            metrics.Precision(name="precision"),
            metrics.Recall(name="recall"),
            metrics.F1Score("macro", 0.5, name="f1"),
            "mae",
        ],
    )
    x = numbers(ROWS, 4)
    return model, x, (x[:, :1] > 0).astype(np.float32), {}


@pytest.mark.parametrize(
    "case", [normalized_classifier, regressor, binary_on_logits, binary_on_probabilities]
)
def test_full_batch_steps_follow_keras(fit, case):
    original, x, y, renamed = case()
    weight = np.linspace(0.5, 1.5, ROWS)
    same = {"epochs": 5, "batch_size": ROWS}
    run = fit(original, x, y, weight=weight, validation=(x[:40], y[:40]), **same)
    logs = original.fit(
        x, y, sample_weight=weight, validation_data=(x[:40], y[:40]), verbose=0, **same
    ).history

    trained = run.result().to_keras().get_weights()
    for ours, theirs in zip(trained, original.get_weights(), strict=True):
        assert_close(ours, theirs, 1e-4)
    history = run.history
    assert len(history[0].metrics) == len(logs)
    for name, values in logs.items():
        prefix, plain = ("val_", name[4:]) if name.startswith("val_") else ("", name)
        own = prefix + renamed.get(plain, plain)
        assert_close([epoch.metrics[own] for epoch in history], values, 1e-4)


def test_logits_come_back_on_request(fit):
    original, x, y, _ = binary_on_logits()
    model = fit(original, x, y).result()
    original.set_weights(model.to_keras().get_weights())
    assert_close(outputs(model.to_keras(logits=True), x), outputs(original, x))
    assert_close(outputs(model.to_keras(), x), model.predict(x, probabilities=True)[:, 1:])


def test_a_table_gives_its_columns_in_order_and_booleans_as_numbers(fit):
    frame = pd.DataFrame(numbers(ROWS, 3), columns=["a", "price", "b"]).assign(
        new=lambda f: f.a > 0
    )
    original = compiled(layers.Dense(1), shape=(3,), optimizer=keras.optimizers.SGD(0.0))
    model = fit(original, frame, label="price").result()
    x = frame[["a", "b", "new"]].to_numpy(np.float32)
    assert model.features == ["a", "b", "new"]
    assert_close(model.predict(frame), outputs(original, x)[:, 0])
    assert np.array_equal(model.predict(x), model.predict(frame))


def test_a_model_without_an_input_is_built_on_a_copy(fit):
    original = keras.Sequential([layers.Dense(3, activation="relu"), layers.Dense(1)])
    original.compile("sgd", "mse")
    x = numbers(ROWS, 4)
    assert fit(original, x, x[:, 0]).result().predict(x).shape == (ROWS,)
    assert not original.built
    with pytest.raises(lockstep.BadInputError, match=r"keras.Input\(shape\), or give fit shape="):
        fit(original, "sales.csv", label="price")


def test_a_model_without_an_input_is_built_to_take_the_weights(fit):
    original = keras.Sequential([layers.Dense(3, activation="relu"), layers.Dense(1)])
    original.compile("sgd", "mse")
    x = numbers(ROWS, 4)
    model = fit(original, x, x[:, 0]).result()
    model.copy_weights_to(original)
    assert_close(outputs(original, x)[:, 0], model.predict(x))
    with pytest.raises(lockstep.BadInputError, match=r"cannot be built for rows of .*\(4,\)"):
        model.copy_weights_to(keras.Sequential([layers.Conv2D(1, 1)]))


@pytest.mark.filterwarnings("ignore:Skipping variable loading for optimizer")
def test_a_saved_and_loaded_model_trains_alike(fit):
    original, x, y = mlp()
    original.save("first.keras")
    loaded = keras.saving.load_model("first.keras")
    assert fit(loaded, x, y).result().digest == fit(original, x, y).result().digest


def test_channels_first_rows_are_not_reshaped_in_silence(fit):
    original, x, y = cnn()
    with pytest.raises(lockstep.BadInputError, match=r"\(2, 8, 10\), but the model takes \(8, 10"):
        fit(original, x.transpose(0, 3, 1, 2), y)
