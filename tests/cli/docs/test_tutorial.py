"""The commands of docs/tutorial.md run as they are written, and print what that page shows."""

import contextlib
import os
import re
import signal
import subprocess
from pathlib import Path

from harness import BIN, ROOT, children, environment, wait_for
from object_store import free_ports

# A block of commands, and the block of output that may follow it.
STEP = re.compile(r"^```sh\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.MULTILINE | re.DOTALL)
# What depends on the machine or on timing. Metrics, predictions and digests must match exactly.
VARYING = re.compile(
    r"[\d,]+ rows/s|step [\d,]+|\d{4}-\d\d-\d\dT\S+|\w+, 1 thread"
    r"|holding \d+ lanes?|run-1 +[1-9]\d*$",
    re.MULTILINE,
)


def comparable_lines(text):
    return [" ".join(line.split()) for line in VARYING.sub("*", text).splitlines()]


def lines_not_printed(shown, output):
    return set(comparable_lines(shown)) - set(comparable_lines(output)) - {"..."}


class Terminal:
    """One Bash process that runs block after block, so that variables and background jobs last."""

    def __enter__(self):
        self.bash = subprocess.Popen(
            ["bash"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            env=environment(),
            start_new_session=True,
        )
        self.run("trap failed=yes ERR\n")
        return self

    def __exit__(self, *_):
        with self.bash, contextlib.suppress(ProcessLookupError):
            os.killpg(self.bash.pid, signal.SIGKILL)

    def run(self, commands, interrupt_at=None):
        """Returns the output, and whether every command succeeded.

        The command gets the signal of Ctrl-C when it prints a line that starts with `interrupt_at`.
        """
        self.bash.stdin.write(f"failed=no\n{commands}echo END-OF-BLOCK $failed\n")
        self.bash.stdin.flush()
        output = ""
        for line in self.bash.stdout:
            if line.startswith("END-OF-BLOCK"):
                return output, line.split()[1] == "no"
            if interrupt_at and line.startswith(interrupt_at):
                (command,) = children(self.bash)
                os.kill(command, signal.SIGINT)
            output += line
        raise AssertionError(f"the shell ended:\n{output}")


def take_step(terminal, commands, shown):
    if commands == "lockstep workers\n":
        # A reader repeats this until the workers have connected, or have got their lanes.
        wait_for(lambda: not lines_not_printed(shown, terminal.run(commands)[0]))
        return
    interrupted = "Ctrl-C" in commands
    output, succeeded = terminal.run(commands, "epoch 5/" if interrupted else None)
    assert succeeded != interrupted, commands + output
    assert not lines_not_printed(shown, output), commands + output


def test_the_tutorial():
    page = (ROOT / "docs" / "tutorial.md").read_text()
    steps = STEP.findall(page.replace("127.0.0.1:7070", f"127.0.0.1:{free_ports(1)[0]}"))
    # No block escapes the test, and the page's main claim is among what it checks.
    assert page.count("```") == 2 * sum(2 if shown else 1 for _, shown in steps)
    assert any("the files are identical" in shown for _, shown in steps)

    Path("build").mkdir()
    Path("build/bin").symlink_to(BIN)
    with Terminal() as terminal:
        for commands, shown in steps:
            take_step(terminal, commands, shown)
