"""Where a Keras model would be imported with another meaning, or with a useless one."""

import keras
import numpy as np
import pytest

import lockstep


@pytest.mark.parametrize("activation", ["softmax", "sigmoid"])
def test_macro_f1_with_an_absent_class(fit, activation):
    exclusive = activation == "softmax"
    model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(4, activation=activation)])
    model.set_weights([4 * np.eye(4), np.full(4, -2)])
    model.compile(
        keras.optimizers.SGD(0.0),
        "categorical_crossentropy" if exclusive else "binary_crossentropy",
        metrics=[keras.metrics.F1Score("macro", None if exclusive else 0.5, name="f1")],
    )
    x = np.eye(4, dtype=np.float32)[[0, 1, 2, 2, 1, 3]]
    y = np.eye(4, dtype=np.float32)[[0, 1, 2, 1, 1, 3]]
    run = fit(model, x, y, validation=(x[:5], y[:5]), epochs=1)
    run.result()
    for name, rows in (("f1", 6), ("val_f1", 5)):
        expected = model.evaluate(x[:rows], y[:rows], verbose=0, return_dict=True)["f1"]
        assert run.history[-1].metrics[name] == pytest.approx(expected, abs=1e-5)


def test_a_cosine_that_ends_epochs_before_the_run_is_refused(fit):
    model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1)])
    model.compile(keras.optimizers.SGD(keras.optimizers.schedules.CosineDecay(0.1, 2)), "mse")
    x = np.arange(8, dtype=np.float32)[:, None]
    with pytest.raises(lockstep.BadInputError, match="learning rate to 0 after 2 of the 5 epochs"):
        fit(model, x, x, epochs=5).result()
