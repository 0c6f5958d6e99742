"""Jobs that lockstep and Keras both train for 20 steps, each on one batch of all rows."""

import itertools
import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from harness import draws, report
from safetensors.numpy import load_file

EXPECTED = Path(__file__).with_name("keras_expected.json")
ROWS = 24
STEPS = 20
STEPS_IN = [6, 2]
IMAGE = [5, 4, 2]


def dense(units, activation="linear", **options):
    return {"dense": {"units": units, "activation": activation, **options}}


def around(*layers, shape=(3,), **keys):
    """A layer with weights comes first, so that the layers under test pass a gradient back."""
    return {
        "shape": list(shape),
        "model": [dense(shape[-1], "tanh"), *layers, "flatten", dense(1)],
        **keys,
    }


def trained_by(name, **options):
    return around(optimizer={name: {"learning_rate": 0.05} | options})


def classifier(loss, outputs, metrics, **keys):
    return {
        "shape": [3],
        "model": [dense(4, "tanh"), outputs],
        "loss": loss,
        "metrics": metrics,
        **keys,
    }


CASES = {
    **{
        name: around(dense(4, name))
        for name in ("relu", "leaky_relu", "sigmoid", "softmax", "gelu", "silu", "elu")
    },
    "elu layer": around({"elu": {"alpha": 0.5}}),
    "leaky_relu layer": around("leaky_relu"),
    "no bias": around(dense(2, use_bias=False)),
    "conv2d": around(
        {"conv2d": {"filters": 2, "kernel_size": [3, 2], "strides": 2, "padding": "same"}},
        shape=IMAGE,
    ),
    **{
        f"conv1d {padding}": around(
            {"conv1d": {"filters": 3, "kernel_size": 4, "strides": strides, "padding": padding}},
            shape=STEPS_IN,
        )
        for padding, strides in (
            ("valid", 1),
            ("same", 2),
            ("causal", 1),
        )
    },
    "conv1d causal strided": around(
        {"conv1d": {"filters": 2, "kernel_size": 3, "strides": 2, "padding": "causal"}},
        shape=STEPS_IN,
    ),
    **{
        f"{kind}_pooling1d": around(
            {f"{kind}_pooling1d": {"pool_size": 3, "strides": 2}}, shape=STEPS_IN
        )
        for kind in ("max", "average")
    },
    **{
        f"{kind}_pooling2d": around(
            {f"{kind}_pooling2d": {"pool_size": 2, "padding": "same"}}, shape=IMAGE
        )
        for kind in ("max", "average")
    },
    **{
        name: around(name, shape=STEPS_IN if "1d" in name else IMAGE)
        for name in (f"global_{kind}_pooling{n}d" for kind in ("max", "average") for n in (1, 2))
    },
    **{
        f"stacked {kind}": around(
            {kind: {"units": 2, "return_sequences": True}}, {kind: {"units": 3}}, shape=STEPS_IN
        )
        for kind in ("lstm", "gru")
    },
    "bidirectional": around(
        {"bidirectional": {"gru": {"units": 2, "return_sequences": True}}},
        {"bidirectional": {"lstm": {"units": 2}}},
        shape=STEPS_IN,
    ),
    "embedding": {
        "shape": [4],
        "ids": 7,
        "model": [{"embedding": {"input_dim": 7, "output_dim": 3}}, "flatten", dense(1)],
    },
    "layer_normalization": around(dense(11), "layer_normalization"),
    "batch_normalization": around({"batch_normalization": {"momentum": 0.8}}),
    "batch_normalization of images": around("batch_normalization", "relu", shape=IMAGE),
    "penalties": around(
        dense(4, kernel_regularizer={"l1": 0.01, "l2": 0.02}, bias_regularizer={"l2": 0.5})
    ),
    "mae": around(loss="mae"),
    "huber": around(loss={"huber": {"delta": 0.3}}),
    "weights": around(weighted=True),
    "several labels": {
        "shape": [3],
        "labels": 3,
        "model": [dense(3)],
        "metrics": ["mae", "rmse", "r2"],
        "weighted": True,
    },
    "cross_entropy": classifier(
        "cross_entropy",
        dense(4, "softmax"),
        ["accuracy", {"top_k_accuracy": {"k": 2}}, "f1"],
        classes=4,
    ),
    "binary_cross_entropy": classifier(
        "binary_cross_entropy",
        dense(1, "sigmoid"),
        ["accuracy", "auc", "precision", "recall"],
        classes=2,
    ),
    "several binary labels": classifier(
        "binary_cross_entropy", dense(3, "sigmoid"), ["accuracy", "auc", "f1"], classes=2, labels=3
    ),
    "class_weight": classifier(
        "cross_entropy", dense(3, "softmax"), [], classes=3, class_weight={0: 3.0, 1: 1.0, 2: 0.5}
    ),
    "momentum": trained_by("sgd", momentum=0.8),
    "nesterov": trained_by("sgd", momentum=0.8, nesterov=True),
    "adam": trained_by("adam"),
    "adamw": trained_by("adamw"),
    "adamw beside batch_normalization": around(
        "batch_normalization", optimizer={"adamw": {"learning_rate": 0.02, "weight_decay": 0.5}}
    ),
    "adadelta": trained_by("adadelta", learning_rate=1.0),
    "rmsprop": trained_by("rmsprop", learning_rate=0.01),
    "rmsprop with momentum": trained_by("rmsprop", learning_rate=0.003, momentum=0.7),
    **{
        key: trained_by("sgd", **{key: 0.05})
        for key in ("clipnorm", "clipvalue", "global_clipnorm")
    },
    "cosine": around(schedule=[{"cosine": {"steps": 15, "alpha": 0.1}}]),
    "warmup and cosine": around(schedule=[{"warmup": {"steps": 5}}, {"cosine": {"steps": 20}}]),
    "step": around(schedule=[{"step": {"every_steps": 6, "factor": 0.5}}]),
    "reduce_on_plateau": around(
        schedule=[
            {
                "reduce_on_plateau": {
                    "patience": 2,
                    "factor": 0.5,
                    "min_delta": 0.05,
                    "cooldown": 2,
                    "min_lr": 0.004,
                }
            }
        ]
    ),
}


def job_of(case):
    defaults = {
        "loss": "mse",
        "optimizer": {"sgd": {"learning_rate": 0.05}},
        "metrics": [],
        "schedule": [],
    }
    return defaults | {key: case[key] for key in ("model", *defaults) if key in case}


def data_of(case):
    """Features, labels and weights."""
    numbers = draws(7)

    def array(*shape):
        return np.array(list(itertools.islice(numbers, int(np.prod(shape))))).reshape(shape)

    x, y = array(ROWS, *case["shape"]), array(ROWS, case.get("labels", 1))
    return (
        x % case["ids"] if "ids" in case else x / 256 - 2,
        y % case["classes"] if "classes" in case else y / 512 - 1,
        array(ROWS) / 512 if case.get("weighted") else None,
    )


def train(case, **keys):
    """Lockstep's run and its weights, with validation on the training rows."""
    x, y, weights = data_of(case)
    labels = {f"y{i}": y[:, i] for i in range(y.shape[1])}
    pq.write_table(
        pa.table({"x": x.tolist(), **labels} | ({} if weights is None else {"w": weights})),
        "rows.parquet",
    )
    data = {
        "train": "rows.parquet",
        "validation": "rows.parquet",
        "label": list(labels),
        "standardize": False,
        "standardize_label": False,
    }
    data |= {} if weights is None else {"weight": "w"}
    data |= {"class_weight": case["class_weight"]} if "class_weight" in case else {}
    job = job_of(case) | {"data": data, "batch_size": ROWS, "lanes": 1, "epochs": STEPS} | keys
    Path("case.yaml").write_text(json.dumps(job))
    return report("train", "case.yaml", "--fresh"), load_file("case.safetensors")
