"""ResNet50 and MobileNetV2 follow Keras on four lanes. `./dev applications` runs this.

Deep networks with random weights magnify rounding. So the measure is Keras in float64, and lockstep
may be only a few times as far from that as Keras's own float32 is.
"""

import jax
import keras
import numpy as np
import pytest
from test_keras_applications import STEPS, X, Y, network, train_on_any_workers


def in_float64(name, first):
    """The losses of the steps, and the weights after them."""
    try:
        keras.config.set_floatx("float64")
        keras.config.set_dtype_policy("float64")
        with jax.enable_x64():
            model = network(name)
            model.set_weights(first)
            losses = model.fit(X.astype(np.float64), Y, verbose=0, **STEPS).history["loss"]
            return np.array(losses), model.get_weights()
    finally:
        keras.config.set_floatx("float32")
        keras.config.set_dtype_policy("float32")


def distance(weights, others, chosen):
    pairs = zip(weights, others, chosen, strict=True)
    return np.sqrt(sum(np.sum((a - b) ** 2) for a, b, counts in pairs if counts))


@pytest.mark.parametrize("name", ["MobileNetV2", "ResNet50"])
def test_an_application_follows_keras(cluster, name):
    theirs = network(name)
    first = theirs.get_weights()
    run, model = train_on_any_workers(cluster, theirs)
    losses = theirs.fit(X, Y, verbose=0, **STEPS).history["loss"]
    in_float32 = theirs.get_weights()
    exact_losses, exact = in_float64(name, first)
    model.copy_weights_to(theirs)

    ours = [epoch.metrics["loss"] for epoch in run.history]
    # Each as a share of its size: of the loss, or of the way that the weights have moved.
    errors = {"losses": [np.abs(each / exact_losses - 1).max() for each in (ours, losses)]}
    for part, trainable in (("weights", True), ("moving averages", False)):
        chosen = [weight.trainable == trainable for weight in theirs.weights]
        moved = distance(first, exact, chosen)
        errors[part] = [
            distance(w, exact, chosen) / moved for w in (theirs.get_weights(), in_float32)
        ]
    for part, (own, usual) in errors.items():
        print(f"{name}, {part}: lockstep is off by {own:.2g}, and Keras in float32 by {usual:.2g}")
    assert ours[0] == pytest.approx(exact_losses[0], 1e-4)
    assert all(own < 4 * usual for own, usual in errors.values())
