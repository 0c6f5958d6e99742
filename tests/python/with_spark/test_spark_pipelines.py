"""`Model.transform` and the stages of `lockstep.spark`, in one local Spark."""

import json
import os
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from harness import sales, wait_for
from label_lists import TOPICS, posts, sentences, tags_job, topics_job
from platforms import (
    SERIES_JOB,
    SPARK_SETTINGS,
    noting_loads,
    shop_days,
    spark_environment,
    spark_session,
)
from python_cases import dense_job, examples_of, run_script

import lockstep

BATCH_ROWS = "spark.sql.execution.arrow.maxRecordsPerBatch"
SALES = "size double, age long, shop string, price double, sold string"


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    with spark_session("local[2]", tmp_path_factory.mktemp("spark")) as session:
        yield session


@pytest.fixture
def frame(spark):
    return spark.createDataFrame(sales(300), SALES)


def column(frame, name):
    return np.array([row[0] for row in frame.select(name).collect()])


def test_transform_gives_the_bits_of_predict_and_keeps_every_column(spark, frame, fit):
    from pyspark.ml.feature import VectorAssembler

    rows = frame.toPandas().rename(columns={"shop": "at.shop"})
    rows["dear"] = (rows["price"] > 3500).astype("int16") * 7
    keys = {"label": "dear", "features": ["size", "age", "at.shop"]}
    model = fit(dense_job(2, "cross_entropy"), rows, **keys).result()
    wide = VectorAssembler(inputCols=["size", "price"], outputCol="vector").transform(frame)
    wide = wide.selectExpr(
        "size as SIZE",
        "age",
        "struct(shop, sold) as at",
        "vector",
        "map(shop, array(age, null)) as `a.map`",
        "cast(price as decimal(20, 7)) as twice",
        "timestamp_micros(age * 1000001) as twice",
        "make_dt_interval(age) as span",
        "cast(shop as binary) as bytes",
        "null as nothing",
        "9007199254740993 + age as large",
    )

    scored = noting_loads(model, "loads").transform(wide, probabilities=True)
    assert not Path("loads").exists()
    assert scored.schema.fields[:-3] == wide.schema.fields
    added = [("prediction", "smallint"), ("probability_0", "float"), ("probability_7", "float")]
    assert scored.dtypes[-3:] == added
    found = [tuple(row) for row in scored.collect()]
    assert [row[:-3] for row in found] == [tuple(row) for row in wide.collect()]
    assert np.array_equal([row[-3] for row in found], model.predict(rows))
    assert np.array_equal([row[-2:] for row in found], model.predict(rows, probabilities=True))
    assert model.transform(wide.limit(0)).collect() == []

    # Eight more tasks, of another call, and no process loads the model again.
    assert len(noting_loads(model, "loads").transform(wide.repartition(8)).collect()) == 300
    loads = Path("loads").read_text().split()
    assert 1 <= len(loads) == len(set(loads)) < 8

    with pytest.raises(lockstep.BadInputError, match="already has a column 'Age'"):
        model.transform(wide, prediction_column="Age")
    with pytest.raises(lockstep.BadInputError, match="has no column 'age'; did you mean `ages`"):
        model.transform(wide.withColumnRenamed("age", "ages"))


@pytest.mark.filterwarnings("ignore::lockstep.LockstepWarning")
def test_a_time_series_is_scored_whole_across_partitions_and_batches(spark, fit):
    rows = pd.DataFrame(shop_days())
    model = fit(SERIES_JOB, rows).result()
    frame = spark.createDataFrame(rows.reset_index()).repartition(3)
    spark.conf.set(BATCH_ROWS, 5)
    try:
        scored = model.transform(frame).toPandas().sort_values("index")
    finally:
        spark.conf.unset(BATCH_ROWS)
    assert scored["prediction"].isna().sum() == 3 * 3
    assert np.array_equal(scored["prediction"], model.predict(rows), equal_nan=True)

    unordered = fit(SERIES_JOB, rows[["sales"]], window={"length": 3}).result()
    with pytest.raises(lockstep.BadInputError, match="Spark DataFrame have no order"):
        unordered.transform(frame)


LOAD_AND_SCORE = f"""
    import json, sys
    import pyspark.ml, pyspark.sql

    builder = pyspark.sql.SparkSession.builder.master("local[1]")
    spark = builder.config(map={SPARK_SETTINGS}).getOrCreate()
    fitted = pyspark.ml.PipelineModel.load("fitted")
    scored = fitted.transform(spark.read.parquet("rows")).orderBy("size", "price")
    rows = [[row.prediction, *row.probability] for row in scored.collect()]
    print(json.dumps([rows, fitted.stages[-1].getHistory(), "keras" in sys.modules]))
"""


def test_a_pipeline_is_saved_and_scores_the_same_in_a_new_process(frame, folder, fit, monkeypatch):
    import keras
    from pyspark.ml import Pipeline
    from pyspark.ml.evaluation import (
        BinaryClassificationEvaluator,
        MulticlassClassificationEvaluator,
    )
    from pyspark.ml.feature import StringIndexer, VectorAssembler

    from lockstep.spark import LockstepEstimator

    frame = frame.selectExpr("size / 100 size", "price / 4000 price", "sold", "age < 9 as held")
    network = keras.Sequential([keras.Input((2,)), keras.layers.Dense(1, "sigmoid")])
    estimator = LockstepEstimator(
        model=network,
        optimizer=keras.optimizers.Adam(0.2),
        loss="binary_crossentropy",
        metrics=[keras.metrics.AUC(name="auc")],
        feature_cols=["features"],
        label_cols=["label"],
        validation="held",
        store=folder / "store",
        num_proc=2,
        batch_size=20,
        verbose=0,
        partitions_per_process=10,
    ).setEpochs(4)
    assembler = VectorAssembler(inputCols=["size", "price"], outputCol="features")
    indexer = StringIndexer(inputCol="sold", outputCol="label")
    Pipeline(stages=[assembler, indexer, estimator]).save(str(folder / "unfitted"))
    with pytest.warns(lockstep.LockstepWarning, match="which would be 40 here"):
        fitted = Pipeline.load(str(folder / "unfitted")).fit(frame)
    assert not network.compiled and os.listdir("store") == []

    scored = fitted.transform(frame).cache()
    rows = scored.select("size", "price", "label", "held").toPandas()
    x, y, held = rows[["size", "price"]].to_numpy(), rows["label"].to_numpy(), rows["held"] == 1
    network.compile(keras.optimizers.Adam(0.2), "binary_crossentropy")
    alone = fit(network, x[~held], y[~held], batch_size=20, epochs=4).result()
    assert fitted.stages[-1].getLockstepModel().digest == alone.digest
    assert scored.columns[-3:] == ["prediction", "probability", "rawPrediction"]
    assert np.array_equal(column(scored, "probability"), alone.predict(x, probabilities=True))
    accuracy = MulticlassClassificationEvaluator(metricName="accuracy").evaluate(scored)
    assert accuracy == pytest.approx(np.mean(alone.predict(x) == y))
    assert BinaryClassificationEvaluator().evaluate(scored) > 0.9

    fitted.save((folder / "fitted").as_uri())
    assert lockstep.load(next(Path("fitted").rglob("*.safetensors"))).digest == alone.digest
    frame.write.parquet(str(folder / "rows"))
    spark_environment(monkeypatch)
    again, history, used_keras = json.loads(run_script(LOAD_AND_SCORE)[0])
    assert again == [
        [r.prediction, *r.probability] for r in scored.orderBy("size", "price").collect()
    ]
    assert history == fitted.stages[-1].getHistory() and len(history["val_auc"]) == 4
    assert not used_keras


def test_a_cross_validator_picks_a_job_s_settings(frame, folder):
    from pyspark.ml.evaluation import RegressionEvaluator
    from pyspark.ml.tuning import CrossValidator, CrossValidatorModel, ParamGridBuilder

    from lockstep.spark import LockstepEstimator

    estimator = LockstepEstimator(model="price.yaml", store="store", verbose=0, output_cols="guess")
    rates = [{"sgd": {"learning_rate": rate}} for rate in (1e-9, 0.1)]
    grid = ParamGridBuilder().addGrid(estimator.optimizer, rates).build()
    evaluator = RegressionEvaluator(labelCol="price", predictionCol="guess")
    search = CrossValidator(
        estimator=estimator, estimatorParamMaps=grid, evaluator=evaluator, numFolds=2, parallelism=2
    )
    best = search.fit(frame)
    assert best.avgMetrics[1] < best.avgMetrics[0] / 2

    best.save(str(folder / "best"))
    os.remove("price.yaml")
    loaded = CrossValidatorModel.load(str(folder / "best"))
    expected = best.bestModel.getLockstepModel()
    assert np.array_equal(
        column(loaded.transform(frame), "guess"), expected.predict(frame.toPandas())
    )
    # The job came along, though its file has gone.
    again = loaded.getEstimator().fit(frame, loaded.getEstimatorParamMaps()[1])
    assert again.getLockstepModel().digest == expected.digest


def test_a_fit_that_was_cut_off_goes_on_under_its_run_id(frame, fit, monkeypatch, capsys):
    from lockstep.spark import LockstepEstimator

    def estimator():
        keys = {"store": "store", "run_id": "nightly", "verbose": 0}
        return LockstepEstimator(model="price.yaml", epochs=100_000, **keys)

    reached = []

    def interrupt(run):
        wait_for(lambda: run.history)
        run.pause()
        reached.append(run.history[-1].number)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(lockstep.Run, "result", interrupt)
        estimator().fit(frame)
    # Other rows make it another fit, as in the folds of a CrossValidator.
    estimator().setEpochs(1).fit(frame.limit(99))
    assert "goes on from" not in capsys.readouterr().err
    # The run is far too long to end before it is paused, so it is cut short as it goes on.
    epochs, resume = reached[0] + 3, lockstep.Run.resume
    monkeypatch.setattr(lockstep.Run, "resume", lambda run: resume(run, epochs))
    model = estimator().fit(frame).getLockstepModel()
    assert re.search(r"run-1 of nightly-\w+ goes on from step [1-9]", capsys.readouterr().err)
    assert model.digest == fit("price.yaml", frame.toPandas(), epochs=epochs).result().digest


def test_a_pytorch_module_trains_in_the_executors(spark, frame, fit):
    import torch

    from lockstep.spark import LockstepEstimator

    class Net(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.ages, self.last = torch.nn.Embedding(100, 2), torch.nn.Linear(3, 2)

        def forward(self, size, years):
            return self.last(torch.cat([size / 100, self.ages(years)[:, 0]], 1))

    module = Net()
    keys = {"loss": torch.nn.CrossEntropyLoss(), "optimizer": torch.optim.Adam(module.parameters())}
    columns = {"inputs": ["size", "age"], "label": "sold"}
    frame = frame.dropna()
    expected = fit(module, frame.toPandas(), **columns, **keys).result()
    with lockstep.on_spark(spark, workers=1):
        run = lockstep.fit(module, frame, spark_folder="rows", progress=False, **columns, **keys)
        assert run.result().digest == expected.digest
    names = {"feature_cols": ["size", "age"], "label_cols": ["sold"], "run_id": "one"}
    estimator = LockstepEstimator(model=module, store="store", verbose=0, **names, **keys)
    fitted = estimator.fit(frame)
    assert fitted.getLockstepModel().digest == expected.digest
    predicted = column(fitted.transform(frame), "prediction")
    np.testing.assert_array_equal(predicted, expected.predict(frame.toPandas()))
    with pytest.raises(lockstep.BadInputError, match="model: Net is code"):
        estimator.save("estimator")


def test_an_estimator_says_what_is_wrong(frame, folder):
    import keras

    from lockstep.spark import LockstepEstimator

    mistakes = {
        "no parameter of LockstepEstimator; did you mean `label_cols`": {"label_col": "price"},
        "transformation_fn is not supported: transform": {"transformation_fn": print},
        "epochs: cannot be 'many'": {"epochs": "many"},
        "store: is missing; give a folder": {"store": None},
        "validation: the frame has no column 'held'": {"validation": "held"},
        "validation: must be a share": {"validation": 20},
        "loss_weights: go with a Keras model": {"loss_weights": [1.0]},
        "job_keys: has seed, which a parameter": {"random_seed": 1, "job_keys": {"seed": 2}},
        "mirror: is for a cluster that the estimator starts": {
            "mirror": "copies",
            "coordinator": "127.0.0.1:1",
        },
    }
    for message, params in mistakes.items():
        with pytest.raises(lockstep.BadInputError, match=message):
            LockstepEstimator(**{"model": "price.yaml", "store": "store"} | params).fit(frame)
    with pytest.raises(lockstep.BadInputError, match="sise"):
        LockstepEstimator(model="price.yaml", store="store", feature_cols=["sise"]).fit(frame)
    assert not list(Path("store").iterdir())

    saved = str(folder / "saved")
    LockstepEstimator(epochs=7).save(saved)
    with pytest.raises(lockstep.BadInputError, match="callbacks: EarlyStopping is code"):
        unsavable = LockstepEstimator(callbacks=[keras.callbacks.EarlyStopping()])
        unsavable.write().overwrite().save(saved)
    assert LockstepEstimator.load(saved).getEpochs() == 7


def test_the_probability_of_class_n_is_at_the_place_n(frame, fit):
    from pyspark.ml.evaluation import MulticlassClassificationEvaluator

    from lockstep.spark import LockstepModel

    frame = frame.selectExpr(
        "size", "double(element_at(array(1, 2, 4), int(age % 3) + 1)) as label"
    )
    model = fit(dense_job(3, "cross_entropy"), frame.toPandas(), label="label").result()
    scored = LockstepModel(model).transform(frame)
    assert len(scored.first()["probability"]) == 5
    loss = MulticlassClassificationEvaluator(metricName="logLoss").evaluate(scored)
    assert loss == pytest.approx(model.evaluate(frame.toPandas())["loss"], rel=1e-5)


def test_the_manual_s_examples_run(spark, folder):
    names = {"spark": spark}
    exec("\n".join(examples_of("spark")), names)
    assert names["scored"].columns[-1] == "prediction"
    assert names["auc"] > 0.9


def test_transform_gives_lists_of_labels_and_of_entities(spark, fit):
    rows = posts(200)
    indices = [[list(TOPICS).index(name) for name in each] for each in rows["topics"]]
    model = fit(topics_job(), {"text": rows["text"]}, indices, text="text").result()
    scored = model.transform(spark.createDataFrame([[each] for each in rows["text"]], ["text"]))
    assert [row.prediction for row in scored.collect()] == indices

    model = fit(tags_job(), sentences(200), text="tokens", label="tags").result()
    words = [["Ada", "saw", "Oslo"], ["we", "met"]]
    scored = model.transform(spark.createDataFrame([[each] for each in words], ["tokens"]), True)
    found = [row.asDict(recursive=True) for row in scored.collect()]
    assert [row["prediction"] for row in found] == model.predict(words).tolist()
    assert [word["type"] for word in found[0]["probability"]] == ["B-PER", "O", "B-LOC"]
