"""Starts real Spark and Ray on loopback, and looks at the processes that lockstep runs in them."""

import contextlib
import copy
import os
import pickle
import socket
import sys
import tempfile
from pathlib import Path

import pytest
from harness import BIN

SPARK_SETTINGS = {
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.host": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.sql.shuffle.partitions": "2",
}


def spark_environment(patch):
    patch.setenv("JAVA_HOME", f"{sys.prefix}/lib/jvm")
    patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
    patch.setenv("PYSPARK_PYTHON", sys.executable)
    patch.setenv("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")


@contextlib.contextmanager
def spark_session(master, folder, settings=None):
    """Spark's processes keep their working directory, so `folder` must outlast the session."""
    import pyspark.sql

    with pytest.MonkeyPatch.context() as patch:
        spark_environment(patch)
        patch.chdir(folder)
        own = {"spark.sql.warehouse.dir": str(folder)} | SPARK_SETTINGS | (settings or {})
        session = pyspark.sql.SparkSession.builder.master(master).config(map=own).getOrCreate()
    try:
        yield session
    finally:
        # The JVM outlives the session, and would give the next one the same settings.
        for key in settings or ():
            session._jvm.System.clearProperty(key)
        session.stop()


@contextlib.contextmanager
def ray_session(**resources):
    """A Ray of one node that reaches nothing but loopback."""
    # Ray's sockets are in this folder, and the path of a socket must be short.
    with (
        tempfile.TemporaryDirectory(prefix="ray-", dir="/tmp", ignore_cleanup_errors=True) as home,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        # Despite its name, this keeps Ray on loopback on Linux too. Ray reads it on import.
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
        patch.setenv("RAY_DATA_DISABLE_PROGRESS_BARS", "1")
        # Even with usage stats off, Ray asks the clouds' metadata servers which cloud it is in,
        # unless it finds this file in the home folder.
        Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        patch.setenv("HOME", home)
        import ray

        assert not ray._private.ray_constants.ENABLE_RAY_CLUSTER, "Ray was imported too early"
        with contextlib.chdir(home):
            ray.init(
                address="local",
                include_dashboard=False,
                object_store_memory=128 << 20,
                _temp_dir=home,
                **resources,
            )
        try:
            assert ray.util.get_node_ip_address() == "127.0.0.1"
            yield ray
        finally:
            ray.shutdown()


# A wheel runs its own programs, whatever PATH has.
CAN_STAND_IN = "_programs" not in BIN.parts


def noting_worker(folder, hides_gpu):
    """Puts a lockstep-worker in `folder` that notes its --device, and runs the real one.

    Returns the file of the notes. Each line is the flag and then $CUDA_VISIBLE_DEVICES.
    """
    notes, program = folder / "devices.txt", folder / "lockstep-worker"
    notes.touch()
    program.write_text(
        f"""#!/bin/sh
for word; do
  shift
  case $word in
    --device=*) echo "$word" $CUDA_VISIBLE_DEVICES >> '{notes}'; {"continue" * hides_gpu} ;;
  esac
  set -- "$@" "$word"
done
exec '{BIN / program.name}' "$@"
"""
    )
    program.chmod(0o755)
    return notes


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
    """The ids of the cluster's worker processes."""
    pids = [int(path.name) for path in Path("/proc").glob("[0-9]*")]
    return [
        pid
        for pid in pids
        if f"--coordinator={cluster.address}" in command_line(pid)
        and "--threads=1" in command_line(pid)
    ]


def ports_of(cluster):
    """The ports on which its coordinator and its workers listen."""
    words = [word for pid in workers_of(cluster) for word in command_line(pid)]
    addresses = [cluster.address, *(word for word in words if word.startswith("--listen="))]
    return sorted(int(address.rpartition(":")[2]) for address in addresses)


@contextlib.contextmanager
def port_range(free):
    """A range whose first port is in use, and whose `free` others are not."""
    # Below the ports that the kernel hands out, and apart from those of other test processes.
    for first in range(10_000 + os.getpid() % 1000 * 20, 32_000, 20):
        with contextlib.ExitStack() as stack:
            ports = range(first, first + 1 + free)
            try:
                held = [stack.enter_context(socket.create_server(("127.0.0.1", p))) for p in ports]
            except OSError:
                continue
            for listener in held[1:]:
                listener.close()
            yield ports
            return


def noting_loads(model, notes):
    """The same model. Each process that unpickles it adds its id to the file `notes`."""
    code = (
        "print(__import__('os').getpid(), file=open(notes, 'a'), flush=True)"
        " or __import__('pickle').loads(plain)"
    )
    values = {"notes": str(Path(notes).resolve()), "plain": pickle.dumps(model)}

    class Noting(type(model)):
        def __reduce_ex__(self, protocol):
            return eval, (code, values)

    noting = copy.copy(model)
    noting.__class__ = Noting
    return noting


def shop_days(days=12):
    """Three time series, out of order. The name of one is spelled in two ways."""
    rows = [
        {"shop": shop, "day": day, "sales": float((day * 7 + len(shop) * 3) % 11)}
        for day in range(days)
        for shop in ("OSLO." if day % 3 == 0 else "Oslo", "Bergen", "Bodø")
    ]
    return rows[1::2] + rows[::2]


SERIES_JOB = {
    "data": {"label": "sales", "window": {"length": 3, "group_by": "shop", "order_by": "day"}},
    "model": ["flatten", {"dense": {"units": 1}}],
    "loss": "mse",
}
