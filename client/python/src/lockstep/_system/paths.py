"""Makes users' paths absolute for the programs, and replaces users' files atomically."""

import contextlib
import errno
import os
import re
import shutil
import stat
import tempfile
from collections.abc import Iterator
from pathlib import Path

from lockstep._errors import BadInputError

StrPath = str | os.PathLike[str]
# How the URLs start that lockstep reads.
STORE_SCHEMES = ("s3://", "gs://", "abfs://", "abfss://", "hdfs://")


def is_url(path: StrPath) -> bool:
    return re.match(r"[A-Za-z0-9]{2,}:/", os.fspath(path)) is not None


def absolute(path: StrPath) -> str:
    """The result does not depend on a job file's folder, and cannot be taken for an option."""
    text = os.fspath(path)
    return text if is_url(text) else os.path.join(os.getcwd(), os.path.expanduser(text))


def absolute_pattern(path: StrPath) -> str:
    """Like `absolute`, for a glob. It escapes wildcards in the working directory's name."""
    text, whole = os.path.expanduser(path), absolute(path)
    if not re.search(r"[*?\[]", text) or os.path.exists(whole):
        return whole
    return re.sub(r"[*?\[]", r"[\g<0>]", whole.removesuffix(text)) + text


def local(path: StrPath) -> Path:
    if is_url(path):
        raise BadInputError(f"{os.fspath(path)}: is no local path; use one, and copy the file")
    return Path(absolute(path))


@contextlib.contextmanager
def private_folder(prefix: str, parent: Path | None = None) -> Iterator[Path]:
    """A temporary folder. Unlike `TemporaryDirectory`, it outlives a forked child's exit."""
    folder, owner = tempfile.mkdtemp(prefix=prefix, dir=parent), os.getpid()
    try:
        yield Path(folder)
    finally:
        if os.getpid() == owner:
            shutil.rmtree(folder, ignore_errors=True)


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a file to write, which then takes the place of `path` whole, or not at all.

    It has the owner, mode and access list of the file that it replaces. A link is written through.
    """
    # The temporary file has the same name, because Keras chooses a format by the ending.
    name, path = path.name, path.resolve()
    with private_folder(".lockstep-", path.parent) as folder:
        partial = folder / name
        yield partial
        with partial.open("rb") as file:
            with contextlib.suppress(FileNotFoundError):
                _copy_access(path, file.fileno())
            os.fsync(file.fileno())
        partial.replace(path)


def _copy_access_list(path: Path, descriptor: int) -> bool:
    """Gives the open file the access list of `path`, and returns whether that worked.

    If `path` has none, this removes any that the new file inherited from its folder.
    """
    name = "system.posix_acl_access"
    try:
        if name in os.listxattr(path):
            os.setxattr(descriptor, name, os.getxattr(path, name))
        else:
            os.removexattr(descriptor, name)
    except OSError as error:
        return error.errno in (errno.ENODATA, errno.ENOTSUP)
    return True


def _copy_access(path: Path, descriptor: int) -> None:
    old = path.stat()
    mode = old.st_mode & 0o777
    with contextlib.suppress(OSError):
        os.fchown(descriptor, old.st_uid if os.geteuid() == 0 else -1, old.st_gid)
    # The group's rights must not pass to another group. And under an access list those bits are
    # the list's mask, which must not become the group's rights if the list is lost.
    if os.fstat(descriptor).st_gid != old.st_gid or not _copy_access_list(path, descriptor):
        mode &= ~stat.S_IRWXG
    # Some mounts have one mode for all files, and refuse any change.
    if stat.S_IMODE(os.fstat(descriptor).st_mode) != mode:
        os.fchmod(descriptor, mode)
