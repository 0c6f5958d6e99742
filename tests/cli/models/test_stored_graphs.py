"""A model file's graph may be any that is valid, and whatever else it holds is refused."""

import copy
import itertools
import json
import random
import re
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from exported import Exported
from graph_cases import HUGE, INVALID, SCALAR, SHARED, VALID, VECTOR
from harness import BIN, DEADLINE, ROOT, lockstep, predictions, refusal
from stored_graphs import (
    LABELS,
    ROWS,
    X,
    op,
    stored,
    tensors_for,
    to_labels,
    weight,
    write_model,
    write_rows,
)

COMMANDS = [
    ["predict", "model", "rows.parquet"],
    ["evaluate", "model", "rows.parquet"],
    ["inspect", "model"],
    ["export", "model", "-o", "model.onnx"],
]
# Its values are the input, a weight, and two nodes.
PLAIN = stored(op.tanh(op.matmul(X, weight(60, len(LABELS)), 0)))


@pytest.fixture(autouse=True)
def rows(folder):
    write_rows()


def ops_in_the_source():
    """The names of those that a file may hold, and of all others."""
    source = "".join(path.read_text() for path in (ROOT / "common/graph/ops").glob("*.cc"))
    names = dict(re.findall(r'const Op (k\w+) =[^";]*"(\w+)"', source))
    functions = set(re.findall(r'Define\(k\w+,\s*"(\w+)"', source))
    table = re.findall(r"&(k\w+)", (ROOT / "common/graph/op_table.cc").read_text())
    allowed = {names[each] for each in table}
    allowed |= {name for name in functions if not name.endswith("_gradient")}
    return allowed, (set(names.values()) | functions) - allowed


def refused(graph, tensors=None, **metadata):
    write_model(graph, tensors or tensors_for(PLAIN), **metadata)
    message = refusal("predict", "model", "rows.parquet")
    assert "cannot use model as a model: " in message
    return message


def test_every_stored_op_has_a_case():
    assert {name.split()[0] for name in VALID} == ops_in_the_source()[0]
    for name, (value, *_) in VALID.items():
        assert name.split()[0] in [node["op"] for node in stored(value)["nodes"]]


# One model takes a case for each label, since starting the programs is most of the cost.
@pytest.mark.parametrize("names", list(itertools.batched(VALID, len(LABELS))), ids="; ".join)
def test_predict_agrees_with_onnx_runtime(names):
    exported = Exported(write_model(stored(to_labels(*map(VALID.get, names)))))
    exported.assert_agrees("rows.parquet")
    (outputs,) = exported.run({"x": ROWS})
    assert np.isfinite(outputs).all()
    assert all(len(set(column)) > len(ROWS) / 2 for column in outputs.T)
    # ONNX Runtime's LSTM and GRU abort the process if they get no rows.
    if not any(name.startswith(("lstm", "gru", "masked_")) for name in names):
        assert exported.session.run(None, {"x": ROWS[:0]})[0].shape == (0, len(LABELS))


def test_predict_computes_the_graph_and_not_the_job():
    rows = predictions(write_model(PLAIN), "rows.parquet", "--keep-none")
    ours = [[float(row[f"prediction_{name}"]) for name in LABELS] for row in rows]
    np.testing.assert_allclose(ours, np.tanh(ROWS @ tensors_for(PLAIN)["w1"]), atol=1e-5)


def test_the_export_holds_each_weight_once_and_nothing_unused():
    twice = op.matmul(op.matmul(VECTOR, SHARED, 0), SHARED, 1)
    graph = stored(op.matmul(twice, op.add(weight(10, 3), weight(10, 3)), 0))
    graph["nodes"].append({"op": "sin", "inputs": [0]})
    graph["layers"].append({"name": "unused", "output": graph["outputs"][0] + 1})
    lockstep("export", write_model(graph), "-o", "model.onnx")
    exported = onnx.load("model.onnx").graph
    matrices = [tuple(each.dims) for each in exported.initializer if len(each.dims) == 2]
    assert sorted(matrices) == [(10, 3), (10, 10)]
    assert "Sin" not in [node.op_type for node in exported.node]


def test_a_small_file_cannot_make_a_huge_export():
    total = SCALAR
    large = op.broadcast(op.constant(1.0), 2**26)
    for power in range(9):
        view = op.reshape(large, 2**power, 2 ** (26 - power))
        total = op.reduce_sum(op.mul(total, view), 0, 2)
    write_model(stored(to_labels((total, 1, 1))))
    assert "over the 2 GiB" in refusal("export", "model", "-o", "model.onnx")


@pytest.mark.parametrize("name", INVALID)
def test_a_node_that_breaks_its_ops_rule_is_refused(name):
    value, message = INVALID[name]
    graph = stored(value)
    last = len(graph["nodes"]) - 1
    assert re.search(rf"nodes\[{last}\]: .*{re.escape(message)}", refused(graph))


def test_the_ops_of_training_are_refused():
    others = ops_in_the_source()[1]
    assert {"input", "dropout", "if_training", "all_reduce", "relu_gradient"} < others
    for name in [*sorted(others), "", "Add"]:
        assert f'does not know the op "{name}"' in refused(stored(getattr(op, name)(X)))


def with_weight(**keys):
    return {"weights": [PLAIN["weights"][0] | keys]}


def with_layer(**keys):
    return {"layers": [PLAIN["layers"][0] | keys]}


def with_node(**keys):
    return {"nodes": [PLAIN["nodes"][0], PLAIN["nodes"][1] | keys]}


def five_gib_at_once():
    stages = [HUGE]
    for _ in range(4):
        stages.append(op.softmax(stages[-1]))
    total = stages.pop()
    while stages:
        total = op.batch_matmul(total, stages.pop(), 0, 0)
    return stored(to_labels((op.reduce_sum(total, 0, 2), 1, 1)))


TOO_MANY = "limit of 32,768 weights and nodes, with 131,072 inputs"
NO_NAME = "is not 1 to 256 bytes of plain text"
BAD_WEIGHT = "bad shape or regularizer"
# What replaces parts of PLAIN, and what the refusal must say.
BAD_PARTS = {
    "an input of no values": ({"input_shape": [0]}, "of the shape [0]"),
    "an input of negative sizes": ({"input_shape": [-6, -10]}, "of the shape [-6, -10]"),
    "a huge input": ({"input_shape": [2**31 - 1] * 3}, "limit of 268435456 values"),
    "an input of many axes": ({"input_shape": [1] * 32 + [60]}, "over 32 axes"),
    "another input": (
        stored(op.matmul(X, weight(59, 3), 0)) | {"input_shape": [59]},
        "does not fit its columns",
    ),
    "another output": ({"outputs": [0]}, "does not fit its labels"),
    "an output too many": ({"outputs": [3, 3]}, "does not fit its labels"),
    "too many outputs": ({"outputs": [3] * (2**15 + 1)}, TOO_MANY),
    "no weights": (stored(op.slice(X, 0, 0, 3, 1)) | {"layers": []}, "does not fit its labels"),
    "an output without rows": ({"outputs": [1]}, "the output 1 has no rows"),
    "an output past the end": ({"outputs": [4]}, "no earlier value 4"),
    "a node that reads itself": (with_node(inputs=[3]), "nodes[1]: there is no earlier value 3"),
    "a negative value": (with_node(inputs=[-1]), "no earlier value -1"),
    "an integer beyond 32 bits": (with_node(integers=[2**32]), "does not know"),
    "an unknown key": (with_node(colour="red"), "does not know"),
    "a weight without a name": (with_weight(name=""), NO_NAME),
    "a long name": (with_weight(name="w" * 257), NO_NAME),
    "a name with an escape": (with_weight(name="\x1b[2J"), NO_NAME),
    "a name twice": ({"weights": PLAIN["weights"] * 2}, "two weights have the name"),
    "a checkpoint's name": (with_weight(name="training/w"), "no weight may have the name"),
    "a missing tensor": (with_weight(name="other"), "lacks the float32 tensor other"),
    "a tensor of another shape": (
        stored(op.matmul(X, weight(3, 60), 1)),
        "tensor w1 of shape [3, 60]",
    ),
    "a weight of no values": (with_weight(shape=[60, 0]), BAD_WEIGHT),
    "a negative l1": (with_weight(l1=-1), BAD_WEIGHT),
    "an infinite l2": (with_weight(l2="Infinity"), BAD_WEIGHT),
    "too many weights": (
        {"weights": [{"name": name, "shape": [2**29, 2**9]} for name in "ab"]},
        "limit of 274877906944 weights",
    ),
    "a layer without a name": (with_layer(name=""), NO_NAME),
    "a layer without rows": (with_layer(output=1), "the output 1 has no rows"),
    "a layer past the end": (with_layer(output=4), "no earlier value 4"),
    "a layer with negative weights": (with_layer(weights=-1), "miscounts its weights"),
    "a layer with too many weights": (with_layer(weights=181), "miscounts its weights"),
    "more frozen weights than weights": (with_layer(frozen=2), "miscounts its weights"),
    "a kind with an escape": (with_layer(kind="\x1b[2J"), NO_NAME),
    "a layer that reads no layer": (with_layer(inputs=["all"]), "which is no earlier layer"),
    "an input that the columns lack": (with_layer(kind="input"), "does not fit its columns"),
    "a mask for no output": ({"masks": [{"output": 1, "value": 3}]}, "unknown output 1"),
    "a mask past the end": ({"masks": [{"value": 4}]}, "no earlier value 4"),
    "a mask of another shape": ({"masks": [{"value": 0}]}, "does not fit the output"),
    "too many nodes": ({"nodes": [{"op": "constant"}] * (2**15 - 1)}, TOO_MANY),
    "too many layers": ({"layers": PLAIN["layers"] * (2**15 + 1)}, TOO_MANY),
    "too many inputs": (with_node(op="concat", inputs=[0] * (2**17 - 1), integers=[0]), TOO_MANY),
    "too much memory": (five_gib_at_once(), "past the limit of 4 GiB"),
}


@pytest.mark.parametrize("name", BAD_PARTS)
def test_a_bad_part_of_a_graph_is_refused(name):
    parts, message = BAD_PARTS[name]
    assert message in refused(PLAIN | parts)


def test_a_missing_or_damaged_graph_is_refused():
    text = json.dumps(PLAIN)
    assert "damaged" in refused(PLAIN, graph_checksum=None)
    assert "damaged" in refused(PLAIN, graph_checksum="0" * 32)
    assert "limit of 8,388,608 bytes" in refused(text.ljust(2**23 + 1))
    for broken in ("", text[:-1], "[]", '{"nodes":' * 10_000):
        assert "does not know" in refused(broken)
    assert "it has no output" in refused("{}")
    Path(write_model(PLAIN)).write_bytes(Path("model").read_bytes().replace(b'"graph"', b'"other"'))
    for command in COMMANDS:
        assert "damaged" in refusal(*command)


def test_the_longest_graph_works():
    nodes = [{"op": "reshape", "inputs": [i], "integers": [3]} for i in range(2, 2**15 - 1)]
    write_model(PLAIN | {"nodes": [PLAIN["nodes"][0], *nodes], "outputs": [2**15 - 1]})
    assert len(predictions("model", "rows.parquet")) == len(ROWS)
    lockstep("export", "model", "-o", "model.onnx")


def mutate(graph, draw):
    """Changes one thing. Small changes are the likeliest to leave a graph that runs."""
    nodes = graph["nodes"]
    # The last nodes only lead to the labels, three for each and one to join them.
    index = draw.randrange(len(nodes) - 3 * len(LABELS) - 1)
    node = nodes[index]
    kind = draw.choice(["op", "inputs", "integers", "integers", "number", "shape"])
    if kind == "op":
        others = [each for value, *_ in VALID.values() for each in stored(value)["nodes"]]
        alike = {
            each["op"]
            for each in others
            if all(len(each[key]) == len(node[key]) for key in ("inputs", "integers"))
        }
        node["op"] = draw.choice(sorted(alike | {"concat"}))
    elif kind == "number":
        node["number"] = draw.choice([-1, 1e38, "NaN", "-Infinity"])
    elif kind == "inputs" and node["inputs"]:
        earlier = draw.randrange(1 + len(graph["weights"]) + index)
        node["inputs"][draw.randrange(len(node["inputs"]))] = earlier
    elif kind == "shape":
        shape = draw.choice(graph["weights"])["shape"]
        at = draw.randint(0, len(shape))
        shape[at : at + draw.randint(0, 1)] = draw.choice([[], [1], [2]])
    elif integers := node["integers"]:
        at = draw.randrange(len(integers))
        near = [integers[at] - 1, integers[at] + 1] * 2
        integers[at] = draw.choice([*near, 0, -1, 2**28, 2**31 - 1, -(2**31)])


def test_no_mutated_graph_crashes_a_command():
    draw = random.Random(1)
    codes = []
    for case in draw.sample(list(VALID.values()), 40):
        graph = stored(to_labels(case))
        mutant = copy.deepcopy(graph)
        while mutant == graph:
            mutate(mutant, draw)
        write_model(mutant)
        for command in draw.sample(COMMANDS, len(COMMANDS)):
            result = subprocess.run(
                [BIN / "lockstep", *command], capture_output=True, timeout=DEADLINE, check=False
            )
            assert result.returncode in (0, 2), (command, mutant, result.stderr)
            # The commands read a file alike, so one refusal stands for all.
            if result.returncode == 2:
                assert b"cannot use model as a model: " in result.stderr
                break
        codes.append(result.returncode)
        if result.returncode == 0:
            onnx.checker.check_model("model.onnx", full_check=True)
    assert min(codes.count(0), codes.count(2)) > len(codes) / 5
