import json
import re
import shutil
from pathlib import Path

import pytest
from bare_root import ENVIRONMENT, BareRoot
from harness import ROOT, wait_for
from lab_network import while_alive
from outside_tools import run, tool
from unit_runner import Service, set_up_etc

SAMPLES = ROOT / "deploy" / "prometheus"
ALERTS = (SAMPLES / "alerts.yml").read_text()
CLIENT = ["--coordinator", "localhost:7070", "--credentials", "etc/client"]


@pytest.fixture
def settings(folder):
    """The samples, with the two files that they ask for."""
    worker = "LOCKSTEP_COORDINATOR=head:7070\nOPTIONS=--threads 1"
    set_up_etc(coordinator="OPTIONS=--mirror /tmp/mirror", worker=worker)
    copy = shutil.copytree(SAMPLES, folder / "prometheus")
    (copy / "lockstep").mkdir()
    for name in ("ca.pem", "metrics.token"):
        shutil.copy(f"etc/coordinator/{name}", copy / "lockstep")
    return copy


def test_promtool_accepts_the_samples(settings):
    for file in ("prometheus.yml", "prometheus-kubernetes.yml"):
        checked = run(tool("promtool"), "check", "config", "--lint-fatal", settings / file)
        assert f"{ALERTS.count('- alert:')} rules found" in checked


def test_each_alert_fires_when_it_should():
    cases = Path(__file__).with_name("alert_cases.yml")
    run(tool("promtool"), "test", "rules", cases)
    fired = set(re.findall(r'alertname="(\w+)"', cases.read_text()))
    assert fired == set(re.findall(r"- alert: (\w+)", ALERTS))


def start_prometheus(network, settings):
    """Returns a function that gives the labels of the series that a query finds."""
    file = settings / "prometheus.yml"
    file.write_text(file.read_text().replace("scrape_interval: 15s", "scrape_interval: 1s"))
    root = BareRoot(network)
    root.mount(tool("prometheus"), "/bin/prometheus")
    root.mount(settings, "/etc/prometheus")
    root.mount_empty("/data")
    flags = ["--config.file=/etc/prometheus/prometheus.yml", "--storage.tsdb.path=/data"]
    command = root.command("prometheus", *flags, "--web.listen-address=127.0.0.1:9090")
    process = network.switch.start("prometheus", *command, env=ENVIRONMENT)
    while_alive(process, lambda: network.switch.get("http://127.0.0.1:9090/-/ready")[0] == 200)

    def query(text):
        url = "http://127.0.0.1:9090/api/v1/query"
        answer = json.loads(network.switch.get(url, "--data-urlencode", f"query={text}")[1])
        return [series["metric"] for series in answer["data"]["result"]]

    return query


def test_prometheus_finds_all_that_the_alerts_name(package, network, settings):
    head = Service(package, network, "head", "lockstep-coordinator").start().machine
    for host in ("node1", "node2"):
        node = Service(package, network, host, "lockstep-worker@1").start().machine
    query = start_prometheus(network, settings)
    job = ["sold.yaml", "--upload", "--set=epochs=100000", '--set=name=a "b" \\ c']
    run_id = head.report("submit", *job, *CLIENT)["run"]
    wait_for(lambda: head.report("inspect", run_id, *CLIENT)["steps"])
    head.report("pause", run_id, *CLIENT)

    token = Path("etc/worker/metrics.token").read_text().strip()
    for machine, port in ((head, 7071), (node, 7073)):
        asking = ["--insecure", "--header", f"Authorization: Bearer {token}"]
        status, metrics = machine.get(f"https://localhost:{port}/metrics", *asking)
        assert status == 200
        run(tool("promtool"), "check", "metrics", input=metrics)

    wait_for(lambda: len(query("up == 1")) == 3 and query('lockstep_run_state{state="paused"}'))
    assert query("lockstep_run_steps")[0]["name"] == 'a "b" \\ c'
    for name, labels in set(re.findall(r"\b(lockstep_\w+|up)(\{.*?\})?", ALERTS)):
        # A run has a series only for the state that it is in.
        assert query(name if name == "lockstep_run_state" else name + labels), name + labels
