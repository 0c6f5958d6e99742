"""Spark DataFrames, which reach the workers as Parquet and never pass through this process."""

import os
import re
from typing import Any

from lockstep._errors import BadInputError
from lockstep._paths import StrPath, absolute, is_url
from lockstep._tables import comes_from


def is_spark(data: object) -> bool:
    return comes_from(data, "pyspark")


def write_spark(frame: Any, folder: StrPath | None, name: str) -> str:
    """Writes the new subfolder `name`, and returns its path as lockstep reads it."""
    from pyspark.errors import AnalysisException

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
    # Without a scheme, Spark would write to its default file system, which may be HDFS.
    target = target if is_url(target) else f"file://{target}"
    frame = frame.to_spark() if type(frame).__module__.startswith("pyspark.pandas") else frame
    try:
        frame.write.mode("errorifexists").parquet(target)
    except AnalysisException as error:
        if "already exists" not in str(error):
            raise
        raise BadInputError(
            f"spark_folder: {path} exists, and is never overwritten; name a new folder, or give "
            "that path in place of the DataFrame to use what it holds"
        ) from None
    return path
