"""The examples of docs/python.md run as they are written."""

import re
from pathlib import Path

from harness import ROOT
from python_cases import examples_of, run_script


def test_the_examples_run():
    examples = examples_of("python")
    assert len(examples) >= 4
    stdout, _ = run_script("\n".join(examples))
    assert "succeeded" in stdout
    assert all(Path(name).exists() for name in ("price.safetensors", "price.onnx", "best.keras"))


def test_the_guide_for_migrating_denies_nothing_that_lockstep_does():
    guide = (ROOT / "docs" / "migrating.md").read_text()
    offered, _, denied = guide.partition("## What lockstep does not do")
    assert "on_spark" in offered and "TLS" in offered
    assert not re.search("executors|ncrypt", denied)
