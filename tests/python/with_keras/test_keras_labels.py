"""Labels and weights mean in `fit` and `evaluate` what they mean in Keras, or are refused."""

import warnings

import keras
import numpy as np
import pandas as pd
import pytest
from keras import layers
from keras_networks import tagging
from python_cases import compiled, numbers

import lockstep

ROWS = 24
SPARSE = "sparse_categorical_crossentropy"


def indices(classes, *shape):
    return np.random.default_rng(1).integers(classes, size=(ROWS, *shape))


def tagger():
    chain = [layers.Embedding(3, 4, "glorot_uniform"), layers.Dense(3, "softmax")]
    return compiled(*chain, shape=(None,), loss=SPARSE, metrics=["accuracy"])


def segmenter():
    last = layers.Conv2D(4, 1, activation="softmax")
    return compiled(last, shape=(4, 4, 2), loss=SPARSE, metrics=["accuracy"])


def flat_segmenter():
    chain = [layers.Conv2D(4, 1, activation="softmax"), layers.Reshape((16, 4))]
    return compiled(*chain, shape=(4, 4, 2), loss=SPARSE, metrics=["accuracy"])


IDS = indices(3, 6)
STEPS = {
    "steps": (tagger, IDS, IDS[::-1] * 1.0),
    "the input itself": (tagger, IDS, IDS),
    "pixels": (segmenter, numbers(ROWS, 4, 4, 2), indices(4, 4, 4, 1)),
    "pixels in a row": (flat_segmenter, numbers(ROWS, 4, 4, 2), indices(4, 16)),
}


@pytest.mark.parametrize("case", STEPS)
def test_a_sparse_label_for_each_step_or_pixel_follows_keras(fit, case):
    keras.utils.set_random_seed(1)
    make, x, y = STEPS[case]
    network = make()
    keys = {"epochs": 3, "batch_size": ROWS, "validation_data": (x, y), "verbose": 0}
    model = fit(network, x, y, **keys).result()
    logs = network.fit(x, y, **keys).history
    assert model.metrics == pytest.approx({name: each[-1] for name, each in logs.items()}, 1e-5)
    expected = network.evaluate(x[:9], y[:9], verbose=0, return_dict=True)
    assert dict(model.evaluate(x[:9], y[:9])) == pytest.approx(expected, 1e-5)
    shares = network.predict(x, verbose=0)
    np.testing.assert_allclose(model.predict(x, probabilities=True), shares, atol=1e-5, strict=True)
    np.testing.assert_array_equal(model.predict(x), shares.argmax(-1))


def test_metrics_skip_the_masked_steps(fit):
    """Keras on JAX does so only in `evaluate`, and not in the logs of `fit`."""
    case = tagging({"word": "accuracy", "stress": "mse", "pitch": "mae"})
    first = fit(case.model, case.x, case.y).result().metrics
    expected = case.model.evaluate(case.x, case.y, verbose=0, return_dict=True)
    assert first == pytest.approx(expected, 1e-5)


def test_sparse_labels_come_from_a_table_too(fit):
    network, tags = tagger(), IDS[::-1]
    frame = pd.DataFrame({"words": list(IDS), "tags": list(tags)})
    model = fit(network, frame, label="tags").result()
    assert model.digest == fit(network, IDS, tags).result().digest
    assert list(model.classes) == [0, 1, 2]


def test_sparse_labels_that_do_not_fit_are_refused(fit):
    with pytest.raises(lockstep.BadInputError, match=r"has the class -1, .* are 0 to 2"):
        fit(tagger(), IDS, IDS - 1).result()
    with pytest.raises(lockstep.BadInputError, match=r"\[4, 4, 4\], but the label's is \[4, 3\]"):
        fit(segmenter(), numbers(ROWS, 4, 4, 2), indices(4, 4, 3)).result()


def test_rows_with_several_classes_are_refused_in_the_terms_of_keras():
    network = compiled(layers.Dense(3, "softmax"), shape=(2,), loss="categorical_crossentropy")
    x, y = numbers(ROWS, 2), np.eye(3)[indices(3)]
    y[5] = [1, 0, 1]
    message = "at index 5 add up to 2, .* must add up to 1; .* binary_crossentropy"
    with pytest.raises(lockstep.BadInputError, match=message):
        lockstep.fit(network, x, y)
    with pytest.raises(lockstep.BadInputError, match=message):
        lockstep.fit(network, pd.DataFrame({"x": list(x), "tags": list(y)}), label="tags")


@pytest.mark.parametrize("width", [3, 64])
def test_an_autoencoder_is_evaluated_only_against_the_targets_that_it_can_take(fit, width):
    clean = indices(9, width).astype(np.uint8)
    noisy, network = clean + numbers(ROWS, width), compiled(layers.Dense(width), shape=(width,))
    model = fit(network, clean, clean).result()
    assert (
        model.evaluate(clean, clean * 1.0) == model.evaluate(clean, clean) == model.evaluate(clean)
    )
    for y in (clean, noisy[:, :2], noisy[:9]):
        with pytest.raises(lockstep.BadInputError, match=r"fitted with y=x.* y=x\.copy\(\)"):
            model.evaluate(noisy, y)

    model = fit(network, clean, clean.copy()).result()
    model.copy_weights_to(network)
    expected = network.evaluate(noisy, clean, verbose=0)
    assert model.evaluate(noisy, clean)["loss"] == pytest.approx(expected, 1e-5)


def test_evaluate_weighs_rows_only_if_it_gets_weights(fit):
    x, y, weights = numbers(ROWS, 2), numbers(ROWS, seed=1), np.linspace(1, 3, ROWS)
    network = compiled(layers.Dense(1), shape=(2,))
    model = fit(network, x, y, sample_weight=weights).result()
    model.copy_weights_to(network)
    for given in (weights, None):
        with warnings.catch_warnings(action="error", category=lockstep.LockstepWarning):
            loss = model.evaluate(x, y, sample_weight=given)["loss"]
        assert loss == pytest.approx(network.evaluate(x, y, sample_weight=given, verbose=0), 1e-5)
    with pytest.raises(lockstep.BadInputError, match="sample_weight: is another name"):
        model.evaluate(x, y, weight=weights, sample_weight=weights)
