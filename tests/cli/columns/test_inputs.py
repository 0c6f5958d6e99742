"""Several inputs under `data.inputs`, from the files to the network's row."""

import json
from pathlib import Path

import numpy as np
import pytest
from exported import Exported
from harness import draws, predictions, refusal, report, sets, write_csv
from safetensors import safe_open
from tables import encoded
from texts import WIDTH, tiny_encoder, vectors

HEADER = ["id", "size", "shop", "user", "friend", "title", "body", "junk", "y"]
TABLE = """\
data:
  train: rows.csv
  label: y
  inputs:
    raw: {features: size, divide_by: 10}
    table: {features: [shop, size]}
    codes: {categorical: size}
    who: {ids: user}
model:
  - {name: e, input: who, embedding: {output_dim: 2}}
  - {input: [raw, table, e, codes], concatenate: {}}
  - dropout: {rate: 0.1}
  - dense: {units: 4, activation: tanh}
  - dense: {units: 1}
loss: mse
"""
TWINS = """\
data:
  train: rows.csv
  label: y
  inputs:
    left: {text: {columns: title, length: 2, min_rows: 1}}
    user: {ids: user}
    right: {text: {columns: body, length: 3, min_rows: 1}, features: shop}
    friend: {ids: friend}
model:
  - {name: words, input: left, embedding: {output_dim: 3}}
  - {name: a, global_average_pooling1d: {}}
  - {input: right, same_weights_as: words}
  - {name: b, flatten: {}}
  - {name: people, input: user, embedding: {output_dim: 3}}
  - {name: other, input: friend, same_weights_as: people}
  - {input: [a, b, people, other], concatenate: {}}
  - dense: {units: 1}
loss: mse
"""
ENCODED = """\
data:
  train: rows.csv
  label: y
  inputs:
    table: {features: size}
    title: {text: {columns: title, encoder: ./tiny}}
    body: {text: {columns: body, encoder: ./tiny}, features: size}
model: [{input: [table, title, body], concatenate: {}}, dense: {units: 1}]
loss: mse
"""
FROZEN = sets(init_from="base", optimizer="{sgd: {learning_rate: 0}}", epochs=1)


def job(text, **keys):
    Path("job.yaml").write_text(text)
    return ["job.yaml", *sets(**keys)]


def write_rows(count=120, shops=("north", "south"), users="abc", words=("the", "lamp", "box")):
    draw = draws(2)

    def pick(values):
        return values[next(draw) % len(values)]

    rows = [
        [
            row,
            10 * pick([1, 2, 3]),
            pick(shops),
            pick(users),
            pick(users + "z"),
            pick(words),
            f"{pick(words)} was {pick(['fine', 'poor'])}",
            "tbc" if row == 7 else row,
            next(draw) / 100,
        ]
        for row in range(count)
    ]
    write_csv("rows.csv", rows, HEADER)
    return rows


def encoding(model):
    with safe_open(model, "numpy") as file:
        return json.loads(file.metadata()["model"])["encoding"]


def predicted(model):
    return [float(row["prediction"] or 0) for row in predictions(model, "rows.csv")]


def test_each_input_encodes_its_own_columns_in_its_own_way():
    rows = [[0, 10, "n", "a"], [1, 30, "s", "b"], [2, 10, "n", "b"], [3, 30, "n", "b"]]
    write_csv("rows.csv", [[*row, "", "", "", "x1", row[0]] for row in rows], HEADER)
    assert encoded(*job(TABLE))[1] == [
        [1, 1, 0, 0, -1, 1, 0, 0, 2],
        [3, 0, 1, 0, 1, 0, 1, 0, 1],
        [1, 1, 0, 0, -1, 1, 0, 0, 1],
        [3, 1, 0, 0, 1, 0, 1, 0, 1],
    ]
    message = refusal("check", *job(TABLE, data__inputs__raw__features="sise"))
    assert "data.inputs.raw.features" in message and 'did you mean "size"' in message
    message = refusal("check", *job(TABLE, data__inputs__raw__features="title"))
    assert 'data.inputs.raw.features: the column "title" has no values' in message


def test_inputs_export_and_work_streamed_and_with_labels_from():
    rows = write_rows()
    run = report("train", *job(TABLE), "-o", "model")
    exported = Exported("model")
    assert [port["name"] for port in exported.report["inputs"]] == ["size", "shop", "size_", "user"]
    exported.assert_agrees("rows.csv")

    streamed = job(TABLE, data__stream="true", lanes=2)
    digest = report("train", *streamed)["digest"]
    assert report("train", *streamed, "--fresh", "--workers", 2)["digest"] == digest

    write_csv("x.csv", [row[:-1] for row in rows], HEADER[:-1])
    write_csv("y.csv", [[row[0], row[-1]] for row in rows], ["id", "y"])
    paired = job(TABLE, data__train="x.csv", data__labels_from="{train: y.csv, key: id}")
    assert report("train", *paired)["digest"] == run["digest"]


def test_a_window_has_the_inputs_side_by_side_in_each_step():
    write_csv("rows.csv", [[1, "a"], ["", "b"], [3, "a"], [4, "a"], [5, "b"]], ["y", "user"])
    keys = {
        "data__inputs": "{past: {features: y, standardize: false}, who: {ids: user}}",
        "data__window": "{length: 2}",
        "model": "[{name: e, input: who, embedding: {output_dim: 2}}, "
        "{input: [past, e], concatenate: {}}, gru: {units: 2}, dense: {units: 1}]",
    }
    assert encoded(*job(TABLE, **keys))[1] == [[1, 1, 1, 2], [1, 2, 3, 1], [3, 1, 4, 1]]
    report("train", *job(TABLE, **keys), "-o", "model")
    Exported("model").assert_agrees("rows.csv")


def test_inputs_of_one_embedding_have_one_vocabulary():
    rows = [[0, 0, "n", "a", "b", "red", "blue blue"], [1, 0, "s", "c", "b", "green", "red"]]
    write_csv("rows.csv", [[*row, "", row[0]] for row in rows], HEADER)
    # The words are blue, red and green from 2 on, and the people b, a and c from 1 on.
    assert encoded(*job(TWINS))[1] == [
        [3, 0, 2, 2, 2, 0, 1, 0, 0, 1],
        [4, 0, 3, 3, 0, 0, 0, 1, 0, 1],
    ]


def test_several_texts_export_with_a_tokenizer_each():
    write_rows()
    report("train", *job(TWINS), "-o", "model")
    exported = Exported("model")
    assert exported.report["tokenizers"] == {
        "left": "exported.left.tokenizer.json",
        "right": "exported.right.tokenizer.json",
    }
    exported.assert_agrees("rows.csv")


def test_several_texts_go_through_one_encoder():
    rows = write_rows(40)
    folder = tiny_encoder()
    inputs = np.array(encoded(*job(ENCODED))[1])
    assert (inputs[:, 1 : 1 + WIDTH] == vectors(folder, [row[5] for row in rows])).all()
    assert (inputs[:, 1 + WIDTH : -1] == vectors(folder, [row[6] for row in rows])).all()
    assert (inputs[:, 0] == inputs[:, -1]).all()

    report("train", *job(ENCODED), "-o", "base")
    folder.rename("gone")
    Exported("base").assert_agrees("rows.csv")
    report("train", *job(ENCODED), *FROZEN)
    assert predicted("job.safetensors") == predicted("base")


@pytest.mark.parametrize("text", [TABLE, TWINS], ids=["table", "twins"])
def test_a_model_with_branches_grows_and_at_first_predicts_as_it_did(text):
    write_rows()
    report("train", *job(text), "-o", "base")
    write_rows(shops=("north", "east", "west"), users="adef", words=("lamp", "sofa", "rug"))
    notes = report("train", *job(text), *FROZEN)["notes"]
    assert any('"shop"' in note and "gain 2 new values" in note for note in notes)
    assert any('"user"' in note and "gain 3 new values" in note for note in notes)
    assert predicted("job.safetensors") == pytest.approx(predicted("base"), rel=1e-6)
    if text is TWINS:
        grown = encoding("job.safetensors")
        assert "sofa" in grown["text"]["vocabulary"]
        assert grown["more_texts"][0]["vocabulary"] == grown["text"]["vocabulary"]


def test_categories_do_not_grow_where_the_layers_have_no_place_for_them():
    model = (
        "[{name: d, input: table, dense: {units: 4}}, {input: [table, d], add: {}}, "
        "dense: {units: 1}]"
    )
    keys = {"data__inputs": "{table: {features: [shop, size]}}", "model": model}
    write_rows()
    report("train", *job(TABLE, **keys), "-o", "base")
    write_rows(shops=("north", "east"))
    (note,) = report("train", *job(TABLE, **keys), *FROZEN)["notes"]
    assert '"east"' in note and "no place for more" in note
    assert predicted("job.safetensors") == predicted("base")

    keys["data__inputs"] = "{table: {features: [size, shop]}}"
    message = refusal("check", *job(TABLE, **keys), *FROZEN)
    assert "data.inputs.table.features: disagrees with the init_from model" in message
