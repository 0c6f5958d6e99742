"""Requests to a daemon's dashboard or metrics port."""

import http.client
import re
import ssl
from typing import NamedTuple
from urllib.parse import urljoin, urlsplit

from harness import DEADLINE, local_token, wait_for


class Answer(NamedTuple):
    status: int
    body: bytes


def request(url, method="GET", authority=None, **headers):
    parts = urlsplit(url)
    if parts.scheme == "https":
        context = ssl.create_default_context(cafile=authority)
        # A worker's certificate is for no address.
        context.check_hostname = False
        connection = http.client.HTTPSConnection(parts.netloc, timeout=DEADLINE, context=context)
    else:
        connection = http.client.HTTPConnection(parts.netloc, timeout=DEADLINE)
    connection.request(method, parts.path, headers=headers)
    with connection.getresponse() as response:
        answer = Answer(response.status, response.read())
    connection.close()
    return answer


def dashboard_url(cluster):
    return (cluster.state / "dashboard").read_text().strip()


def worker_url(cluster, name):
    log = cluster.folder / f"{name}.log"
    return wait_for(lambda: re.search(r"serving (\S+/)metrics", log.read_text()))[1]


def metrics(url):
    """As Prometheus asks for them."""
    answer = request(urljoin(url, "/metrics"), Authorization=f"Bearer {local_token('metrics')}")
    assert answer.status == 200
    lines = answer.body.decode().splitlines()
    samples = (line.rsplit(" ", 1) for line in lines if not line.startswith("#"))
    return {name: float(value) for name, value in samples}
