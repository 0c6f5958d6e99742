"""gs:// against an emulator, Delta tables in S3, and what can be tried of Azure and HDFS."""

import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from deltalake import write_deltalake
from harness import lockstep, predictions, refusal, report, sets, unbroken, wait_for
from object_store import ObjectStore, free_ports
from pyarrow import fs
from tables import table, write_parts


@pytest.fixture
def gcs(monkeypatch):
    """Has one bucket, `data`."""
    (port,) = free_ports(1)
    monkeypatch.setenv("STORAGE_EMULATOR_HOST", f"http://127.0.0.1:{port}")
    command = [sys.executable, "-m", "gcp_storage_emulator", "start", "--in-memory", "--quiet"]
    flags = ["--host=127.0.0.1", f"--port={port}", "--default-bucket=data"]

    def listens():
        assert emulator.poll() is None
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen([*command, *flags]) as emulator:
        try:
            wait_for(listens)
            yield fs.GcsFileSystem(
                anonymous=True, scheme="http", endpoint_override=f"127.0.0.1:{port}"
            )
        finally:
            emulator.kill()


def test_gcs_holds_data_models_predictions_and_a_mirror(gcs):
    write_parts(table(), "parts/year=2026", 3)
    Path("parts/_SUCCESS").write_text("done")
    for path in [Path("sales.csv"), *Path("parts").rglob("*.*"), Path("parts/_SUCCESS")]:
        with gcs.open_output_stream(f"data/{path}") as stream:
            stream.write(path.read_bytes())
    digest = unbroken("sold.yaml")["digest"]
    for path in ["gs://data/sales.csv", "gs://data/parts/year=2026/", "gs://data/par*/*/*.parquet"]:
        keys = sets(data__train=path, data__features="[size, age, shop]", data__ignore="[]")
        assert report("train", "sold.yaml", *keys, "--fresh")["digest"] == digest, path
    assert "there is no file" in refusal("check", "sold.yaml", *sets(data__train="gs://data/none"))

    model = "gs://data/out/model.safetensors"
    lockstep("train", "sold.yaml", "--state=lost", "--mirror=gs://data/runs", "-o", model)
    shutil.rmtree("lost")
    again = lockstep("train", "sold.yaml", "--state=lost", "--mirror=gs://data/runs")
    assert "run-1 has already finished" in again.stderr
    assert predictions(model, "gs://data/parts")[0]["year"] == "2026"
    lockstep("predict", model, "sales.csv", "-o", "gs://data/out/scores.csv")
    with gcs.open_input_stream("data/out/scores.csv") as stream:
        assert stream.read().decode() == lockstep("predict", model, "sales.csv").stdout
    # A command that fails leaves no file.
    Path("bad.csv").write_text("size,age,shop\nlarge,1,north\n")
    refusal("predict", model, "bad.csv", "-o", "gs://data/out/bad.csv")
    names = [each.base_name for each in gcs.get_file_info(fs.FileSelector("data/out"))]
    assert sorted(names) == ["model.safetensors", "scores.csv"]


def test_a_delta_table_in_s3(tmp_path_factory, monkeypatch):
    write_deltalake("lake", table().slice(500), partition_by=["shop"])
    write_deltalake("lake", table(), mode="overwrite")
    with ObjectStore(tmp_path_factory.mktemp("s3")) as store:
        monkeypatch.setenv("AWS_ENDPOINT_URL", store.settings["AWS_ENDPOINT_URL"])
        path = store.put_folder("lake", "my lake")
        for suffix in ("", "@v0"):
            expected = unbroken("sold.yaml", *sets(data__train=f"lake{suffix}"))
            trained = report("train", "sold.yaml", *sets(data__train=path + suffix))
            assert trained["digest"] == expected["digest"]


@pytest.mark.parametrize(
    "path",
    [
        "abfs://container/rows.csv",
        "abfss://container@account.example.org/rows.csv",
        "abfs://container@account.dfs.core.windows.net/rows.csv?sig=secret",
        "gs://user:secret@bucket/rows.csv",
        "hdfs://user:secret@host/rows.csv",
    ],
)
def test_a_url_names_no_other_host_and_holds_no_secret(path):
    message = refusal("check", "sold.yaml", *sets(data__train=f'"{path}"'))
    assert "write the path as" in message and "secret" not in message


def test_hdfs_says_what_it_needs():
    job = ["check", "sold.yaml", *sets(data__train="hdfs://127.0.0.1:1/rows.csv")]
    assert "HDFS needs Java and Hadoop" in refusal(*job, HADOOP_HOME="absent", JAVA_HOME="absent")
