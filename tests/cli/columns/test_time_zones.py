"""Calendar features are local, and one moment predicts alike in any form or is refused."""

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from exported import Exported
from harness import lockstep, refusal, report, sets, write_csv
from tables import encoded, plain_job

LOCAL = pd.date_range("2026-01-05 03:00", periods=120, freq="72h") + pd.to_timedelta(
    [i % 21 for i in range(120)], "h"
)
BERLIN = LOCAL.tz_localize("Europe/Berlin")


def as_text(moments, name="table.csv"):
    write_csv(name, [[moment.isoformat(), i] for i, moment in enumerate(moments)], ["x", "y"])
    return name


def as_parquet(moments, name="new.parquet"):
    pq.write_table(pa.table({"x": moments}), name)
    return name


def seen(data):
    lockstep("predict", "plain.safetensors", data, "--encoded", "-o", "seen.parquet")
    return pq.read_table("seen.parquet")["encoded"].to_pylist()


@pytest.fixture
def local():
    """The features of the same clock times without any zone."""
    return encoded(*plain_job(pa.array(LOCAL)))[1]


@pytest.mark.parametrize(
    ("moments", "keys"),
    [
        (BERLIN, {}),
        (BERLIN.tz_convert("UTC"), {"data__time_zone": "Europe/Berlin"}),
        (LOCAL, {"data__time_zone": "Europe/Berlin"}),
    ],
)
def test_a_model_with_a_zone_takes_every_form(local, moments, keys):
    report("train", *plain_job(pa.array(moments), **keys))
    for form in (LOCAL, BERLIN, BERLIN.tz_convert("UTC"), BERLIN.tz_convert("Asia/Tokyo")):
        assert seen(as_parquet(form)) == local
        assert seen(as_text(form)) == local
    Exported("plain.safetensors").assert_agrees(as_parquet(BERLIN))


def test_offsets_that_differ_need_the_zone(local):
    job = plain_job(data__train=as_text(BERLIN))
    message = refusal("check", *job)
    assert 'row 30, column "x": has the time zone +02:00' in message
    assert "data.time_zone" in message
    assert encoded(*job, *sets(data__time_zone="Europe/Berlin"))[1] == local
    assert "data.time_zone: " in refusal("check", *job, *sets(data__time_zone="Berlin"))


def test_a_model_without_a_zone_refuses_a_moment_with_one():
    report("train", *plain_job(pa.array(LOCAL)))
    for data in (as_text(BERLIN), as_parquet(BERLIN)):
        assert "data.time_zone" in refusal("predict", "plain.safetensors", data)


def test_one_offset_says_nothing_of_summer(local):
    report("train", *plain_job(data__train=as_text(LOCAL.tz_localize("+01:00"))))
    assert seen(as_parquet(LOCAL)) == local
    assert "+02:00" in refusal("predict", "plain.safetensors", as_text(BERLIN, "new.csv"))


@pytest.mark.parametrize("as_spark_does", [False, True])
def test_utc_may_be_only_how_moments_were_stored(as_spark_does):
    utc = BERLIN.tz_convert("UTC")
    job = plain_job(pa.array(utc))
    if as_spark_does:
        table = pq.read_table("table.parquet")
        with pq.ParquetWriter(
            "table.parquet", table.schema, use_deprecated_int96_timestamps=True, store_schema=False
        ) as writer:
            writer.write_table(table)
            writer.add_key_value_metadata({"org.apache.spark.sql.parquet.row.metadata": "{}"})
    assert "data.time_zone" in lockstep("train", *job).stderr
    assert seen(as_text(BERLIN)) == seen("table.parquet")
    assert "has no time zone" in refusal("predict", "plain.safetensors", as_parquet(LOCAL))


@pytest.mark.parametrize(
    "frequency", ["M", "Q", "Q-MAR", "Y", "Y-JUN", "W", "W-WED", "D", "h", "min", "ms"]
)
def test_a_pandas_period_is_its_start(frequency):
    periods = pd.period_range("1969-11-28", periods=40, freq=frequency)
    expected = encoded(*plain_job(pa.array(periods.start_time)))[1]
    pd.DataFrame({"x": periods, "y": range(40)}).to_parquet("table.parquet")
    assert encoded(*plain_job())[1] == expected
