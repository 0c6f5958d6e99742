"""One small job for each layer, loss, optimizer, schedule and kind of column."""

import shutil
from pathlib import Path

from harness import ROOT, sets
from label_lists import posts, sentences, tags_job, topics_job, write_job, write_table
from photos import PHOTOS, write_classes
from texts import tiny_encoder

GOLDEN = ROOT / "tests" / "cluster" / "bits" / "golden_digests.json"


def copy_data():
    """Puts what the jobs read into the current folder."""
    shutil.copytree(ROOT / "tests" / "samples" / "v1", ".", dirs_exist_ok=True)
    tiny_encoder("encoder/tiny")
    write_classes("photos", 12)
    Path("photos.yaml").write_text(PHOTOS)
    topics, tags = (
        write_table("posts.parquet", posts(60)),
        write_table("tags.parquet", sentences(60)),
    )
    write_job("posts.yaml", topics_job(), train=topics, text="text", label="topics")
    write_job("tags.yaml", tags_job(), train=tags, text="tokens", label="tags")


def job(sample, **keys):
    """A job of tests/samples/v1, whose data never changes."""
    return [f"{sample}/job.yaml", *sets(**keys, lanes=2)]


def table(layer="dense: {units: 3}", **keys):
    plain = {"loss": "mse", "optimizer": "sgd", "schedule": "[]", "data__features": "[size, age]"}
    model = f"[dense: {{units: 4}}, {layer}, flatten, dense: {{units: 2}}]"
    return job("numbers", model=model, **plain | keys)


def joined(layer):
    """`layer` gets two values of the shape [2, 2]."""
    first = "{name: a, reshape: {target_shape: [2, 2]}}, {name: b, dense: {units: 2}}"
    return table(f"{first}, {{input: [a, b], {layer}}}")


def ending(activation, loss):
    model = f"[dense: {{units: 2, activation: {activation}}}]"
    return job("numbers", model=model, loss=loss, data__features="[size, age]")


def sequence(layer):
    model = f"[{layer}, flatten, dense: {{units: 2}}]"
    return job("series", model=model, data__features="[visits, sold]")


def image(layer):
    first = "conv2d: {filters: 2, kernel_size: 1}"
    return job("images", model=f"[{first}, {layer}, flatten, dense: {{units: 3}}]")


def column(sample, *names, **keys):
    return job(sample, data__features=f"[{', '.join(names)}]", **keys)


def ops(**keys):
    """A linear map, with noise in training, whose loss has a term of each kind."""
    nodes = (
        "{op: matmul, inputs: [0, 2], integers: [0]}, {op: uniform, integers: [2]},"
        " {op: add, inputs: [3, 4]}, {op: if_training, inputs: [5, 3]}, {op: sub, inputs: [6, 1]},"
        " {op: reduce_norm, inputs: [7], integers: [0, 1]}"
    )
    graph = (
        f"inputs: [[2]], labels: [[2]], weights: [{{name: w, shape: [2, 2]}}], nodes: [{nodes}],"
        " output: 6, loss: [{sum: 8, mean: true}, {sum: 8}, {sum: 8, count: 8, plus: 9}]"
    )
    plain = {"loss": "mse", "schedule": "[]", "data__features": "[size, age]"}
    return job("numbers", model=f"[graph: {{{graph}}}]", **plain | keys)


TORCH_GROUPS = {
    "sgd": "momentum: 0.9, dampening: 0.1, lr_curve: 0",
    "adam": "momentum: 0.9, smoothing: 0.99, amsgrad: true, weight_decay: 0.1",
    "adamw": "momentum: 0.9, smoothing: 0.99, momentum_curve: 0, weight_decay: 0.1",
    "sparse_adam": "momentum: 0.9, smoothing: 0.99",
    "rmsprop": "momentum: 0.5, smoothing: 0.9, centered: true",
    "adagrad": "lr_decay: 0.1, initial_accumulator_value: 0.1",
    "adadelta": "smoothing: 0.9",
}


def torch_optimizer(kind):
    group = f"{{kind: {kind}, lr: 0.01, eps: 0.001, {TORCH_GROUPS[kind]}}}"
    curve = "{at: [0, 1000], factors: [1, 0]}"
    return table(
        optimizer=f"{{torch: {{groups: [{group}], curves: [{curve}], global_clipnorm: 1}}}}"
    )


ACTIVATIONS = ["relu", "leaky_relu", "tanh", "sigmoid", "softmax", "gelu", "silu", "elu"]
MERGES = ["add", "subtract", "multiply", "average", "maximum", "minimum", "concatenate"]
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
        **{name: table(name) for name in ("selu", "softplus", "identity")},
        "residual": table("residual: [dense: {units: 4, activation: mish}]"),
        "repeat": table("repeat: {times: 2, layers: [dense: {units: 3}, tanh]}"),
        **{name: joined(f"{name}: {{}}") for name in MERGES},
        "dot": joined("dot: {axes: 2, normalize: true}"),
        "math": joined("math: matmul"),
        "reduce": table("reduce: {max: {axis: 1, keepdims: true}}"),
        "constant": table(
            "{name: a, tanh: {}}, {name: b, constant: [1, 2, 3, 4]}, {input: [a, b], math: divide}"
        ),
        "graph": ops(),
        "rescaling": table("rescaling: {scale: 0.5, offset: 1}"),
        "normalization": table("normalization: {mean: [1, 2, 3, 4], variance: 2}"),
        "group_normalization": image("group_normalization: {groups: 1}"),
        **{name: table(name) for name in ("rms_normalization", "unit_normalization")},
        "multi_head_attention": joined("multi_head_attention: {num_heads: 2, key_dim: 3}"),
        "position_embedding": sequence("position_embedding"),
        "transformer_encoder": job(
            "words",
            model="[embedding: {output_dim: 4, mask_zero: true}, transformer_encoder:"
            " {num_heads: 2, intermediate_dim: 5, dropout: 0.1},"
            " global_average_pooling1d, dense: {units: 1}]",
        ),
        "pretrained": job(
            "encoder",
            data__text="{columns: review, length: 12}",
            model="[pretrained: ./tiny, dense: {units: 1}]",
        ),
        "masking": sequence("relu, masking, lstm: {units: 2}"),
        "permute": sequence("permute: [2, 1]"),
        "slice": sequence("slice: {axis: 1, start: 1, step: 2}"),
        "repeat_vector": table("repeat_vector: 3"),
        **{
            name.format(axes): place(f"dense: {{units: 2}}, {name.format(axes)}: {options}")
            for axes, place in (("1d", sequence), ("2d", image))
            for name, options in {
                "depthwise_conv{}": "{kernel_size: 2, depth_multiplier: 2}",
                "separable_conv{}": "{filters: 3, kernel_size: 2, dilation_rate: 2}",
                "conv{}_transpose": "{filters: 1, kernel_size: 3, strides: 2}",
                "up_sampling{}": "{size: 2}",
                "zero_padding{}": "{padding: [1, 2]}",
                "cropping{}": "{cropping: 1}",
                "spatial_dropout{}": "{rate: 0.3}",
            }.items()
        },
    },
    "loss": {
        "cross_entropy": column("typed", "ratio"),
        "binary_cross_entropy": column("categories", "calls"),
        **{name: table(loss=name) for name in ("mse", "mae", "huber")},
        "focal_cross_entropy": column("typed", "ratio", loss="{focal: {label_smoothing: 0.1}}"),
        "binary_focal_cross_entropy": column(
            "categories", "calls", loss="binary_focal_cross_entropy"
        ),
        "graph": ops(loss="{graph: {predicts: numbers}}"),
        "quantile": table(loss="{quantile: 0.9}"),
        "poisson": ending("softplus", "poisson"),
        "cosine_similarity": ending("linear", "cosine_similarity"),
        "in_batch_softmax": job(
            "categories",
            data="{train: train.csv, inputs: {shop: {ids: shop}, floor: {ids: floor}}}",
            model="[{name: a, input: shop, embedding: {output_dim: 2, lazy: true}},"
            " {name: b, input: floor, embedding: {output_dim: 2}},"
            " {input: [a, b], dot: {axes: -1, normalize: true}}]",
            loss="{in_batch_softmax: {temperature: 0.2}}",
            metrics="[]",
            schedule="[]",
        ),
    },
    "optimizer": {
        "sgd": table(optimizer="{sgd: {momentum: 0.9, nesterov: true}}"),
        **{name: table(optimizer=name) for name in ("adam", "adamw", "adadelta", "rmsprop")},
        "adagrad": table(optimizer="{adagrad: {learning_rate: 0.1, use_ema: true}}"),
        "torch": torch_optimizer("sgd"),
    },
    "group": {kind: torch_optimizer(kind) for kind in list(TORCH_GROUPS)[1:]},
    "schedule": {
        "warmup": table(schedule="warmup"),
        "cosine": table(schedule="cosine"),
        "linear": table(schedule="linear"),
        "by_epoch": table(schedule="{by_epoch: [1, 0.5]}"),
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
        "resized image": ["photos.yaml"],
        "augmented image": ["photos.yaml", *sets(data__image__augment="[flip, crop, color]")],
        "learned text": job("words"),
        "encoded text": job("encoder"),
        "several labels": ["posts.yaml", *sets(lanes=2, epochs=2, data__class_weight="balanced")],
        "tagged words": ["tags.yaml", *sets(lanes=2, epochs=2, data__class_weight="balanced")],
        "window": job("series"),
        "ids": job("ids"),
        "masked labels": column(
            "numbers",
            "size",
            "age",
            model="[dense: {units: 2}, relu, reshape: [2, 1], masking, dense: {units: 1}]",
        ),
        "ids with a vocabulary": job(
            "categories",
            data__ids="[shop, floor]",
            data__categorical="",
            model="[embedding: {output_dim: 2}, flatten, dense: {units: 1}]",
        ),
    },
}
