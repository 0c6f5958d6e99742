"""What CMake's cache says about a finished build."""

import dataclasses
import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


class PackagingError(Exception):
    pass


def output_of(*command: str | Path) -> str:
    # An empty environment has no LD_LIBRARY_PATH, and no locale to translate the output.
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, env={}).stdout


@dataclasses.dataclass(frozen=True)
class Build:
    folder: Path
    version: str
    environment: Path
    cmake: Path
    readelf: Path
    strip: Path

    @staticmethod
    def read(folder: Path) -> "Build":
        file = folder / "CMakeCache.txt"
        if not file.exists() or not (folder / "bin" / "lockstep").exists():
            raise PackagingError(f"{folder} holds no build; run ./dev build")
        cache = dict(re.findall(r"^(\w+):\w+=(.*)$", file.read_text(), re.MULTILINE))
        environment = Path(cache["CMAKE_CXX_COMPILER"]).parent.parent
        if not (environment / "conda-meta").is_dir():
            raise PackagingError(
                f"{folder} was not built in a conda environment, whose libraries and licences "
                "a package takes along; use `cmake --install`, or run ./dev build"
            )
        return Build(
            folder=folder,
            version=cache["CMAKE_PROJECT_VERSION"],
            environment=environment,
            cmake=Path(cache["CMAKE_COMMAND"]),
            readelf=next(environment.glob("bin/*-conda-*-readelf")),
            strip=next(environment.glob("bin/*-conda-*-strip")),
        )
