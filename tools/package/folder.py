"""The relocatable folder: what `cmake --install` gives, and the libraries."""

import platform
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from package.build import ROOT, Build, output_of
from package.elf import forget_environment, libraries_of
from package.licenses import copy_licenses

# A folder of their own keeps them from other programs when the tarball is unpacked in /usr/local.
LIBRARIES = "lib/lockstep"
LIBRARY = "lib/liblockstep.so.1"
LICENSES = "share/doc/lockstep/licenses"
CA_BUNDLE = "share/lockstep/ca-certificates.crt"


def programs(folder: Path) -> list[Path]:
    return sorted((folder / "bin").iterdir())


def binaries(folder: Path) -> list[Path]:
    return [*programs(folder), folder / LIBRARY, *sorted((folder / LIBRARIES).iterdir())]


def make_folder(build: Build, output: Path, more_programs: Sequence[Path] = ()) -> Path:
    folder = output / f"lockstep-{build.version}-linux-{platform.machine()}"
    if folder.exists():
        shutil.rmtree(folder)
    output_of(build.cmake, "--install", build.folder, "--prefix", folder)
    for program in more_programs:
        shutil.copy(program, folder / "bin")

    own = [*programs(folder), folder / LIBRARY]
    libraries = libraries_of(own, inside=build.environment)
    # These keep their symbols, for the stack trace of a crash.
    output_of(build.strip, "--strip-debug", *own)
    # It leaves one file for each name and no links, which a wheel cannot hold.
    script = ROOT / "tools" / "private_libraries.sh"
    subprocess.run([script, build.environment, folder / LIBRARIES, *own], check=True)
    for note in (folder / LIBRARIES).glob(".*"):
        note.unlink()
    for file in binaries(folder):
        forget_environment(file, build.environment)
    # Fails if anything would still be loaded from elsewhere.
    libraries_of(own, inside=folder)

    ca_bundle = build.environment / "ssl" / "cacert.pem"
    shutil.copyfile(ca_bundle, folder / CA_BUNDLE)
    copy_licenses(build.environment, [*libraries.values(), ca_bundle], folder / LICENSES)
    return folder
