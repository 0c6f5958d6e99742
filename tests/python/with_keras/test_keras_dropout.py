"""Dropout takes the values together that Keras takes together.

The two draw other random numbers, so these tests compare the mean loss of many rows. A row's
output is a sum of dropped values, whose mean square tells which of them share their fate.
"""

import keras
import numpy as np
import pytest
from keras import layers, ops

ROWS = 4000


def loss_of(fit, wire, shape):
    row = keras.Input(shape)
    total = ops.sum(layers.Flatten()(wire(row)), axis=1, keepdims=True)
    model = keras.Model(row, layers.Dense(1, kernel_initializer="ones")(total))
    model.compile(keras.optimizers.SGD(0.0), "mse")
    x = np.ones((ROWS, *shape), np.float32)
    y = model.predict(x, ROWS, verbose=0)
    trained = fit(model, x, y, batch_size=ROWS).result()
    assert trained.evaluate(x, y)["loss"] < 1e-9
    return trained.metrics["loss"], model.train_on_batch(x, y)


@pytest.mark.parametrize(
    ("noise_shape", "variance"), [((None, 1, 1), 36), ((None, 1, 3), 12), ((None, None, 1), 18)]
)
def test_a_noise_shape_drops_values_together(fit, noise_shape, variance):
    ours, _ = loss_of(fit, layers.Dropout(0.5, noise_shape), (2, 3))
    assert ours == pytest.approx(variance, rel=0.1)


def test_a_recurrent_layer_drops_the_same_in_all_steps_but_not_in_both_ways(fit):
    small = keras.initializers.Constant(0.1)
    inner = layers.GRU(
        1, return_sequences=True, dropout=0.5, kernel_initializer=small, recurrent_initializer=small
    )
    ours, theirs = loss_of(fit, layers.Bidirectional(inner), (4, 1))
    assert ours == pytest.approx(theirs, rel=0.1)
