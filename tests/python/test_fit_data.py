"""The jobs, keys and kinds of data that `fit` and `predict` take."""

import pickle
import shutil
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import yaml
from harness import predictions, unbroken
from python_cases import assert_close, dense_job, numbers

import lockstep


def test_every_kind_of_table_gives_the_model_of_the_command_line(fit):
    expected = unbroken("sold.yaml")["digest"]
    frame = pd.read_csv("sales.csv")
    tables = [
        None,
        Path("sales.csv"),
        ["sal*.csv"],
        frame.set_index(frame.index[::-1]),
        frame.astype({"shop": "category"}),
        pl.read_csv("sales.csv"),
        pl.scan_csv("sales.csv"),
        pa.Table.from_pandas(frame),
        pa.Table.from_pandas(frame).to_reader(100),
    ]
    runs = [fit("sold.yaml", table) for table in tables]
    runs.append(fit(yaml.safe_load(Path("sold.yaml").read_text())))
    assert [run.result().digest for run in runs] == [expected] * len(runs)

    model, rows = runs[0].result(), predictions("unbroken.safetensors", "sales.csv")
    for table in tables[1:-1]:
        assert list(model.predict(table)) == [row["prediction"] for row in rows]


def test_arguments_are_from_the_working_directory_and_a_file_s_paths_from_the_file(
    fit, monkeypatch
):
    job = Path("price.yaml").resolve()
    Path("else [where]").mkdir()
    shutil.copy("sales.csv", "else [where]/held-out.csv")
    monkeypatch.chdir("else [where]")
    run = fit(job, validation="held-*.csv", validation_split=None, epochs=np.int64(2))
    assert run.result().metrics.keys() == {"loss", "mae", "val_loss", "val_mae"}
    assert (run.name, len(run.history)) == ("price", 2)


@pytest.mark.parametrize("from_file", [False, True])
def test_text_stays_text(fit, from_file):
    names = ["-o", "a,b", 'it\'s "x": #1', "[x]", "null", "😀 ü\\n", "prediction", "*a={b}"]
    frame = pd.DataFrame(numbers(40, len(names)), columns=names)
    frame["--label"] = ["=1+1", "-x, y"] * 20
    Path("-job.yaml").write_text(yaml.safe_dump(dense_job(loss="bce")))
    job = "-job.yaml" if from_file else dense_job(loss="bce")
    run = fit(job, frame, label="--label", features=names, name="--json, 'x': [y]")
    model = run.result()
    assert (model.features, list(model.classes)) == (names, ["-x, y", "=1+1"])
    assert lockstep.attach("--json, 'x': [y]", state=fit.state).id == run.id
    frame.to_csv("-rows.csv", index=False)
    model.save("-m")
    assert np.array_equal(lockstep.load("-m").predict("-rows.csv"), model.predict(frame))


@pytest.mark.parametrize(
    "labels",
    [
        np.array([3, 7], np.int16),
        np.array([0.0, 1.0], np.float32),
        np.array([-0.5, 2.0]),
        np.array([False, True]),
        np.array(["0", "1"], object),
    ],
    ids=str,
)
def test_classes_come_back_in_the_type_they_were_given_in(fit, labels):
    x = numbers(64, 1)
    y = labels[(x[:, 0] > 0).astype(int)]
    model = fit(dense_job(loss="bce"), x, y, epochs=20, optimizer={"adam": {"learning_rate": 0.1}})
    model = model.result()
    assert model.classes.dtype == labels.dtype == model.predict(x).dtype
    assert np.array_equal(model.classes, labels)
    assert np.mean(model.predict(x) == y) > 0.9
    assert np.array_equal(model.classes[model.predict(x, True).argmax(axis=1)], model.predict(x))


def test_several_columns_of_y_are_what_the_loss_implies(fit):
    x, index = numbers(60, 3), np.arange(60) % 3
    one_hot = np.eye(3)[index]
    Path("job.yaml").write_text(yaml.safe_dump(dense_job(3, "CategoricalCrossentropy")))
    assert fit("job.yaml", x, one_hot).result().digest == fit("job.yaml", x, index).result().digest

    several = fit(dense_job(3, "bce"), x, one_hot).result()
    assert several.predict(x).shape == (60, 3)
    assert np.array_equal(several.predict(x, True).argmax(axis=2), several.predict(x))


def test_wide_arrays_give_the_model_that_lists_do(fit):
    x, index = np.asfortranarray(numbers(140, 9, 8)), np.arange(140) % 70
    x[3, 2, 1] = np.nan
    job = {"model": ["flatten", {"dense": {"units": 70}}], "loss": "cross_entropy"}
    as_lists = pa.table({"x": x.tolist(), "y": index})
    model = fit(job, x, np.eye(70)[index]).result()
    assert model.digest == fit(job, as_lists, label="y").result().digest
    assert np.array_equal(model.predict(x, True), model.predict(as_lists, True))


@pytest.mark.filterwarnings("ignore:.*skipped 10 of 30 rows")
def test_images_in_cells_and_labels_with_gaps(fit):
    images = (numbers(30, 2, 3) * 99).astype(">i4")
    labels = pd.Series([1, None, 5] * 10, dtype="Int64")
    job = {"model": ["flatten", {"dense": {"units": 1}}], "loss": "bce"}
    frame = pd.DataFrame({"x": list(images), "y": labels})
    from_arrays, from_cells = fit(job, images, labels).result(), fit(job, frame, label="y").result()
    assert from_arrays.digest == from_cells.digest
    assert frame.x[0].shape == (2, 3)
    for model in (from_arrays, from_cells):
        assert (model.classes.dtype, list(model.classes)) == (np.int64, [1, 5])


def test_tables_and_arrays_mix(fit):
    frame = pd.DataFrame(numbers(50, 3), columns=["a", "y", "c"]).assign(w=np.linspace(1, 2, 50))
    x = frame[["a", "y"]]
    by_name = fit(dense_job(), frame, label="c", weight="w", validation=frame[:9].assign(w=1.0))
    by_array = fit(dense_job(), x, frame.c, weight=frame.w, validation=(x[:9], frame.c[:9]))
    assert by_array.result().digest == by_name.result().digest
    assert by_array.result().metrics == by_name.result().metrics


def test_data_in_memory_reaches_a_cluster(cluster, monkeypatch):
    cluster.add_workers(1)
    monkeypatch.setenv("LOCKSTEP_COORDINATOR", cluster.address)
    # Nothing listens there, and a coordinator is never reached through a proxy.
    monkeypatch.setenv("http_proxy", "http://127.0.0.1:1")
    run = lockstep.fit("price.yaml", pd.read_csv("sales.csv"))
    assert run.result().digest == cluster.report("inspect", run.id)["digest"]
    assert not Path(".lockstep").exists()


MISTAKES = {
    "^epocs: .*did you mean `epochs`": ([], {"epocs": 2}),
    "^sample_weights: .*did you mean `sample_weight`": ([], {"sample_weights": "w"}),
    "^epochs: must be a whole number": ([], {"epochs": "many"}),
    "^seed: .*no object": ([], {"seed": object()}),
    '"prise"': ([], {"label": "prise"}),
    "^data: .*needs labels": ([numbers(5, 2)], {}),
    "^y: has 4 rows, but x has 5": ([numbers(5, 2), numbers(4)], {}),
    "^data: is no array of numbers": ([[[1, 2], [3]], [0, 1]], {}),
    "^data: has no rows": ([pd.DataFrame({"price": []})], {}),
    "^data: is no Arrow table.*mixed": ([pd.DataFrame({"mixed": [1, "a"]})], {}),
    "only with data in memory": (["sales.csv", numbers(4)], {}),
    "^on_epoch_end: .*one argument": ([], {"on_epoch_end": lambda epoch, logs: None}),
    "^callbacks: go with a Keras model": ([], {"callbacks": [print]}),
    "either coordinator=": ([], {"coordinator": "127.0.0.1:1"}),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_named(fit, message):
    arguments, keys = MISTAKES[message]
    with pytest.raises(lockstep.BadInputError, match=message):
        fit("price.yaml", *arguments, **keys).result()


def test_a_message_shows_no_scratch_file(fit):
    with pytest.raises(lockstep.BadInputError, match=r"^model\[0\]\.dens: unknown name; did you"):
        fit({"model": ["dens"], "loss": "mse"}, numbers(5, 2), numbers(5))


def test_the_classes_that_users_pickle_keep_their_modules():
    """A pickle that was written earlier finds its class by this name."""
    modules = [kind.__module__ for kind in (lockstep.Model, lockstep.Epoch, lockstep.Evaluation)]
    assert modules == ["lockstep._model", "lockstep._epoch", "lockstep"]


def test_a_model_is_saved_loaded_pickled_and_exported(fit):
    x = numbers(40, 3)
    model = fit(dense_job(), x, x[:, 0]).result()
    Path("out").mkdir()
    model.save("out/m.safetensors")
    assert [path.name for path in Path("out").iterdir()] == ["m.safetensors"]
    for copy in (lockstep.load("out/m.safetensors"), pickle.loads(pickle.dumps(model))):
        assert (copy.digest, copy.metrics, copy.classes) == (model.digest, model.metrics, None)
        assert np.array_equal(copy.predict(x), model.predict(x))

    model.export("m.onnx")
    exported = onnxruntime.InferenceSession("m.onnx").run(None, {"x": x})[0]
    assert_close(exported.ravel(), model.predict(x), 1e-4)

    with pytest.raises(lockstep.BadInputError, match="2 values, but the model takes 3"):
        model.predict(x[:, :2])
    with pytest.raises(lockstep.BadInputError, match="predicts a number"):
        model.predict(x, probabilities=True)
    Path("cut.safetensors").write_bytes(Path("out/m.safetensors").read_bytes()[:-4])
    with pytest.raises(lockstep.BadInputError, match=r"^cannot use cut\.safetensors as a model"):
        lockstep.load("cut.safetensors")


def test_the_notes_of_predict_become_warnings(fit):
    model = fit("price.yaml").result()
    with pytest.warns(lockstep.LockstepWarning, match="shop"):
        model.predict({"size": [1.0], "age": [2], "shop": ["moon"]})


def test_a_delta_table_by_path_and_version(fit, monkeypatch):
    from deltalake import DeltaTable, write_deltalake
    from tables import table

    # The package points the program to its own Python.
    monkeypatch.delenv("LOCKSTEP_PYTHON")
    write_deltalake("lake", table())
    write_deltalake("lake", table().slice(0, 99), mode="append")
    model = fit("price.yaml", "lake", version=0).result()
    assert model.digest == fit("price.yaml").result().digest
    assert [len(model.predict(path)) for path in ("lake", "lake@v0")] == [1100, 1001]
    Path("lake").rename("my lake")
    first = DeltaTable("my lake", version=0)
    assert fit("price.yaml", first).result().digest == model.digest
    assert len(model.predict(first)) == 1001
