"""The docs name every key of a job, with its default, and no key that it lacks."""

import re

import pytest
from harness import ROOT
from job_cases import proto_text

# In YAML these are a bare word and a plain map.
WITHOUT_KEYS = {"Plain", "ClassWeight"}
# The client fills these in, and a job file cannot.
INTERNAL = {"TableSnapshot", "Partition"}

PROTO = proto_text("job", "layers")
MESSAGES = dict(re.findall(r"^message (\w+) \{(\}|.*?^\})", PROTO, re.DOTALL | re.MULTILINE))


def reachable(message):
    """The message and all that its fields hold."""
    found, new = set(), {message}
    while new:
        found |= new
        fields_text = "".join(MESSAGES[each] for each in new)
        held = set(re.findall(r"^ +(?:repeated )?(\w+) \w+ = \d+", fields_text, re.M))
        new = held & set(MESSAGES) - found
    return found


# A page without a title counts as one section.
SECTIONS = {
    ("jobs", "Keys"): "JobSpec",
    ("layers", ""): " ".join(sorted(reachable("Layer") - WITHOUT_KEYS)),
    (
        "jobs",
        "Losses and metrics",
    ): "Loss CrossEntropy FocalCrossEntropy InBatchSoftmax GraphLoss Huber Quantile Metric F1 TopK",
    ("networks", "Outputs"): "Output",
    (
        "jobs",
        "Optimizers",
    ): "Optimizer Sgd Adam Adadelta Rmsprop Adagrad TorchOptimizer ParameterGroup Curve",
    ("jobs", "Schedules"): "Schedule Warmup Decay ByEpoch StepDecay ReduceOnPlateau",
    ("jobs", "Early stopping"): "EarlyStopping",
    ("data", "Keys under `data`"): "DataSpec",
    ("data", "Several inputs"): "InputSpec",
    ("data", "Ids"): "IdOptions",
    ("images", "Keys under `data.image`"): "ImageOptions",
    ("pretrained", "Options"): "Pretrained",
    ("data", "CSV"): "CsvOptions",
    ("data", "Labels"): "LabelsFrom",
    ("time-series", "Keys under `data.window`"): "WindowOptions",
    ("text", "Keys under `data.text`"): "TextOptions",
    ("recovery", "Checkpoints"): "CheckpointOptions KeepBest",
}


def fields(message):
    """Each key with its default, or with None."""
    found = re.findall(r"^ +(?:repeated )?[\w.]+ (\w+) = \d+([^;]*);", MESSAGES[message], re.M)
    found = [(key, options) for key, options in found if "internal = true" not in options]
    return [(key, re.search(r'default = "?([^,"\]]+)', options)) for key, options in found]


def test_every_message_has_its_section():
    assert set(" ".join(SECTIONS.values()).split()) | WITHOUT_KEYS | INTERNAL == set(MESSAGES)


@pytest.mark.parametrize(("page", "title"), SECTIONS)
def test_section(page, title):
    text = (ROOT / "docs" / f"{page}.md").read_text()
    if title:
        text = text.split(f"\n## {title}\n")[1].split("\n## ")[0]
    keys = [field for message in SECTIONS[page, title].split() for field in fields(message)]
    for key, default in keys:
        assert re.search(rf"[`{{ ]{key}[`:]", text), f"{key} is missing"
        # The table of `data` has no column of defaults.
        if default and (page, key) != ("data", "standardize"):
            value = re.escape(default[1])
            assert re.search(rf'`{key}: {value}`|`{key}` \| [`"]*{value}[`"]* \|', text), key
    first_cells = "".join(re.findall(r"^\| (`[^|]+)\|", text, re.MULTILINE))
    named = re.findall(r"`(\w+)`", first_cells) + re.findall(r"`(\w+): [\w.-]+`", text)
    assert set(named) <= {key for key, _ in keys}
