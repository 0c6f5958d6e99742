"""Copies and removes files through Hadoop, and so at any path that Spark itself can use."""

from pathlib import Path
from typing import Any

from lockstep._errors import UnsupportedError


def has_hadoop(session: Any) -> bool:
    """False under Spark Connect, whose JVM is on another machine."""
    return hasattr(session, "_jsparkSession")


def _path(session: Any, text: str) -> Any:
    return session._jvm.org.apache.hadoop.fs.Path(text)


def _file_system(session: Any, text: str) -> Any:
    if not has_hadoop(session):
        raise UnsupportedError(
            f"{text}: Spark Connect gives no access to Spark's files; use lockstep.Model.save and "
            "lockstep.load"
        )
    settings = session._jsparkSession.sessionState().newHadoopConf()
    return _path(session, text).getFileSystem(settings)


def put_file(session: Any, source: Path, target: str) -> None:
    _file_system(session, target).copyFromLocalFile(
        _path(session, f"file://{source}"), _path(session, target)
    )


def get_file(session: Any, source: str, target: Path) -> None:
    _file_system(session, source).copyToLocalFile(
        False, _path(session, source), _path(session, f"file://{target}"), True
    )


def remove_folder(session: Any, folder: str) -> None:
    _file_system(session, folder).delete(_path(session, folder), True)
