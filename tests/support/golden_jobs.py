"""One small job for each layer, loss, optimizer, schedule and kind of column."""

import shutil

from harness import ROOT, sets
from texts import tiny_encoder

GOLDEN = ROOT / "tests" / "cluster" / "bits" / "golden_digests.json"


def copy_data():
    """Puts what the jobs read into the current folder."""
    shutil.copytree(ROOT / "tests" / "samples" / "v1", ".", dirs_exist_ok=True)
    tiny_encoder("encoder/tiny")


def job(sample, **keys):
    """A job of tests/samples/v1, whose data never changes."""
    return [f"{sample}/job.yaml", *sets(**keys, lanes=2)]


def table(layer="dense: {units: 3}", **keys):
    plain = {"loss": "mse", "optimizer": "sgd", "schedule": "[]", "data__features": "[size, age]"}
    model = f"[dense: {{units: 4}}, {layer}, flatten, dense: {{units: 2}}]"
    return job("numbers", model=model, **plain | keys)


def sequence(layer):
    model = f"[{layer}, flatten, dense: {{units: 2}}]"
    return job("series", model=model, data__features="[visits, sold]")


def image(layer):
    first = "conv2d: {filters: 2, kernel_size: 1}"
    return job("images", model=f"[{first}, {layer}, flatten, dense: {{units: 3}}]")


def column(sample, *names, **keys):
    return job(sample, data__features=f"[{', '.join(names)}]", **keys)


ACTIVATIONS = ["relu", "leaky_relu", "tanh", "sigmoid", "softmax", "gelu", "silu", "elu"]
POOLINGS = ["max_pooling", "average_pooling", "global_max_pooling", "global_average_pooling"]
JOBS = {
    "model": {
        "dense": table(),
        "flatten": sequence("flatten"),
        "reshape": table("reshape: {target_shape: [2, 2]}, dense: {units: 3}"),
        "dropout": table("dropout: {rate: 0.3}"),
        "activation": table("activation: leaky_relu"),
        **{name: table(name) for name in (*ACTIVATIONS, "layer_normalization")},
        "batch_normalization": table("batch_normalization"),
        "embedding": job("ids", model="[embedding: {input_dim: 9, output_dim: 1}, flatten]"),
        "lstm": sequence("lstm: {units: 3}"),
        "gru": sequence("gru: {units: 3}"),
        "bidirectional": sequence("bidirectional: {lstm: {units: 2, return_sequences: true}}"),
        "conv1d": sequence("conv1d: {filters: 3, kernel_size: 2, padding: causal}"),
        "conv2d": image("conv2d: {filters: 3, kernel_size: 3, strides: 2, padding: same}"),
        **{f"{name}1d": sequence(f"dense: {{units: 3}}, {name}1d") for name in POOLINGS},
        **{f"{name}2d": image(f"{name}2d") for name in POOLINGS},
    },
    "loss": {
        "cross_entropy": column("typed", "ratio"),
        "binary_cross_entropy": column("categories", "calls"),
        **{name: table(loss=name) for name in ("mse", "mae", "huber")},
    },
    "optimizer": {
        "sgd": table(optimizer="{sgd: {momentum: 0.9, nesterov: true}}"),
        **{name: table(optimizer=name) for name in ("adam", "adamw", "adadelta", "rmsprop")},
    },
    "schedule": {
        "warmup": table(schedule="warmup"),
        "cosine": table(schedule="cosine"),
        "step": table(schedule="{step: {every_steps: 2, factor: 0.5}}"),
        "reduce_on_plateau": table(schedule="{reduce_on_plateau: {patience: 1, min_delta: 9}}"),
    },
    "column": {
        "number": column("numbers", "size", "age"),
        "unix time": column("numbers", "unix_time", "unix_millis"),
        "constant": column("numbers", "size", "constant"),
        "category": column("categories", "shop", "floor", "country"),
        "flag": column("typed", "flag"),
        "typed text": column("typed", "zip", "zip_dictionary", "region"),
        "typed number": column("typed", "count", "cost"),
        "date": column("dates", "date", "day_first"),
        "time": column("dates", "local", "clock"),
        "time with an offset": column("dates", "zoned", data__time_zone="Europe/Berlin"),
        "timestamp": column("timestamps", "local", "date", "clock"),
        "timestamp with a zone": column("timestamps", "zoned", "utc"),
        "period": column("timestamps", "period"),
        "array": job("arrays"),
        "tensor": job("tensors"),
        "image": job("images"),
        "palette image": job("palettes"),
        "learned text": job("words"),
        "encoded text": job("encoder"),
        "window": job("series"),
        "ids": job("ids"),
    },
}
