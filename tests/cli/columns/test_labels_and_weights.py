"""Labels in a second data set, and weights for rows and classes."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from harness import COLUMNS, lockstep, refusal, report, sales, sets, write_csv
from tables import ROWS, table, write_parts


def keyed(rows):
    return table(rows).append_column("id", pa.array(range(len(rows))))


@pytest.fixture
def apart():
    """Features and labels, cut differently and in different formats."""
    later = sales(300, seed=2)
    write_csv("later.csv", later)
    write_parts(keyed(ROWS).drop("sold"), "x", 3, row_group_size=100)
    write_parts(keyed(ROWS).select(["id", "sold"]), "y", 7, row_group_size=61)
    pq.write_table(keyed(later).drop("sold"), "x_later.parquet")
    write_csv(
        "y_later.csv", [[], *([f"{i}.0", row[4]] for i, row in enumerate(later))], ["id", "sold"]
    )
    return [
        "sold.yaml",
        *sets(data__train="x", data__validation="x_later.parquet", data__validation_split=0),
        *sets(data__labels_from="{train: y, validation: y_later.csv}"),
    ]


@pytest.mark.parametrize(
    "pairing",
    [
        sets(data__labels_from__key="id"),
        sets(data__labels_from__by_position="true", data__ignore="[price, id]"),
    ],
)
def test_labels_apart_give_the_model_of_the_joined_table(apart, pairing):
    joined = report(
        "train", "sold.yaml", *sets(data__validation="later.csv", data__validation_split=0)
    )
    run = report("train", *apart, *pairing)
    assert (run["digest"], run["metrics"]) == (joined["digest"], joined["metrics"])
    evaluate = ["evaluate", "sold.safetensors", "x_later.parquet"]
    assert "--labels-from" in refusal(*evaluate)
    scores = report(*evaluate, "--labels-from", "y_later.csv")["metrics"]
    assert scores["accuracy"] == run["metrics"]["val_accuracy"]


def test_labels_apart_are_streamed_with_their_rows(apart):
    write_parts(keyed(ROWS), "joined", 3, row_group_size=100)
    keys = sets(data__stream="true", data__shuffle_rows=200)
    joined = report(
        "train",
        "sold.yaml",
        *keys,
        *sets(data__train="joined", data__ignore="[price, id]", data__validation_split=0),
    )
    assert (
        report("train", *apart, *keys, *sets(data__labels_from__key="id"))["digest"]
        == joined["digest"]
    )


def test_the_pairing_must_be_verified_or_vouched_for(apart):
    assert "`by_position: true`" in refusal("check", *apart)


def test_labels_in_another_order_are_refused_with_both_places(apart):
    order = [*range(500), 501, 500, *range(502, 1001)]
    write_parts(keyed(ROWS).select(["id", "sold"]).take(order), "y", 7)
    message = refusal("train", *apart, *sets(data__labels_from__key="id"))
    assert 'x/part-00001.parquet, row 167, column "id" has "500"' in message
    assert 'y/part-00003.parquet, row 72, column "id" has "501"' in message


@pytest.mark.parametrize("rows", [1000, 1002])
def test_unequal_lengths_are_refused(apart, rows):
    write_parts(keyed(sales(rows)).select(["id", "sold"]), "y", 7)
    message = refusal("check", *apart, *sets(data__labels_from__by_position="true"))
    assert f"data.labels_from.train: has {rows:,} rows, but data.train has 1,001" in message


def weighted(weigh):
    write_csv("sales.csv", [[*row, weigh(row)] for row in ROWS], [*COLUMNS, "w"])
    return sets(data__weight="w")


def test_weights_of_one_change_nothing():
    expected = report("train", "sold.yaml")["digest"]
    assert report("train", "sold.yaml", *weighted(lambda row: 1))["digest"] == expected


@pytest.mark.parametrize(
    "job",
    [
        ["price.yaml"],
        ["sold.yaml", *sets(optimizer="sgd", loss="cross_entropy", model__2__dense="{units: 2}")],
    ],
)
def test_twice_the_weight_is_twice_the_learning_rate(job):
    expected = report("train", *job, *sets(optimizer__sgd__learning_rate=0.25))
    run = report(
        "train",
        *job,
        *sets(optimizer__sgd__learning_rate=0.125),
        *weighted(lambda row: 2),
        "--workers",
        2,
    )
    assert run["digest"] == expected["digest"]
    assert run["metrics"] == {
        k: v * 2 if "loss" in k else v for k, v in expected["metrics"].items()
    }


def test_class_weights_are_row_weights_for_training_alone():
    by_class = report("train", "sold.yaml", *sets(data__class_weight="{yes: 5}"))
    by_row = report("train", "sold.yaml", *weighted(lambda row: 5 if row[4] == "yes" else 1))
    assert by_class["digest"] == by_row["digest"]
    assert by_class["metrics"]["loss"] == by_row["metrics"]["loss"]
    assert by_class["metrics"]["val_loss"] < by_row["metrics"]["val_loss"]


def test_evaluate_weighs_the_loss_if_it_has_the_weights():
    write_csv("bare.csv", ROWS)
    report("train", "sold.yaml", *weighted(lambda row: 3))
    assert "not weighted" in lockstep("evaluate", "sold.safetensors", "bare.csv").stderr
    heavy, bare = (
        report("evaluate", "sold.safetensors", f)["metrics"] for f in ("sales.csv", "bare.csv")
    )
    assert heavy == pytest.approx(bare | {"loss": 3 * bare["loss"]})


def test_balanced_class_weights():
    names, counts = np.unique([row[4] for row in ROWS], return_counts=True)
    weights = report("check", "sold.yaml", *sets(data__class_weight="balanced"))["class_weights"]
    assert weights == pytest.approx(dict(zip(names, 1001 / 2 / counts, strict=True)))


@pytest.mark.parametrize(
    ("weight", "expected"), [(-1, "negative"), (None, "missing"), ("a lot", "not a number")]
)
def test_a_bad_weight(weight, expected):
    message = refusal("check", "sold.yaml", *weighted(lambda row: weight if row is ROWS[9] else 1))
    assert 'row 11, column "w"' in message
    assert expected in message


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"data__class_weight": "{yess: 2}"}, 'did you mean "yes"'),
        ({"data__class_weight": "auto"}, "must be `balanced`"),
        ({"data__class_weight": "{yes: -1}"}, "at least 0"),
        ({"data__class_weight": "balanced", "data__weight": "size"}, "keep one"),
    ],
)
def test_bad_class_weights(keys, expected):
    assert expected in refusal("check", "sold.yaml", *sets(**keys))


def test_a_key_that_repeats_verifies_nothing(apart):
    halves = pa.array(i // 2 for i in range(len(ROWS)))
    write_parts(table().drop("sold").append_column("id", halves), "x", 3)
    write_parts(table().select(["sold"]).append_column("id", halves), "y", 7)
    assert "unique ids" in refusal("check", *apart, *sets(data__labels_from__key="id"))


def test_a_gap_in_a_file_of_one_column_is_a_row():
    write_csv("y.csv", [[None if i == 5 else row[4]] for i, row in enumerate(ROWS)], ["sold"])
    plan = report(
        "check", "sold.yaml", *sets(data__labels_from="{train: y.csv, by_position: true}")
    )
    assert plan["unlabelled_rows"] == 1


def test_one_hot_labels_apart():
    expected = report("train", "sold.yaml")["digest"]
    pq.write_table(
        pa.table({"sold": [[row[4] == "no", row[4] == "yes"] for row in ROWS]}), "y.parquet"
    )
    assert (
        report(
            "train", "sold.yaml", *sets(data__labels_from="{train: y.parquet, by_position: true}")
        )["digest"]
        == expected
    )


@pytest.mark.parametrize(
    ("stray", "expected"), [("None", "data.csv.missing"), ("sold", "repeated header")]
)
def test_a_stray_label_is_no_class(stray, expected):
    write_csv("sales.csv", [[*row[:4], i % 2 if i != 9 else stray] for i, row in enumerate(ROWS)])
    assert expected in refusal("check", "sold.yaml")


def test_a_validation_label_that_has_an_output_but_no_training_row():
    write_csv("sales.csv", [[*row[:4], i % 2] for i, row in enumerate(ROWS)])
    write_csv("later.csv", [[*ROWS[0][:4], 2]])
    job = [
        "sold.yaml",
        *sets(
            data__validation="later.csv",
            data__validation_split=0,
            metrics="accuracy",
            loss="cross_entropy",
            model__2__dense="{units: 3}",
        ),
    ]
    assert 'the label "2"' in refusal("check", *job)
    assert report("check", *job, *sets(data__classes="[0, 1, 2]"))["validation_rows"] == 1
