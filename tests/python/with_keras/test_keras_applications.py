"""A network of keras.applications goes through `fit` and back, with one digest on any workers.

`./dev applications` also compares its steps with Keras's, and does the same for ResNet50.
"""

import keras
import numpy as np
from daemons import incidents
from python_cases import assert_close, numbers, outputs

import lockstep

ROWS = 32
X, Y = numbers(ROWS, 32, 32, 3), np.arange(ROWS) % 10
STEPS = {"batch_size": ROWS, "epochs": 3}


def network(name, **options):
    keras.utils.set_random_seed(1)
    make = getattr(keras.applications, name)
    model = make(weights=None, input_shape=X.shape[1:], classes=10, **options)
    # Otherwise a few steps leave the moving averages where every prediction is the same.
    for layer in model.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = 0.1
    model.compile(keras.optimizers.SGD(1e-7, momentum=0.9), "sparse_categorical_crossentropy")
    return model


def train_on_any_workers(cluster, original):
    """Trains on four lanes: on one worker, on three of which one dies, and on three."""

    def train(workers):
        keys = {"coordinator": cluster.address, "progress": False, "lanes": 4, "workers": workers}
        run = lockstep.fit(original, X, Y, **keys, **STEPS)
        return run, run.result()

    cluster.add_workers(2)
    run, model = train(1)
    victim = cluster.add_victim("kill@mid-step=2")
    interrupted, same = train(3)
    cluster.wait_for_fault(victim)
    assert victim in incidents(cluster.report("inspect", interrupted.id))
    cluster.add_workers(1)
    shared, again = train(3)
    assert len(cluster.report("inspect", shared.id)["workers"]) == 3
    assert model.digest == same.digest == again.digest

    expected = model.predict(X, probabilities=True)
    assert expected.std(axis=0).min() > 0.002
    assert_close(outputs(model.to_keras(), X), expected, 1e-3)
    return run, model


def test_a_narrow_mobilenet_has_one_digest_and_comes_back(cluster):
    train_on_any_workers(cluster, network("MobileNetV2", alpha=0.35))
