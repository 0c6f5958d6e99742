"""`MlflowCallback`, `log_run` and `log_model`, with a tracking store in SQLite."""

import threading
from pathlib import Path

import mlflow
import numpy as np
import pytest
from harness import wait_for
from object_store import free_ports
from python_cases import ENDLESS, compiled, dense_job, numbers

import lockstep
from lockstep.mlflow import MlflowCallback, load_model, log_model, log_run


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return f"sqlite:///{tmp_path_factory.mktemp('mlflow')}/mlflow.db"


@pytest.fixture(autouse=True)
def client(store, folder, monkeypatch):
    """Each test has an experiment of its own."""
    # MLflow keeps both in the environment too, where later tests' programs would find them.
    monkeypatch.setenv("MLFLOW_TRACKING_URI", store)
    monkeypatch.setenv("MLFLOW_EXPERIMENT_ID", "0")
    mlflow.set_tracking_uri(store)
    experiment = mlflow.create_experiment(folder.name, (folder / "artifacts").as_uri())
    mlflow.set_experiment(experiment_id=experiment)
    yield mlflow.MlflowClient(store)
    mlflow.set_tracking_uri(None)


def curve(client, run_id, name):
    return sorted((each.step, each.value) for each in client.get_metric_history(run_id, name))


def history(run, name):
    return [(epoch.number, epoch.metrics[name]) for epoch in run.history]


def test_a_job_is_logged_to_a_new_run_and_resumed_in_it(fit, client, orders):
    callback = MlflowCallback(probabilities=True)
    run = fit("sold.yaml", callbacks=[callback])
    model = run.result()
    logged = client.get_run(callback.run_id)
    assert mlflow.active_run() is None
    assert (logged.info.status, logged.info.run_name) == ("FINISHED", f"sold {run.id}")
    assert {
        "epochs": "3",
        "seed": "0",
        "optimizer": "adam",
        "optimizer.adam.learning_rate": "0.02",
        "model.0.dense.units": "12",
        "data.label": "sold",
    }.items() <= logged.data.params.items()
    assert curve(client, callback.run_id, "val_auc") == history(run, "val_auc")
    assert logged.data.metrics["final_val_auc"] == model.metrics["val_auc"]
    assert mlflow.artifacts.load_dict(f"{logged.info.artifact_uri}/job.json")["batch_size"] == 50
    for uri in (callback.model_uri, f"runs:/{callback.run_id}/model"):
        scores = mlflow.pyfunc.load_model(uri).predict(orders)
        np.testing.assert_array_equal(scores["probability_yes"], model.predict(orders, True)[:, 1])

    run.result()
    assert len(client.search_logged_models([logged.info.experiment_id])) == 1
    longer = run.resume(epochs=5).result()
    logged = client.get_run(callback.run_id)
    assert curve(client, callback.run_id, "loss") == history(run, "loss")
    assert (logged.info.status, logged.data.tags["lockstep.param.epochs"]) == ("FINISHED", "5")
    for uri in (callback.model_uri, f"runs:/{callback.run_id}/model"):
        assert load_model(uri).digest == longer.digest


def test_keras_logs_to_the_run_that_was_active_in_the_thread(fit, client):
    import keras

    network, callback = compiled(keras.layers.Dense(1)), MlflowCallback()
    callbacks = [keras.callbacks.CSVLogger("history.csv"), callback]
    with mlflow.start_run() as active:
        mlflow.log_param("epochs", "many")
        run = fit(network, numbers(64, 4), numbers(64), epochs=2, callbacks=callbacks)
        model = run.result()
        logged = client.get_run(active.info.run_id)
    assert (callback.run_id, logged.info.status) == (active.info.run_id, "RUNNING")
    assert (logged.data.params["epochs"], logged.data.tags["lockstep.param.epochs"]) == (
        "many",
        "2",
    )
    assert not any("lockstep-python-" in value for value in logged.data.params.values())
    assert load_model(callback.model_uri).digest == model.digest
    assert len(Path("history.csv").read_text().splitlines()) == 3


def test_a_pytorch_module_is_logged_without_its_graph(fit, client):
    import torch

    module, x, callback = torch.nn.Linear(3, 1), numbers(40, 3), MlflowCallback()
    keys = {"loss": torch.nn.MSELoss(), "optimizer": torch.optim.SGD(module.parameters(), 0.25)}
    model = fit(module, x, x.sum(1), callbacks=[callback], **keys).result()
    params = client.get_run(callback.run_id).data.params
    assert params["optimizer.torch.groups.0.lr"] == "0.25"
    assert not any("nodes" in name for name in params)
    assert load_model(callback.model_uri).digest == model.digest


def test_names_and_values_beyond_the_limits(fit, client):
    columns = {f"{index} {'é' * 100}": numbers(40, seed=index) for index in range(70)}
    callback = MlflowCallback(prefix="../fold (1)/" + "n" * 240, model_name=None)
    job = dense_job(2, "cross_entropy", metrics="accuracy")
    keys = {"features": list(columns), "class_weight": {"<5%": 2, ">5%": 3}}
    run = fit(job, columns, np.array(["<5%", ">5%"] * 20), callbacks=callback, **keys)
    run.result()
    logged = client.get_run(callback.run_id)
    assert logged.info.status == "FINISHED" and callback.model_uri is None
    assert max(map(len, logged.data.params.values())) == 6000
    assert {"2.0", "3.0"} <= set(logged.data.params.values())
    assert set(run.history[0].metrics.values()) <= set(logged.data.metrics.values())


def test_the_status_follows_a_run_that_stops(fit, client):
    def status():
        return callback.run_id and client.get_run(callback.run_id).info.status

    callback = MlflowCallback()
    run = fit("price.yaml", callbacks=[callback], **ENDLESS)
    wait_for(lambda: run.steps > 0)
    run.pause()
    wait_for(lambda: status() == "SCHEDULED")
    run.resume()
    wait_for(lambda: status() == "RUNNING")
    run.cancel()
    with pytest.raises(lockstep.RunCancelledError):
        run.result()
    assert (status(), callback.model_uri) == ("KILLED", None)

    with pytest.raises(lockstep.BadInputError, match="is not a number"):
        fit("price.yaml", callbacks=[callback], numeric="shop").result()
    assert status() == "FAILED"
    assert "is not a number" in client.get_run(callback.run_id).data.tags["lockstep.reason"]


def test_a_refused_fit_leaves_no_run(fit):
    with pytest.raises(lockstep.BadInputError, match="did you mean `probabilities`"):
        MlflowCallback(probability=True)
    with pytest.raises(lockstep.BadInputError, match="epochs"):
        fit("price.yaml", callbacks=[MlflowCallback()], epochs=0)
    assert mlflow.search_runs(output_format="list") == []


def test_without_a_server_the_model_is_kept_and_can_be_logged_later(
    fit, client, store, monkeypatch
):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    mlflow.set_tracking_uri(f"http://127.0.0.1:{free_ports(1)[0]}")
    with pytest.warns(lockstep.LockstepWarning, match="cannot log run-.* to MLflow") as warned:
        run = fit("price.yaml", callbacks=[MlflowCallback()])
        model = run.result()
    assert "lockstep.mlflow.log_run(run)" in str(warned[-1].message)

    mlflow.set_tracking_uri(store)
    run_id = log_run(run)
    assert log_run(lockstep.attach(run.id, state=fit.state), run_id=run_id) == run_id
    assert curve(client, run_id, "val_mae") == history(run, "val_mae")
    assert len(client.get_run(run_id).outputs.model_outputs) == 1
    assert load_model(f"runs:/{run_id}/model").digest == model.digest


def test_a_server_that_hangs_and_fails_holds_up_no_epoch_and_loses_none(fit, client, monkeypatch):
    released, seen, failures = threading.Event(), [], []
    log_batch = mlflow.MlflowClient.log_batch

    def failing_once(*arguments, **options):
        if not failures:
            failures.append(released.wait())
            raise ConnectionError("the server is away")
        return log_batch(*arguments, **options)

    monkeypatch.setattr(mlflow.MlflowClient, "log_batch", failing_once)
    callback, keys = MlflowCallback(), {"epochs": 100_000, "steps_per_epoch": 2000}
    with pytest.warns(lockstep.LockstepWarning, match="the server is away.*Training goes on"):
        run = fit("price.yaml", callbacks=[callback], on_epoch_end=seen.append, **keys)
        wait_for(lambda: len(seen) >= 3)
        released.set()
        run.cancel()
        with pytest.raises(lockstep.RunCancelledError):
            run.result()
    logged = curve(client, callback.run_id, "loss")
    assert logged == [(epoch.number, epoch.metrics["loss"]) for epoch in seen]


def test_log_model_gives_a_model_to_register_and_evaluate(classifier, orders):
    with mlflow.start_run() as active:
        info = log_model(classifier, registered_model_name="sold", input_example=orders[:2])
    assert (info.run_id, info.registered_model_version) == (active.info.run_id, 1)
    assert load_model("models:/sold/1").digest == classifier.digest
    rows = orders[[*classifier.features, "sold"]]
    result = mlflow.models.evaluate(info.model_uri, rows, targets="sold", model_type="classifier")
    mlflow.clear_active_model()
    assert result.metrics["accuracy_score"] == np.mean(classifier.predict(rows) == rows["sold"])
