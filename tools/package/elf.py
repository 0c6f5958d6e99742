"""Makes programs and shared libraries relocatable.

Nothing here parses ELF: ldd finds the libraries, and readelf lists the symbol versions.
"""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from package.build import Build, PackagingError, output_of

GLIBC = re.compile(r"lib(c|m|mvec|dl|rt|pthread|resolv|util|anl)\.so\.\d")
SYSTEM_CA_BUNDLE = "/etc/ssl/certs/ca-certificates.crt"


def libraries_of(programs: Sequence[Path], inside: Path) -> dict[str, Path]:
    """The libraries other than glibc that the programs load, by soname.

    Raises PackagingError if one is missing or lies outside `inside`.
    """
    listing = output_of(shutil.which("ldd") or "ldd", *programs)
    found = {}
    for name, place in re.findall(r"^\t(\S+) => (.*?)(?: \(0x\w+\))?$", listing, re.MULTILINE):
        if GLIBC.fullmatch(name):
            continue
        found[name] = Path(place).resolve()
        if not found[name].is_relative_to(inside.resolve()):
            raise PackagingError(f"{name} should come from {inside}, and the loader says: {place}")
    return found


def forget_environment(file: Path, environment: Path) -> None:
    """Rewrites the paths that conda wrote into a library when it installed it.

    OpenSSL and Kerberos would load settings and plug-ins from there, and on another machine that
    folder could be anyone's.
    """

    def rewrite(match: re.Match[bytes]) -> bytes:
        text = match[0].replace(prefix + b"/ssl/cacert.pem", SYSTEM_CA_BUNDLE.encode())
        text = text.replace(prefix, b"/nonexistent")
        if len(text) > len(match[0]):
            raise PackagingError(f"the path {environment} is too short to be replaced in {file}")
        return text.ljust(len(match[0]), b"\0")

    prefix = bytes(environment)
    contents, count = re.subn(re.escape(prefix) + rb"[^\0]*", rewrite, file.read_bytes())
    if count:
        file.write_bytes(contents)


def needed_glibc(build: Build, files: Sequence[Path]) -> tuple[int, int]:
    """The oldest version of glibc that has every symbol that the files use."""
    versions = output_of(build.readelf, "--version-info", "--wide", *files)
    # Packed relocations have a marker in place of a version.
    versions = versions.replace("GLIBC_ABI_DT_RELR", "GLIBC_2.36")
    return max((int(a), int(b)) for a, b in re.findall(r"Name: GLIBC_(\d+)\.(\d+)", versions))
