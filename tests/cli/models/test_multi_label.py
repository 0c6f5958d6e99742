"""A label column whose cells have several classes."""

import gzip
import json
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
from exported import Exported
from harness import lockstep, predictions, refusal, report, sets, write_csv
from label_lists import TOPICS, posts, topics_job, with_encoding, write_job, write_table
from photos import write_classes
from shops import validation_metrics
from sklearn.metrics import f1_score, precision_recall_fscore_support, roc_auc_score

POSTS, LATER = posts(300), posts(100, 2)
CLASSES = list(TOPICS)


def job(train="posts.parquet", keys=None, **data):
    write_table("posts.parquet", POSTS)
    write_table("later.parquet", LATER)
    text = {"columns": "text", "length": 6}
    data = {"train": train, "text": text, "label": "topics"} | data
    return write_job("posts.yaml", topics_job(**keys or {}), **data)


def write_posts(path, cell, topics=POSTS["topics"], **dialect):
    rows = zip(POSTS["text"], map(cell, topics), strict=True)
    return str(write_csv(path, rows, ["text", "topics"], **dialect))


def joined(separator):
    return lambda names: separator.join(map(str, names)) or "[]"


def multi_hot(lists, classes=CLASSES):
    return np.array([[name in each for name in classes] for each in lists], int)


def predicted(data="later.parquet"):
    lockstep("predict", "model", data, "--probabilities", "-o", "out.parquet")
    return pq.read_table("out.parquet").to_pydict()


def label_of(*arguments):
    return report("check", *arguments)["label"]


def test_metrics_and_predictions_agree_with_scikit_learn_and_onnx():
    """After one epoch it still makes mistakes. No row has the fifth class."""
    classes = [*CLASSES, "chess"]
    metrics = ["micro_f1", "macro_f1", "f1", "accuracy", "auc"]
    keys = {"units": 5, "epochs": 1, "metrics": metrics}
    run = report(
        "train", job(keys=keys, validation="later.parquet", classes=classes), "-o", "model"
    )
    assert run["positive_class"] is None
    columns = predicted()
    shares = np.array([columns[f"probability_{name}"] for name in classes]).T
    truth, ours = multi_hot(LATER["topics"], classes), multi_hot(columns["prediction"], classes)
    assert (ours == (shares > 0.5)).all() and (ours != truth).any() and ours.any()

    evaluated = report("evaluate", "model", "later.parquet")
    assert evaluated["metrics"] == pytest.approx(validation_metrics(run))
    expected = {
        "micro_f1": f1_score(truth, ours, average="micro"),
        "macro_f1": f1_score(truth, ours, average="macro", zero_division=0),
        "f1": f1_score(truth[:, :4], ours[:, :4], average="macro", zero_division=0),
        "accuracy": (truth == ours).mean(),
        "auc": roc_auc_score(truth.ravel(), shares.ravel()),
        "loss": -np.log(np.where(truth, shares, 1 - shares)).mean(),
    }
    assert evaluated["metrics"] == pytest.approx(expected, rel=1e-5)
    by_class = [
        [each[key] for each in evaluated["classes"]]
        for key in ("precision", "recall", "f1", "rows")
    ]
    np.testing.assert_allclose(
        by_class, precision_recall_fscore_support(truth, ours, zero_division=0)
    )
    assert "travel" in lockstep("evaluate", "model", "later.parquet").stdout
    assert 'any number of the classes "food"' in lockstep("inspect", "model").stdout
    in_csv = [json.loads(row["prediction"]) for row in predictions("model", "later.parquet")]
    assert in_csv == columns["prediction"]

    exported = Exported("model")
    flags, probabilities = exported.run(exported.feeds(LATER))
    assert exported.classes == classes and (flags == ours).all()
    np.testing.assert_allclose(probabilities, shares, rtol=1e-4)


def test_every_way_to_write_the_lists_gives_one_model(cluster):
    cluster.add_workers(2)
    expected = report("train", job(keys={"lanes": 2}))
    assert expected["metrics"]["micro_f1"] > 0.99
    rows = [dict(zip(POSTS, row, strict=True)) for row in zip(*POSTS.values(), strict=True)]
    Path("posts.jsonl").write_text("\n".join(map(json.dumps, rows)))
    indices = [[CLASSES.index(name) for name in each] for each in POSTS["topics"]]
    forms = [
        ("posts.jsonl", {}),
        (write_posts("commas.csv", joined(", ")), {}),
        (write_posts("python.csv", repr), {}),
        (write_posts("spark.csv", lambda names: f"[{', '.join(names)}]"), {}),
        (write_posts("twice.csv", lambda names: joined(",")(names[::-1] * 2)), {}),
        (write_posts("bars.csv", joined("|")), {"label_separator": "|"}),
        (write_posts("indices.tsv", joined(","), indices, delimiter="\t"), {}),
        (write_table("indices.parquet", POSTS | {"topics": indices}), {"classes": CLASSES}),
    ]
    for path, data in forms:
        run = cluster.report("submit", job(path, {"lanes": 2}, **data), "-o", "model")
        assert run["digest"] == expected["digest"], path


def test_commas_between_labels_are_no_decimal_marks():
    indices = [[CLASSES.index(name) for name in each] for each in POSTS["topics"]]
    path = write_posts("posts.tsv", joined(","), indices, delimiter="\t")
    assert report("check", job(path))["detected"] == []
    lockstep("train", job(path), "-o", "model")
    lockstep("predict", "model", path, "--probabilities", "-o", "out.tsv")
    assert 0 < float(Path("out.tsv").read_text().splitlines()[1].split("\t")[-1]) < 1


def test_a_model_with_one_output_keeps_the_commas_of_its_classes():
    path = write_posts("answers.csv", lambda names: "yes, often" if names else "no, never")
    label = label_of(job(path, {"units": 1}))
    assert (label["kind"], label["values"]) == ("category", ["no, never", "yes, often"])
    path = write_posts("lists.csv", lambda names: repr([f"{name}, mostly" for name in names]))
    label = label_of(job(path))
    assert (label["kind"], label["values"][0]) == ("multi_label", "food, mostly")


def test_an_empty_cell_is_missing_and_an_empty_list_is_not():
    empty = sum(not each for each in POSTS["topics"])
    checked = report("check", job(write_posts("gaps.csv", ",".join)))
    assert checked["unlabelled_rows"] == empty > 0
    assert f"training skips {empty} rows; write []" in checked["notes"][0]
    assert report("check", job())["rows"] == 300


def test_mistakes_name_their_fix():
    commas = write_posts("commas.csv", joined(","))
    single = write_posts("single.csv", lambda names: "yes" if names else "no")
    hot = write_table("hot.parquet", POSTS | {"topics": list(multi_hot(POSTS["topics"]))})
    pairs = write_table("pairs.parquet", POSTS | {"topics": [[0, 1], [1, 0]] * 150})
    write_csv("new.csv", [["we met", "food"], ["we met", "food,sprot"]], ["text", "topics"])
    picks_one = {"loss": "cross_entropy"}
    cases = [
        ("posts.parquet", {"units": 3}, {}, "has 4 classes"),
        ("posts.parquet", {"units": 6}, {}, "give this layer 4 units, or list all classes"),
        ("posts.parquet", picks_one, {}, "for several labels use binary_cross_entropy"),
        (commas, picks_one, {}, "looks like several labels; if so, use binary_cross_entropy"),
        (commas, {"units": 1}, {}, "with a unit for each class"),
        (commas, picks_one, {"label_separator": "|"}, "data.label_separator: is for one column"),
        (commas, {}, {"label_separator": ""}, "data.label_separator: is empty"),
        (commas, {}, {"positive_class": "food"}, "a row has several labels; remove this key"),
        (commas, {}, {"classes": CLASSES[:3]}, 'lacks the label "travel"'),
        (
            commas,
            {},
            {"validation": "new.csv"},
            'new.csv, row 3, column "topics": the label "sprot"',
        ),
        (single, {"units": 2}, {}, "end in dense: {units: 1}"),
        (hot, {}, {}, "set the loss's soft_labels: true"),
        (pairs, {"units": 2}, {}, "set the loss's soft_labels: true"),
        (write_posts("open.csv", lambda _: "['a', 'b"), {}, {}, "row 2, column"),
    ]
    for path, keys, data, message in cases:
        assert message in refusal("check", job(path, keys, **data)), message
    notes = report("check", job(commas, picks_one | {"units": 16}))["notes"]
    assert any("is read as one class; if it is several labels" in note for note in notes)


@pytest.mark.parametrize("form", ["class", "binary", "columns", "array"])
def test_f1_of_other_classifiers(form):
    def columns(rows):
        hot = multi_hot(rows["topics"])
        flags = dict(zip(CLASSES, hot.T, strict=True))
        return {"text": rows["text"], "count": hot.sum(1), "array": list(hot)} | flags

    soft = {"binary_cross_entropy": {"soft_labels": True}}
    label, keys = {
        "class": ("count", {"units": 6, "loss": "cross_entropy"}),
        "binary": ("food", {"units": 1, "optimizer": "adam"}),
        "columns": (CLASSES, {}),
        "array": ("array", {"loss": soft}),
    }[form]
    train = write_table("train.parquet", columns(POSTS))
    later = write_table("new.parquet", columns(LATER))
    given = job(train, keys | {"epochs": 1}, label=label, validation=later)
    metrics = validation_metrics(report("train", given, "-o", "model"))
    found = predicted(later)
    if form == "columns":
        truth = multi_hot(LATER["topics"])
        ours = np.array([found[f"prediction_{name}"] for name in CLASSES], int).T
    else:
        truth, ours = np.array(found[label]), np.array(found["prediction"], float).round()
    assert (truth != ours).any()
    for average in ("micro", "macro"):
        expected = f1_score(truth, ours, average=average, zero_division=0)
        assert metrics[f"{average}_f1"] == pytest.approx(expected)


def test_class_weights_count_where_a_row_has_the_class():
    truth = multi_hot(POSTS["topics"])
    weights = report("check", job(class_weight="balanced"))["class_weights"]
    assert list(weights.values()) == pytest.approx((300 - truth.sum(0)) / truth.sum(0))
    still = {"epochs": 1, "optimizer": {"sgd": {"learning_rate": 1e-12}}}
    run = report("train", job(keys=still, class_weight={"music": 5}), "-o", "model")
    shares = np.array([predicted("posts.parquet")[f"probability_{name}"] for name in CLASSES]).T
    losses = np.where(truth, -np.log(shares) * [1, 5, 1, 1], -np.log(1 - shares))
    assert run["metrics"]["loss"] == pytest.approx(losses.mean(), rel=1e-4)


def test_it_may_be_one_of_several_outputs_and_start_a_later_run():
    lengths = [len(each) for each in POSTS["topics"]]
    some = [each if row % 3 else None for row, each in enumerate(POSTS["topics"])]
    write_table("both.parquet", POSTS | {"topics": some, "count": lengths})
    keys = topics_job()
    del keys["loss"], keys["metrics"]
    keys["model"][1:] = [
        {"name": "trunk", "global_max_pooling1d": {}},
        {"name": "count", "dense": {"units": 1}},
        {"name": "topics", "input": "trunk", "dense": {"units": 4}},
    ]
    keys["outputs"] = [
        {"input": "count", "label": "count", "loss": "mse", "loss_weight": 0.1},
        {
            "input": "topics",
            "label": "topics",
            "loss": "binary_cross_entropy",
            "metrics": "micro_f1",
        },
    ]
    given = write_job(
        "both.yaml", keys, train="both.parquet", text={"columns": "text", "length": 6}
    )
    lockstep("train", given, "-o", "model")
    assert predicted("both.parquet")["prediction_topics"] == POSTS["topics"]

    rows = zip(POSTS["text"], map(joined(";"), POSTS["topics"]), lengths, strict=True)
    write_csv("more.csv", rows, ["text", "topics", "count"])
    later = sets(init_from="model", epochs=1, data__train="more.csv")
    run = report("train", given, *later, "--set=outputs.1.label_separator=;", "-o", "tuned")
    assert run["metrics"]["topics_micro_f1"] > 0.98
    other = [*later, "--set=outputs.1.loss=cross_entropy"]
    assert "the init_from model predicts several labels" in refusal("check", given, *other)


def test_a_damaged_description_is_refused():
    lockstep("train", job(keys={"epochs": 1}), "-o", "model")
    lockstep("evaluate", with_encoding("model", lambda _: None), "later.parquet")
    for edit in (
        lambda encoding: encoding["label"].pop("shape"),
        lambda encoding: encoding["label"].pop("multiple"),
        lambda encoding: encoding["label"].pop("classes"),
        lambda encoding: encoding["label"].update(shape=[3], classes={"values": CLASSES[:3]}),
        lambda encoding: encoding["label"]["classes"]["values"].append("chess"),
    ):
        assert "edited" in refusal("evaluate", with_encoding("model", edit), "later.parquet")


def test_goemotions(shared):
    folder = shared / "data" / "goemotions"
    names = (folder / "labels.txt").read_text().split()
    with gzip.open(folder / "test.tsv.gz", "rt") as file:
        cells = [line.split("\t")[-2] for line in file]
    csv = {"header": False, "columns": ["text", "topics", "id"]}
    keys = {"units": 28, "epochs": 1, "batch_size": 128}
    data = {"csv": csv, "ignore": "id", "classes": names, "text": {"columns": "text", "length": 32}}
    given = job(str(folder / "train.tsv.gz"), keys, **data)
    lockstep("train", given, "-o", "model")
    evaluated = report("evaluate", "model", folder / "test.tsv.gz")
    counts = np.bincount([int(index) for cell in cells for index in cell.split(",")])
    assert [each["rows"] for each in evaluated["classes"]] == list(counts)
    assert evaluated["metrics"]["micro_f1"] > 0.2


def test_a_series_forecasts_its_next_labels():
    rows = [[day % 4, joined(",")(CLASSES[: day % 4])] for day in range(200)]
    write_csv("days.csv", rows, ["phase", "topics"])
    keys = topics_job(model=["flatten", {"dense": {"units": 3}}], epochs=30)
    data = {"label": "topics", "features": "phase", "categorical": "phase", "window": {"length": 2}}
    lockstep("train", write_job("days.yaml", keys, train="days.csv", **data), "-o", "model")
    expected = [None, None, *(CLASSES[: day % 4] for day in range(2, 200))]
    assert predicted("days.csv")["prediction"] == expected
    write_csv("days.csv", rows[:6], ["phase", "topics"])
    assert predictions("model", "days.csv", "--forecast")[0]["prediction"] == '["food","music"]'


def test_the_labels_may_be_streamed_from_a_second_data_set():
    write_table("texts.parquet", {"text": POSTS["text"]})
    indices = [[CLASSES.index(name) for name in each] for each in POSTS["topics"]]
    write_table("topics.parquet", {"topics": indices})
    pairing = {"train": "topics.parquet", "by_position": True}
    lockstep("train", job("texts.parquet", labels_from=pairing, stream=True), "-o", "model")
    evaluated = report("evaluate", "model", "texts.parquet", "--labels-from", "topics.parquet")
    assert evaluated["metrics"]["macro_f1"] == 1


def test_images_may_have_several_labels_and_a_broken_one_has_none():
    paths = [path for path, _ in write_classes("photos", 6)]
    Path("broken.png").write_bytes(b"no image")
    rows = [[path, "a,b" if row % 2 else "c"] for row, path in enumerate(paths)]
    write_csv("photos.csv", [*rows[:2], ["broken.png", "a"], *rows[2:]], ["image", "topics"])
    keys = topics_job(model=["flatten", {"dense": {"units": 3}}], epochs=40, optimizer="adam")
    image = {"size": 16, "on_error": "skip"}
    given = write_job("photos.yaml", keys, train="photos.csv", image=image, label="topics")
    lockstep("train", given, "-o", "model")
    columns = predicted("photos.csv")
    assert columns["prediction"].pop(2) is None
    shares = np.array([columns[f"probability_{name}"] for name in "abc"], float).T
    assert (multi_hot(columns["prediction"], "abc") == (np.delete(shares, 2, 0) > 0.5)).all()
    assert any(columns["prediction"])


@pytest.mark.parametrize("cell", [lambda x: repr(tuple(x)), lambda x: "{" + ",".join(x) + "}"])
def test_tuples_and_the_arrays_of_postgresql(cell):
    written = report("check", job(write_posts("posts.csv", cell)), "--show-rows", 50)
    assert written["first_rows"] == report("check", job(), "--show-rows", 50)["first_rows"]
