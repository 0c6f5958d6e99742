"""Uses a tarball on a machine that has only glibc."""

import json
import os

from bare_root import ENVIRONMENT, BareRoot
from outside_tools import run

PREFIX = "/opt/a folder"


def unpack(tarball, network):
    os.mkdir("unpacked")
    run("tar", "--extract", "--file", tarball, "--directory=unpacked", "--strip-components=1")
    root = BareRoot(network)
    root.mount("unpacked", PREFIX)
    root.mount(".", "/work", writable=True)
    root.mount_empty("/tmp")
    return root


def train(root, network):
    job = ["train", "sold.yaml", "--workers=2", "--json"]
    command = root.command(f"{PREFIX}/bin/lockstep", *job, folder="/work")
    return json.loads(run(*network.switch.enter, *command, env=ENVIRONMENT))
