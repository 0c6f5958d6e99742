import dataclasses
import fcntl
import os
from pathlib import Path

import pytest
from harness import BIN, ROOT
from lab_network import Network
from outside_tools import run


@dataclasses.dataclass
class Package:
    folder: Path
    tarball: Path
    wheel: Path


@pytest.fixture(scope="session")
def package(tmp_path_factory):
    """Of the build under test. It is made once, also when several processes share the tests."""
    shared = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        shared = shared.parent
    with open(shared / "package.txt", "a+") as made:
        fcntl.flock(made, fcntl.LOCK_EX)
        made.seek(0)
        if not (paths := made.read()):
            options = ["--build", BIN.parent, "--output", shared / "package", "--fast"]
            paths = run(ROOT / "tools" / "package.sh", *options)
            made.write(paths)
    return Package(*map(Path, paths.splitlines()))


@pytest.fixture
def network(folder):
    with Network(folder / "network") as made:
        yield made
