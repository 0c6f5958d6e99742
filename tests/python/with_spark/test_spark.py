"""From a real, local Spark."""

import signal
import sys
from pathlib import Path

import keras
import numpy as np
import pandas as pd
from python_cases import assert_close, compiled, numbers, outputs, run_script, start_script

import lockstep

KEYS = {"label": "label", "steps_per_epoch": 50, "workers": 2, "threads": 1}

FIT_AND_DIE = f"""
    import os, signal
    import keras, lockstep, numpy as np, pyspark.sql
    from pyspark.ml.linalg import Vectors

    spark = (
        pyspark.sql.SparkSession.builder.master("local[1]")
        .config("spark.driver.bindAddress", "127.0.0.1")
        .config("spark.driver.host", "127.0.0.1")
        .config("spark.ui.enabled", "false")
        .getOrCreate()
    )
    rows = [
        (Vectors.dense(x) if x[1:].any() else Vectors.sparse(4, [0], x[:1]), float(x[0] > 0))
        for x in np.load("x.npy")
    ]
    frame = spark.createDataFrame(rows, ["features", "label"])
    model = keras.saving.load_model("first.keras")

    def attempt(**more):
        try:
            return lockstep.fit(model, frame, epochs=100000, **{KEYS}, **more)
        except lockstep.BadInputError as error:
            print(error)

    attempt()
    run = attempt(spark_folder="from spark")
    # Other rows in the same folder must leave those of the first run as they are.
    frame = frame.limit(7)
    attempt(spark_folder="from spark").cancel()
    spark.stop()
    lockstep.attach(run.id, on_epoch_end=lambda _: os.kill(os.getpid(), signal.SIGKILL)).result()
"""

GO_ON = """
    import lockstep

    run = lockstep.attach("run-1")
    try:
        run.result()
    except lockstep.RunPausedError:
        epochs = len(run.history) + 3
    run.resume(epochs=epochs).result().save("resumed.safetensors")
    print(epochs)
"""


def test_a_data_frame_is_interrupted_and_resumes_to_the_same_digest(fit, monkeypatch):
    monkeypatch.setenv("JAVA_HOME", f"{sys.prefix}/lib/jvm")
    monkeypatch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
    monkeypatch.setenv("PYSPARK_PYTHON", sys.executable)
    x = numbers(200, 4).astype(float)
    x[::3, 1:] = 0
    np.save("x.npy", x)
    first = compiled(
        keras.layers.Dense(8, activation="relu"),
        keras.layers.Dropout(0.1),
        keras.layers.Dense(1, activation="sigmoid"),
        optimizer="adam",
        loss="binary_crossentropy",
    )
    first.save("first.keras")

    with start_script(FIT_AND_DIE) as python:
        stdout, stderr = python.communicate()
    assert python.returncode == -signal.SIGKILL, stderr
    assert "name a folder for it with spark_folder=" in stdout
    assert [len(pd.read_parquet(each)) for each in sorted(Path("from spark").iterdir())] == [200, 7]

    epochs = int(run_script(GO_ON)[0])
    resumed = lockstep.load("resumed.safetensors")
    same_rows = {"features": x, "label": (x[:, 0] > 0).astype(float)}
    assert resumed.digest == fit(first, same_rows, epochs=epochs, **KEYS).result().digest
    probabilities = resumed.predict("from spark/train", probabilities=True)
    assert_close(outputs(resumed.to_keras(), x), probabilities[:, 1:])
