"""Runs clang-tidy on every unit that a build compiles, skipping those that passed before.

A unit is usually a whole folder, whose files then share one parse of the libraries' headers.
It counts as having passed if it, the project's files that it includes, its flags, the checks and
clang-tidy are all unchanged. Library headers are covered by the flags, which name the environment.
"""

import argparse
import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# This check sees only the file that clang-tidy was given, so it runs again on each that has one.
USING_CHECK = "--checks=-*,misc-unused-using-decls"
USING_DECLARATION = re.compile(r"^using [\w:]+::\w+;", re.MULTILINE)


def output_of(*command: str) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


@functools.cache
def direct_includes(file: Path, build: Path) -> list[Path]:
    names = re.findall(r'^#include "(.+)"', file.read_text(), re.MULTILINE)
    paths = [folder / name for name in names for folder in (ROOT, build / "generated")]
    return [path for path in paths if path.exists()]


def with_includes(source: Path, build: Path) -> list[Path]:
    files = [source]
    for file in files:
        files += [path for path in direct_includes(file, build) if path not in files]
    return files


def clang_flags(command: str, compiler: str) -> list[str]:
    """The flags that matter to a parser, with GCC's own headers and no precompiled ones."""
    words = shlex.split(command)
    flags = [word for word in words if word.startswith(("-D", "-I", "-std="))]
    flags += [f"-isystem{words[i + 1]}" for i, word in enumerate(words) if word == "-isystem"]
    return flags + toolchain_flags(compiler)


@functools.cache
def toolchain_flags(compiler: str) -> list[str]:
    return [
        f"--sysroot={output_of(compiler, '-print-sysroot')}",
        f"--gcc-install-dir={Path(output_of(compiler, '-print-libgcc-file-name')).parent}",
        f"-isystem{Path(compiler).parent.parent / 'include'}",
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("--compiler", required=True)
    parser.add_argument("--cache", type=Path, required=True)
    options = parser.parse_args()
    build = options.build.resolve()
    options.cache.mkdir(parents=True, exist_ok=True)
    config = f"--config-file={ROOT / '.clang-tidy'}"
    settings = output_of("clang-tidy", "--version") + (ROOT / ".clang-tidy").read_text()

    def passes(source: Path, command: str, *more: str) -> bool:
        flags = clang_flags(command, options.compiler)
        key = hashlib.sha256((settings + " ".join([*more, *flags]).replace(str(ROOT), "")).encode())
        for file in with_includes(source, build):
            key.update(file.read_bytes())
        stamp = options.cache / key.hexdigest()
        if stamp.exists():
            return True
        tidy = ["clang-tidy", "--quiet", config, *more, str(source), "--", *flags]
        result = subprocess.run(tidy, check=False, capture_output=True, text=True)
        if result.returncode != 0:
            print(result.stdout or result.stderr, flush=True)
            return False
        stamp.touch()
        return True

    units: list[tuple[Path, str]] = []
    with_using: list[tuple[Path, str]] = []
    for entry in json.loads((build / "compile_commands.json").read_text()):
        unit = Path(entry["file"])
        parts = direct_includes(unit, build) if unit.parent.name == "Unity" else [unit]
        ours = [part for part in parts if part.suffix == ".cc" and not part.is_relative_to(build)]
        if ours:
            units.append((unit, entry["command"]))
        with_using += [
            (part, entry["command"])
            for part in ours
            if part != unit and USING_DECLARATION.search(part.read_text())
        ]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        jobs = [pool.submit(passes, *unit) for unit in units]
        jobs += [pool.submit(passes, *file, USING_CHECK) for file in with_using]
    results = [job.result() for job in jobs]
    print(f"clang-tidy: {sum(results)} of {len(results)} checks passed")
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
