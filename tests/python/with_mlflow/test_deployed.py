"""Exported folders in MLflow's scoring server and in `spark_udf`."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import urllib.error
import urllib.request
from pathlib import Path

import mlflow
import numpy as np
import pytest
from harness import DEADLINE, wait_for
from object_store import free_ports
from python_cases import dense_job, numbers, run_script

import lockstep.mlflow

# It ignores any proxy that the environment names.
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@contextlib.contextmanager
def served(folder):
    """Gives a function that posts a request and returns its predictions."""
    (port,) = free_ports(1)
    command = [sys.executable, "-m", "mlflow", "models", "serve", "--model-uri", folder]
    command += ["--env-manager", "local", "--host", "127.0.0.1", "--port", str(port)]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    with open("server.log", "w") as log:
        server = subprocess.Popen(
            command, stdout=log, stderr=log, env=os.environ | {"PATH": path}, process_group=0
        )

    def is_ready():
        assert server.poll() is None, Path("server.log").read_text()
        with contextlib.suppress(OSError), DIRECT.open(f"http://127.0.0.1:{port}/ping") as reply:
            return reply.status == 200

    def post(body, kind="application/json"):
        data = (body if isinstance(body, str) else json.dumps(body)).encode()
        url = f"http://127.0.0.1:{port}/invocations"
        request = urllib.request.Request(url, data, {"Content-Type": kind})
        with DIRECT.open(request, timeout=DEADLINE) as reply:
            return json.load(reply)["predictions"]

    try:
        wait_for(is_ready)
        yield post
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def test_the_server_takes_every_form_of_request(classifier, orders):
    lockstep.mlflow.save_model(classifier, "sold", probabilities=True)
    rows = orders[:30].copy()
    rows.loc[1, ["age", "shop"]] = None
    expected = classifier.predict_table(rows, True).to_pylist()
    rows["day"] = rows["day"].astype(str)
    records = json.loads(rows.to_json(orient="records"))
    columns = {name: [record[name] for record in records] for name in rows}
    split = {"columns": list(rows), "data": [list(record.values()) for record in records]}
    with served("sold") as post:
        assert post({"dataframe_records": records}) == expected
        assert post({"dataframe_split": split}) == expected
        assert post({"instances": records}) == expected
        assert post({"inputs": records}) == expected
        assert post({"inputs": columns}) == expected
        assert post(rows.to_csv(index=False), "text/csv") == expected
        one = {name: records[1][name] for name in classifier.features}
        assert post({"inputs": one}) == expected[1:2]
        texts = {name: [str(cell) for cell in columns[name][2:4]] for name in one}
        assert post({"inputs": texts}) == expected[2:4]
        plain = post({"inputs": records[:1], "params": {"probabilities": False}})
        assert plain == [{"prediction": expected[0]["prediction"]}]
        with pytest.raises(urllib.error.HTTPError) as refusal:
            post({"inputs": one | {"size": "tbc"}})
        with refusal.value as reply:
            assert reply.status == 400 and "is not a number" in json.load(reply)["message"]


SCORE_ON_SPARK = """
    import json, mlflow, os, pandas, pyspark.sql, subprocess, sys
    from mlflow.utils.proto_json_utils import dump_input_data
    from pyspark.sql.functions import col, date_format, struct

    spark = (
        pyspark.sql.SparkSession.builder.master("local[1]")
        .config("spark.driver.bindAddress", "127.0.0.1")
        .config("spark.driver.host", "127.0.0.1")
        .config("spark.ui.enabled", "false")
        .config("spark.sql.session.timeZone", "UTC")
        .getOrCreate()
    )
    frame = spark.read.parquet("orders.parquet").withColumn("address", struct(col("shop")))
    row = struct(*frame.columns)

    def udf(folder, **options):
        return mlflow.pyfunc.spark_udf(spark, folder, **options)

    shares = "prediction string, probability_no float, probability_yes float"
    with_offset = date_format("day", "yyyy-MM-dd'T'HH:mm:ssXXX")
    scores = frame.select(
        udf("sold")().alias("by_name"),
        udf("sold", params={"probabilities": True}, result_type=shares)(row).alias("shares"),
        udf("nested")(row).alias("array"),
        udf("zoned")(struct(with_offset.alias("day"))).alias("at"),
    )
    instant = col("day").cast("timestamp").alias("day")
    try:
        frame.select(udf("zoned")(struct(instant))).collect()
    except Exception as error:
        print(error)

    # A task does this under any other environment manager, once it has installed the packages.
    def ask_server(batches):
        data = [dump_input_data(rows[[name]].set_axis(["day"], axis=1))
                for rows in batches for name in rows]
        requests = [json.dumps({"id": 1, "data": each, "output_file": os.devnull}) for each in data]
        command = [sys.executable, "-m", "mlflow.pyfunc.stdin_server", "--model-uri", "zoned"]
        done = subprocess.run(command, input="\\n".join(requests), capture_output=True, text=True)
        yield pandas.DataFrame({"log": [done.stderr]})

    (server,) = frame.select(with_offset, instant).mapInPandas(ask_server, "log string").collect()
    print(json.dumps([server.log, [each.asDict(True) for each in scores.collect()]]))
    spark.stop()
"""


def test_spark_udf(classifier, orders, fit, monkeypatch):
    monkeypatch.setenv("JAVA_HOME", f"{sys.prefix}/lib/jvm")
    monkeypatch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
    monkeypatch.setenv("PYSPARK_PYTHON", sys.executable)
    monkeypatch.setenv("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")
    flat = orders[["rooms", "shop"]].rename(columns={"shop": "address.shop"})
    nested = fit(dense_job(units=4), flat, numbers(len(flat), 2, 2)).result()
    nested.export("nested", format="mlflow")
    classifier.export("sold", format="mlflow")
    orders.to_parquet("orders.parquet", coerce_timestamps="us")

    instants = orders[["day"]].apply(lambda day: day.dt.tz_localize("UTC"))
    zoned = fit(dense_job(), instants, orders["price"], time_zone="America/New_York").result()
    zoned.export("zoned", format="mlflow")

    printed = run_script(SCORE_ON_SPARK)[0]
    *task_log, last = printed.splitlines()
    server_log, scores = json.loads(last)
    refusal = "Spark passes timestamps without their zone"
    assert refusal in "".join(task_log)
    assert server_log.count("Writing predictions") == 1 and refusal in server_log
    # Outside Spark, such text is the time in the model's zone.
    local = instants["day"].dt.tz_convert("America/New_York").dt.strftime("%Y-%m-%dT%H:%M:%S")
    outside = mlflow.pyfunc.load_model("zoned").predict(local.to_frame())
    np.testing.assert_array_equal(outside, zoned.predict(instants))
    np.testing.assert_array_equal([row["at"] for row in scores], zoned.predict(instants))
    expected = classifier.predict_table(orders, True).to_pylist()
    assert [row["shares"] for row in scores] == expected
    assert [row["by_name"] for row in scores] == [row["prediction"] for row in expected]
    arrays = [row["array"] for row in scores]
    np.testing.assert_array_equal(arrays, nested.predict(flat).reshape(-1, 4))
