"""S3 under policies, behind proxies, in other regions and from other makers."""

import json
import random
from pathlib import Path

import pytest
from harness import lockstep, refusal, report, sets, write_csv
from object_store import ObjectStore
from s3_front import Front

DENIED = 403, {}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    with ObjectStore(tmp_path_factory.mktemp("s3")) as running:
        yield running


def put_sales(store, key):
    return store.put(key, Path("sales.csv").read_bytes())


def check(path):
    return ["check", "sold.yaml", *sets(data__train=path, data__validation_split=0)]


def test_a_policy_for_one_prefix_is_enough(store):
    put_sales(store, "team/sales/part-0.csv")
    with Front(store, lambda request: None if request.key.startswith("team/") else DENIED) as front:
        for path in ("team", "team/sales", "team/s*/*.csv"):
            assert report(*check(f"s3://data/{path}"), **front.settings)["rows"] == 1001
        done = lockstep("train", "sold.yaml", "-o", "s3://data/team/model", **front.settings)
        assert "status.cc" not in done.stderr
        assert report("inspect", "s3://data/team/model", **front.settings)["digest"]
        message = refusal("train", "price.yaml", "-o", "s3://data/other/model", **front.settings)
        assert "S3 refuses s3://data/other/model: HTTP 403" in message


def test_a_refused_read_is_reported_at_once(store):
    url = put_sales(store, "secret.csv")

    def rule(request):
        return DENIED if (request.command, request.key) == ("GET", "secret.csv") else None

    with Front(store, rule) as front:
        message = refusal("train", "sold.yaml", *sets(data__train=url), **front.settings)
    assert "S3 refuses s3://data/secret.csv: HTTP 403, AccessDenied" in message
    assert front.requests.count(("GET", "secret.csv")) == 1


def test_a_file_that_may_be_listed_but_not_read_is_not_called_missing(store):
    url = put_sales(store, "listed.csv")
    with Front(store, lambda request: None if "?" in request.path else DENIED) as front:
        assert "S3 refuses s3://data/listed.csv" in refusal(*check(url), **front.settings)


def test_too_many_requests_are_tried_again(store):
    url = put_sales(store, "busy.csv")
    with Front(store, lambda _: (429, {}) if len(front.requests) % 2 else None) as front:
        assert report(*check(url), **front.settings)["rows"] == 1001


def test_writes_carry_no_checksum_trailer_but_an_md5(store):
    def rule(request):
        names = " ".join(request.headers).lower()
        if "trailer" in names or "checksum" in names:
            return 400, {}
        return (400, {}) if request.command == "PUT" and "content-md5" not in names else None

    # The predictions repeat this column, and so take two parts.
    noise = random.Random(1)
    rows = [[1, 2, "north", noise.randbytes(2**17).hex()] for _ in range(70)]
    write_csv("wide.csv", rows, ["size", "age", "shop", "note"])
    with Front(store, rule, tls=True) as front:
        lockstep("train", "sold.yaml", "-o", "s3://data/plain/model", **front.settings)
        predict = ["predict", "s3://data/plain/model", "wide.csv", "-o"]
        lockstep(*predict, "s3://data/plain/wide.csv", **front.settings)
        lockstep(*predict, "local.csv", **front.settings)
    assert front.requests.count(("PUT", "plain/wide.csv")) == 2
    assert store.get("plain/wide.csv") == Path("local.csv").read_bytes()


@pytest.mark.parametrize("always_named", [True, False])
def test_the_region_is_found_under_the_users_own_authority(store, always_named):
    def rule(request):
        if "/eu-north-1/" in request.headers["Authorization"]:
            return None
        named = always_named or not request.key
        return 301, {"x-amz-bucket-region": "eu-north-1"} if named else {}

    url = put_sales(store, "north.csv")
    with Front(store, rule, tls=True) as front:
        assert report(*check(url), **front.settings)["rows"] == 1001
        assert "set AWS_CA_BUNDLE" in refusal(*check(url), AWS_ENDPOINT_URL=front.url)


@pytest.mark.parametrize(
    ("proxy", "exempt"), [("http_proxy", "NO_PROXY"), ("HTTP_PROXY", "no_proxy")]
)
def test_a_proxy_is_used_unless_the_store_is_exempt(store, proxy, exempt):
    job = check(put_sales(store, "far.csv"))
    with Front(store) as front:
        variables = store.settings | {proxy: front.url}
        assert report(*job, **variables, **{exempt: "localhost,127.0.0.1"})["rows"] == 1001
        assert front.requests == []
        assert report(*job, **variables)["rows"] == 1001
        assert ("GET", "far.csv") in front.requests


def test_an_object_that_is_replaced_while_it_is_read(store):
    url = put_sales(store, "moving.csv")

    def rule(request):
        if (request.command, request.key) == ("GET", "moving.csv"):
            store.put("moving.csv", Path("sales.csv").read_bytes().replace(b"north", b"south"))

    with Front(store, rule) as front:
        assert "moving.csv has changed" in refusal(*check(url), **front.settings)


@pytest.mark.parametrize(
    ("marker", "name"),
    [
        ("_delta_log/0.json", "Delta"),
        (".hoodie/x", "Hudi"),
        ("metadata/v1.metadata.json", "Iceberg"),
    ],
)
def test_every_way_into_a_table_is_refused(store, marker, name):
    store.put(f"{name}/t/{marker}", b"{}")
    put_sales(store, f"{name}/t/data/day=1/part-0.csv")
    for path in ("", "*/data", "t/*/*/*.csv", "t/data/day=1", "t/data/day=1/part-0.csv"):
        assert f" {name} " in refusal(*check(f"s3://data/{name}/{path}"), **store.settings), path


def test_a_streaming_sink_gives_only_what_it_committed(store):
    put_sales(store, "sink/day=1/kept.csv")
    put_sales(store, "sink/day=1/abandoned.csv")
    entry = {"path": "s3a://data/sink/day=1/kept.csv", "action": "add"}
    store.put("sink/_spark_metadata/0", f"v1\n{json.dumps(entry)}".encode())
    for path in ("sink", "sink/day=1", "sink/*/*.csv"):
        assert report(*check(f"s3://data/{path}"), **store.settings)["rows"] == 1001


def test_an_export_for_mlflow_replaces_only_its_own_folder(store):
    lockstep("train", "sold.yaml")
    export = ["export", "sold.safetensors", "--format", "mlflow", "-o"]
    for folder in ("local", "s3://data/mlflow/sold/", "s3://data/mlflow/sold"):
        lockstep(*export, folder, **store.settings)
    local = {path.name: path.read_bytes() for path in Path("local").iterdir()}
    assert "MLmodel" in local
    assert {name: store.get(f"mlflow/sold/{name}") for name in local} == local

    store.put("app/requirements.txt", b"flask")
    assert '"requirements.txt"' in refusal(*export, "s3://data/app", **store.settings)
    assert "s3://data/mlflow holds" in refusal(*export, "s3://data/mlflow", **store.settings)
    assert store.get("app/requirements.txt") == b"flask"
