"""Frames and `on_spark` blocks in one local Spark, whose only task slot a worker takes."""

import datetime
import os
import re
import signal
import stat
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from harness import sets, unbroken, wait_for
from platforms import spark_session
from python_cases import dense_job

import lockstep

ZONE = "spark.sql.session.timeZone"


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    with spark_session("local[1]", tmp_path_factory.mktemp("spark")) as session:
        yield session


@pytest.fixture
def temporary(folder, monkeypatch):
    (folder / "tmp").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(folder / "tmp"))
    return folder / "tmp"


def kept_folders():
    return [*Path().glob(".lockstep-spark-*"), *Path("tmp").glob("lockstep-*")]


@pytest.mark.parametrize("ending", [ZeroDivisionError, KeyboardInterrupt, None])
def test_an_unfinished_run_outlasts_its_block(spark, temporary, capsys, ending):
    class Ended(BaseException):
        pass

    with pytest.raises(ending or Ended) as raised:
        with lockstep.on_spark(spark, workers=1):
            run = lockstep.fit("price.yaml", pd.read_csv("sales.csv"), epochs=100_000)
            reached = wait_for(lambda: run.steps)
            if ending is KeyboardInterrupt:
                # PySpark's handler cancels every job first, and so the workers' too.
                run.fetch()
                signal.raise_signal(signal.SIGINT)
            if ending:
                raise ending
        raise Ended
    said = capsys.readouterr().err
    assert "lockstep.attach('run-1').result()" in said
    assert not ending or raised.value.__notes__[0] in said
    state = Path(re.search(r"on_spark\(spark, workers=1, state='(.*)'\):", said)[1])
    assert [path.resolve() for path in kept_folders()] == [state]
    assert stat.S_IMODE(state.stat().st_mode) == 0o700

    with lockstep.on_spark(spark, workers=1, state=state):
        run = lockstep.attach("run-1", progress=False)
        run.pause()
        assert run.steps >= reached
        epochs = len(run.history) + 2
        digest = run.resume(epochs=epochs).result().digest
    assert digest == unbroken("price.yaml", *sets(epochs=epochs))["digest"]
    assert "To go on" not in capsys.readouterr().err


def test_a_finished_run_is_kept_only_after_an_exception(spark, temporary):
    with lockstep.on_spark(spark, workers=1):
        lockstep.fit("price.yaml").result()
    assert not kept_folders()
    with pytest.raises(FileNotFoundError), lockstep.on_spark(spark, workers=1):
        model = lockstep.fit("price.yaml").result()
        model.save("absent/model.safetensors")
    (state,) = kept_folders()
    assert lockstep.attach("run-1", state=state).result().digest == model.digest


def test_frames_are_read_while_the_workers_hold_every_slot(spark, fit):
    rows = pd.read_csv("sales.csv").dropna()
    frame = spark.createDataFrame(rows)
    with lockstep.on_spark(spark, workers=1) as cluster:
        model = lockstep.fit("price.yaml", frame, spark_folder="rows").result()
        assert np.array_equal(model.predict(frame, spark_folder="rows"), model.predict(rows))
        with cluster.without_workers():
            assert model.evaluate(frame, spark_folder="rows") == model.evaluate(rows)
            assert frame.count() == len(rows)
        assert fit("price.yaml", frame, spark_folder="rows").result().digest == model.digest
    # Each run has kept its own rows, and predict and evaluate have left nothing.
    assert [name.partition("-")[0] for name in os.listdir("rows")] == ["train", "train"]


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_leaves_the_block_s_cluster_running(spark):
    frame, parent = spark.range(3), os.getpid()
    try:
        with lockstep.on_spark(spark, workers=1):
            if (child := os.fork()) == 0:
                with pytest.raises(lockstep.LockstepError, match="forked child cannot give Spark"):
                    lockstep.fit("price.yaml", frame, spark_folder="rows")
                Path("digest").write_text(lockstep.fit("price.yaml").result().digest)
            else:
                os.waitpid(child, 0)
                assert lockstep.fit("price.yaml").result().digest == Path("digest").read_text()
    finally:
        if os.getpid() != parent:
            os._exit(0)


def test_a_job_beyond_a_worker_s_memory_names_the_settings(spark):
    with lockstep.on_spark(spark, workers=1, max_memory="1MiB"):
        run = lockstep.fit("price.yaml", model=[{"dense": {"units": n}} for n in (100_000, 1)])
        with pytest.raises(lockstep.LockstepError, match="memoryOverhead or on_spark's max_memory"):
            run.result()


@pytest.mark.parametrize("zone", ["America/New_York", "GMT+5:30"])
def test_a_frame_s_times_predict_as_they_do_from_pandas(spark, fit, zone):
    spark.conf.set(ZONE, zone)
    start = datetime.datetime(2024, 3, 8, tzinfo=datetime.UTC)
    moments = [start + datetime.timedelta(hours=hour) for hour in range(96)]
    frame = spark.createDataFrame([(m, float(m.hour)) for m in moments], "at timestamp, y double")
    shown = frame.selectExpr("cast(at as string)").toPandas()["at"]
    # What toPandas gives, which itself knows fewer names of zones than Spark does.
    local = frame.toPandas() if "/" in zone else pd.DataFrame({"at": pd.to_datetime(shown)})
    local["y"] = [float(moment.hour) for moment in moments]

    from_spark = fit(dense_job(), frame, label="y", spark_folder="a").result()
    from_pandas = fit(dense_job(), local, label="y").result()
    assert from_spark.digest == from_pandas.digest
    expected = from_pandas.predict(local)
    assert np.array_equal(from_spark.predict(local), expected)
    assert np.array_equal(from_spark.predict({"at": moments}), expected)
    assert np.array_equal(from_spark.predict(frame, spark_folder="a"), expected)
    assert np.array_equal(from_pandas.predict(frame, spark_folder="b"), expected)
    for model in (from_spark, from_pandas):
        assert [row.prediction for row in model.transform(frame).collect()] == list(expected)
    assert spark.conf.get("spark.sql.parquet.outputTimestampType") == "INT96"

    in_utc = fit(dense_job(), frame, label="y", spark_folder="c", time_zone="UTC").result()
    assert in_utc.digest != from_spark.digest


def test_timestamps_are_written_as_instants_or_as_the_session_s_clock(spark):
    from lockstep._spark.frames import with_local_times, write_spark

    spark.conf.set(ZONE, "Asia/Tokyo")
    frame = spark.sql("select timestamp_seconds(0) as instant, timestamp_seconds(0) as `a.clock`")
    frame = with_local_times(frame.selectExpr("*", "struct(instant as at) b"), ["a.clock", "b.at"])
    (row,) = pd.read_parquet(write_spark(frame, ".", "train")).values
    clock = pd.Timestamp("1970-01-01 09:00")
    assert list(row) == [pd.Timestamp(0, tz="UTC"), clock, {"at": clock}]


def test_java_s_names_of_zones(spark):
    from lockstep._spark.frames import time_zone_of

    frame = spark.sql("select current_timestamp()")
    names = {"PST": "America/Los_Angeles", "Z": "UTC", "UTC": "UTC", "GMT-3": "-03:00"}
    for given, expected in (names | {"+0530": "+05:30", "UTC+01:00:00": "+01:00"}).items():
        spark.conf.set(ZONE, given)
        assert time_zone_of(frame) == expected
    assert time_zone_of(spark.range(1)) is None


def test_spark_writes_to_s3_as_s3a(spark, folder):
    from lockstep._spark.frames import write_spark

    # This Spark has no client for S3, so nothing can leave the machine.
    with pytest.raises(lockstep.BadInputError, match=r"s3://sales/run-1/train; .*hadoop-aws"):
        write_spark(spark.range(3), "s3://sales/run-1", "train")
    settings = spark._jsc.hadoopConfiguration()
    settings.set("fs.s3a.impl", "org.apache.hadoop.fs.viewfs.ViewFileSystemOverloadScheme")
    settings.set("fs.viewfs.mounttable.sales.link./runs", folder.as_uri())
    for name in ("s3", "s3a"):
        path = write_spark(spark.range(3), f"{name}://sales/runs/{name}", "train")
        assert path == f"s3://sales/runs/{name}/train"
        assert list(pd.read_parquet(f"{name}/train").id) == [0, 1, 2]
    temporary = write_spark(spark.range(3), "s3://sales/runs/s3", "predict")
    assert len(pd.read_parquet(temporary.removeprefix("s3://sales/runs/"))) == 3
    del temporary
    wait_for(lambda: os.listdir("s3") == ["train"])
    with pytest.raises(lockstep.BadInputError, match="gs://, abfs://, abfss://, hdfs://, not dbfs"):
        write_spark(spark.range(3), "dbfs:/sales", "train")
