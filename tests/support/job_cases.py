"""The choices that proto/job.proto offers, for tests that must cover them all."""

import re

from harness import ROOT

# Each key of a job that takes one case or a list of them, and the message that lists those.
CHOICES = {"model": "Layer", "loss": "Loss", "optimizer": "Optimizer", "schedule": "Schedule"}


def cases_of(message, file="job.proto"):
    text = (ROOT / "proto" / file).read_text()
    oneof = re.search(rf"^message {message} \{{.*?oneof kind \{{(.*?)^  \}}", text, re.S | re.M)
    return set(re.findall(r"^    \w+ (\w+) = \d+", oneof[1], re.M))
