"""Columns under `ids`: their vocabularies, hashes and bags."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from exported import Exported
from harness import draws, lockstep, predictions, refusal, report, sets, write_csv
from safetensors import safe_open
from tables import encoded, write_parts

JOB = """\
data: {train: rows.csv, label: y, ids: user}
model: [embedding: {output_dim: 4}, flatten, dense: {units: 1}]
loss: mse
optimizer: {adam: {learning_rate: 0.05}}
"""
FROZEN = sets(init_from="base", optimizer="{sgd: {learning_rate: 0}}", epochs=1)
LARGE = 2**53 + 1


@pytest.fixture(autouse=True)
def job_file(folder):
    Path("job.yaml").write_text(JOB)


def job(**keys):
    return ["job.yaml", *sets(**keys)]


def write_users(users, path="rows.csv"):
    if isinstance(users, pa.Array):
        pq.write_table(pa.table({"user": users, "y": range(len(users))}), path)
    else:
        write_csv(path, [[user, y] for y, user in enumerate(users)], ["user", "y"])


def slots(users, **keys):
    path = "rows.parquet" if isinstance(users, pa.Array) else "rows.csv"
    write_users(users, path)
    return encoded(*job(data__train=path, **keys))[1]


def vocabulary(model, feature=0):
    with safe_open(model, "numpy") as file:
        ends, text = (file.get_tensor(f"ids/{feature}/{part}") for part in ("ends", "text"))
    return [each.tobytes().decode() for each in np.split(text, ends[:-1])]


def predicted(model, data="rows.csv"):
    return [float(row["prediction"]) for row in predictions(model, data)]


def test_ids_are_ranked_by_rows_then_bytes_and_compared_exactly():
    users = ["b", "a", "b", "A", "007", "7", "", "NA"]
    assert slots(users) == [[1], [5], [1], [4], [2], [3], [0], [0]]
    assert slots(users, data__ids="{columns: user, min_rows: 2}") == [[1], [0], [1]] + [[0]] * 5


def test_large_integers_differ_from_their_neighbours():
    users = [LARGE - 1, LARGE, LARGE + 1, LARGE]
    assert slots(users) == slots(pa.array(users, pa.int64())) == [[2], [1], [3], [1]]
    assert slots(pa.array([2**64 - 1, 2**64 - 2], pa.uint64())) == [[2], [1]]
    marked = slots([99999999, 100000000, 100000001], data__csv__missing=99999999)
    assert marked == [[0], [1], [2]]


@pytest.mark.parametrize("ids", ["user", "{columns: user, hash_buckets: 1000}"])
def test_an_id_is_the_same_in_every_format(ids):
    users = [12345678901, 3, None, 3, -8]
    expected = slots(users, data__ids=ids)
    assert len({slot for (slot,) in expected}) == 4 and expected[2] == [0]
    texts = [None if user is None else str(user) for user in users]
    for same in [
        [None if user is None else f"{user}.0" for user in users],
        pa.array(users, pa.int64()),
        pa.array(users, pa.float64()),
        pa.array(texts),
        pa.array(texts).dictionary_encode(),
    ]:
        assert slots(same, data__ids=ids) == expected


@pytest.mark.parametrize(("kind", "large"), [(pa.float32(), 2**24), (pa.float64(), 2**53)])
def test_a_float_that_may_have_lost_digits_is_refused(kind, large):
    assert slots(pa.array([1.0, large - 1.0], kind)) == [[1], [2]]
    write_users(pa.array([1.0, float(large)], kind), "rows.parquet")
    message = refusal("check", *job(data__train="rows.parquet"))
    assert 'row 2, column "user"' in message and "as integers or strings" in message


def test_the_hash_is_xxh3_and_never_changes():
    # XXH3-64 of "a" and of "abc", as the xxHash library gives them.
    hashes = [0xE6C632B61E964E1F, 0x78AF5F94892F3950]
    ids = "{columns: user, hash_buckets: 1000003}"
    assert slots(["a", "abc"], data__ids=ids) == [[1 + each % 1000003] for each in hashes]
    report("train", *job(data__ids="{columns: user, hash_buckets: 10}"))
    assert "hash_buckets" in refusal("export", "job.safetensors", "-o", "job.onnx")


def test_each_column_has_rows_of_its_own_and_other_columns_are_not_read():
    rows = [["a", "a", "x1", 1], ["b", "c", "2", 2], ["a", "", "", 3]]
    write_csv("rows.csv", rows, ["user", "shop", "junk", "y"])
    assert encoded(*job(data__ids="[user, shop]"))[1] == [[1, 4], [2, 5], [1, 3]]


def test_the_vocabulary_is_from_the_training_rows_and_unseen_ids_are_reported():
    keys = {"data__validation_split": 0.5, "data__validation_rows": "last"}
    assert slots(["a", "b", "c", "a"], **keys) == [[1], [2], [0], [1]]
    write_users(["zed", "a", "zed"], "new.csv")
    (note,) = report("train", *job(data__validation="new.csv"))["notes"]
    assert 'never saw an id of 2 rows, such as "zed"' in note
    assert '"zed"' in lockstep("predict", "job.safetensors", "new.csv").stderr


def test_bags_are_the_same_from_lists_and_from_separated_text():
    bags = [[5, 7, 5], [7], None, [], [9, None, 7]]
    expected = [[2, 1, 2], [1, -1, -1], [0, -1, -1], [0, -1, -1], [3, 1, -1]]
    assert slots(pa.array(bags)) == expected
    texts = [bag and [None if each is None else str(each) for each in bag] for bag in bags]
    assert slots(pa.array(texts, pa.large_list(pa.string()))) == expected
    cells = ["5|7| 5", "7.0", "", "|", "9||7"]
    assert slots(cells, data__ids='{columns: user, separator: "|"}') == expected
    cells = ["['5', '7', '5']", "[7]", "NA", "[]", "9,7"]
    assert slots(cells, data__ids='{columns: user, separator: ","}') == expected


def test_only_the_brackets_of_sparks_lists_are_dropped():
    spark = ["[a, b]", "[b]"]
    assert slots(spark, data__ids='{columns: user, separator: ","}') == [[2, 1], [1, -1]]
    assert 'row 2, column "user": "[a, b]" may be a list' in refusal("check", *job())
    tags = ["[x]|[y]", "[x]", "x"]
    assert slots(tags, data__ids='{columns: user, separator: "|"}') == [[1, 2], [1, -1], [3, -1]]


@pytest.mark.parametrize("written", ["1.2345678E7", "1.23457E+17", "1e+20"])
def test_an_id_with_an_exponent_is_refused_unless_it_may_be_hexadecimal(written):
    assert slots(["12e34", "12e35"]) == [[1], [2]]
    write_users(["7", written])
    assert "as integers or strings" in refusal("check", *job())


def test_ids_that_seldom_come_again_get_a_note():
    write_users(range(30))
    (note,) = report("check", *job())["notes"]
    assert "30 of 30 training rows have an id that no other has" in note
    write_users([each // 2 for each in range(30)])
    assert report("check", *job())["notes"] == []


def test_a_longer_bag_is_cut_with_a_note():
    write_users(["a b", "c"])
    report("train", *job(data__ids='{columns: user, separator: " "}'))
    write_users(["a b c", "a b"], "new.csv")
    note = lockstep("predict", "job.safetensors", "new.csv").stderr
    assert "at most 2 ids in a cell, so the rest are left out in 1 row" in note
    first, second = predicted("job.safetensors", "new.csv")
    assert first == second


def test_a_model_learns_from_bags_however_they_are_stored_and_exports():
    draw = draws(5)
    bags = [[next(draw) % 30 for _ in range(next(draw) % 5)] for _ in range(600)]
    content = pa.table(
        {
            "user": [f"u{next(draw) % 9}" for _ in bags],
            "tags": bags,
            "y": [sum(each % 3 for each in bag) / max(len(bag), 1) for bag in bags],
        }
    )
    pq.write_table(content, "rows.parquet")
    keys = {"data__ids": "[user, tags]", "epochs": 15}
    run = report("train", *job(data__train="rows.parquet", **keys), "-o", "model")
    assert run["metrics"]["loss"] < 0.02
    Exported("model").assert_agrees("rows.parquet")
    parts = write_parts(content, "parts", 3, row_group_size=70)
    assert (
        report("train", *job(data__train=parts, **keys), "--workers", 2)["digest"] == run["digest"]
    )


def test_over_a_million_ids_are_tensors_and_the_same_on_any_workers():
    users = 2**62 + 3 * np.arange(1_100_000)
    content = pa.table({"user": users, "y": np.arange(len(users)) % 7})
    keys = {"batch_size": 65536, "optimizer": "{sgd: {learning_rate: 1000}}"}
    keys |= {"model": "[embedding: {output_dim: 1}]", "data__train": "parts"}
    write_parts(content, "parts", 70)
    run = report("train", *job(**keys), "--workers", 2)
    assert run["weights"] == len(users) + 1
    assert report("train", *job(**keys), "--fresh", "-o", "alone")["digest"] == run["digest"]
    assert int.from_bytes(Path("alone").read_bytes()[:8], "little") < 10_000
    write_users([users[-1], users[-1] - 1, users[-1] + 1, users[0]], "new.csv")
    last, before, after, first = predicted("alone", "new.csv")
    assert before == after and len({last, before, first}) == 3


def test_an_unseen_id_gets_the_mean_of_the_rows_unless_training_has_such_ids():
    def table(users, **keys):
        write_users(users)
        report("train", *job(epochs=5, **keys), "--fresh")
        with safe_open("job.safetensors", "numpy") as file:
            return file.get_tensor("embedding/embeddings")

    rows = table(["a", "b", "c"] * 20)
    np.testing.assert_allclose(rows[0], rows[1:].mean(0), atol=1e-7)
    rows = table(["a", "b", "c"] * 20 + [""] * 20)
    assert not np.allclose(rows[0], rows[1:].mean(0), atol=1e-3)
    # No id of training has most of these buckets.
    for optimizer in ("adam", "{adamw: {learning_rate: 0.05, weight_decay: 0.3}}"):
        keys = {"data__ids": "{columns: user, hash_buckets: 50}", "optimizer": optimizer}
        rows = table(["a", "b", "c"] * 200, schedule="linear", **keys)
        assert len(np.unique(rows, axis=0)) == 4


@pytest.mark.parametrize("ids", ["user", "{columns: user, hash_buckets: 50}"])
def test_a_run_from_a_model_trains_the_row_of_missing_ids(ids):
    write_csv("rows.csv", [["a", 1], ["b", 2]] * 20, ["user", "y"])
    report("train", *job(data__ids=ids), "-o", "base")
    write_csv("rows.csv", [["a", 1], ["b", 2], ["", -3]] * 20, ["user", "y"])
    report("train", *job(data__ids=ids, init_from="base", epochs=60))
    assert predicted("job.safetensors")[:3] == pytest.approx([1, 2, -3], abs=0.2)


@pytest.mark.parametrize("embedding", ["{output_dim: 4}", "{output_dim: 4, input_dim: 9}"])
def test_a_run_from_a_model_learns_new_ids(embedding):
    keys = {"data__ids": "[user, shop]", "model__0__embedding": embedding}
    write_csv("rows.csv", [["a", "x", 1], ["b", "z", 2]] * 20, ["user", "shop", "y"])
    report("train", *job(**keys), "-o", "base")
    rows = [["a", "x", 1], ["c", "z", 5], ["d", "new", -3], ["b", "", 0]] * 20
    write_csv("rows.csv", rows, ["user", "shop", "y"])

    notes = report("train", *job(**keys), *FROZEN)["notes"]
    assert 'gain 2 new values, such as "c"' in notes[0]
    grown = [vocabulary("job.safetensors", feature) for feature in (0, 1)]
    assert grown == [["a", "b", "c", "d"], ["x", "z", "new"]]
    assert predicted("job.safetensors") == predicted("base")
    report("train", *job(**keys, init_from="base", epochs=60))
    assert predicted("job.safetensors")[:4] == pytest.approx([1, 5, -3, 0], abs=0.2)
    assert "data.ids: disagrees" in refusal("check", *job(**keys | {"data__ids": "user"}), *FROZEN)


def test_a_run_from_a_model_takes_longer_bags_and_stops_at_input_dim():
    keys = {"data__ids": '{columns: user, separator: " "}', "model__0__embedding__input_dim": 4}
    write_users(["a b", "a"])
    report("train", *job(**keys), "-o", "base")
    write_users(["a b c", "c d"])
    plan, rows = encoded(*job(**keys), *FROZEN)
    assert rows == [[1, 2, 3], [3, 0, -1]]
    assert '1 id unknown, such as "d"; model[0].embedding.input_dim' in plan["notes"][1]


@pytest.mark.parametrize("rounded", ["1.2345678901234568e+18", "1.23457E+17", "9007199254740992.0"])
def test_an_id_that_passed_through_a_float_is_refused_in_csv_too(rounded):
    write_users(["1e3", rounded])
    said = refusal("check", *job())
    assert 'rows.csv, row 3, column "user"' in said
    assert f"the id {rounded} is stored as a float" in said


@pytest.mark.parametrize(
    "cells",
    [
        ["['c d' 'a, x']", "['é' None]", "[]", "['7' 'c d']"],
        ["['c d', 'a, x']", "['é', nan]", "", "[7.0, 'c d']"],
        ['["c d","a, x"]', r'["\u00e9",null]', "[]", '[7,"c d"]'],
    ],
)
def test_lists_written_into_a_csv_file_are_the_lists_of_a_parquet_file(cells):
    lists = pa.array([["c d", "a, x"], ["é", None], [], ["7", "c d"]])
    np.testing.assert_array_equal(slots(cells), slots(lists))


def test_only_what_can_be_read_as_a_list_is_one():
    assert len({tuple(row) for row in slots(["[deleted]", "deleted"])}) == 2
    write_users(["['a' ... 'z']"])
    assert "starts as a list, but cannot be read" in refusal("check", *job())


SLICED = (
    "[{name: u, slice: {start: 0, stop: 1}},"
    " {name: users, embedding: {input_dim: 9, output_dim: 2}},"
    " {input: input, reshape: [1, 3]}, permute: [2, 1], slice: {axis: 1, index: 2},"
    " {name: films, embedding: {input_dim: 4, output_dim: 2}},"
    " {input: [users, films], add: {}}, flatten, dense: {units: 1}]"
)


@pytest.mark.parametrize("as_array", [False, True])
def test_ids_in_slices_of_an_input_are_checked_against_their_own_tables(as_array):
    def write(path, rows):
        columns = (
            {"x": rows} if as_array else dict(zip("abc", zip(*rows, strict=True), strict=True))
        )
        pq.write_table(pa.table(columns | {"y": range(len(rows))}), path)

    good = [[8.0, 99.5, 3.0], [0.0, -7.0, 0.0], [5.0, 0.0, 2.0]]
    write("rows.parquet", good)
    keys = job(model=SLICED, data__ids="", data__train="rows.parquet", data__standardize="false")
    report("train", *keys, "-o", "model")
    write("gaps.parquet", [[np.nan, 1.0, np.nan], [0.0, 1.0, 0.0]])
    missing, zero = predicted("model", "gaps.parquet")
    assert missing == zero
    for bad, said in [
        ([9.0, 0.0, 0.0], "0 to 8"),
        ([0.0, 0.0, 4.0], "0 to 3"),
        ([0.5, 0, 0], "0.5"),
    ]:
        write("bad.parquet", [*good, bad])
        for command in (["predict", "model"], ["train", *keys, "--fresh", "--set"]):
            data = "bad.parquet" if command[0] == "predict" else "data.train=bad.parquet"
            message = refusal(*command, data)
            assert "row 4" in message and "is no id" in message and said in message
