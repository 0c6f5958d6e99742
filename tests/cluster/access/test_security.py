import base64
import re
import shutil
import stat
import subprocess
import sys
from pathlib import Path

import grpc
import pytest
from daemons import Cluster
from harness import (
    BIN,
    DEADLINE,
    ROOT,
    assert_same_result,
    do_without,
    environment,
    lockstep,
    refusal,
    report,
    unbroken,
    wait_for,
)
from object_store import free_ports
from web import dashboard_url, request, worker_url

AUTHORITY = "keys/client/ca.pem"
UNAUTHENTICATED = grpc.StatusCode.UNAUTHENTICATED
DENIED = grpc.StatusCode.PERMISSION_DENIED


def token(kind):
    return Path(f"keys/coordinator/{kind}.token").read_text().strip()


def without_token(role):
    """So that the environment's counts."""
    ignored = shutil.ignore_patterns(f"{role}.token")
    shutil.copytree(f"keys/{role}", f"bare-{role}", ignore=ignored, dirs_exist_ok=True)
    return ["--credentials", f"bare-{role}"]


@pytest.fixture
def keys():
    lockstep("init-cluster", "keys", "--host", "head")


@pytest.fixture
def secured(folder, keys, monkeypatch):
    monkeypatch.setenv("LOCKSTEP_CREDENTIALS", "keys")
    flags = ["--all-workers", "--reduce", "workers", "--dashboard", "127.0.0.1:0"]
    with Cluster(folder / "cluster", flags=flags) as running:
        yield running


def methods(service):
    text = "".join(path.read_text() for path in (ROOT / "proto").glob("*.proto"))
    body = re.search(rf"^service {service} {{(.*?)^}}", text, re.DOTALL | re.MULTILINE)[1]
    return [f"/lockstep.v1.{service}/{name}" for name in re.findall(r"^  rpc (\w+)", body, re.M)]


def code_of(address, method, presented, host="localhost"):
    """Of a call with one empty message."""
    trust = grpc.ssl_channel_credentials(Path(AUTHORITY).read_bytes())
    options = [("grpc.ssl_target_name_override", host), ("grpc.enable_http_proxy", 0)]
    metadata = [("authorization", f"Bearer {presented}")] if presented else []
    with grpc.secure_channel(address, trust, options) as channel:
        try:
            list(channel.stream_stream(method)(iter([b""]), metadata=metadata, timeout=DEADLINE))
        except grpc.RpcError as error:
            return error.code()
    return grpc.StatusCode.OK


def test_every_call_needs_the_token_of_its_role(secured):
    peer = f"127.0.0.1:{free_ports(1)[0]}"
    secured.add_workers(1, "--listen", peer)
    services = [
        (methods("Runs"), secured.address, "localhost", "client", "worker", DENIED),
        (methods("Workers"), secured.address, "localhost", "worker", "client", DENIED),
        # A worker does not know the client's token.
        (methods("Peers"), peer, "worker.lockstep.invalid", "worker", "client", UNAUTHENTICATED),
    ]
    assert [len(service[0]) for service in services] >= [13, 2, 1]
    for names, address, host, own, other, refused in services:
        for method in names:
            for wrong in (None, "0" * 64, token(own)[:-1], token(own) + "0", token("metrics")):
                assert code_of(address, method, wrong, host) == UNAUTHENTICATED, method
            assert code_of(address, method, token(other), host) == refused, method
            passed = code_of(address, method, token(own), host)
            assert passed.name in ("OK", "INVALID_ARGUMENT", "NOT_FOUND", "FAILED_PRECONDITION")
    for method in (
        "/grpc.health.v1.Health/Check",
        "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo",
    ):
        assert code_of(secured.address, method, None) == UNAUTHENTICATED
        assert code_of(secured.address, method, token("client")) == grpc.StatusCode.OK


def test_it_trains_among_workers_and_no_secret_reaches_a_log_or_a_command_line(secured):
    secured.add_workers(2, *without_token("worker"), LOCKSTEP_WORKER_TOKEN=token("worker"))
    run = secured.report("submit", "sold.yaml", "--upload", "--wait")
    assert_same_result(run, unbroken("sold.yaml"))
    assert (run["placement"]["reduce"], run["incidents"]) == ("workers", [])
    assert report("inspect", run["run"], "--state", secured.state)["digest"] == run["digest"]

    seen = [log.read_bytes() for log in secured.folder.rglob("*") if log.is_file()]
    seen += [Path(f"/proc/{each.pid}/cmdline").read_bytes() for each in secured.processes]
    secrets = [token(kind) for kind in ("client", "worker", "metrics")]
    secrets += [key.read_text().splitlines()[2] for key in Path("keys").rglob("*.key")]
    assert not any(secret.encode() in text for secret in secrets for text in seen)


def test_no_library_is_torn_down_under_the_threads_of_grpc(secured):
    """That crashes only now and then, so this asks the loader what it ran."""
    traced = {"LD_DEBUG": "files"}
    secured.coordinator.kill()
    secured.coordinator.wait()
    secured.start_coordinator(**traced)
    (worker,) = secured.add_workers(1, **traced)
    traces = [lockstep("workers", "--coordinator", secured.address, **traced).stderr]
    for name, daemon in (worker, secured.workers[worker]), ("coordinator", secured.coordinator):
        daemon.terminate()
        assert daemon.wait() == 0
        traces.append((secured.folder / f"{name}.log").read_text())
    for trace in traces:
        assert re.search("calling init: .*libcrypto", trace)
        assert "calling fini" not in trace


def test_the_programs_say_why_they_are_not_let_in(secured):
    def said(*flags, address=secured.address, **variables):
        return lockstep("runs", "--coordinator", address, *flags, code=1, **variables).stderr

    lockstep("init-cluster", "other", "--host", "head")
    assert "certificate is not trusted" in said("--credentials", "other")
    assert "give --credentials" in said("--credentials", "")
    assert "not this cluster's" in said(*without_token("client"), LOCKSTEP_CLIENT_TOKEN="0" * 64)
    assert "a worker's token cannot administer" in said(
        *without_token("client"), LOCKSTEP_CLIENT_TOKEN=token("worker")
    )
    assert "worker/client.token" in refusal(
        "runs", "--coordinator", secured.address, "--credentials", "keys/worker"
    )

    assert report("runs", "--coordinator", secured.address, LOCKSTEP_CLIENT_TOKEN="0" * 64) == {
        "runs": []
    }

    def log_of(name):
        return (secured.folder / f"{name}.log").read_text()

    impostor = secured.add_worker(*without_token("worker"), LOCKSTEP_WORKER_TOKEN=token("client"))
    assert secured.workers[impostor].wait(DEADLINE) == 1
    assert "a client's token cannot act as a worker" in log_of(impostor)
    stranger = secured.add_worker("--credentials", "other")
    wait_for(lambda: "certificate is not trusted" in log_of(stranger))
    assert secured.attached() == {}


def test_a_workers_certificate_does_not_pass_for_the_coordinators(secured):
    for name in ("server.pem", "server.key"):
        shutil.copy(f"keys/worker/{name}", "keys/coordinator")
    secured.restart_coordinator()
    assert "certificate is for other names" in secured.command("runs", code=1).stderr


def test_the_web_ports_check_their_tokens(secured):
    (name,) = secured.add_workers(1, "--metrics", "127.0.0.1:0")
    run = secured.report("submit", "sold.yaml", "--upload", "--wait")["run"]
    own, workers = dashboard_url(secured), worker_url(secured, name)
    needs = {
        own + path: "client" for path in ("", "api/runs", "api/workers", f"api/runs/{run}/model")
    }
    needs |= {own + "metrics": "metrics", workers + "metrics": "metrics"}
    for url, needed in needs.items():
        assert url.startswith("https://")
        assert request(url, authority=AUTHORITY).status == 401
        for kind in ("client", "worker", "metrics"):
            basic = base64.b64encode(f"anyone:{token(kind)}".encode()).decode()
            for header in (f"Bearer {token(kind)}", f"Basic {basic}"):
                answer = request(url, authority=AUTHORITY, Authorization=header)
                assert answer.status == (200 if kind == needed else 401), (url, kind)
    for url in (own, workers):
        for probe in ("healthz", "readyz"):
            assert request(url + probe, authority=AUTHORITY) == (200, b"ok\n")


@pytest.mark.parametrize(
    "command",
    [
        "lockstep-coordinator --state state --listen 0.0.0.0:0",
        "lockstep-coordinator --state state --listen 127.0.0.1:0 --dashboard 0.0.0.0:0",
        "lockstep-worker --coordinator 127.0.0.1:1 --listen 0.0.0.0:0 --advertise 127.0.0.1:1",
        "lockstep-worker --coordinator 127.0.0.1:1 --metrics [::]:0",
    ],
)
def test_no_daemon_opens_a_port_to_the_network_unasked(command):
    program, *flags = command.split()
    result = subprocess.run(
        [BIN / program, *flags], capture_output=True, text=True, timeout=DEADLINE
    )
    assert result.returncode == 2
    assert "give --credentials" in result.stderr


def test_the_files_are_private_and_each_role_gets_only_its_own(keys):
    files = {str(path.relative_to("keys")): path for path in Path("keys").rglob("*")}
    assert not any(path.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO) for path in files.values())
    assert [name for name in files if "ca.key" in name] == ["ca.key"]
    assert sorted(path.name for path in Path("keys/client").iterdir()) == ["ca.pem", "client.token"]
    assert "worker/client.token" not in files
    before = token("client")
    assert "--renew" in refusal("init-cluster", "keys", "--host", "head")
    assert token("client") == before
    assert "without a port" in refusal("init-cluster", "new", "--host", "head:7070")
    assert not Path("new").exists()


def test_renewing_keeps_old_clients_and_workers(secured):
    (name,) = secured.add_workers(1)
    shutil.copytree("keys", "old")
    lockstep("init-cluster", "keys", "--renew", "--host", "moved.example")
    secured.restart_coordinator()
    wait_for(lambda: name in secured.attached())
    assert secured.report("runs", "--credentials", "old") == {"runs": []}
    listing = "/lockstep.v1.Runs/List"
    assert code_of(secured.address, listing, token("client"), "moved.example") == grpc.StatusCode.OK


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("client.token", "short", "must hold one word"),
        ("ca.pem", "", "not a PEM certificate"),
        ("server.key", "keys/worker/server.key", "the key is not that of the certificate"),
        ("client.token", "keys/worker/worker.token", "each role needs its own"),
    ],
)
def test_damaged_credentials_are_named(keys, name, text, expected):
    Path("keys/coordinator", name).write_text(Path(text).read_text() if "/" in text else text)
    command = [BIN / "lockstep-coordinator", "--state", "state", "--credentials", "keys"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=DEADLINE)
    assert (result.returncode, expected in result.stderr) == (2, True)


def test_a_secured_cluster_of_separate_hosts_reaches_the_local_digest(shared):
    isolate = ["unshare", "--user", "--map-root-user", "--net"]
    if not shutil.which("ip") or subprocess.run([*isolate, "true"]).returncode != 0:
        do_without("this test needs `ip`, and the right to make namespaces")
    job = shared / "jobs" / "housing.yaml"
    digest = subprocess.run(
        [*isolate, sys.executable, ROOT / "tests/chaos/secured.py", job],
        env=environment(PYTHONPATH=str(ROOT / "tests/support")),
        stdout=subprocess.PIPE,
        text=True,
        timeout=DEADLINE,
        check=True,
    ).stdout.strip()
    assert digest == report("train", job)["digest"]
