"""Small data, jobs and scripts for the tests of the Python package."""

import os
import re
import signal
import subprocess
import sys
import textwrap

import numpy as np
from harness import DEADLINE, ROOT

# Never reached within a test, which then decides when the run stops.
ENDLESS = {"epochs": 1, "steps_per_epoch": 10**11}


def numbers(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


def dense_job(units=1, loss="mse", activation="linear", **keys):
    hidden = {"dense": {"units": 6, "activation": "tanh"}}
    last = {"dense": {"units": units, "activation": activation}}
    return {"model": [hidden, last], "loss": loss} | keys


def compiled(*layers, shape=(4,), optimizer="sgd", loss="mse", **options):
    import keras

    model = keras.Sequential([keras.Input(shape), *layers])
    model.compile(optimizer, loss, **options)
    return model


def outputs(model, x):
    return model.predict(x, batch_size=len(x), verbose=0)


def assert_close(actual, expected, tolerance=1e-5):
    assert np.shape(actual) == np.shape(expected)
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)


def start_script(text, python=sys.executable, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([python, "-u", "-c", textwrap.dedent(text)], **pipes | options)


def examples_of(page, section=""):
    """The runnable examples of a page of the manual, or of one of its sections."""
    text = (ROOT / "docs" / f"{page}.md").read_text()
    if section:
        text = text.split(f"\n## {section}\n")[1].split("\n## ")[0]
    return re.findall(r"^```python\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def run_script(text, **options):
    """Returns its stdout and stderr."""
    with start_script(text, process_group=0, **options) as process:
        try:
            stdout, stderr = process.communicate(timeout=DEADLINE)
        except BaseException:
            # Leaving the block waits for it, and what it has forked may hang too.
            os.killpg(process.pid, signal.SIGKILL)
            raise
    assert process.returncode == 0, stderr
    return stdout, stderr
