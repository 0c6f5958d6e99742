"""Workers inside the executors of a real Spark, all on loopback."""

import os
import signal

import pytest
from harness import report, sales, sets, wait_for
from platforms import (
    CAN_STAND_IN,
    ancestors,
    command_line,
    noting_worker,
    port_range,
    ports_of,
    spark_session,
    workers_of,
)

import lockstep


@pytest.fixture
def devices(folder):
    """The file that notes each worker's --device. A build without CUDA turns to the CPU itself."""
    (folder / "bin").mkdir()
    return noting_worker(folder / "bin", hides_gpu=os.environ.get("LOCKSTEP_CUDA") == "1")


@pytest.fixture
def spark(folder, devices):
    """Two executors, each with two cores and two GPUs. One GPU goes by its UUID."""
    script = folder / "gpus.sh"
    script.write_text("""#!/bin/sh\necho '{"name": "gpu", "addresses": ["3", "GPU-5e1f"]}'\n""")
    script.chmod(0o755)
    settings = {
        "spark.worker.resource.gpu.discoveryScript": str(script),
        "spark.worker.resource.gpu.amount": "2",
        "spark.executor.resource.gpu.amount": "2",
        "spark.task.resource.gpu.amount": "1",
        "spark.executorEnv.PATH": f"{devices.parent}{os.pathsep}{os.environ['PATH']}",
    }
    with spark_session("local-cluster[2,2,1024]", folder, settings) as session:
        yield session


def kill_an_executor(cluster):
    above = list(ancestors(workers_of(cluster)[0]))
    assert os.getpid() in above
    executor = next(
        pid for pid in above if any("ExecutorBackend" in word for word in command_line(pid))
    )
    os.kill(executor, signal.SIGKILL)


def test_a_lost_executor_is_only_lost_workers(spark, devices, capsys):
    frame = spark.createDataFrame(
        sales(1001), "size double, age long, shop string, price double, sold string"
    )
    with (
        port_range(free=5) as ports,
        lockstep.on_spark(spark, workers=4, state="kept", ports=ports) as cluster,
    ):
        assert ports_of(cluster) == list(ports[1:])
        on_each = ["--device=cuda:3", "--device=cuda:0 GPU-5e1f"]
        if CAN_STAND_IN:
            assert sorted(devices.read_text().splitlines()) == sorted(on_each * 2)
        assert "but they compute on the CPU" in capsys.readouterr().err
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
        # The run goes on without them, and the workers that replace them find the ports free.
        reached = run.steps
        wait_for(lambda: run.steps > reached)
        run.pause()
        epochs = len(run.history) + 3
        digest = run.resume(epochs=epochs).result().digest
        wait_for(lambda: len(cluster.workers()) == 4)
        assert ports_of(cluster) == list(ports[1:])
        with pytest.raises(lockstep.UnavailableError):
            lockstep.runs(coordinator=cluster.address)
        assert len(lockstep.runs(coordinator=cluster.address, credentials=cluster.credentials)) == 1

    assert digest == report("train", "sold.yaml", *sets(epochs=epochs))["digest"]
    assert report("inspect", run.id, "--state", "kept")["incidents"]
    wait_for(lambda: not workers_of(cluster))
    assert not cluster.credentials.exists()
    with pytest.raises(lockstep.LockstepError, match="has ended with its `with` block"):
        run.result()

    devices.write_text("")
    with lockstep.on_spark(spark, workers=1, use_gpu=False):
        assert devices.read_text() == ""
    too_many = lockstep.on_spark(spark, workers=5, timeout=0)
    with pytest.raises(lockstep.UnavailableError, match="of 5 workers have attached"), too_many:
        pass
    misled = lockstep.on_spark(spark, workers=1, data_roots="absent")
    with pytest.raises(lockstep.LockstepError, match="there is no folder"), misled:
        pass
    assert spark.sparkContext.parallelize(range(4), 4).sum() == 6
