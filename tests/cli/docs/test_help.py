import re
import shlex
import subprocess

import pytest
from harness import BIN, lockstep


def commands():
    listing = lockstep("--help").stdout.split("SUBCOMMANDS:")[1].split("EXAMPLES:")[0]
    return re.findall(r"^  ([a-z-]+) ", listing, re.MULTILINE)


def output(*command):
    return subprocess.run(
        [BIN / command[0], *command[1:]], capture_output=True, text=True, check=True
    ).stdout


def test_each_help_has_examples_that_use_only_its_options():
    assert {"train", "export", "init-cluster"} < set(commands())
    for command in (
        ["lockstep-coordinator"],
        ["lockstep-worker"],
        *(["lockstep", name] for name in commands()),
    ):
        options, examples = output(*command, "--help").split("EXAMPLES:")
        assert " ".join(command) in examples
        for word in shlex.split(examples):
            assert not word.startswith("-") or re.search(rf"{word}\b", options), (command, word)


@pytest.mark.parametrize("program", ["lockstep", "lockstep-coordinator", "lockstep-worker"])
def test_version(program):
    assert re.fullmatch(r"\d+\.\d+\.\d+\n", output(program, "--version"))


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("ex", ["export"]), ("predict --keep", ["--keep", "--keep-none"]), ("train so", [])],
)
def test_completion_in_bash(typed, offered):
    script = lockstep("completion", "bash").stdout
    script += f"COMP_WORDS=(lockstep {typed}); COMP_CWORD={len(typed.split())}; _lockstep\n"
    script += 'echo "${COMPREPLY[@]}"'
    assert subprocess.check_output(["bash", "-c", script], text=True).split() == offered
