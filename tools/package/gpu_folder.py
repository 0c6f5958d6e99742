"""Makes the folder of `./dev gpu`: one archive of programs and tests, and gpu_run.py as `run`."""

import argparse
import lzma
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from package.build import ROOT, Build, PackagingError
from package.folder import make_folder
from package.gpu_run import ARCHIVE
from package.tarball import owned_by_root

# What tests/gpu and the benchmark read. They keep their places, which the tests rely on.
TEST_FILES = [
    "tests/bench/gpu_compare.py",
    "tests/cluster/bits/golden_digests.json",
    "tests/conftest.py",
    "tests/gpu",
    "tests/samples",
    "tests/support",
]
# The first makes machine code pack better. A higher preset takes several times as long.
XZ_FILTERS = [{"id": lzma.FILTER_X86}, {"id": lzma.FILTER_LZMA2, "preset": 3}]


def if_needed(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
    return None if member.name.endswith(("__pycache__", ".cc")) else owned_by_root(member)


def make_gpu_folder(build: Build, folder: Path) -> None:
    if folder.exists():
        shutil.rmtree(folder)
    folder.mkdir(parents=True)
    with tempfile.TemporaryDirectory(dir=build.folder) as scratch:
        programs = make_folder(build, Path(scratch).resolve(), [build.folder / "tests/gpu_check"])
        with (
            lzma.open(folder / ARCHIVE, "w", filters=XZ_FILTERS) as packed,
            tarfile.open(fileobj=packed, mode="w") as archive,
        ):
            archive.add(programs, "lockstep", filter=owned_by_root)
            for name in TEST_FILES:
                archive.add(ROOT / name, name, filter=if_needed)
    shutil.copy(Path(__file__).with_name("gpu_run.py"), folder / "run")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a finished build with CUDA")
    parser.add_argument("folder", type=Path, help="the folder to make, or to replace")
    options = parser.parse_args()
    make_gpu_folder(Build.read(options.build), options.folder)
    size = sum(file.stat().st_size for file in options.folder.iterdir())
    print(f"Copy {options.folder} ({size / 1e6:.0f} MB) to the GPU's machine, and start its ./run.")


if __name__ == "__main__":
    try:
        main()
    except (PackagingError, subprocess.CalledProcessError) as error:
        sys.exit(f"error: {error}")
