"""`Model.transform` on tables in memory. with_spark and with_ray cover the other kinds."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from python_cases import dense_job, numbers, run_script

import lockstep


def test_each_kind_of_table_comes_back_with_the_columns_added(fit):
    rows = pd.read_csv("sales.csv").rename(columns={"shop": "at.shop"})
    rows["cheap"] = rows.pop("sold") == "yes"
    model = fit(dense_job(2, "cross_entropy"), rows, label="cheap", ignore="price").result()
    classes, probabilities = model.predict(rows), model.predict(rows, probabilities=True)

    nested = rows.rename(columns={"size": "Size"})
    nested["at"] = [{"shop": shop} for shop in nested.pop("at.shop")]
    table = pa.Table.from_pandas(nested)
    # Arrow could not take this column, and need not.
    odd = nested.assign(odd=[object()] * len(rows)).set_axis([7] * len(rows))
    for given in (
        odd,
        table,
        table.to_batches()[0],
        pl.from_arrow(table),
        pl.from_arrow(table).lazy(),
    ):
        scored = model.transform(given, probabilities=True, prediction_column="guess")
        assert type(scored) is type(given)
        scored = scored.collect() if isinstance(scored, pl.LazyFrame) else scored
        assert np.asarray(scored["guess"]).dtype == bool
        assert np.array_equal(scored["guess"], classes)
        assert np.array_equal(scored["probability_true"], probabilities[:, 1])
    assert model.transform(odd).drop(columns="prediction").equals(odd)
    assert "prediction" not in odd
    lacking = nested.assign(at=None)
    assert np.array_equal(model.transform(lacking)["prediction"], model.predict(lacking))
    assert model.transform(table[:0]).schema == model.transform(table).schema

    with pytest.raises(lockstep.BadInputError, match="has no column 'age'; did you mean `ages`"):
        model.transform(rows.rename(columns={"age": "ages"}))
    with pytest.raises(lockstep.BadInputError, match=r"several columns that could be .* 'size'"):
        model.transform(nested.assign(SIZE=1))
    with pytest.raises(lockstep.BadInputError, match="already has a column 'price'"):
        model.transform(rows, prediction_column="price")
    with pytest.raises(lockstep.BadInputError, match="is a str; predict takes paths"):
        model.transform("sales.csv")


def test_each_of_several_outputs_has_its_own_type(fit):
    x = numbers(60)
    rows = pa.table({"x": x, "twice": 2 * x, "code": np.where(x > 0, "1", "2"), "n": (x > 1) * 5})
    heads = {"twice": (1, "mse"), "code": (2, "cross_entropy"), "n": (2, "cross_entropy")}
    job = {
        "model": [
            {"name": n, "input": "input", "dense": {"units": u}} for n, (u, _) in heads.items()
        ],
        "outputs": [{"input": n, "label": n, "loss": loss} for n, (_, loss) in heads.items()],
    }
    model = fit(job, rows).result()
    scored = model.transform(rows, probabilities=True)
    for name, expected in model.predict(rows).items():
        assert scored[f"prediction_{name}"].equals(pa.chunked_array([expected]))


def test_importing_lockstep_imports_neither_spark_nor_ray():
    script = "import sys, lockstep._transform; print({'pyspark', 'ray'} & set(sys.modules))"
    assert run_script(script)[0] == "set()\n"
