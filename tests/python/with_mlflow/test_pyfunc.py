"""Exported folders in `mlflow.pyfunc.load_model`, and the functions of the flavor."""

import base64
import io
import shutil
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml
from harness import lockstep as program
from label_lists import TOPICS, posts, sentences, tags_job, topics_job
from pandas.testing import assert_frame_equal, assert_series_equal
from photos import PHOTOS, write_classes
from python_cases import dense_job, examples_of, numbers, run_script

import lockstep
import lockstep.mlflow


def exported(model):
    model.export("exported", format="mlflow")
    return mlflow.pyfunc.load_model("exported")


def assert_scores(actual, model, data, **options):
    expected = model.predict_table(data, **options).to_pandas()
    assert actual.ndim == min(expected.shape[1], 2)
    assert_frame_equal(pd.DataFrame(actual), expected, check_exact=True)


def test_the_scores_are_those_of_predict(classifier, orders):
    classifier.save("sold.safetensors")
    orders.to_parquet("orders.parquet")
    options = ["--probabilities", "--keep-none", "-o", "scores.parquet"]
    program("predict", "sold.safetensors", "orders.parquet", *options)
    expected = pq.read_table("scores.parquet").to_pandas()

    loaded = exported(classifier)
    assert loaded.metadata.get_input_schema().input_names() == classifier.features
    assert loaded.get_raw_model().digest == classifier.digest
    assert_series_equal(loaded.predict(orders), expected["prediction"])
    scores = loaded.predict(orders, params={"probabilities": True})
    assert_frame_equal(scores, expected, check_exact=True)


def test_any_type_that_means_the_same_gives_the_same_scores(classifier, orders):
    loaded, rows = exported(classifier), orders[:40]
    forms = {
        "narrow": rows.astype({"rooms": "uint8", "size": "float32", "floor": "int16"}),
        "floats": rows.astype({"rooms": float, "floor": float}),
        "nullable": rows.convert_dtypes(),
        "arrow": rows.convert_dtypes(dtype_backend="pyarrow"),
        "categories": rows.astype({"shop": "category", "floor": "category"}),
        "objects": rows.astype(object),
        "text": rows.astype({"floor": str, "day": str, "lift": str}),
        "dates": rows.assign(day=rows["day"].dt.date, lift=rows["lift"].astype(int)),
        "mixed": rows.assign(floor=[str(x) if i % 2 else x for i, x in enumerate(rows["floor"])]),
        "records": rows.to_dict("records"),
        "reordered": rows[rows.columns[::-1]],
    }
    expected = classifier.predict_table(rows, True).to_pandas()
    for name, form in forms.items():
        scores = loaded.predict(form, params={"probabilities": True})
        assert_frame_equal(scores, expected, check_exact=True, obj=name)
    assert list(loaded.predict(orders[10:20]).index) == list(range(10, 20))


def test_any_cell_may_be_missing_but_no_column(classifier, orders):
    loaded = exported(classifier)
    rows = orders[classifier.features][:8].astype(object)
    for index in range(rows.shape[1]):
        rows.iloc[index, index] = None
    assert_scores(
        loaded.predict(rows, {"probabilities": True}), classifier, rows, probabilities=True
    )
    alone = loaded.predict([rows.iloc[2].to_dict()], {"probabilities": True})
    assert alone["probability_yes"][0] == classifier.predict(rows, True)[2, 1]

    with pytest.raises(mlflow.MlflowException, match=r"missing inputs \['shop'\]"):
        loaded.predict(rows.drop(columns="shop"))
    with pytest.raises(lockstep.BadInputError, match=r'"size".*"tbc" is not a number'):
        loaded.predict(rows.assign(size="tbc"))


def test_ids_and_instants_are_not_rounded(fit):
    rows = np.arange(120)
    frame = pd.DataFrame(
        {
            "user": 2**53 + rows % 5,
            "code": [["007", "7", "08"][row % 3] for row in rows],
            "tags": [["a", "b", "c"][: row % 3 + 1] for row in rows],
            "at": pd.date_range("2026-03-01", periods=120, freq="7h", tz="Europe/Berlin"),
            "y": numbers(120),
        }
    )
    inputs = {"who": {"ids": ["user", "code"]}, "bag": {"ids": "tags"}, "when": {"features": "at"}}
    layers = [
        {"input": "who", "embedding": {"output_dim": 2}},
        {"name": "a", "flatten": {}},
        {"input": "bag", "name": "b", "embedding": {"output_dim": 2, "combiner": "mean"}},
        {"input": ["a", "b", "when"], "concatenate": {}},
        {"dense": {"units": 1}},
    ]
    model = fit({"model": layers, "loss": "mse"}, frame, label="y", inputs=inputs).result()
    loaded = exported(model)
    types = {spec.name: repr(spec.type) for spec in loaded.metadata.get_input_schema().inputs}
    assert types == {"user": "Any", "code": "string", "tags": "Any", "at": "Any"}
    assert_scores(loaded.predict(frame), model, frame)
    assert_scores(loaded.predict(frame.assign(at=frame["at"].dt.tz_convert("UTC"))), model, frame)
    assert_scores(loaded.predict(frame[2:3].reset_index()), model, frame[2:3])


def test_images_in_and_arrays_out(fit):
    from PIL import Image

    images = np.random.default_rng(0).integers(0, 256, (40, 4, 4, 3), np.uint8)
    job = {"model": ["flatten", {"dense": {"units": 6}}], "loss": "mse"}
    model = fit(job, images, numbers(40, 2, 3)).result()
    loaded, expected = exported(model), model.predict(images).reshape(40, 6)
    files = []
    for image in images:
        Image.fromarray(image).save(file := io.BytesIO(), "png")
        files.append(file.getvalue())
    texts = [base64.b64encode(file).decode() for file in files]
    for form in (
        {"x": images},
        {"x": texts},
        pd.DataFrame({"x": list(images)}),
        pd.DataFrame({"x": images.tolist()}),
        pd.DataFrame({"x": files}),
    ):
        np.testing.assert_array_equal(loaded.predict(form), expected, strict=True)
    with pytest.raises(lockstep.BadInputError, match=r"'a cat\?' is no array; give a list"):
        loaded.predict({"x": ["a cat?", "a dog?"]})


def test_several_outputs_and_the_types_of_classes(fit, orders):
    frame = orders[["size", "price", "floor", "lift"]].assign(zip=(orders["rooms"] % 2).astype(str))
    heads = {"price": (1, "mse"), "floor": (4, "cross_entropy")}
    heads |= dict.fromkeys(["lift", "zip"], (1, "binary_cross_entropy"))
    job = {
        "model": [
            {"input": "input", "name": n, "dense": {"units": u}} for n, (u, _) in heads.items()
        ],
        "outputs": [{"input": n, "label": n, "loss": loss} for n, (_, loss) in heads.items()],
    }
    model = fit(job, frame).result()
    lockstep.mlflow.save_model(model, "saved", prediction_column="guess")
    loaded = mlflow.pyfunc.load_model("saved")
    scores, expected = loaded.predict(frame), model.predict(frame)
    types = [spec.type.name for spec in loaded.metadata.get_output_schema().inputs]
    assert types == ["float", "long", "boolean", "string"]
    assert list(scores) == [f"guess_{name}" for name in heads]
    for name in heads:
        np.testing.assert_array_equal(
            scores[f"guess_{name}"].to_numpy(), expected[name], strict=True
        )


def test_a_name_with_dots_is_a_column_or_a_field(fit, orders):
    names = {"size": "lot.size", "shop": "address.in.city", "age": "no"}
    flat = orders[[*names, "price"]].rename(columns=names)
    model = fit(dense_job(), flat, label="price").result()
    loaded = exported(model)
    nested = pd.DataFrame(
        {
            "lot": [{"size": size, "unused": 1} for size in orders["size"]],
            "address": [None, *({"in": {"city": shop}} for shop in orders["shop"][1:])],
            "no": orders["age"],
        }
    )
    flat.loc[0, "address.in.city"] = None
    assert_scores(loaded.predict(flat), model, flat)
    assert_scores(loaded.predict(nested), model, flat)
    for wrong in (nested.drop(columns="lot"), nested.assign(lot=[{"area": 1}] * len(nested))):
        with pytest.raises(lockstep.BadInputError, match=r"no column 'lot\.size', and no struct"):
            loaded.predict(wrong)


def test_a_time_series(fit):
    frame = pd.DataFrame({"shop": ["a", "b"] * 40, "t": np.arange(80) // 2, "y": numbers(80)})
    window = {"length": 3, "horizon": 2, "group_by": "shop", "order_by": "t"}
    job = {"model": ["flatten", {"dense": {"units": 2}}], "loss": "mse"}
    model = fit(job, frame, label="y", features="y", window=window).result()
    loaded = exported(model)
    assert_scores(loaded.predict(frame), model, frame)
    ahead = loaded.predict(frame, params={"forecast": True})
    assert pa.Table.from_pandas(ahead).to_pylist() == model.forecast(frame).to_pylist()


def test_the_options_of_save_model(classifier, orders):
    Path("lockstep_trainer-0.1.0-py3-none-any.whl").write_bytes(b"a wheel")
    rows = orders[classifier.features][:3]
    lockstep.mlflow.save_model(
        classifier,
        "saved",
        probabilities=True,
        wheel="lockstep_trainer-0.1.0-py3-none-any.whl",
        extra_pip_requirements=["pandas"],
        signature=mlflow.models.infer_signature(rows),
        input_example=rows,
        metadata={"team": "sales"},
    )
    lines = Path("saved/requirements.txt").read_text().split()
    assert lines == ["mlflow>=3", "wheels/lockstep_trainer-0.1.0-py3-none-any.whl", "pandas"]
    assert Path("saved", lines[1]).read_bytes() == b"a wheel"
    assert yaml.safe_load(Path("saved/conda.yaml").read_text())["dependencies"][-1]["pip"] == lines

    loaded = mlflow.pyfunc.load_model("saved")
    assert loaded.metadata.metadata == {"team": "sales"}
    assert loaded.metadata.get_input_schema().input_dict()["rooms"].type.name == "long"
    assert_scores(loaded.predict(loaded.input_example), classifier, rows, probabilities=True)
    assert_scores(loaded.predict(rows, {"probabilities": False}), classifier, rows)
    assert lockstep.mlflow.load_model("saved").digest == classifier.digest


def test_what_is_no_whole_lockstep_model_is_refused(classifier, fit):
    with pytest.raises(lockstep.BadInputError, match=r"must be a lockstep\.Model, and no str"):
        lockstep.mlflow.save_model("sold.safetensors", "saved")
    classifier.export("mixed", format="mlflow")
    shutil.copytree("mixed", "other")
    fit("price.yaml").result().save("mixed/model.safetensors")
    with pytest.raises(lockstep.BadInputError, match="is not the model that MLmodel describes"):
        mlflow.pyfunc.load_model("mixed")
    Path("other/MLmodel").write_text("flavors: {onnx: {}}")
    with pytest.raises(lockstep.BadInputError, match="load it as one of its flavors, onnx"):
        lockstep.mlflow.load_model("other")


def test_the_examples_of_the_manual_run():
    examples = examples_of("mlflow")
    stdout, _ = run_script("\n".join(examples))
    assert "probability_yes" in stdout and Path("sold/MLmodel").exists()


def test_an_image_is_bytes_or_base64_and_never_a_path(fit):
    paths = [path for path, _ in write_classes("photos", 6, ("png", "jpg"))]
    model = fit(yaml.safe_load(PHOTOS), "photos").result()
    loaded, files = exported(model), [Path(path).read_bytes() for path in paths]
    assert loaded.metadata.get_input_schema().input_names() == ["image"]
    for cells in (files, [base64.b64encode(file).decode() for file in files]):
        scores = loaded.predict(pd.DataFrame({"image": cells}), params={"probabilities": True})
        assert_scores(scores, model, paths, probabilities=True)
    for cell, reason in ((paths[0], "is no image"), ({"path": paths[0]}, "has no image")):
        with pytest.raises(lockstep.BadInputError, match=reason):
            loaded.predict(pd.DataFrame({"image": [cell]}))


def test_lists_of_labels_and_of_entities(fit):
    rows = pd.DataFrame(posts(200))
    rows["topics"] = [[list(TOPICS).index(name) for name in each] for each in rows["topics"]]
    loaded = exported(fit(topics_job(), rows, text="text", label="topics").result())
    assert loaded.predict(rows[["text"]]).tolist() == rows["topics"].tolist()
    assert loaded.metadata.get_output_schema().to_dict()[0]["items"] == {"type": "long"}

    shutil.rmtree("exported")
    model = fit(tags_job(), sentences(200), text="tokens", label="tags").result()
    loaded = exported(model)
    for cells in (["Ada saw Oslo", "we met"], [["Ada", "saw", "Oslo"], ["we", "met"]]):
        found = loaded.predict(pd.DataFrame({"tokens": cells})).tolist()
        assert found == model.predict(cells).tolist() and len(found[0]) == 2
    entity = loaded.metadata.get_output_schema().to_dict()[0]["items"]
    assert set(entity["properties"]) == set(found[0][0])
