"""A small table with labels of every form, and jobs with several outputs on it."""

import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from harness import lockstep

INPUTS = {"numbers": {"features": ["a", "b"]}, "place": {"ids": ["shop"]}}
TRUNK = [
    {"name": "shops", "input": "place", "embedding": {"output_dim": 3}},
    {"input": ["numbers", "shops"], "concatenate": {}},
    {"name": "trunk", "dense": {"units": 12, "activation": "tanh"}},
]


def softmax(logits):
    return np.exp(logits) / np.exp(logits).sum(-1, keepdims=True)


def shops(rows, seed):
    """Columns of which `price` and `sold` have gaps, though never in one row."""
    random = np.random.default_rng(seed)
    a, b, noise = random.normal(size=(3, rows))
    shop = random.integers(0, 5, rows)
    gap = random.integers(0, 5, rows)
    shares = softmax(np.stack([a, b, noise], 1))
    return {
        "a": a,
        "b": b,
        "shop": [f"s{each}" for each in shop],
        "price": pa.array(500 + 80 * a + 20 * shop + 9 * noise, mask=gap == 0),
        "sold": pa.array(np.where(b + noise > 0, "yes", "no"), mask=gap == 1),
        "late": (a + noise > 0.5).astype(int),
        "trust": random.uniform(0.5, 2, rows),
        "chance": 1 / (1 + np.exp(-a - noise)),
        "red": shares[:, 0],
        "green": shares[:, 1],
        "blue": shares[:, 2],
        "shares": shares.tolist(),
        "grids": np.stack([shares, shares[:, ::-1]], 1).tolist(),
        "curve": (300 + 40 * np.outer(a, np.arange(10)) + noise[:, None]).tolist(),
    }


def write_shops():
    pq.write_table(pa.table(shops(600, 1)), "shops.parquet")
    pq.write_table(pa.table(shops(250, 2)), "later.parquet")


def heads_job(heads, **keys):
    """Each of `heads` is an output's name, with its keys and the shape of its layer."""
    model, outputs = list(TRUNK), []
    for name, (shape, output) in heads.items():
        dense = {"input": "trunk", "dense": {"units": int(np.prod(shape))}}
        if isinstance(shape, int):
            model.append(dense | {"name": name})
        else:
            model += [dense, {"name": name, "reshape": {"target_shape": shape}}]
        outputs.append({"input": name} | output)
    job = {
        "data": {"train": "shops.parquet", "validation": "later.parquet", "inputs": INPUTS},
        "model": model,
        "outputs": outputs,
        "optimizer": {"adam": {"learning_rate": 0.02}},
        "batch_size": 64,
        "epochs": 3,
    }
    Path("heads.yaml").write_text(json.dumps(job | keys, indent=1))
    return "heads.yaml"


THREE_HEADS = {
    "Price": (
        1,
        {"label": "price", "loss": "mse", "metrics": ["mae", "r2"], "loss_weight": 0.5},
    ),
    "is_sold": (
        1,
        {"label": "sold", "loss": "binary_cross_entropy", "metrics": ["auc", "accuracy"]},
    ),
    "late": (2, {"label": "late", "loss": "cross_entropy", "metrics": ["auc"], "weight": "trust"}),
}


def predicted(data="later.parquet", *options):
    """The columns of `predict`, as arrays."""
    lockstep("predict", "model", data, "-o", "predicted.parquet", *options)
    table = pq.read_table("predicted.parquet").to_pydict()
    return {name: np.array(values) for name, values in table.items()}


def auc(positive, scores):
    return (1 + np.sign(scores[positive][:, None] - scores[~positive]).mean()) / 2


def validation_metrics(run):
    return {name[4:]: value for name, value in run["metrics"].items() if name.startswith("val_")}
