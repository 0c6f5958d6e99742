"""`on_ray` and Datasets, in one real Ray with two CPUs and two GPUs that do not exist."""

import os
import signal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from harness import report, sets, unbroken, wait_for
from platforms import (
    CAN_STAND_IN,
    SERIES_JOB,
    ancestors,
    command_line,
    noting_loads,
    noting_worker,
    port_range,
    ports_of,
    ray_session,
    shop_days,
    workers_of,
)
from python_cases import dense_job, examples_of

import lockstep


@pytest.fixture(scope="module")
def devices(tmp_path_factory):
    """The file that notes each worker's --device. There is no GPU, so none gets that flag."""
    return noting_worker(tmp_path_factory.mktemp("bin"), hides_gpu=True)


@pytest.fixture(scope="module")
def ray(devices):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", str(devices.parent), prepend=os.pathsep)
        with ray_session(num_cpus=2, num_gpus=2) as session:
            yield session


def blocks_of(ray, rows, count):
    parts = np.array_split(np.arange(len(rows)), count)
    return ray.data.from_arrow([pa.Table.from_pandas(rows.iloc[part]) for part in parts])


def test_a_killed_actor_is_replaced_and_changes_no_digest(ray, devices, capsys):
    options = {"gpus_per_worker": int(CAN_STAND_IN), "state": "kept", "max_memory": "300MiB"}
    with port_range(free=3) as ports, lockstep.on_ray(2, ports=ports, **options) as cluster:
        assert "the workers hold every CPU of Ray" in capsys.readouterr().err
        assert sorted(cluster.workers()) == ["ray-1", "ray-2"]
        if CAN_STAND_IN:
            noted = sorted(devices.read_text().splitlines())
            assert noted == [f"--device=cuda:0 {n}" for n in (0, 1)]
        assert ports_of(cluster) == list(ports[1:])
        assert all(f"--max-memory={300 << 20}" in command_line(pid) for pid in workers_of(cluster))

        run = lockstep.fit("sold.yaml", workers=2, epochs=100_000, progress=False)
        wait_for(lambda: run.steps > 0)
        # Both, so that one of them surely holds lanes, and the run can only go on in new actors.
        before = set(workers_of(cluster))
        for actor, *above in [list(ancestors(pid)) for pid in before]:
            assert os.getpid() in above and "LockstepWorker" in command_line(actor)[0]
            os.kill(actor, signal.SIGKILL)
        wait_for(lambda: len(set(workers_of(cluster)) - before) == 2 == len(cluster.workers()))
        reached = run.steps
        wait_for(lambda: run.steps > reached)
        assert ports_of(cluster) == list(ports[1:])
        run.pause()
        epochs = len(run.history) + 3
        digest = run.resume(epochs=epochs).result().digest
        with pytest.raises(lockstep.UnavailableError):
            lockstep.runs(coordinator=cluster.address)

    assert digest == unbroken("sold.yaml", *sets(epochs=epochs))["digest"]
    assert report("inspect", run.id, "--state", "kept")["incidents"]
    assert "the actor of ray-1 has died, and is replaced" in capsys.readouterr().err
    wait_for(lambda: not workers_of(cluster) and ray.available_resources().get("CPU") == 2)
    with pytest.raises(lockstep.LockstepError, match=r"give on_ray state='.*kept'"):
        run.result()


def test_a_dataset_keeps_its_order_while_the_workers_hold_every_cpu(ray, fit, folder):
    rows, done = pd.read_csv("sales.csv"), folder / "done"

    def first_block_last(batch):
        import time

        if (
            batch["size"][0].as_py() != rows["size"][0]
            or batch["price"][0].as_py() != rows["price"][0]
        ):
            done.touch()
        while not done.exists():
            time.sleep(0.01)
        return batch

    dataset = blocks_of(ray, rows, 4)
    late = dataset.map_batches(first_block_last, batch_size=None, batch_format="pyarrow")
    with lockstep.on_ray(2):
        model = lockstep.fit("price.yaml", late, progress=False).result()
    assert not late.context.execution_options.preserve_order
    assert model.digest == fit("price.yaml", rows).result().digest
    assert np.array_equal(model.predict(dataset), model.predict(rows))
    assert model.evaluate(dataset) == model.evaluate(rows)
    with pytest.raises(lockstep.BadInputError, match="data: has no rows"):
        model.predict(dataset.limit(0))


def test_transform_gives_the_bits_of_predict(ray, fit):
    rows = pd.read_csv("sales.csv")
    model = fit("sold.yaml").result()
    dataset = blocks_of(ray, rows.reset_index(), 8)
    scored = noting_loads(model, "loads").transform(dataset, probabilities=True)
    assert not Path("loads").exists()
    found = scored.to_pandas().sort_values("index")
    assert list(found) == ["index", *rows, "prediction", "probability_no", "probability_yes"]
    assert list(found["prediction"]) == list(model.predict(rows))
    probabilities = found[["probability_no", "probability_yes"]].to_numpy(np.float32)
    assert np.array_equal(probabilities, model.predict(rows, probabilities=True))
    loads = Path("loads").read_text().split()
    assert 1 <= len(loads) == len(set(loads)) < 8

    with pytest.raises(lockstep.BadInputError, match="already has a column 'shop'"):
        model.transform(dataset, prediction_column="shop")
    with pytest.raises(lockstep.BadInputError, match="has no column 'age'"):
        model.transform(dataset.drop_columns(["age"]))


def test_tensors_are_features(ray, fit):
    x = np.random.default_rng(0).normal(size=(40, 2, 3)).astype(np.float32)
    dataset = ray.data.from_numpy(x).map_batches(lambda b: b | {"y": b["data"][:, 0, 0]})
    job = {"model": ["flatten", *dense_job()["model"]], "loss": "mse"}
    model = fit(job, dataset, label="y").result()
    assert model.digest == fit(job, x, x[:, 0, 0]).result().digest
    found = model.transform(dataset).take_batch(40)
    assert np.array_equal(found["data"], x)
    assert np.array_equal(found["prediction"], model.predict(x))


def test_times_and_missing_structs_survive_ray_s_rows(ray, fit):
    rows = pd.read_csv("sales.csv")[:90]
    rows["day"] = pd.date_range("2026-01-01", periods=90, freq="31h", unit="us")
    rows["day"] = (rows["day"] + pd.Timedelta(microseconds=7)).mask(rows.index % 40 == 3)
    rows["at"] = [{"shop": shop} if n < 60 else None for n, shop in enumerate(rows.pop("shop"))]
    dataset = blocks_of(ray, rows.reset_index(), 3).map(lambda row: row).materialize()
    assert "PythonObject" in repr(dataset.schema().types[-2])
    keys = {"label": "price", "features": ["day", "at.shop"]}
    model = fit(dense_job(), rows, **keys).result()
    assert fit(dense_job(), dataset.sort("index"), **keys).result().digest == model.digest
    found = sorted(model.transform(dataset).take_all(), key=lambda row: row["index"])
    assert [row["prediction"] for row in found] == list(model.predict(rows))


@pytest.mark.filterwarnings("ignore::lockstep.LockstepWarning")
def test_a_time_series_is_scored_whole_across_blocks(ray, fit):
    rows = pd.DataFrame(shop_days())
    model = fit(SERIES_JOB, rows).result()
    found = model.transform(blocks_of(ray, rows.reset_index(), 3)).to_pandas().sort_values("index")
    predictions = found["prediction"].to_numpy(np.float32, na_value=np.nan)
    assert np.array_equal(predictions, model.predict(rows), equal_nan=True)


def test_workers_that_cannot_start_are_explained(ray, capsys):
    lacking = "0 of 1 workers have attached, and each needs 1 CPU and 2 disks, but Ray has 0 disks"
    too_much = lockstep.on_ray(1, resources_per_worker={"disks": 2}, timeout=0)
    with pytest.raises(lockstep.UnavailableError, match=lacking), too_much:
        pass
    assert "waiting for 1 workers" in capsys.readouterr().err
    for free in (0, 1):
        with (
            port_range(free) as ports,
            pytest.raises(lockstep.LockstepError, match=f"ports: none from {ports[0]} to"),
            lockstep.on_ray(1, ports=(ports[0], ports[-1])),
        ):
            pass
    for name, value in {"gpus_per_worker": 2, "cpus_per_worker": 0, "ports": (9, 1)}.items():
        with pytest.raises(lockstep.BadInputError, match=f"{name}: must"):
            lockstep.on_ray(1, **{name: value}).__enter__()


def test_a_mirror_takes_the_place_of_the_temporary_state(ray, folder, monkeypatch, capsys):
    (folder / "tmp").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(folder / "tmp"))
    with lockstep.on_ray(1, mirror="copies"):
        run = lockstep.fit("price.yaml", steps_per_epoch=10**9)
        steps = wait_for(lambda: run.steps)
        with pytest.raises(lockstep.BadInputError, match=r"mirror: .* give it to on_ray"):
            lockstep.runs(mirror="other")
    assert f"with lockstep.on_ray(workers=1, mirror='{folder}/copies'):" in capsys.readouterr().err
    assert not [*folder.glob(".lockstep-*"), *folder.glob("tmp/lockstep-*")]
    with lockstep.on_ray(1, mirror="copies"):
        run = lockstep.attach("run-1")
        assert run.steps >= steps
        run.cancel()


def test_the_manual_s_examples_run(ray):
    names = {}
    exec("\n".join(examples_of("ray")), names)
    assert names["scored"].columns()[-1] == "prediction"


def test_a_pytorch_module_needs_no_torch_trainer(ray, monkeypatch):
    net, _ = examples_of("migrating", "PyTorch's DDP")
    Path("net.py").write_text(net)
    monkeypatch.syspath_prepend(".")
    [script], names = examples_of("migrating", "Ray Train"), {}
    exec(script, names)
    x, y = names["make_dataset"]().tensors
    predicted = names["module"].eval()(x).argmax(1)
    assert (predicted == y).float().mean() > 0.95
    scored = names["model"].transform(ray.data.from_items([{"x": row} for row in x[:50].tolist()]))
    assert sorted(row["prediction"] for row in scored.take_all()) == sorted(predicted[:50].tolist())
