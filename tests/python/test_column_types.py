"""A column in memory keeps its type on the way to the programs, and a class on the way back."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from python_cases import dense_job, numbers

LINEAR = {
    "model": ["flatten", {"dense": {"units": 1}}],
    "loss": "mse",
    "optimizer": {"adam": {"learning_rate": 0.05}},
    "epochs": 40,
}
ZIPS = [10115, 20095, 30159, 40210] * 50
PRICES = np.array([1.0, 9.0, 2.0, 7.0] * 50)


def r2(predicted, actual):
    return 1 - np.mean((predicted - actual) ** 2) / np.var(actual)


ZIP_COLUMNS = {
    "category of numbers": lambda: pd.Series(ZIPS, dtype="category"),
    "Categorical": lambda: pd.Categorical(ZIPS),
    "strings": lambda: pd.Series(map(str, ZIPS)),
    "list": lambda: list(map(str, ZIPS)),
    "Polars": lambda: pl.Series(list(map(str, ZIPS)), dtype=pl.Categorical),
}


@pytest.mark.parametrize("kind", ZIP_COLUMNS)
def test_digits_in_a_column_of_categories_or_strings_are_categories(fit, kind):
    column = ZIP_COLUMNS[kind]()
    model = fit(LINEAR, {"zip": column}, PRICES).result()
    predicted = model.predict({"zip": column})
    assert r2(predicted, PRICES) > 0.99
    assert np.array_equal(model.predict(column), predicted)
    if kind != "Polars":
        frame = pd.DataFrame({"zip": column})
        assert fit(LINEAR, frame, PRICES).result().digest == model.digest
        assert np.array_equal(model.predict(frame.to_numpy()), predicted)


def test_the_string_na_is_a_value_and_classes_come_back_as_written(fit):
    frame = pd.DataFrame({"region": ["NA", None, "EU"] * 40, "y": ["2.0", "NA", "007"] * 40})
    job = LINEAR | {"model": [{"dense": {"units": 3}}], "loss": "cross_entropy"}
    run = fit(job, frame, label="y")
    assert list(run.result().predict(frame)) == list(frame.y)
    assert run.unlabelled_rows == 0


@pytest.mark.parametrize("in_frame", [False, True])
def test_periods_and_zoned_times_keep_their_calendar(fit, in_frame):
    def encoded(column):
        data = pd.DataFrame({"when": column}) if in_frame else {"when": column}
        return fit(dense_job(), data, numbers(60)).result().encode(data)

    months = pd.Series(pd.period_range("2020-01", periods=60, freq="M"))
    assert np.array_equal(encoded(months), encoded(months.dt.to_timestamp()))
    hours = pd.Series(pd.date_range("2024-03-30", periods=60, freq="h", tz="Europe/Berlin"))
    assert np.array_equal(encoded(hours), encoded(hours.dt.tz_localize(None)))


@pytest.mark.parametrize("width", [1, 2, 70])
@pytest.mark.parametrize("kind", [np.float64, np.int64, object])
def test_an_array_keeps_the_digits_that_float32_lacks(fit, width, kind):
    seconds = np.arange(60)
    x = np.repeat(1_700_000_000 + seconds[:, None], width, axis=1).astype(kind)
    encoded = fit(dense_job(), x, seconds).result().encode(x)
    np.testing.assert_allclose(encoded[:, -1], (seconds - 29.5) / seconds.std(), atol=0.02)


def test_an_arrow_tensor_keeps_its_shape(fit):
    x = numbers(30, 4, 3, 2)
    tensors = pa.FixedShapeTensorArray.from_numpy_ndarray(x)
    job = LINEAR | {"model": [{"conv2d": {"filters": 2, "kernel_size": 2}}, *LINEAR["model"]]}
    expected = fit(job, x, x[:, 0, 0, 0], epochs=1).result()
    for data in (tensors, pa.table({"x": tensors})):
        model = fit(job, data, x[:, 0, 0, 0], epochs=1).result()
        assert model.digest == expected.digest
        assert np.array_equal(model.predict(data), expected.predict(x))


def test_the_tables_that_the_programs_get():
    from lockstep._data.prediction import _columns_by_position
    from lockstep._data.tables import as_table, label_columns

    columns = {kind: make() for kind, make in ZIP_COLUMNS.items()}
    columns["period"] = pd.period_range("2020-01", periods=200, freq="M")
    columns["zoned"] = pd.date_range("2024-03-30", periods=200, freq="h", tz="Europe/Berlin")
    columns["narrow"] = 1.7e9 + np.arange(400).reshape(200, 2)
    columns["wide"] = 1.7e9 + np.arange(200 * 70).reshape(200, 70)
    table = as_table(columns, "data")
    for name in ("category of numbers", "Categorical", "Polars"):
        assert pa.types.is_dictionary(table[name].type)
    assert table["strings"][0].as_py() == table["list"][0].as_py() == "10115"
    assert table["period"].type.extension_name == "pandas.period"
    assert table["zoned"].type.tz == "Europe/Berlin"
    assert table["narrow"].to_pylist() == columns["narrow"].tolist()
    assert np.array_equal(np.load(io.BytesIO(table["wide"][1].as_py())), columns["wide"][1])

    for name in ZIP_COLUMNS:
        assert _columns_by_position(columns[name], {"zip": ()})["zip"].type == table[name].type
    rows = _columns_by_position([["007", 1.5]], {"zip": (), "size": ()})
    assert rows.to_pylist() == [{"zip": "007", "size": 1.5}]
    tensors = pa.FixedShapeTensorArray.from_numpy_ndarray(numbers(5, 4, 3))
    cells = _columns_by_position(tensors, {"x": (4, 3)})["x"]
    assert cells.to_pylist() == numbers(5, 4, 3).tolist()
    (labels,) = label_columns(pd.DataFrame({"y": ["2.0", "007"]}), False, "y")
    assert labels.to_pylist() == ["2.0", "007"]
