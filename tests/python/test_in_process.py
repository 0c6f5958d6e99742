"""Prediction within the Python process, against the bits of `lockstep predict`."""

import concurrent.futures
import ctypes
import datetime
import multiprocessing
import pickle
import subprocess
import sys
import tempfile
import threading
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from harness import ROOT, sales, wait_for
from harness import lockstep as command
from python_cases import dense_job
from tables import table

import lockstep
from lockstep._system.forks import native_calls

SAMPLES = sorted(ROOT.glob("tests/samples/v*/*/model.safetensors"))


@pytest.fixture(scope="module")
def regressor(fit):
    return fit(dense_job(), table(), label="price", ignore="sold", epochs=2).result()


@pytest.fixture(scope="module")
def classifier(fit):
    job = dense_job(loss="binary_cross_entropy")
    return fit(job, table(), label="sold", ignore="price", epochs=2).result()


def by_command(model, content, *flags):
    model.save("model.safetensors")
    pq.write_table(content, "rows.parquet")
    command(
        "predict", "model.safetensors", "rows.parquet", "--keep-none", *flags, "-o", "out.parquet"
    )
    return pq.read_table("out.parquet")


def assert_same_bits(actual, expected):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    assert actual.tobytes() == expected.tobytes()


def test_every_kind_of_input_gives_the_commands_bits_with_no_process_or_file(
    regressor, monkeypatch
):
    content = table(sales(20_000, seed=5))
    expected = by_command(regressor, content)["prediction"].to_numpy()
    frame = content.to_pandas()
    for module, name in [(subprocess, "Popen"), (tempfile, "mkdtemp")]:
        monkeypatch.delattr(module, name)
    model = lockstep.load("model.safetensors")
    inputs = [
        content,
        pa.concat_tables([content.slice(0, 7), content.slice(7, 0), content.slice(7)]),
        content.to_batches()[0],
        content.cast(content.schema.set(2, pa.field("shop", pa.string_view()))),
        frame,
        frame.assign(shop=frame["shop"].astype("category"), other=[{1}, "a"] * 10_000),
        frame.rename(columns=str.upper),
        pl.from_arrow(content),
        pl.from_arrow(content).with_columns(pl.col("shop").cast(pl.Categorical)),
        frame[model.features].to_numpy(),
        content.to_pydict(),
        content.to_pylist(),
        frame.to_dict("records"),
        [
            {key: value for key, value in row.items() if value is not None}
            for row in content.to_pylist()
        ],
        [row | {"seen": datetime.date(2026, 1, 1)} for row in content.to_pylist()],
    ]
    for data in inputs:
        assert_same_bits(model.predict(data), expected)
    assert_same_bits(model.predict(content, threads=1), expected)
    for index, row in enumerate(content.slice(0, 50).to_pylist()):
        assert_same_bits(model.predict(row), expected[index : index + 1])
        scalars = row | {"size": np.float32(row["size"])}
        assert_same_bits(model.predict(scalars), expected[index : index + 1])


@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: path.parent.name)
def test_every_kind_of_column_gives_what_a_file_does(path):
    model = lockstep.load(path)
    (new,) = path.parent.glob("new.*")
    if new.suffix == ".csv":
        command("predict", path, new, "--prediction-column=old", "-o", "new.parquet")
        new = "new.parquet"
    content = pq.read_table(new)
    with warnings.catch_warnings(record=True) as notes:
        warnings.simplefilter("always")
        expected = model.predict_table(new, model.classes is not None)
        count = len(notes)
        assert (
            model.predict_table(content, model.classes is not None).to_pylist()
            == expected.to_pylist()
        )
        assert len(notes) == 2 * count
        assert model.predict_table(content.slice(0, 0), model.classes is not None).shape == (
            0,
            expected.num_columns,
        )
        if "series" not in str(path):
            assert len(model.predict({name: None for name in model.features})) == 1


def test_classes_and_probabilities(classifier):
    expected = by_command(classifier, table(), "--probabilities", "--prediction-column=guess")
    assert classifier.predict_table(table(), True, prediction_column="guess") == expected
    row = table().to_pylist()[3]
    assert classifier.predict(row).tolist() == [expected["guess"][3].as_py()]
    assert (
        classifier.predict(row, probabilities=True)[0, 1] == expected["probability_yes"][3].as_py()
    )
    assert classifier.predict(table().slice(0, 0), probabilities=True).shape == (0, 2)


def test_nested_dicts_are_structs(fit):
    rows = [{"home": {"size": row[0], "shop": row[2]}, "price": row[3]} for row in sales(200)]
    model = fit(dense_job(), rows, label="price").result()
    assert model.features == ["home.size", "home.shop"]
    expected = by_command(model, pa.Table.from_pylist(rows))["prediction"].to_numpy()
    for data in (rows, pd.DataFrame(rows), pd.json_normalize(rows)):
        assert_same_bits(model.predict(data), expected)
    assert_same_bits(model.predict({"home": rows[0]["home"]}), expected[:1])
    among_others = model.predict([{"home": None}, rows[0]])[:1]
    for alone in ({"home": None}, [{"home": {}}], pd.DataFrame({"home": [None]})):
        assert_same_bits(model.predict(alone), among_others)
    for other in ({"home.size": 1}, {"home": {"SIZE": 1}}):
        with pytest.raises(lockstep.BadInputError, match=r'the key "home\.size" in two forms'):
            model.predict([rows[0], other])


def test_errors_name_the_first_bad_row_and_notes_count_all_rows(regressor):
    rows = table(sales(30_000)).to_pylist()
    for row in (9_000, 25_000):
        rows[row] = rows[row] | {"shop": f"moon {row}"}
    with pytest.warns(lockstep.LockstepWarning, match='2 .*"moon 9000"'):
        regressor.predict(rows)
    for row in (25_000, 9_000):
        rows[row] = rows[row] | {"size": "large"}
    with pytest.raises(lockstep.BadInputError, match='data, row 9001, column "size": "large"'):
        regressor.predict(rows)
    # Nothing of a call that failed is left for the next.
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        regressor.predict(rows[:100])

    for data, message in [
        ({"size": 1, "aeg": 2, "shop": "north"}, 'has no column "age"; did you mean "aeg"'),
        ([{}], "has no columns"),
        (rows[0] | {"size": float("inf")}, 'row 1, column "size"'),
        (rows[0] | {"size": [1, 2]}, 'column "size": cannot use its type'),
    ]:
        with pytest.raises(lockstep.BadInputError, match=message):
            regressor.predict(data)
    with pytest.raises(lockstep.BadInputError, match="threads"):
        regressor.predict(rows[0], threads=0)


def test_many_threads_share_one_model(classifier):
    parts = [table(sales(size, seed=size)) for size in (1, 2, 50, 700, 5000, 9000)]
    calls = [(part, shares) for part in parts for shares in (False, True)]
    expected = [classifier.predict_table(*call) for call in calls]
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        assert (
            list(pool.map(lambda call: classifier.predict_table(*call), calls * 20))
            == expected * 20
        )


def test_other_threads_run_during_a_call(regressor):
    """With so long a switch interval, the other thread runs only if the call lets go of the GIL."""
    rows = table().to_pylist() * 20
    regressor.predict(rows)
    inside, seen = native_calls._inside, []
    go, done = threading.Event(), threading.Event()

    def look():
        go.wait()
        while not done.wait(0.0001):
            seen.extend(inside)

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        (other := threading.Thread(target=look)).start()
        go.set()
        wait_for(lambda: len(regressor.predict(rows)) and seen)
    finally:
        done.set()
        sys.setswitchinterval(interval)
        other.join()
    assert set(seen) == {threading.get_ident()}


def test_the_callers_rounding_mode_changes_no_bit_and_is_kept(regressor):
    expected = regressor.predict(table())
    maths, upward = ctypes.CDLL("libm.so.6"), 0x800
    maths.fesetround(upward)
    try:
        actual, mode = regressor.predict(table()), maths.fegetround()
    finally:
        maths.fesetround(0)
    assert_same_bits(actual, expected)
    assert mode == upward


def predict_in_child(model, results):
    results.put(model.predict(table()).tobytes())


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_pickle_and_a_fork_predict_the_same_while_the_parent_is_busy(fit):
    keys = {"label": "price", "ignore": "sold", "window": {"length": 3}}
    job = {"model": ["flatten", {"dense": {"units": 1}}], "loss": "mse"}
    # A time series is predicted on a pool of threads, which a child does not have.
    model = fit(job, table(), **keys).result()
    expected = model.predict(table()).tobytes()
    assert pickle.loads(pickle.dumps(model)).predict(table()).tobytes() == expected
    context, done = multiprocessing.get_context("fork"), threading.Event()
    results = context.SimpleQueue()

    def keep_busy():
        while not done.is_set():
            model.predict(table())

    with concurrent.futures.ThreadPoolExecutor(2) as pool:
        busy = [pool.submit(keep_busy) for _ in range(2)]
        try:
            for _ in range(5):
                child = context.Process(target=predict_in_child, args=(model, results))
                child.start()
                assert results.get() == expected
                child.join()
        finally:
            done.set()
    assert [each.result() for each in busy] == [None, None]


@pytest.mark.parametrize(("first", "kind"), [(2**53 + 1, np.float64), (2**24 + 1, np.float32)])
def test_a_category_that_a_float_has_rounded_is_refused(fit, first, kind):
    codes = np.resize([first, first + 2, 7, 2 * (first - 1)], 40)
    rows = pd.DataFrame({"code": codes, "y": np.arange(40.0) % 4})
    model = fit(dense_job(), rows, label="y", categorical=["code"]).result()
    rounded = rows.astype({"code": kind})
    with pytest.raises(
        lockstep.BadInputError, match=rf'row 1, column "code": .* category {first};'
    ):
        model.predict(rounded)
    assert np.array_equal(model.predict(rounded[2:4]), model.predict(rows[2:4]))
    # A model that has only ever seen the floats takes them.
    assert len(fit(dense_job(), rounded, label="y", categorical=["code"]).result().predict(rounded))
