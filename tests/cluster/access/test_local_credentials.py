"""A cluster on loopback that was given no credentials serves only the user who started it.

Another user is one who cannot read the owner's files, so here one with another state home.
"""

import contextlib
import json
import os
import re
import shutil
import signal
import socket
import stat
import subprocess
import tempfile
import threading
from pathlib import Path
from urllib.parse import urljoin, urlsplit

import grpc
import pytest
from daemons import Cluster
from harness import (
    BIN,
    DEADLINE,
    ROOT,
    assert_same_result,
    environment,
    local_credentials,
    local_token,
    lockstep,
    report,
    start,
    unbroken,
    wait_for,
)
from object_store import free_ports
from web import dashboard_url, request, worker_url

NO_PROXY = [("grpc.enable_http_proxy", 0)]


@pytest.fixture
def stranger(folder):
    return {"XDG_STATE_HOME": str(folder / "stranger")}


@pytest.fixture
def unstarted(folder):
    """A cluster with a port, whose coordinator the test starts."""
    cluster = Cluster(folder / "cluster", f"127.0.0.1:{free_ports(1)[0]}")
    yield cluster
    cluster.__exit__(None)


def stop_coordinator(cluster):
    cluster.coordinator.kill()
    cluster.coordinator.wait()


def log_of(cluster, name):
    return (cluster.folder / f"{name}.log").read_text()


def code_of(channel, method, token=None):
    """Of a call with one empty message."""
    metadata = [("authorization", f"Bearer {token}")] if token else []
    with channel:
        try:
            list(channel.stream_stream(method)(iter([b""]), metadata=metadata, timeout=DEADLINE))
        except grpc.RpcError as error:
            return error.code().name
    return "OK"


def test_the_readmes_cluster_works_as_one_script():
    readme = (ROOT / "README.md").read_text()
    (script,) = re.findall(r"```sh\n(lockstep-coordinator .*?)```", readme, re.DOTALL)
    address = f"127.0.0.1:{free_ports(1)[0]}"
    script = script.replace("127.0.0.1:7070", address).replace(" &", f" --listen {address} &", 1)
    shutil.copy("price.yaml", "houses.yaml")
    subprocess.run(
        ["bash", "-ec", f"trap 'kill $(jobs -p); wait' EXIT\n{script}"],
        env=environment(PATH=f"{BIN}:{os.environ['PATH']}"),
        timeout=DEADLINE,
        check=True,
    )
    assert report("inspect", "houses.safetensors")["digest"] == unbroken("price.yaml")["digest"]


def test_no_grpc_port_serves_another_user(cluster, stranger):
    peer = f"127.0.0.1:{free_ports(1)[0]}"
    cluster.add_workers(1, "--listen", peer)
    cluster.finish(cluster.submit("sold.yaml"))
    for command in (["runs"], ["fetch", "run-1", "-o", "stolen"], ["submit", "sold.yaml"]):
        refused = lockstep(*command, "--coordinator", cluster.address, code=1, **stranger)
        assert "is another user's" in refused.stderr

    trust = grpc.ssl_channel_credentials((local_credentials() / "ca.pem").read_bytes())
    for address, method, role in [
        (cluster.address, "/lockstep.v1.Runs/List", "client"),
        (cluster.address, "/lockstep.v1.Workers/ReadUpload", "worker"),
        (peer, "/lockstep.v1.Peers/Deliver", "worker"),
    ]:
        assert code_of(grpc.insecure_channel(address, NO_PROXY), method) == "UNAVAILABLE"
        codes = [
            code_of(grpc.secure_channel(address, trust, NO_PROXY), method, token)
            for token in (None, local_token("metrics"), local_token(role))
        ]
        assert codes[:2] == ["UNAUTHENTICATED"] * 2
        assert codes[2] in ("OK", "NOT_FOUND", "INVALID_ARGUMENT")

    name = cluster.add_worker(**stranger)
    wait_for(lambda: "not your own coordinator" in log_of(cluster, name))
    assert name not in cluster.attached()


def test_the_web_ports_serve_only_the_printed_address_and_the_metrics_token(unstarted):
    cluster = unstarted
    cluster.start_coordinator("--dashboard", "127.0.0.1:0")
    worker = worker_url(cluster, cluster.add_workers(1, "--metrics", "127.0.0.1:0")[0])
    cluster.finish(cluster.submit("sold.yaml"))
    url = re.search(r"the dashboard is at (\S+)", log_of(cluster, "coordinator"))[1]
    origin = urljoin(url, "/")
    scraper = {"Authorization": f"Bearer {local_token('metrics')}"} if origin != url else {}
    for path in ("", "api/runs", "api/workers", "api/runs/run-1", "api/runs/run-1/model"):
        for wrong in (origin, f"{origin}{'0' * 32}/", f"{url[:-2]}/"):
            assert request(wrong + path).status == 401
        assert request(origin + path, **scraper).status == 401
        assert request(url + path).status == 200
    for daemon in (origin, worker):
        assert request(daemon + "metrics").status == 401
        assert request(daemon + "metrics", **scraper).status == 200
        assert request(daemon + "healthz").status == request(daemon + "readyz").status == 200
    assert request(url[:-1]).status == 302
    assert stat.S_IMODE((cluster.folder / "coordinator.log").stat().st_mode) == 0o600

    # An open tab may have told that token to another program meanwhile.
    cluster.restart_coordinator("--dashboard", urlsplit(url).netloc)
    assert request(url + "api/runs").status == 401
    assert request(dashboard_url(cluster) + "api/runs").status == 200


def test_the_dashboard_of_a_local_cluster_needs_its_token():
    with start("cluster", "--dashboard") as process:
        try:
            url = next(line for line in process.stderr if "dashboard: " in line).split()[-1]
            for path in ("/api/runs", "/metrics"):
                assert request(urljoin(url, path)).status == 401
            assert request(url + "api/runs").status == 200
        finally:
            process.send_signal(signal.SIGINT)


def test_workers_may_start_first_and_outlast_restarts_of_any_kind(unstarted):
    cluster = unstarted
    cluster.flags = ["--all-workers", "--reduce", "workers"]
    names = {cluster.add_worker(), cluster.add_worker("--insecure")}
    wait_for(lambda: all("no coordinator answers" in log_of(cluster, name) for name in names))
    expected = unbroken("sold.yaml")

    def train(*flags):
        cluster.start_coordinator(*flags)
        wait_for(lambda: set(cluster.attached()) == names)
        run = cluster.finish(cluster.submit("sold.yaml"))
        assert_same_result(run, expected)
        assert (run["placement"]["reduce"], run["incidents"]) == ("workers", [])
        stop_coordinator(cluster)

    train()
    train()
    train("--insecure")
    shutil.rmtree(local_credentials())
    train()


@pytest.mark.parametrize(("home", "sockets"), [("/short", ["1", "2"]), ("/" + "long" * 25, [])])
def test_workers_sum_over_private_sockets_where_those_fit(unstarted, monkeypatch, home, sockets):
    cluster = unstarted
    with tempfile.TemporaryDirectory() as parent:
        monkeypatch.setenv("XDG_STATE_HOME", parent + home)
        cluster.start_coordinator("--reduce", "workers")
        killed, _ = cluster.add_workers(2)
        cluster.workers[killed].kill()
        cluster.workers[killed].wait()
        wait_for(lambda: killed not in cluster.attached())
        cluster.add_workers(1)
        run = cluster.finish(cluster.submit("sold.yaml"))
        assert (run["placement"]["reduce"], run["incidents"]) == ("workers", [])
        assert sorted(path.name for path in Path(parent).rglob("*") if path.is_socket()) == sockets


@contextlib.contextmanager
def listening(address):
    """Gives the first bytes of each connection to the address."""
    host, port = address.split(":")
    heard = []

    def listen():
        with contextlib.suppress(OSError):
            while True:
                with server.accept()[0] as connection:
                    heard.append(connection.recv(65536))

    with socket.create_server((host, int(port))) as server:
        thread = threading.Thread(target=listen)
        thread.start()
        try:
            yield heard
        finally:
            server.shutdown(socket.SHUT_RDWR)
            thread.join()


def test_nothing_goes_in_plain_text_to_what_has_the_port_meanwhile(cluster):
    cluster.add_workers(1)
    stop_coordinator(cluster)
    with listening(cluster.address) as heard:
        wait_for(lambda: heard)
        cluster.command("runs", code=1)
    tls_handshake = b"\x16\x03"
    assert {first[:2] for first in heard if first} == {tls_handshake}


@pytest.mark.parametrize("flags", [[], ["--insecure"]])
@pytest.mark.parametrize("own_flags", [[], ["--insecure"]])
def test_a_worker_does_not_join_another_users_coordinator(unstarted, stranger, own_flags, flags):
    cluster = unstarted
    cluster.start_coordinator(*own_flags)
    (name,) = cluster.add_workers(1)
    stop_coordinator(cluster)
    cluster.state = cluster.folder / "theirs"
    cluster.start_coordinator(*flags, **stranger)
    late = cluster.add_worker()
    wait_for(lambda: "not your own coordinator" in log_of(cluster, late))
    assert report("workers", "--coordinator", cluster.address, **stranger) == {"workers": []}
    assert log_of(cluster, name).count("attached to") == 1


def test_no_upload_goes_to_another_users_coordinator_that_took_the_port(unstarted, stranger):
    cluster = unstarted
    cluster.start_coordinator("--insecure", **stranger)
    own = cluster.spawn("lockstep-coordinator", "own", "--listen", cluster.address, "--state=own")
    assert own.wait(DEADLINE) == 1
    said = cluster.command("submit", "sold.yaml", "--upload", code=1).stderr
    assert report("runs", "--coordinator", cluster.address, **stranger) == {"runs": []}

    Path(re.search(r"not your own coordinator.* delete (\S+)", said)[1]).unlink()
    assert cluster.submit("sold.yaml") == "run-1"


def test_an_insecure_cluster_is_open_to_all(unstarted, stranger):
    cluster = unstarted
    cluster.start_coordinator("--insecure", "--dashboard", "127.0.0.1:0")
    cluster.add_workers(1, "--insecure", **stranger)
    run = report("submit", "sold.yaml", "--wait", "--coordinator", cluster.address, **stranger)
    assert run["state"] == "succeeded"
    channel = grpc.insecure_channel(cluster.address, NO_PROXY)
    assert code_of(channel, "/lockstep.v1.Runs/List") == "OK"
    origin = urljoin(dashboard_url(cluster), "/")
    assert json.loads(request(origin + "api/runs").body)["runs"][0]["name"] == "sold"
    assert request(origin + "metrics").status == 200


def test_the_owner_can_hand_the_credentials_to_another_user(cluster, stranger):
    Path("given").mkdir()
    for name in ("ca.pem", "client.token"):
        shutil.copy(local_credentials() / name, "given")
    address = cluster.address.replace("127.0.0.1", "localhost")
    for flags, user in (["--credentials", "given"], stranger), ([], {}):
        assert report("runs", "--coordinator", address, *flags, **user) == {"runs": []}


def test_the_credentials_are_private_and_in_no_log(cluster):
    cluster.add_workers(1)
    own = local_credentials().parent
    assert [path for path in [own, *own.rglob("*")] if path.stat().st_mode & 0o077] == []
    logs = log_of(cluster, "coordinator") + log_of(cluster, "w1")
    assert not any(local_token(kind) in logs for kind in ("client", "worker", "metrics"))


@pytest.mark.parametrize("home", ["absent", "sales.csv"])
def test_a_daemon_without_a_usable_home_is_found_all_the_same(unstarted, folder, monkeypatch, home):
    (folder / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(folder / "tmp"))
    unstarted.start_coordinator(XDG_STATE_HOME="", HOME=str(folder / home))
    assert (folder / f"tmp/lockstep-user-{os.geteuid()}/credentials/client.token").exists()
    assert not Path("absent").exists()
    unstarted.add_workers(1)


def test_the_default_place_is_in_the_home_folder(unstarted, folder, monkeypatch):
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.delenv("XDG_STATE_HOME")
    unstarted.start_coordinator()
    unstarted.add_workers(1)
    assert Path(".local/state/lockstep/credentials/client.token").exists()


@pytest.mark.parametrize("planted", ["open folder", "link"])
def test_no_token_goes_where_others_could_read_it(unstarted, folder, planted):
    place = folder / f"lockstep-user-{os.geteuid()}"
    if planted == "link":
        Path("elsewhere").mkdir(0o700)
        place.symlink_to("elsewhere")
    else:
        place.mkdir()
        place.chmod(0o777)
    homeless = {"XDG_STATE_HOME": "", "HOME": str(folder / "absent"), "TMPDIR": str(folder)}
    flags = ["--listen", unstarted.address, "--state=state"]
    assert unstarted.spawn("lockstep-coordinator", "own", *flags, **homeless).wait(DEADLINE) == 2
    assert "set $XDG_STATE_HOME" in log_of(unstarted, "own")
    assert list(place.iterdir()) == []


def test_damaged_local_credentials_say_how_to_get_new_ones(cluster):
    (local_credentials() / "ca.pem").write_text("")
    assert f"delete {local_credentials()} and start" in cluster.command("runs", code=2).stderr


def test_another_address_or_machine_with_the_same_port_is_kept_apart(cluster, folder):
    port = cluster.address.split(":")[1]
    ports = local_credentials().parent / "ports"
    assert (ports / f"{socket.gethostname()}@localhost@{port}").exists()
    elsewhere = ports / f"elsewhere@127.0.0.2@{port}"
    elsewhere.touch()
    with Cluster(folder / "open", f"127.0.0.2:{port}", flags=["--insecure"]) as other:
        assert other.report("runs") == cluster.report("runs") == {"runs": []}
    assert cluster.report("runs") == {"runs": []}
    assert elsewhere.exists()
