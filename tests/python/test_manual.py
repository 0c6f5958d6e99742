"""The examples of docs/python.md run as they are written."""

import re
from pathlib import Path

from harness import ROOT
from python_cases import run_script


def test_the_examples_run():
    manual = (ROOT / "docs" / "python.md").read_text()
    examples = re.findall(r"^```python\n(.*?)^```", manual, re.MULTILINE | re.DOTALL)
    assert len(examples) >= 4
    stdout, _ = run_script("\n".join(examples))
    assert "succeeded" in stdout
    assert all(Path(name).exists() for name in ("price.safetensors", "price.onnx", "best.keras"))
