"""Turns the Python client's wheel into one for Linux that holds the programs too."""

import base64
import hashlib
import platform
import stat
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path

from package.build import ROOT, PackagingError
from package.folder import CA_BUNDLE, LICENSES, binaries

ENTRY_POINTS = """\
[console_scripts]
lockstep = _lockstep_launcher:client
lockstep-coordinator = _lockstep_launcher:coordinator
lockstep-worker = _lockstep_launcher:worker
"""
PROGRAMS = "lockstep/_programs"


def client_wheel(scratch: Path, version: str) -> Path:
    pip = [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", f"--wheel-dir={scratch}"]
    subprocess.run([*pip, str(ROOT / "client" / "python")], stdout=sys.stderr, check=True)
    (wheel,) = scratch.glob("*.whl")
    if wheel.name.split("-")[1] != version:
        raise PackagingError(f"the programs are version {version}, but the client is {wheel.name}")
    return wheel


def contents(client: Path, folder: Path, info: str, tag: str) -> Iterator[tuple[str, bytes]]:
    """Every file but RECORD, with the metadata last as the format asks."""
    yield "_lockstep_launcher.py", Path(__file__).with_name("launcher.py").read_bytes()
    for file in [*binaries(folder), folder / CA_BUNDLE]:
        yield f"{PROGRAMS}/{file.relative_to(folder)}", file.read_bytes()
    with zipfile.ZipFile(client) as archive:
        for name in archive.namelist():
            if name not in (f"{info}/RECORD", f"{info}/WHEEL"):
                yield name, archive.read(name)
    for file in sorted((folder / LICENSES).rglob("*")):
        if file.is_file():
            yield f"{info}/licenses/{file.relative_to(folder / LICENSES)}", file.read_bytes()
    yield f"{info}/entry_points.txt", ENTRY_POINTS.encode()
    description = f"Wheel-Version: 1.0\nGenerator: lockstep\nRoot-Is-Purelib: false\nTag: {tag}\n"
    yield f"{info}/WHEEL", description.encode()


def add(archive: zipfile.ZipFile, name: str, data: bytes) -> str:
    """Returns the file's line in RECORD."""
    member = zipfile.ZipInfo(name)
    mode = 0o755 if name.startswith(f"{PROGRAMS}/bin/") else 0o644
    member.external_attr = (stat.S_IFREG | mode) << 16
    archive.writestr(member, data, zipfile.ZIP_DEFLATED, archive.compresslevel)
    digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
    return f"{name},sha256={digest},{len(data)}\n"


def make_wheel(folder: Path, version: str, glibc: tuple[int, int], level: int) -> Path:
    tag = f"py3-none-manylinux_{glibc[0]}_{glibc[1]}_{platform.machine()}"
    with tempfile.TemporaryDirectory() as scratch:
        client = client_wheel(Path(scratch), version)
        release = client.name.removesuffix("-py3-none-any.whl")
        info = f"{release}.dist-info"
        path = folder.with_name(f"{release}-{tag}.whl")
        with zipfile.ZipFile(path, "w", compresslevel=level) as archive:
            record = [add(archive, *file) for file in contents(client, folder, info, tag)]
            add(archive, f"{info}/RECORD", "".join([*record, f"{info}/RECORD,,\n"]).encode())
    return path
