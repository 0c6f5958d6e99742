"""What `./dev check-clone` runs. It builds all the programs, so `./dev test` leaves it out."""

import shutil
from pathlib import Path

from harness import ROOT, assert_same_result, unbroken
from installed_copy import train, unpack
from outside_tools import run


def test_an_install_from_a_clone_trains(network, folder):
    run("git", "clone", ROOT.as_uri(), "clone")
    made = run(folder / "clone" / "dev", "package", "--fast", timeout=None)
    root = unpack(Path(made.splitlines()[1]), network)
    shutil.rmtree("clone")
    assert_same_result(train(root, network), unbroken("sold.yaml"))
