"""The choices that a job has, for tests that must cover them all."""

import re

from harness import ROOT

# Each key of a job that takes one case or a list of them, and the message that lists those.
CHOICES = {"model": "Layer", "loss": "Loss", "optimizer": "Optimizer", "schedule": "Schedule"}


def proto_text(*names):
    return "".join((ROOT / "proto" / f"{name}.proto").read_text() for name in names)


def numbered_cases(message):
    text = proto_text("job", "layers", "plan")
    oneof = re.search(rf"^message {message} \{{.*?oneof kind \{{(.*?)^  \}}", text, re.S | re.M)
    return {case: int(n) for case, n in re.findall(r"^    \w+ (\w+) = (\d+)", oneof[1], re.M)}


def cases_of(message):
    return set(numbered_cases(message))


def cases_in(jobs, key):
    """The cases that some jobs, as JSON, choose under this key."""
    chosen = [job.get(key, []) for job in jobs]
    return {
        case
        for each in chosen
        for choice in (each if isinstance(each, list) else [each])
        for case in choice
    }
