"""Data in S3, data that is uploaded, and workers that see other files."""

import gzip
import http.server
import shutil
import threading
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pyarrow.parquet as pq
import pytest
from harness import (
    assert_same_result,
    lockstep,
    predictions,
    refusal,
    report,
    sets,
    unbroken,
    wait_for,
    write_csv,
)
from object_store import FailingProxy, ObjectStore
from photos import PHOTOS, write_classes
from tables import table, write_parts


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    with ObjectStore(tmp_path_factory.mktemp("s3")) as running:
        yield running


def test_a_key_with_two_slashes_in_a_row_is_listed():
    keys = ["d/a.csv", "d/x//b.csv", "d/y//"]

    class Lister(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_error(404)

        def do_GET(self):
            prefix = parse_qs(urlsplit(self.path).query)["prefix"][0]
            found = [key for key in keys if key.startswith(prefix)]
            items = "".join(f"<Contents><Key>{key}</Key><Size>9</Size></Contents>" for key in found)
            self.send_response(200)
            self.end_headers()
            self.wfile.write(f"<ListBucketResult>{items}</ListBucketResult>".encode())

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Lister) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        job = ["check", "sold.yaml", *sets(data__train="s3://data/d/x")]
        endpoint = f"http://127.0.0.1:{server.server_port}"
        try:
            assert "s3://data/d/x//b.csv" in refusal(*job, AWS_ENDPOINT_URL=endpoint)
        finally:
            server.shutdown()


def test_one_table_gives_one_digest_wherever_it_is(cluster, store):
    Path("sales.csv.gz").write_bytes(gzip.compress(Path("sales.csv").read_bytes()))
    pq.write_table(table(), "sales.parquet")
    write_parts(table(), "parts", 9, row_group_size=50)
    Path("parts/_SUCCESS").touch()
    Path("parts/.part-00000.parquet.crc").write_text("crc")
    local = ["sales.csv", "sales.csv.gz", "sales.parquet", "parts"]
    in_s3 = [store.put(name, Path(name).read_bytes()) for name in local[:3]]
    in_s3 += [
        store.put_folder("parts", "parts") + "/",
        "s3://data/par*/part-*.parquet",
        store.put_folder("parts", "odd [v2]"),
    ]
    cluster.add_workers(2, **store.settings)

    def digest(path, *flags):
        return cluster.report("submit", "sold.yaml", *sets(data__train=path), "--wait", *flags)[
            "digest"
        ]

    digests = [digest(path) for path in local + in_s3] + [
        digest(path, "--upload") for path in local
    ]
    assert digests == [unbroken("sold.yaml")["digest"]] * 14


def test_partitions_are_streamed_from_s3_through_passing_errors(store):
    pq.write_to_dataset(table(), "shops", partition_cols=["shop"])
    job = ["sold.yaml", *sets(data__stream="true")]
    url = store.put_folder("shops", "shops")
    with FailingProxy(store) as proxy:
        run = report("train", *job, *sets(data__train=url), **proxy.settings)
    assert proxy.failures == {None, "busy", "hang up", "cut short"}
    assert run["incidents"] == []
    assert_same_result(run, unbroken(*job, *sets(data__train="shops")))


def test_a_delta_table_in_s3_is_refused(store):
    store.put("delta/_delta_log/0.json", b"{}")
    store.put("delta/part-0.csv", Path("sales.csv").read_bytes())
    assert (
        "Delta Lake"
        in lockstep(
            "check", "sold.yaml", *sets(data__train="s3://data/delta"), code=2, **store.settings
        ).stderr
    )


def test_models_and_predictions_go_to_s3_and_come_back(store):
    model = "s3://data/models/sold.safetensors"
    data = store.put("new.csv", Path("sales.csv").read_bytes())
    run = report("train", "sold.yaml", "-o", model, **store.settings)
    assert report("inspect", model, **store.settings)["digest"] == run["digest"]
    lockstep("predict", model, data, "-o", "s3://data/predictions.csv", **store.settings)
    Path("copy.safetensors").write_bytes(store.get("models/sold.safetensors"))
    assert (
        store.get("predictions.csv").decode()
        == lockstep("predict", "copy.safetensors", "sales.csv").stdout
    )
    assert (
        report("train", "sold.yaml", *sets(init_from=model), **store.settings)["state"]
        == "succeeded"
    )

    # A command that fails leaves the object as it was.
    before = store.get("predictions.csv")
    Path("bad.csv").write_text(Path("sales.csv").read_text() + "tbc,1,north,1,no\n")
    lockstep(
        "predict", model, "bad.csv", "-o", "s3://data/predictions.csv", code=2, **store.settings
    )
    assert store.get("predictions.csv") == before


@pytest.mark.parametrize(
    ("arguments", "variables", "expected"),
    [
        (sets(data__train="s3://data/absent"), {}, "there is no file s3://data/absent"),
        (
            sets(data__train="s3://data/ready"),
            {"AWS_SECRET_ACCESS_KEY": "wrong"},
            "AWS_ACCESS_KEY_ID",
        ),
        (["-o", "s3://absent/model.safetensors"], {}, "no such bucket"),
    ],
)
def test_what_s3_refuses(store, arguments, variables, expected):
    message = lockstep(
        "train", "sold.yaml", *arguments, code=2, **store.settings, **variables
    ).stderr
    assert expected in message
    assert "epoch" not in message


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("dbfs:/data/sales", "/dbfs/data"),
        ("wasb://box@account/sales", "mounted"),
        ("s3a://bucket/sales", "s3://"),
        ("s3://key:hunter2@bucket/sales", "belong in the environment"),
        ("s3://bucket/sales?secret_key=hunter2", "belong in the environment"),
    ],
)
def test_other_schemes_and_keys_in_a_job_are_refused(path, expected):
    message = refusal("check", "sold.yaml", *sets(data__train=path))
    assert expected in message
    assert "hunter2" not in message


def uploads(cluster):
    return list((cluster.state / "checkpoints").glob("upload-*"))


def test_an_upload_outlives_its_files_and_the_coordinator_but_not_its_run(cluster):
    write_parts(table(), "parts", 3)
    job = ["sold.yaml", *sets(data__train="parts", data__stream="true")]
    expected = unbroken(*job)
    run = cluster.submit(*job, "--upload")
    shutil.rmtree("parts")
    cluster.restart_coordinator()
    cluster.add_workers(2)
    assert_same_result(cluster.finish(run), expected)
    assert (
        "was uploaded"
        in cluster.command("resume", run, *sets(data__train="sales.csv"), code=2).stderr
    )
    assert len(uploads(cluster)) == 1
    cluster.command("delete", run)
    wait_for(lambda: not uploads(cluster))


def test_an_upload_over_the_limit_is_refused(cluster):
    cluster.restart_coordinator("--max-upload", "20KiB")
    assert "limit of 20,480" in cluster.command("submit", "sold.yaml", "--upload", code=2).stderr
    assert (uploads(cluster), cluster.report("runs")["runs"]) == ([], [])


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (None, "there is no file /proc/self/cwd/sales.csv on worker w2"),
        (
            lambda text: text.replace("north", "south", 1),
            "/proc/self/cwd/sales.csv on worker w2 has changed",
        ),
    ],
)
def test_a_worker_that_sees_other_files_says_which(cluster, monkeypatch, content, expected):
    """The path leads into each worker's own folder, as if on machines of their own."""
    cluster.add_workers(1)
    Path("elsewhere").mkdir()
    if content:
        Path("elsewhere/sales.csv").write_text(content(Path("sales.csv").read_text()))
    with monkeypatch.context() as patch:
        patch.chdir("elsewhere")
        cluster.add_workers(1)
    keys = sets(data__train="/proc/self/cwd/sales.csv", workers=2)
    assert expected in cluster.command("submit", "sold.yaml", *keys, "--wait", code=2).stderr
    assert (
        cluster.report("submit", "sold.yaml", *keys, "--wait", "--upload")["state"] == "succeeded"
    )


def test_images_in_a_store(store):
    Path("photos.yaml").write_text(PHOTOS)
    write_csv("rows.csv", write_classes("photos", 9, ("jpg", "png")), ["image", "label"])
    expected = unbroken("photos.yaml")
    folder = store.put_folder("photos", "pictures/photos")
    for source in (folder, store.put("pictures/rows.csv", Path("rows.csv").read_bytes())):
        run = report("train", "photos.yaml", *sets(data__train=source), "--fresh", **store.settings)
        assert_same_result(run, expected)
    (local,) = predictions("unbroken.safetensors", "photos/red/0.jpg", "--probabilities")
    remote = f"{folder}/red/0.jpg"
    found = predictions("unbroken.safetensors", remote, "--probabilities", **store.settings)
    assert found == [local | {"path": remote}]
