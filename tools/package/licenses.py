"""Gathers the licences of the conda packages that a package takes something from."""

import json
import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from package.build import ROOT, PackagingError

# Any other package in environment.yml may have been compiled in from its headers.
ONLY_FOR_BUILDING = {"gxx", "cmake", "ninja", "ccache", "mold", "gtest", "gmock", "benchmark"}

Record = dict[str, Any]


def license_files(environment: Path, record: Record) -> dict[Path, Path]:
    """Maps the name that each licence file gets in our package to where it is now."""
    folder = Path(record["extracted_package_dir"], "info", "licenses")
    files = {path.relative_to(folder): path for path in folder.rglob("*") if path.is_file()}
    installed = [Path(name) for name in record["files"] if name.startswith("share/licenses/")]
    files |= {Path(path.name): environment / path for path in installed}
    if not files:
        raise PackagingError(
            f"the licence of {record['name']} is not in {folder}; if conda's package cache was "
            f"cleaned, delete {environment} and run this again"
        )
    return files


def copy_licenses(environment: Path, taken: Sequence[Path], destination: Path) -> None:
    records: dict[str, Record] = {}
    for file in (environment / "conda-meta").glob("*.json"):
        record = json.loads(file.read_bytes())
        records[record["name"]] = record
    owners = {file: name for name, record in records.items() for file in record["files"]}
    listed = re.findall(r"^  - ([\w.-]+)=", (ROOT / "environment.yml").read_text(), re.MULTILINE)
    names = {owners[str(file.resolve().relative_to(environment.resolve()))] for file in taken}
    names |= set(listed) & set(records) - ONLY_FOR_BUILDING

    index = ["These conda-forge packages are included in whole or in part.", ""]
    for name in sorted(names):
        record = records[name]
        files = license_files(environment, record)
        # GCC's libraries bring only their exception to the GPL, and the linker has its text.
        if "GCC-exception" in record["license"]:
            linker = records[f"ld_impl_{record['subdir']}"]
            files[Path("COPYING3")] = license_files(environment, linker)[Path("COPYING3")]
        for relative, source in files.items():
            (destination / name / relative).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, destination / name / relative)
        index.append(f"{name} {record['version']} {record['build']}: {record['license']}")
    (destination / "INDEX.txt").write_text("\n".join(index) + "\n")
