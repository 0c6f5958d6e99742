"""From the same weights, 20 steps of lockstep follow 20 steps of Keras, for all that a job has.

A step takes all the rows, so their order makes no difference.
"""

import keras
import numpy as np
import pytest
from keras_networks import CASES, ROWS, make, padded_ids
from python_cases import assert_close, numbers, outputs

from lockstep._proto import job_pb2, layers_pb2

STEPS = {"epochs": 20, "batch_size": ROWS}
TOLERANCE = 1e-4
pytestmark = pytest.mark.filterwarnings("ignore:Layer .* does not support masking")


def by_name(model, values):
    if not isinstance(values, list):
        return values if isinstance(values, dict) else {"": values}
    return dict(zip(model.output_names, values, strict=True))


def reloaded(model):
    model.to_keras().save("back.keras")
    return keras.saving.load_model("back.keras")


@pytest.mark.parametrize("case", CASES)
def test_a_keras_model_follows_keras_and_comes_back(fit, case):
    theirs, ours = make(case), make(case).model
    run = fit(theirs.model, theirs.x, theirs.y, **theirs.keys, **STEPS)
    logs = theirs.model.fit(theirs.x, theirs.y, verbose=0, **theirs.keys, **STEPS).history
    model, history = run.result(), run.history

    renamed = {"tags_binary_accuracy": "tags_accuracy"}
    assert set(history[0].metrics) == {renamed.get(name, name) for name in logs}
    for name, values in logs.items():
        assert_close([e.metrics[renamed.get(name, name)] for e in history], values, TOLERANCE)
    first = ours.get_weights()
    model.copy_weights_to(ours)
    assert max(np.abs(a - b).max() for a, b in zip(first, ours.get_weights(), strict=True)) > 0.01
    for own, expected in zip(ours.weights, theirs.model.weights, strict=True):
        np.testing.assert_allclose(own, expected, TOLERANCE, TOLERANCE, err_msg=expected.path)

    # Eager calls would compile each operation by itself, which takes longer.
    expected = by_name(theirs.model, theirs.model.predict(theirs.x, ROWS, verbose=0))
    back = reloaded(model)
    from_logits = {"alike": keras.ops.sigmoid, "rare": keras.ops.softmax}
    for name, values in by_name(back, back.predict(theirs.x, ROWS, verbose=0)).items():
        assert_close(values, from_logits.get(name, np.asarray)(expected[name]), TOLERANCE)


def job(layers, **keys):
    unscaled = {"standardize": False, "standardize_label": False}
    return {"data": unscaled, "model": layers, **STEPS, **keys}


def blocks():
    encoder = {"num_heads": 2, "intermediate_dim": 5}
    gelu = {"activation": {"gelu": {"approximate": True}}}
    layers = [
        {"embedding": {"input_dim": 9, "output_dim": 4, "mask_zero": True}},
        {"position_embedding": {"sequence_length": 8}},
        {"name": "block", "transformer_encoder": encoder | {"use_causal_mask": True}},
        {"same_weights_as": "block"},
        {"transformer_encoder": encoder | gelu | {"normalize_first": True}},
        {"repeat": {"times": 2, "layers": [{"residual": [{"name": "a", "dense": {"units": 4}}]}]}},
        "global_average_pooling1d",
        {"dense": {"units": 1}},
    ]
    optimizer = {"sgd": {"learning_rate": 0.01}}
    return job(layers, loss={"quantile": {"quantile": 0.8}}, optimizer=optimizer), padded_ids(6)


def activation_layers():
    kinds = ["relu", "leaky_relu", "tanh", "sigmoid", "softmax", "gelu", "silu", "elu", "selu"]
    kinds += ["softplus", "identity"]
    layers = [
        {"name": "slow", "dense": {"units": 3}, "learning_rate_factor": 0.25},
        *({"name": f"of_{kind}", "input": "slow", kind: {}} for kind in kinds),
        {"input": [f"of_{kind}" for kind in kinds], "concatenate": {}},
        {"dense": {"units": 1}},
    ]
    return job(layers, loss="mse", optimizer={"sgd": {"learning_rate": 0.02}}), numbers(ROWS, 4)


JOBS = [blocks, activation_layers]


class SgdWithFactors(keras.optimizers.SGD):
    def update_step(self, gradient, variable, learning_rate):
        factor = 0.25 if "slow/" in variable.path else 1
        super().update_step(gradient, variable, learning_rate * factor)


def pinball(expected, actual):
    error = keras.ops.reshape(expected, actual.shape) - actual
    return keras.ops.mean(keras.ops.maximum(0.8 * error, -0.2 * error), axis=-1)


@pytest.mark.parametrize("case", JOBS)
def test_what_only_a_job_has_follows_keras(fit, case):
    (spec, x), y = case(), numbers(ROWS, seed=3)
    first = fit(spec, x, y, optimizer={"sgd": {"learning_rate": 0}}, epochs=1).result()
    run = fit(spec, x, y)
    theirs = reloaded(first)
    rate = spec["optimizer"]["sgd"]["learning_rate"]
    theirs.compile(SgdWithFactors(rate), "mse" if spec["loss"] == "mse" else pinball)
    logs = theirs.fit(x, y, verbose=0, **STEPS).history
    model = run.result()
    assert logs["loss"][-1] < 0.95 * logs["loss"][0]
    assert_close([epoch.metrics["loss"] for epoch in run.history], logs["loss"], TOLERANCE)
    for own, expected in zip(model.to_keras().get_weights(), theirs.get_weights(), strict=True):
        assert_close(own, expected, TOLERANCE)
    assert_close(model.predict(x), outputs(theirs, x)[:, 0], TOLERANCE)


def words_in(value):
    """Each key of a nested job, and each key with the one that holds it."""
    if isinstance(value, str):
        yield value
    for each in value if isinstance(value, list) else ():
        yield from words_in(each)
    for key, each in value.items() if isinstance(value, dict) else ():
        yield key
        yield from (f"{key}.{inner}" for inner in each) if isinstance(each, dict) else ()
        yield from words_in(each) if not isinstance(each, str) else ()


def test_the_cases_have_all_that_a_job_has(tmp_path):
    from lockstep._keras.importing import import_keras

    jobs = [import_keras(make(case).model, None, {}, [], tmp_path).keys for case in CASES]
    jobs += [case()[0] for case in JOBS]
    found = set(words_in(jobs))
    layers = [each for keys in jobs for each in keys["model"]]
    kinds = {kind for each in layers for kind in ([each] if isinstance(each, str) else each)}
    # Keras has none of these. tests/cli/pretrained compares that layer with PyTorch.
    of_torch = {"graph", "pretrained", "loss.graph", "optimizer.torch"}
    assert (
        set(layers_pb2.Layer.DESCRIPTOR.fields_by_name) - kinds - of_torch == {"residual"} <= found
    )
    found |= of_torch
    # Keras has no such loss. test_jobs_to_keras.py converts a model that was trained with it.
    found.add("loss.in_batch_softmax")
    for key, message in {
        "activation": layers_pb2.Activation,
        "math": layers_pb2.Math,
        "reduce": layers_pb2.Reduction,
        "loss": job_pb2.Loss,
        "optimizer": job_pb2.Optimizer,
    }.items():
        assert {f"{key}.{name}" for name in message.DESCRIPTOR.fields_by_name} <= found
    options = {key for each in jobs for keys in each["optimizer"].values() for key in keys}
    for field in job_pb2.Optimizer.DESCRIPTOR.fields:
        assert field.name == "torch" or set(field.message_type.fields_by_name) <= options
