"""The command line of `./dev package`."""

import argparse
import os
import subprocess
import sys
from pathlib import Path

from package.build import ROOT, Build, PackagingError
from package.elf import needed_glibc
from package.folder import binaries, make_folder
from package.tarball import make_tarball
from package.wheel import make_wheel


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="./dev package",
        description="Makes a relocatable folder, a tarball and a wheel, and prints their paths. "
        "Relative paths start at the checkout.",
    )
    parser.add_argument("--build", type=Path, metavar="DIR", help="take this build as it is")
    parser.add_argument(
        "--output", type=Path, metavar="DIR", default="build/package", help="default: %(default)s"
    )
    parser.add_argument("--fast", action="store_true", help="compress less")
    options = parser.parse_args()
    if options.build is None:
        subprocess.run([ROOT / "dev", "build"], check=True)
    build = Build.read(options.build or ROOT / "build")
    level = 1 if options.fast else 6

    # Whoever packages, everyone must be able to run the result.
    os.umask(0o022)
    folder = make_folder(build, options.output.resolve())
    glibc = needed_glibc(build, binaries(folder))
    print(folder, flush=True)
    print(make_tarball(folder, level), flush=True)
    print(make_wheel(folder, build.version, glibc, level), flush=True)
    print(f"The programs need glibc {glibc[0]}.{glibc[1]} or later.", file=sys.stderr)


if __name__ == "__main__":
    try:
        main()
    except (PackagingError, subprocess.CalledProcessError) as error:
        sys.exit(f"error: {error}")
