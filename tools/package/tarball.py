"""Packs the relocatable folder as a tarball that can be unpacked in /usr/local."""

import tarfile
from pathlib import Path


def owned_by_root(member: tarfile.TarInfo) -> tarfile.TarInfo:
    """Unpacked by root, the files would otherwise belong to whoever has the packager's id."""
    member.uid = member.gid = 0
    member.uname = member.gname = "root"
    member.mode &= 0o755
    return member


def make_tarball(folder: Path, level: int) -> Path:
    path = folder.with_name(f"{folder.name}.tar.gz")
    with tarfile.open(path, "w:gz", compresslevel=level) as archive:
        archive.add(folder, folder.name, filter=owned_by_root)
    return path
