"""The Runs service as a program in any language sees it, through grpcurl and reflection."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from harness import DEADLINE, ROOT, environment, local_credentials, local_token, report

TOOLS = Path(sys.executable).parent
JOB = {
    "name": "absent",
    "data": {"train": ["absent.csv"], "label": ["y"]},
    "model": [{"dense": {"units": 1}}],
    "loss": {"mse": {}},
}


def grpcurl(cluster, method, request):
    trust = ["-cacert", local_credentials() / "ca.pem"]
    token = ["-H", f"authorization: Bearer {local_token('client')}"]
    command = [
        TOOLS / "grpcurl",
        *trust,
        *token,
        "-d",
        json.dumps(request),
        cluster.address,
        method,
    ]
    return subprocess.run(command, capture_output=True, text=True, timeout=DEADLINE)


def call(cluster, method, **request):
    result = grpcurl(cluster, f"lockstep.v1.Runs/{method}", request)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def test_the_examples_in_the_docs(cluster):
    cluster.add_workers(1)
    Path("houses.csv").write_bytes(Path("sales.csv").read_bytes())
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/grpc.md").read_text(), re.DOTALL)
    script = "".join(blocks).replace("127.0.0.1:7070", cluster.address)
    output = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", script],
        env=environment(PATH=f"{TOOLS}:{os.environ['PATH']}"),
        stdout=subprocess.PIPE,
        text=True,
        timeout=DEADLINE,
        check=True,
    ).stdout
    for expected in ("rpc Watch", '"SERVING"', "RUN_STATE_SUCCEEDED"):
        assert expected in output
    digest = cluster.report("inspect", "houses")["digest"]
    assert report("inspect", "houses.safetensors")["digest"] == digest


def test_pages_hold_each_run_once_while_runs_come_and_go(cluster):
    for _ in range(5):
        call(cluster, "Submit", job=JOB)
    page = call(cluster, "List", page_size=2)
    seen = [run["id"] for run in page["runs"]]
    for run in ("run-2", "run-3"):
        call(cluster, "Cancel", run=run)
        call(cluster, "Delete", run=run)
    call(cluster, "Submit", job=JOB)
    while token := page.get("next_page_token"):
        page = call(cluster, "List", page_size=2, page_token=token)
        seen += [run["id"] for run in page["runs"]]
    assert seen == ["run-1", "run-2", "run-4", "run-5", "run-6"]


def test_workers_come_in_pages(cluster):
    names = [cluster.add_workers(1)[0] for _ in range(2)]
    first = call(cluster, "ListWorkers", page_size=1)
    last = call(cluster, "ListWorkers", page_size=1, page_token=first["next_page_token"])
    assert [worker["name"] for worker in first["workers"] + last["workers"]] == names
    assert "next_page_token" not in last


@pytest.mark.parametrize(
    ("method", "message", "code"),
    [
        ("Submit", {"job": JOB | {"epochs": 0}}, "InvalidArgument"),
        ("List", {"page_token": "first"}, "InvalidArgument"),
        ("List", {"page_size": -1}, "InvalidArgument"),
        ("Inspect", {"run": "run-9"}, "NotFound"),
        ("Delete", {"run": "run-1"}, "FailedPrecondition"),
        ("Fetch", {"run": "run-1", "epoch": 2}, "FailedPrecondition"),
    ],
)
def test_status_codes(cluster, method, message, code):
    call(cluster, "Submit", job=JOB)
    assert f"Code: {code}" in grpcurl(cluster, f"lockstep.v1.Runs/{method}", message).stderr
