"""Finds and runs the programs of other projects."""

import os
import shutil
import subprocess

from harness import DEADLINE, do_without

SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


def tool(name):
    folders = [os.environ.get("LOCKSTEP_TEST_TOOLS"), os.environ["PATH"], SYSTEM_PATH]
    found = shutil.which(name, path=":".join(filter(None, folders)))
    return found or do_without(f"this test needs {name}: see the end of docs/deploying.md")


def attempt(*command, timeout=DEADLINE, **options):
    words = list(map(str, command))
    return subprocess.run(
        words, capture_output=True, text=True, timeout=timeout, check=False, **options
    )


def run(*command, **options):
    done = attempt(*command, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
