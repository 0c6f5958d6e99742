"""EarlyStopping, ReduceLROnPlateau and ModelCheckpoint do what they do in Keras."""

from pathlib import Path

import keras
import numpy as np
import pandas as pd
import pytest
from keras import callbacks, layers
from python_cases import assert_close, compiled, numbers, outputs
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import lockstep

X = numbers(64, 4)
Y = X[:, 0] * 2
# Training passes these labels on its way, so validation gets better and then worse.
VALIDATION = (X, Y / 2)
SAME = {"epochs": 12, "batch_size": 64}


def new_model():
    inner = keras.Sequential([layers.Dense(1, kernel_initializer="zeros")])
    rate = keras.optimizers.SGD(0.1)
    return compiled(inner, optimizer=rate, metrics=["mean_absolute_error"])


def in_keras(*given):
    model = new_model()
    logs = model.fit(X, Y, validation_data=VALIDATION, callbacks=list(given), verbose=0, **SAME)
    return model, logs.history


@pytest.mark.parametrize("options", [{}, {"restore_best_weights": True, "min_delta": 0.01}])
def test_early_stopping_and_a_plateau(fit, options):
    def both():
        return [
            callbacks.EarlyStopping("val_mean_absolute_error", patience=4, **options),
            callbacks.ReduceLROnPlateau(factor=0.5, patience=1, cooldown=1),
        ]

    run = fit(new_model(), X, Y, validation=VALIDATION, callbacks=both(), **SAME)
    expected, logs = in_keras(*both())
    assert_close(run.result().predict(X), outputs(expected, X)[:, 0])
    assert_close([epoch.learning_rate for epoch in run.history], logs["learning_rate"])
    assert len(logs["loss"]) < SAME["epochs"]
    assert logs["learning_rate"][-1] < 0.1


def test_the_automatic_mode_of_every_metric_is_keras_s():
    from lockstep._keras.translate.metrics import AUTO_MODES, METRICS

    for name, kind in METRICS.items():
        direction = getattr(keras.metrics, name)()._direction
        assert AUTO_MODES[kind] == {"up": "max", "down": "min"}[direction], name


def checkpoints(folder, *names):
    kinds = {
        "best": lambda: callbacks.ModelCheckpoint(f"{folder}/best.keras", save_best_only=True),
        "last": lambda: callbacks.ModelCheckpoint(
            f"{folder}/last.weights.h5", save_weights_only=True
        ),
        "each": lambda: callbacks.ModelCheckpoint(
            folder + "/{epoch:02d}-{val_mean_absolute_error:.1f}.weights.h5", save_weights_only=True
        ),
        "better": lambda: callbacks.ModelCheckpoint(
            folder + "/better-{epoch}.keras",
            "loss",
            save_best_only=True,
            initial_value_threshold=0.1,
        ),
    }
    return [kinds[name]() for name in names]


@pytest.mark.filterwarnings("error::lockstep.LockstepWarning")
@pytest.mark.parametrize("names", [("best", "last"), ("each", "better")])
def test_model_checkpoint_writes_the_files_of_keras(fit, names):
    given = checkpoints("ours", *names)
    fit(new_model(), X, Y, validation=VALIDATION, callbacks=given, **SAME).result()
    model, _ = in_keras(*checkpoints("theirs", *names))

    def weights(path):
        if path.suffix == ".keras":
            return keras.saving.load_model(path).get_weights()
        model.load_weights(path)
        return model.get_weights()

    ours, theirs = (sorted(Path(folder).iterdir()) for folder in ("ours", "theirs"))
    assert [path.name for path in ours] == [path.name for path in theirs]
    assert len(ours) >= 2
    for our_file, their_file in zip(ours, theirs, strict=True):
        assert_close(*(np.vstack(weights(path)) for path in (our_file, their_file)))


@pytest.mark.filterwarnings("error::UserWarning")
def test_the_files_of_a_functional_model_load_without_a_warning(fit):
    row = keras.Input((4,))
    own = keras.Model(row, layers.Dense(1, name="price")(layers.Dense(3, layers.ReLU())(row)))
    own.compile("adam", {"price": keras.losses.Huber(0.2)})
    given = [
        callbacks.ModelCheckpoint("whole.keras"),
        callbacks.ModelCheckpoint("own.weights.h5", save_weights_only=True),
    ]
    expected = fit(own, X, Y, callbacks=given).result().predict(X)
    own.load_weights("own.weights.h5")
    for model in (own, keras.saving.load_model("whole.keras")):
        assert_close(outputs(model, X)[:, 0], expected)


def test_a_whole_model_has_the_scaling_that_was_asked_for(fit):
    given = [callbacks.ModelCheckpoint("last.keras")]
    model = fit(new_model(), X * 9 + 3, Y, callbacks=given, standardize=True, epochs=2).result()
    assert_close(outputs(keras.saving.load_model("last.keras"), X)[:, 0], model.predict(X))


def test_a_checkpoint_that_is_gone_is_named(fit):
    def fall_behind(epoch):
        if epoch.number == 1:
            lockstep.runs(state=fit.state)[-1].result()

    # Keeping every epoch ends at a limit, which is lowered here so that a short run meets it.
    with pytest.MonkeyPatch.context() as patch, pytest.warns(lockstep.LockstepWarning) as warned:
        patch.setattr("lockstep._keras.checkpoints.MOST_CHECKPOINTS", 1)
        given = [callbacks.ModelCheckpoint("{epoch}.weights.h5", save_weights_only=True)]
        slow = {"epochs": 30, "steps_per_epoch": 100, "on_epoch_end": fall_behind}
        fit(new_model(), X, Y, callbacks=given, **slow).result()
    for epoch in range(1, 31):
        named = [each for each in warned if f"/{epoch}.weights.h5 for epoch" in str(each.message)]
        assert len(named) + Path(f"{epoch}.weights.h5").exists() == 1
    assert Path("30.weights.h5").exists()


def test_a_scheduler_and_the_logs(fit):
    def given(name):
        return [
            callbacks.LearningRateScheduler(lambda epoch, rate: rate * (0.5 if epoch % 3 else 1.5)),
            callbacks.CSVLogger(f"{name}.csv", separator=";"),
            callbacks.TerminateOnNaN(),
        ]

    board = callbacks.TensorBoard("board")
    fit(
        new_model(), X, Y, validation=VALIDATION, callbacks=[*given("ours"), board], **SAME
    ).result()
    _, logs = in_keras(*given("theirs"))
    ours, theirs = (pd.read_csv(f"{name}.csv", sep=";") for name in ("ours", "theirs"))
    assert list(ours) == list(theirs) and "learning_rate" in ours
    assert_close(ours.to_numpy(), theirs.to_numpy())

    for folder, prefix in (("train", ""), ("validation", "val_")):
        events = EventAccumulator(f"board/{folder}").Reload()
        for name in ("loss", "mean_absolute_error"):
            scalars = events.Scalars(f"epoch_{name}")
            assert [each.step for each in scalars] == list(range(SAME["epochs"]))
            assert_close([each.value for each in scalars], logs[prefix + name])


def test_a_loss_that_is_no_number_ends_the_run(fit):
    model = compiled(layers.Dense(1), optimizer=keras.optimizers.SGD(1e12))
    with pytest.raises(lockstep.LockstepError, match="step"):
        fit(model, X, Y, callbacks=[callbacks.TerminateOnNaN()], **SAME).result()
