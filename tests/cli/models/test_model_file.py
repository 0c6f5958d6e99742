import csv
import io
import json
from pathlib import Path

import numpy as np
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from harness import COLUMNS, lockstep, refusal, report, sales, sets, write_csv
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

LATER = sales(333, seed=7)


def train(job, *keys):
    write_csv("later.csv", LATER)
    apart = sets(data__validation_split=0, data__validation="later.csv")
    return report("train", job, *apart, *keys, "--workers", 2, "-o", "model")


def predict(data, *options):
    return list(csv.DictReader(io.StringIO(lockstep("predict", "model", data, *options).stdout)))


def column(rows, name):
    return np.array([float(row[name]) for row in rows])


def metadata():
    with safe_open("model", "numpy") as file:
        return file.metadata()


def test_numpy_computes_the_same_predictions_from_the_file_alone():
    run = train("price.yaml")
    tensors = load_file("model")
    assert {name: tensor.shape for name, tensor in tensors.items()} == {
        "dense/kernel": (6, 8),
        "dense/bias": (8,),
        "dense_1/kernel": (8, 1),
        "dense_1/bias": (1,),
    }
    assert metadata()["digest"] == run["digest"]
    assert str(Path.cwd()) not in metadata()["model"]

    encoding = json.loads(metadata()["model"])["encoding"]
    rows = [*LATER, [1, 2, "a shop never seen", 3, "no"]]
    inputs = []
    for feature, values in zip(encoding["features"], zip(*rows, strict=True), strict=False):
        if scaling := feature.get("number"):
            filled = np.array([scaling["mean"] if value is None else value for value in values])
            inputs.append((filled - scaling["offset"]) / scaling["scale"])
        else:
            known = feature["categories"]["values"]
            inputs += [[value == name for value in values] for name in known]
            inputs.append([value not in known for value in values])
    hidden = np.tanh(np.array(inputs).T @ tensors["dense/kernel"] + tensors["dense/bias"])
    output = (hidden @ tensors["dense_1/kernel"] + tensors["dense_1/bias"])[:, 0]
    expected = output * encoding["label"]["number"]["scale"] + encoding["label"]["number"]["offset"]
    assert column(predict(write_csv("new.csv", rows)), "prediction") == pytest.approx(
        expected, rel=1e-5
    )


def test_predictions_reproduce_a_regressions_metrics():
    run = train("price.yaml", *sets(epochs=50, early_stopping="{patience: 2}"))
    assert run["delivered_epoch"] < run["epochs"]
    rows = predict("later.csv")
    assert list(rows[0]) == [*COLUMNS, "prediction"]
    errors = np.abs(column(rows, "prediction") - column(rows, "price"))
    assert errors.mean() == pytest.approx(run["metrics"]["val_mae"], rel=1e-5)


def test_predictions_reproduce_a_classifiers_metrics():
    metrics = train("sold.yaml")["metrics"]
    rows = predict("later.csv", "--probabilities")
    assert np.mean([row["prediction"] == row["sold"] for row in rows]) == metrics["val_accuracy"]
    assert np.mean(
        [-np.log(float(row[f"probability_{row['sold']}"])) for row in rows]
    ) == pytest.approx(metrics["val_loss"], rel=1e-5)
    sold = np.array([row["sold"] == "yes" for row in rows])
    shares = column(rows, "probability_yes")
    order = np.sign(shares[sold][:, None] - shares[~sold])
    assert (1 + order.mean()) / 2 == pytest.approx(metrics["val_auc"])


@pytest.mark.parametrize("job", ["sold.yaml", "price.yaml"])
def test_evaluate_reproduces_the_validation_metrics(job):
    metrics = train(job)["metrics"]
    result = report(
        "evaluate", "model", write_csv("more.csv", [[1, 1, "north", None, None], *LATER])
    )
    assert (result["rows"], result["unlabelled_rows"]) == (333, 1)
    expected = {name[4:]: value for name, value in metrics.items() if name.startswith("val_")}
    assert result["metrics"] == pytest.approx(expected, rel=1e-12)


def test_columns_are_matched_by_name_in_any_format():
    train("price.yaml")
    expected = column(predict("later.csv"), "prediction")
    pq.write_table(
        pyarrow.csv.read_csv("later.csv").select(["shop", "age", "size"]), "later.parquet"
    )
    assert list(column(predict("later.parquet"), "prediction")) == list(expected)
    lockstep("predict", "model", "later.parquet", "-o", "out.parquet")
    assert pq.read_table("out.parquet")["prediction"].to_pylist() == list(
        expected.astype(np.float32)
    )
    assert 'no column "age"' in refusal(
        "predict", "model", write_csv("few.csv", [[1, "north"]], ["size", "shop"])
    )


def test_a_model_trained_without_a_header_reads_files_with_or_without():
    write_csv("sales.csv", sales(1001), header=None)
    report(
        "train",
        "price.yaml",
        *sets(data__csv=f"{{header: false, columns: {COLUMNS}}}"),
        "-o",
        "model",
    )
    expected = list(column(predict(write_csv("named.csv", LATER)), "prediction"))
    assert len(expected) == 333
    for rows in (LATER, [[*row[:3], row[4]] for row in LATER]):
        assert (
            list(column(predict(write_csv("bare.csv", rows, header=None)), "prediction"))
            == expected
        )


def test_text_stays_text_in_a_spreadsheet():
    train("price.yaml")
    notes = ["=1+1", "@cell", "-1.5", 'say "hi",\nthen go']
    data = write_csv("notes.csv", [[*LATER[0], note] for note in notes], [*COLUMNS, "note"])
    assert [row["note"] for row in predict(data)] == ["'=1+1", "'@cell", *notes[2:]]
    assert [row["note"] for row in predict(data, "--verbatim")] == notes


def test_a_failed_prediction_loses_nothing():
    train("price.yaml")
    Path("out.csv").write_text("earlier")
    data = write_csv("bad.csv", [*LATER, ["big", 1, "north", 1, "no"]])
    assert 'row 335, column "size"' in refusal("predict", "model", data, "-o", "out.csv")
    assert Path("out.csv").read_text() == "earlier"
    assert not list(Path().glob(".*.part"))
    assert "destroy" in refusal("predict", "model", "later.csv", "-o", "model")
    lockstep("predict", "model", "later.csv", "-o", "out.csv")
    assert "--prediction-column" in refusal("predict", "model", "out.csv")


@pytest.mark.parametrize(
    ("damage", "expected"),
    [
        (lambda data: data[:-1] + bytes([data[-1] ^ 1]), "weights are damaged"),
        (lambda data: data[:-4], "cut short"),
        (lambda data: data.replace(b"north", b"nurth"), "description is damaged"),
        (lambda data: b"size,age\n1,2\n", "not a safetensors file"),
        (
            lambda data: data.replace(b'"format_version":"2"', b'"format_version":"3"'),
            "upgrade lockstep",
        ),
    ],
)
def test_a_damaged_or_newer_model_is_refused(damage, expected):
    train("price.yaml")
    Path("model").write_bytes(damage(Path("model").read_bytes()))
    assert expected in refusal("predict", "model", "later.csv")


def test_another_programs_tensors_are_refused():
    save_file({"weight": np.zeros(3, np.float32)}, "model")
    assert "lockstep did not write it" in refusal("predict", "model", "sales.csv")


def test_categories_that_training_never_saw_are_pointed_out():
    train("price.yaml")
    data = write_csv(
        "new.csv", [[1, 2, "norht", 3, "no"], [1, 2, None, 3, "no"], [1, 2, "west", 3, "no"]]
    )
    for command in ("predict", "evaluate"):
        assert (
            'value of 2 rows, such as "norht"; did you mean "north"'
            in lockstep(command, "model", data).stderr
        )


def test_a_renamed_header_under_a_title_is_matched_by_name():
    header = [name.upper() for name in COLUMNS]
    write_csv("sales.csv", [["A"], header, *sales(1001)], ["Title"])
    report(
        "train",
        "price.yaml",
        *sets(data__csv=f"{{skip_rows: 2, columns: {COLUMNS}}}"),
        "-o",
        "model",
    )
    assert report("evaluate", "model", "sales.csv")["rows"] == 1001
    expected = list(column(predict(write_csv("new.csv", LATER)), "prediction"))
    assert len(expected) == 333
    turned = write_csv("turned.csv", [row[2::-1] for row in LATER], header[2::-1])
    assert list(column(predict(turned), "prediction")) == expected
    assert 'no column "age"' in refusal(
        "predict", "model", write_csv("few.csv", [[1, "north"]], ["SIZE", "SHOP"])
    )


def test_classes_may_name_labels_that_are_indices():
    write_csv("sales.csv", [[*row[:4], int(row[4] == "yes")] for row in sales(1001)])
    report("train", "sold.yaml", *sets(data__classes="[kept, gone]"), "-o", "model")
    rows = predict("sales.csv")
    right = np.mean([row["prediction"] == ["kept", "gone"][int(row["sold"])] for row in rows])
    assert right == report("evaluate", "model", "sales.csv")["metrics"]["accuracy"] > 0.9
