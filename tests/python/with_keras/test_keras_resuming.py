"""Keras goes on from ModelCheckpoint's files as it does from its own."""

import keras
import numpy as np
import pytest
from keras import callbacks, layers, optimizers
from keras.optimizers import schedules
from python_cases import assert_close, compiled, numbers, outputs

import lockstep

X = numbers(32, 4)
Y = X[:, 0] * 2 + 1
# One step an epoch, so the order of the rows makes no difference.
SAME = {"batch_size": 32}

OPTIMIZERS = {
    "sgd": lambda: optimizers.SGD(schedules.ExponentialDecay(0.1, 1, 0.7)),
    "nesterov": lambda: optimizers.SGD(0.05, momentum=0.9, nesterov=True),
    "adam": lambda: optimizers.Adam(schedules.CosineDecay(0.1, 8)),
    "adamw": lambda: optimizers.AdamW(0.05, weight_decay=0.1),
    "rmsprop": lambda: optimizers.RMSprop(0.05),
    "rmsprop with momentum": lambda: optimizers.RMSprop(0.02, momentum=0.8),
    "adagrad": lambda: optimizers.Adagrad(0.1, initial_accumulator_value=0.3),
    "adadelta": lambda: optimizers.Adadelta(5.0, epsilon=1e-4),
}


def small(optimizer, **options):
    keras.utils.set_random_seed(1)
    return compiled(layers.Dense(3, "tanh"), layers.Dense(1), optimizer=optimizer, **options)


def assert_same_state(ours, theirs, tolerance=1e-4):
    for part in (lambda model: model.weights, lambda model: model.optimizer.variables):
        for own, expected in zip(part(ours), part(theirs), strict=True):
            assert_close(own.numpy(), expected.numpy(), tolerance)


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_every_optimizer_goes_on(fit, name):
    own = small(OPTIMIZERS[name]())
    given = [
        callbacks.ModelCheckpoint("last.keras"),
        callbacks.ModelCheckpoint("last.weights.h5", save_weights_only=True),
    ]
    fit(own, X, Y, epochs=3, callbacks=given, **SAME).result()
    expected = small(OPTIMIZERS[name]())
    expected.fit(X, Y, epochs=3, verbose=0, **SAME)
    own.load_weights("last.weights.h5")
    assert_same_state(own, expected)

    loaded = keras.saving.load_model("last.keras")
    for model in (loaded, expected):
        model.fit(X, Y, epochs=2, verbose=0, **SAME)
    assert_same_state(loaded, expected)


def test_each_weight_of_every_layer_gets_its_own_slots(fit):
    def deep():
        keras.utils.set_random_seed(1)
        return compiled(
            layers.Embedding(9, 3),
            layers.Conv1D(3, 2, use_bias=False),
            layers.BatchNormalization(),
            layers.Bidirectional(layers.GRU(2, return_sequences=True)),
            layers.LayerNormalization(),
            layers.LSTM(2),
            layers.Dense(1),
            optimizer=optimizers.SGD(0.05, momentum=0.9),
        )

    ids = np.random.default_rng(0).integers(0, 9, X.shape)
    fit(deep(), ids, Y, epochs=2, callbacks=[callbacks.ModelCheckpoint("m.keras")], **SAME).result()
    expected = deep()
    expected.fit(ids, Y, epochs=2, verbose=0, **SAME)
    assert_same_state(keras.saving.load_model("m.keras"), expected)


def test_a_file_has_the_latest_weights_beside_their_average_and_frozen_ones(fit):
    def partly_frozen():
        model = small(optimizers.Adam(0.05, use_ema=True, ema_momentum=0.5))
        model.layers[0].trainable = False
        return model

    fit(
        partly_frozen(), X, Y, epochs=3, callbacks=[callbacks.ModelCheckpoint("a.keras")], **SAME
    ).result()
    partly_frozen().fit(
        X, Y, epochs=3, callbacks=[callbacks.ModelCheckpoint("b.keras")], verbose=0, **SAME
    )
    assert_same_state(*map(keras.saving.load_model, ("a.keras", "b.keras")))


def test_a_file_has_its_own_epoch_and_the_cuts_of_earlier_callbacks(fit):
    def given(folder):
        return [
            callbacks.EarlyStopping("loss", mode="max", patience=9, restore_best_weights=True),
            callbacks.ModelCheckpoint(folder + "/before-{epoch}.keras"),
            callbacks.ReduceLROnPlateau("loss", factor=0.5, patience=1, min_delta=100),
            callbacks.ModelCheckpoint(folder + "/after-{epoch}.keras"),
        ]

    fit(small(optimizers.Adam(0.1)), X, Y, epochs=3, callbacks=given("ours"), **SAME).result()
    small(optimizers.Adam(0.1)).fit(X, Y, epochs=3, callbacks=given("theirs"), verbose=0, **SAME)
    for name, rate in {"before-2": 0.1, "after-2": 0.05, "after-3": 0.025}.items():
        ours, theirs = (keras.saving.load_model(f"{f}/{name}.keras") for f in ("ours", "theirs"))
        assert_same_state(ours, theirs)
        assert float(ours.optimizer.learning_rate) == pytest.approx(rate)


@pytest.mark.parametrize("loss", ["mse", "mae", "huber", "logits"])
def test_a_model_with_scaling_goes_on_as_the_run_does(fit, loss):
    x, y, keys = X * 9 + 3, Y * 30 + 100, {"standardize": True, "standardize_label": True}
    if loss == "logits":
        loss, y = keras.losses.BinaryCrossentropy(from_logits=True), (Y > 1).astype(np.float32)
        del keys["standardize_label"]
    model = small(optimizers.SGD(0.1, momentum=0.9), loss=loss)
    given = [callbacks.ModelCheckpoint("{epoch}.keras")]
    fit(model, x, y, epochs=4, callbacks=given, **keys, **SAME).result()
    loaded = keras.saving.load_model("2.keras")
    loaded.fit(x, y, epochs=2, verbose=0, **SAME)
    assert_close(outputs(loaded, x), outputs(keras.saving.load_model("4.keras"), x), 1e-4)


def test_a_file_keeps_the_delta_of_its_loss(fit):
    given = [callbacks.ModelCheckpoint("m.keras")]
    model = fit(small("sgd", loss=keras.losses.Huber(0.2)), X, Y, callbacks=given).result()
    loss = keras.saving.load_model("m.keras").evaluate(X, Y, verbose=0)
    assert loss == pytest.approx(model.evaluate(X, Y)["loss"], 1e-4)


def test_to_keras_does_not_go_on_in_silence(fit):
    network = fit(small("adam"), X, Y).result().to_keras()
    with pytest.raises(ValueError, match="compile"):
        network.fit(X, Y, verbose=0)


@pytest.mark.parametrize("share", [0.25, 0.3])
def test_validation_split_takes_the_last_rows(fit, share):
    keys = {"epochs": 2, "validation_split": share, **SAME}
    run = fit(small("sgd"), X, Y, **keys)
    run.result()
    logs = small("sgd").fit(X, Y, verbose=0, **keys).history
    for name in ("loss", "val_loss"):
        assert_close([epoch.metrics[name] for epoch in run.history], logs[name])
    at_random = fit(small("sgd"), X, Y, validation_rows="random", **keys).result()
    assert at_random.digest != run.result().digest


def test_to_keras_has_the_scaling_of_constant_and_distant_columns(fit):
    frame = {"a": X[:, 0], "same": np.full(32, 5.0), "far": X[:, 1].astype(float) * 50 + 2e6}
    job = {"model": [{"dense": {"units": 1}}], "loss": "mse"}
    model = fit(job, frame, Y).result()
    rows = np.column_stack([frame["a"], np.arange(32) * 1e3, frame["far"]])
    assert_close(outputs(model.to_keras(), rows)[:, 0], model.predict(rows), 1e-2)

    times = {"time": 1.7e9 + np.arange(32)}
    model = fit(job, times, Y).result()
    with pytest.raises(lockstep.BadInputError, match=r"'time' lose their .* encoded=True"):
        model.to_keras()
    network = model.to_keras(encoded=True)
    assert_close(outputs(network, model.encode(times))[:, 0], model.predict(times))
