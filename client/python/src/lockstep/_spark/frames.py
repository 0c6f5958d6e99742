"""Has Spark write a DataFrame as Parquet, so that its rows never pass through this process."""

import contextlib
import os
import re
import shutil
import threading
import time
import uuid
import weakref
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from lockstep._data.tables import comes_from
from lockstep._errors import BadInputError
from lockstep._spark.cluster import with_free_slots
from lockstep._spark.files import has_hadoop, remove_folder
from lockstep._system.paths import STORE_SCHEMES, StrPath, absolute, is_url

_TIMESTAMP_TYPE = "spark.sql.parquet.outputTimestampType"
# That setting applies to the whole Spark session, so only one thread at a time may change it.
_writing = threading.Lock()
# The folders that this process has begun to write. Spark's own check would let two threads in.
_claimed: dict[str, object] = {}


def is_spark(data: object) -> bool:
    return comes_from(data, "pyspark")


def plain(frame: Any) -> Any:
    """Unwraps a pandas-on-Spark frame."""
    return frame.to_spark() if type(frame).__module__.startswith("pyspark.pandas") else frame


def fields_of(struct: Any) -> Iterator[tuple[tuple[str, ...], Any]]:
    """The path and the type of each field of a schema, and of each field of its structs."""
    for field in struct.fields:
        yield (field.name,), field.dataType
        if hasattr(field.dataType, "fields"):
            for path, kind in fields_of(field.dataType):
                yield (field.name, *path), kind


def quoted(path: Sequence[str]) -> str:
    return ".".join("`" + name.replace("`", "``") + "`" for name in path)


def column_types(frame: Any) -> dict[str, str]:
    """Each column's type as Spark names it, such as `string`. A struct's fields are columns."""
    return {".".join(path): kind.simpleString() for path, kind in fields_of(plain(frame).schema)}


def time_zone_of(frame: Any) -> str | None:
    """The zone in which Spark shows the frame's timestamps, or None if it has none."""
    if "timestamp" not in column_types(frame).values():
        return None
    session = plain(frame).sparkSession
    zone = str(session.conf.get("spark.sql.session.timeZone"))
    # Java has its own names, such as PST and Z, and its GMT+1 is not POSIX's.
    if re.fullmatch(r"[A-Z]{3}", zone) and has_hadoop(session):
        zone = session._jvm.java.time.ZoneId.SHORT_IDS.get(zone) or zone
    if offset := re.fullmatch(r"(?:UTC?|GMT)?([+-])(\d\d?)(?::?(\d\d?)(?::?00)?)?", zone):
        return f"{offset[1]}{int(offset[2]):02}:{int(offset[3] or 0):02}"
    return "UTC" if zone in ("Z", "UT") else zone


def with_local_times(frame: Any, names: Collection[str]) -> Any:
    """Drops the zone from the timestamp columns among `names`, as `toPandas` does."""
    frame = plain(frame)
    for path, kind in fields_of(frame.schema):
        if kind.simpleString() == "timestamp" and ".".join(path) in names:
            local = frame[quoted(path)].cast("timestamp_ntz")
            if len(path) > 1:
                local = frame[quoted(path[:1])].withField(quoted(path[1:]), local)
            frame = frame.withColumn(path[0], local)
    return frame


def readable_path(folder: StrPath, place: str) -> str:
    """A folder that Spark writes, as lockstep reads it. `place` names the argument."""
    path = _as_read(absolute(folder))
    if is_url(path) and not path.startswith(STORE_SCHEMES):
        raise BadInputError(
            f"{place}: lockstep reads local paths and {', '.join(STORE_SCHEMES)}, not "
            f"{os.fspath(folder)}; give the path where that folder is mounted"
        )
    return path.rstrip("/")


def _as_read(target: str) -> str:
    return re.sub(r"^s3[an]://", "s3://", re.sub(r"^file:/+", "/", target))


def unique_name(stem: str) -> str:
    return f"{stem}-{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{uuid.uuid4().hex[:8]}"


def write_spark(frame: Any, folder: StrPath | None, use: str) -> str:
    """Writes a new subfolder, and returns its path as lockstep reads it.

    The data of a run, whose `use` is train or validation, stays. It goes to the subfolder of that
    name or, if there is one already, to one with a unique ending. Any other data is removed once
    the caller drops the object that this returns.
    """
    if folder is None:
        raise BadInputError(
            "a Spark DataFrame is written as Parquet first; name a folder for it with "
            "spark_folder=, which Spark can write and the workers can read"
        )
    readable_path(folder, "spark_folder")
    frame, parent = plain(frame), absolute(folder).rstrip("/")
    first, other = f"{parent}/{use}", f"{parent}/{unique_name(use)}"
    is_kept, claim = use in ("train", "validation"), object()
    with with_free_slots(), _marking_instants(frame):
        if is_kept and _claimed.setdefault(first, claim) is claim:
            try:
                if _write_new(frame, first):
                    return _as_read(first)
            finally:
                del _claimed[first]
        path = _as_read(other) if is_kept else _TemporaryPath.of(frame.sparkSession, other)
        if not _write_new(frame, other):
            raise BadInputError(f"spark_folder: {other} exists, and is never overwritten")
        return path


def remove_written(session: Any, path: str) -> None:
    """Removes a folder that `write_spark` has filled, as far as it can."""
    if not is_url(local := _as_read(path)):
        shutil.rmtree(local, ignore_errors=True)
    elif has_hadoop(session):
        # The result is there already, and a folder that stays behind is no reason to lose it.
        with contextlib.suppress(Exception):
            remove_folder(session, _spark_url(session, path))


class _TemporaryPath(str):
    """The path of a folder that lasts as long as this object."""

    @classmethod
    def of(cls, session: Any, path: str) -> "_TemporaryPath":
        def remove(owner: int) -> None:
            if os.getpid() != owner:
                return
            if not is_url(_as_read(path)) or not threading.main_thread().is_alive():
                return remove_written(session, path)
            # The garbage collector may have interrupted this thread's own call to the JVM.
            threading.Thread(target=remove_written, args=(session, path)).start()

        temporary = cls(_as_read(path))
        weakref.finalize(temporary, remove, os.getpid())
        return temporary


def _write_new(frame: Any, path: str) -> bool:
    """Returns False if the folder exists."""
    try:
        frame.write.mode("errorifexists").parquet(_spark_url(frame.sparkSession, path))
    except Exception as error:
        if _is_path_conflict(error):
            return False
        # Java's ClassNotFoundException names the class only in its message.
        if "S3AFileSystem not found" in str(error):
            raise BadInputError(
                f"spark_folder: this Spark cannot write to {_as_read(path)}; start it with the "
                "package org.apache.hadoop:hadoop-aws under spark.jars.packages, or name a shared "
                "folder"
            ) from None
        raise
    return True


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
    if has_hadoop(session) and session._jsc.hadoopConfiguration().get("fs.s3.impl"):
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
