"""Runs the real programs on small, seeded data."""

import contextlib
import csv
import io
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("LOCKSTEP_TEST_BIN", ROOT / "build" / "bin")).resolve()
DEADLINE = int(os.environ.get("LOCKSTEP_TEST_DEADLINE", 900))
COLUMNS = ["size", "age", "shop", "price", "sold"]


# No test may reach a real cloud. Nothing listens on this port, and tests with S3 name their own.
S3_SETTINGS = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_ENDPOINT_URL": "http://127.0.0.1:1",
    "AWS_REGION": "us-east-1",
    "AWS_ACCESS_KEY_ID": "test-key",
    "AWS_SECRET_ACCESS_KEY": "test-secret",
}
USERS_OWN = [
    "LOCKSTEP_COORDINATOR",
    "LOCKSTEP_CREDENTIALS",
    "NOTIFY_SOCKET",
    "TRANSFORMERS_OFFLINE",
]
USERS_OWN += [f"LOCKSTEP_{kind}_TOKEN" for kind in ("CLIENT", "WORKER", "METRICS")]
for name in list(os.environ):
    theirs = name.startswith(
        ("AWS_", "AZURE_", "GOOGLE_", "HF_", "HUGGING")
    ) or name.lower().endswith("_proxy")
    if theirs or name in USERS_OWN:
        del os.environ[name]
os.environ.update(S3_SETTINGS, STORAGE_EMULATOR_HOST="http://127.0.0.1:1")
# This Python has `deltalake`.
os.environ["LOCKSTEP_PYTHON"] = sys.executable
# Nor a real model hub: ./dev test has filled this cache before the tests start.
ENCODERS = os.environ.get("LOCKSTEP_TEST_ENCODERS", "")
os.environ.update(
    HF_HOME="hub-home", HF_HUB_CACHE=ENCODERS, HF_HUB_OFFLINE="1", HF_ENDPOINT="http://127.0.0.1:1"
)
# Nor the home folder, where daemons keep the user's local credentials. Each test then gets a folder
# of its own, which a script that it starts must keep.
STATE_HOME_PREFIX = "lockstep-test-user-"
if STATE_HOME_PREFIX not in os.environ.get("XDG_STATE_HOME", ""):
    STATE_HOME = tempfile.TemporaryDirectory(prefix=STATE_HOME_PREFIX)
    os.environ["XDG_STATE_HOME"] = STATE_HOME.name


def local_credentials():
    """The folder of those that daemons make when they are given none."""
    return Path(os.environ["XDG_STATE_HOME"], "lockstep", "credentials")


def local_token(kind):
    return (local_credentials() / f"{kind}.token").read_text().strip()


def do_without(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def environment(**more):
    return os.environ | more


def lockstep(*arguments, code=0, **variables):
    result = subprocess.run(
        [BIN / "lockstep", *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=DEADLINE,
        env=environment(**variables),
        check=False,
    )
    assert result.returncode == code, f"exit code {result.returncode}: {result.stderr}"
    return result


def report(*arguments, code=0, **variables):
    return json.loads(lockstep(*arguments, "--json", code=code, **variables).stdout)


def refusal(*arguments, **variables):
    """The message of a command that must exit with 2 before any training."""
    message = lockstep(*arguments, code=2, **variables).stderr
    assert "epoch 1" not in message
    return message


def predictions(*arguments, **variables):
    output = lockstep("predict", *arguments, **variables).stdout
    csv.field_size_limit(2**30)
    return list(csv.DictReader(io.StringIO(output, newline="")))


def start(*arguments, **options):
    defaults = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(
        [BIN / "lockstep", *map(str, arguments)], env=environment(), **defaults | options
    )


def children(process):
    return [
        int(pid)
        for pid in Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
    ]


def kill_with_descendants(pid):
    """As when a machine is lost: none of them gets to see another end."""
    found = [pid]
    for each in found:
        with contextlib.suppress(OSError):
            os.kill(each, signal.SIGSTOP)
            for task in Path(f"/proc/{each}/task").iterdir():
                found += map(int, (task / "children").read_text().split())
    for each in found:
        with contextlib.suppress(ProcessLookupError):
            os.kill(each, signal.SIGKILL)


def wait_for(condition):
    deadline = time.monotonic() + DEADLINE
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.01)
    return value


def read_until(process, text):
    assert any(text in line for line in process.stderr), f"it ended without saying {text}"


def unbroken(*job):
    """The same job, trained where nothing goes wrong."""
    return report("train", *job, "--fresh", "--state", "unbroken", "-o", "unbroken.safetensors")


def assert_same_result(run, expected):
    assert run["state"] == "succeeded"
    for key in ("digest", "metrics", "steps", "epochs"):
        assert run[key] == expected[key], key
    assert [epoch["metrics"] for epoch in run["history"]] == [
        epoch["metrics"] for epoch in expected["history"]
    ]


def sets(**keys):
    """--set options, with __ for each dot of a key's path."""
    return [f"--set={key.replace('__', '.')}={value}" for key, value in keys.items()]


def draws(seed):
    """Numbers below 1,000 that no Python release can change, since digests depend on them."""
    while True:
        seed = (seed * 6364136223846793005 + 1442695040888963407) % 2**64
        yield (seed >> 33) % 1000


def sales(count, seed=1):
    """Rows of COLUMNS with gaps in `age`. `price` and `sold` follow from the others."""
    draw = draws(seed)
    rows = []
    for _ in range(count):
        size, age, shop = next(draw) / 8, next(draw) % 60, next(draw) % 3
        price = 1000 + 40 * size - 20 * age + 500 * shop + next(draw) / 4
        sold = "yes" if price < 3500 else "no"
        rows.append(
            [
                size,
                age if next(draw) > 50 else None,
                ["north", "south", "café, east"][shop],
                price,
                sold,
            ]
        )
    return rows


def write_csv(path, rows, header=COLUMNS, **dialect):
    with open(path, "w", newline="", encoding="utf-8") as file:
        csv.writer(file, **{"lineterminator": "\n"} | dialect).writerows(
            [header, *rows] if header else rows
        )
    return Path(path)


CLASSIFIER = """\
data:
  train: sales.csv
  label: sold
  ignore: [price]
  validation_split: 0.2
model:
  - dense: {units: 12, activation: relu}
  - dropout: {rate: 0.25}
  - dense: {units: 1, activation: sigmoid}
loss: binary_cross_entropy
optimizer: {adam: {learning_rate: 0.02}}
metrics: [accuracy, auc]
batch_size: 50
lanes: 8
epochs: 3
"""

REGRESSION = """\
data:
  train: sales.csv
  label: price
  ignore: [sold]
  validation_split: 0.2
model:
  - dense: {units: 8, activation: tanh}
  - dense: {units: 1}
loss: huber
optimizer: {sgd: {learning_rate: 0.05, momentum: 0.9}}
metrics: [mae]
batch_size: 64
epochs: 5
"""
