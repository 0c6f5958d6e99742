"""Writes model files around graphs made by hand, as docs/formats.md describes them."""

import dataclasses
import functools
import itertools
import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import xxhash
from harness import report
from safetensors import safe_open
from safetensors.numpy import save_file

LABELS = ["a", "b", "c"]
# Rounded, so that some are equal and some are 0.
ROWS = np.random.default_rng(0).normal(size=(9, 60)).round(1).astype(np.float32)


@dataclasses.dataclass(eq=False)
class Value:
    op: str
    inputs: tuple = ()
    integers: tuple = ()
    number: float = 0.0


class Ops:
    """In `op.slice(x, 0, 2, 3, 1)`, ints are the node's integers. A float is its number."""

    def __getattr__(self, name):
        def add(*arguments):
            inputs, integers, numbers = (
                tuple(each for each in arguments if isinstance(each, kind))
                for kind in (Value, int, float)
            )
            return Value(name, inputs, integers, *numbers)

        return add


op = Ops()
X = Value("input")


def weight(*shape):
    return Value("weight", integers=shape)


def to_labels(*cases):
    """Ends a graph in one output for each label. Each case is a value and its shape.

    The labels take the cases in turn, and each is a weighted sum of all its value's elements.
    """
    sums = []
    for value, *shape in itertools.islice(itertools.cycle(cases), len(LABELS)):
        count = int(np.prod(shape))
        # The reshape alone would take any shape with as many elements.
        checked = op.broadcast(value, *shape)
        sums.append(op.matmul(op.reshape(checked, count), weight(count, 1), 0))
    return op.concat(*sums, 0)


def stored(output):
    """The JSON of the graph that computes `output`."""
    order = {}

    def visit(value):
        if value not in order:
            for each in value.inputs:
                visit(each)
            order[value] = None

    visit(output)
    weights = [value for value in order if value.op == "weight"]
    nodes = [value for value in order if value.op != "weight" and value is not X]
    numbers = {value: number for number, value in enumerate([X, *weights, *nodes])}
    return {
        "input_shape": [ROWS.shape[1]],
        "weights": [
            {"name": f"w{numbers[value]}", "shape": list(value.integers)} for value in weights
        ],
        "nodes": [
            {
                "op": node.op,
                "inputs": [numbers[each] for each in node.inputs],
                "integers": list(node.integers),
                "number": node.number,
            }
            for node in nodes
        ],
        "outputs": [numbers[output]],
        "layers": [{"name": "all", "output": numbers[output], "weights": 1}],
    }


def tensors_for(graph):
    generator = np.random.default_rng(1)
    return {
        each["name"]: np.array(generator.normal(0, 0.5, each["shape"]), np.float32)
        for each in graph["weights"]
    }


def write_rows():
    labels = {name: ROWS[:, i] for i, name in enumerate(LABELS)}
    pq.write_table(pa.table({"x": ROWS.tolist()} | labels), "rows.parquet")


@functools.cache
def trained_metadata():
    """That of a model with one dense layer, which scales neither its input nor its labels."""
    data = {"train": "rows.parquet", "label": LABELS}
    data |= {"standardize": False, "standardize_label": False}
    job = {"data": data, "model": [{"dense": {"units": len(LABELS)}}], "loss": "mse", "epochs": 1}
    Path("rows.yaml").write_text(json.dumps(job))
    report("train", "rows.yaml", "-o", "trained")
    with safe_open("trained", "numpy") as file:
        return file.metadata()


def write_model(graph, tensors=None, **metadata):
    """The trained model with another graph and other weights, and with all checksums right.

    `graph` may be text. `metadata` then replaces keys, or with None removes them.
    """
    if tensors is None:
        tensors = tensors_for(graph)
    digest = xxhash.xxh3_128_hexdigest(b"".join(each.tobytes() for each in tensors.values()))
    whole = trained_metadata() | {"digest": digest}
    info = json.loads(whole["model"])
    info["outcome"]["digest"] = digest
    for key, value in {"model": info, "graph": graph}.items():
        whole[key] = value if isinstance(value, str) else json.dumps(value)
        whole[f"{key}_checksum"] = xxhash.xxh3_128_hexdigest(whole[key].encode())
    kept = {key: value for key, value in (whole | metadata).items() if value is not None}
    save_file(tensors, "model", kept)
    return "model"
