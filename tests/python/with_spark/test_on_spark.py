"""Workers inside the executors of a real Spark, all on loopback."""

import os
import signal
import sys
from pathlib import Path

import pytest
from harness import report, sales, sets, wait_for

import lockstep


@pytest.fixture
def spark(monkeypatch, folder):
    import pyspark.sql

    monkeypatch.setenv("JAVA_HOME", f"{sys.prefix}/lib/jvm")
    monkeypatch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
    monkeypatch.setenv("PYSPARK_PYTHON", sys.executable)
    monkeypatch.setenv("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")
    session = (
        pyspark.sql.SparkSession.builder.master("local-cluster[2,2,1024]")
        .config("spark.driver.bindAddress", "127.0.0.1")
        .config("spark.driver.host", "127.0.0.1")
        .config("spark.ui.enabled", "false")
        .config("spark.sql.warehouse.dir", str(folder))
        .getOrCreate()
    )
    yield session
    session.stop()


def command_line(pid):
    try:
        return Path(f"/proc/{pid}/cmdline").read_bytes().decode().split("\0")
    except OSError:
        return []


def ancestors(pid):
    while pid > 1:
        pid = int(Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[1])
        yield pid


def workers_of(cluster):
    pids = [int(path.name) for path in Path("/proc").glob("[0-9]*")]
    return [
        pid
        for pid in pids
        if f"--coordinator={cluster.address}" in command_line(pid)
        and "--threads=1" in command_line(pid)
    ]


def kill_an_executor(cluster):
    above = list(ancestors(workers_of(cluster)[0]))
    assert os.getpid() in above
    executor = next(
        pid for pid in above if any("ExecutorBackend" in word for word in command_line(pid))
    )
    os.kill(executor, signal.SIGKILL)


def test_a_lost_executor_is_only_lost_workers(spark):
    frame = spark.createDataFrame(
        sales(1001), "size double, age long, shop string, price double, sold string"
    )
    with lockstep.on_spark(spark, workers=4, state="kept") as cluster:
        assert sorted(cluster.workers()) == [f"spark-{i}" for i in range(1, 5)]
        # Two workers share each executor's GiB.
        assert all(f"--max-memory={512 << 20}" in command_line(pid) for pid in workers_of(cluster))
        # The workers hold every slot, and the frame is written all the same.
        run = lockstep.fit(
            "sold.yaml", frame, spark_folder="rows", workers=4, epochs=100_000, progress=False
        )
        wait_for(lambda: run.steps > 0)
        kill_an_executor(cluster)
        wait_for(lambda: len(cluster.workers()) < 4)
        run.pause()
        epochs = len(run.history) + 3
        digest = run.resume(epochs=epochs).result().digest
        wait_for(lambda: len(cluster.workers()) == 4)
        with pytest.raises(lockstep.UnavailableError):
            lockstep.runs(coordinator=cluster.address)
        assert len(lockstep.runs(coordinator=cluster.address, credentials=cluster.credentials)) == 1

    assert digest == report("train", "sold.yaml", *sets(epochs=epochs))["digest"]
    assert report("inspect", run.id, "--state", "kept")["incidents"]
    wait_for(lambda: not workers_of(cluster))
    assert not cluster.credentials.exists()
    with pytest.raises(lockstep.LockstepError, match="has ended with its `with` block"):
        run.result()

    too_many = lockstep.on_spark(spark, workers=5, timeout=0)
    with pytest.raises(lockstep.UnavailableError, match="of 5 workers have attached"), too_many:
        pass
    misled = lockstep.on_spark(spark, workers=1, data_roots="absent")
    with pytest.raises(lockstep.LockstepError, match="there is no folder"), misled:
        pass
    assert spark.sparkContext.parallelize(range(4), 4).sum() == 6
