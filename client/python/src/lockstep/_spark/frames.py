"""Has Spark write a DataFrame as Parquet, so that its rows never pass through this process."""

import contextlib
import os
import re
import threading
from collections.abc import Collection, Iterator
from typing import Any

from lockstep._data.tables import comes_from
from lockstep._errors import BadInputError
from lockstep._spark.cluster import with_free_slots
from lockstep._system.paths import StrPath, absolute, is_url

_TIMESTAMP_TYPE = "spark.sql.parquet.outputTimestampType"
# That setting applies to the whole Spark session, so only one thread at a time may change it.
_writing = threading.Lock()


def is_spark(data: object) -> bool:
    return comes_from(data, "pyspark")


def _plain(frame: Any) -> Any:
    """Unwraps a pandas-on-Spark frame."""
    return frame.to_spark() if type(frame).__module__.startswith("pyspark.pandas") else frame


def column_types(frame: Any) -> dict[str, str]:
    """Each column's type as Spark names it, such as `string` or `timestamp`."""
    return dict(_plain(frame).dtypes)


def time_zone_of(frame: Any) -> str | None:
    """The zone in which Spark shows the frame's timestamps, or None if it has none."""
    if "timestamp" not in column_types(frame).values():
        return None
    session = _plain(frame).sparkSession
    zone = str(session.conf.get("spark.sql.session.timeZone"))
    # Java has its own names, such as PST and Z, and its GMT+1 is not POSIX's.
    if re.fullmatch(r"[A-Z]{3}", zone) and hasattr(session, "_jsparkSession"):
        zone = session._jvm.java.time.ZoneId.SHORT_IDS.get(zone) or zone
    if offset := re.fullmatch(r"(?:UTC?|GMT)?([+-])(\d\d?)(?::?(\d\d?)(?::?00)?)?", zone):
        return f"{offset[1]}{int(offset[2]):02}:{int(offset[3] or 0):02}"
    return "UTC" if zone in ("Z", "UT") else zone


def with_local_times(frame: Any, names: Collection[str]) -> Any:
    """Drops the zone from the timestamp columns among `names`, as `toPandas` does."""
    frame = _plain(frame)
    for name, kind in frame.dtypes:
        if kind == "timestamp" and name in names:
            quoted = "`" + name.replace("`", "``") + "`"
            frame = frame.withColumn(name, frame[quoted].cast("timestamp_ntz"))
    return frame


def write_spark(frame: Any, folder: StrPath | None, name: str) -> str:
    """Writes the new subfolder `name`, and returns its path as lockstep reads it."""
    if folder is None:
        raise BadInputError(
            "a Spark DataFrame is written as Parquet first; name a new folder for it with "
            "spark_folder=, which Spark can write and the workers can read"
        )
    target = f"{absolute(folder).rstrip('/')}/{name}"
    path = re.sub(r"^s3[an]://", "s3://", re.sub(r"^file:/+", "/", target))
    if is_url(path) and not path.startswith("s3://"):
        raise BadInputError(
            f"spark_folder: lockstep reads local paths and S3, not {os.fspath(folder)}; give the "
            "path where that folder is mounted"
        )
    frame = _plain(frame)
    try:
        with with_free_slots(), _marking_instants(frame):
            frame.write.mode("errorifexists").parquet(_spark_url(frame.sparkSession, target))
    except Exception as error:
        if _is_path_conflict(error):
            raise BadInputError(
                f"spark_folder: {path} exists, and is never overwritten; name a new folder, or "
                "give that path in place of the DataFrame to use what it holds"
            ) from None
        # Java's ClassNotFoundException names the class only in its message.
        if "S3AFileSystem not found" in str(error):
            raise BadInputError(
                f"spark_folder: this Spark cannot write to {path}; start it with the package "
                "org.apache.hadoop:hadoop-aws under spark.jars.packages, or name a shared folder"
            ) from None
        raise
    return path


def _is_path_conflict(error: Exception) -> bool:
    if not comes_from(error, "pyspark"):
        return False
    # Spark 4 calls it a condition, and 3.4 an error class. Older ones have only the message.
    getter = getattr(error, "getCondition", None) or getattr(error, "getErrorClass", None)
    if getter and (condition := getter()):
        return bool(condition == "PATH_ALREADY_EXISTS")
    return "already exists" in str(error)


def _spark_url(session: Any, target: str) -> str:
    if not is_url(target):
        # Without a scheme, Spark would write to its default file system, which may be HDFS.
        return f"file://{target}"
    # Hadoop's name for S3 is s3a, but EMR and others bring a file system of their own for s3.
    if hasattr(session, "_jsparkSession") and session._jsc.hadoopConfiguration().get("fs.s3.impl"):
        return target
    return re.sub(r"^s3://", "s3a://", target)


@contextlib.contextmanager
def _marking_instants(frame: Any) -> Iterator[None]:
    """Has Spark mark timestamps as UTC. Its default type, INT96, leaves readers to guess."""
    if "timestamp" not in column_types(frame).values():
        yield
        return
    settings = frame.sparkSession.conf
    with _writing:
        before = settings.get(_TIMESTAMP_TYPE)
        settings.set(_TIMESTAMP_TYPE, "TIMESTAMP_MICROS")
        try:
            yield
        finally:
            settings.set(_TIMESTAMP_TYPE, before)
