"""A module takes data in every form, and its run and its model work as any job's do."""

import shutil

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
from harness import predictions, report, wait_for
from python_cases import run_script
from torch import nn
from torch.utils.data import TensorDataset
from torch_cases import assert_same_state, integers, noise, sgd

import lockstep

X, IDS, Y = noise(40, 3), integers(6, 40, 2), integers(3, 40, seed=1)


class Two(nn.Module):
    def __init__(self):
        super().__init__()
        self.table, self.last = nn.Embedding(6, 2), nn.Linear(7, 3)

    def forward(self, numbers, ids):
        return self.last(torch.cat([numbers, self.table(ids).flatten(1)], 1))


class Items:
    """It counts how often each item is read."""

    def __init__(self, item):
        self.item, self.reads = item, np.zeros(len(X))

    def __len__(self):
        return len(X)

    def __getitem__(self, index):
        self.reads[index] += 1
        return self.item(index)


def test_every_form_of_the_same_rows_gives_one_digest(fit):
    module = Two()
    keys = {"loss": nn.CrossEntropyLoss(), "optimizer": sgd(module), "batch_size": 16}
    frame = pd.DataFrame(np.c_[X, IDS], columns=list("abcde")).assign(y=Y.numpy())
    frame.to_csv("rows.csv", index=False, float_format="%.9g")
    pq.write_table(
        pa.table({"numbers": X.tolist(), "ids": IDS.tolist(), "y": Y.numpy()}), "rows.parquet"
    )
    by_name = Items(
        lambda i: {
            "ids": IDS[i].tolist(),
            "numbers": X[i].numpy(),
            "label": int(Y[i]),
            "unused": "text",
        }
    )
    inputs = {"numbers": ["a", "b", "c"], "ids": ["d", "e"]}
    runs = [
        fit(module, (X, IDS), Y, **keys),
        fit(module, TensorDataset(X, IDS, Y), **keys),
        fit(module, by_name, **keys),
        fit(module, frame, label="y", inputs=inputs, **keys),
        fit(module, "rows.csv", label="y", inputs=list(inputs.values()), **keys),
        fit(module, "rows.parquet", label="y", **keys),
        fit(module, "rows.parquet", label="y", example=((X, IDS), Y), **keys),
        fit(module, list(zip(X, IDS, Y, strict=True)), **keys),
    ]
    models = [run.result() for run in runs]
    assert len({model.digest for model in models}) == 1
    assert (by_name.reads == 1).all()

    module.load_state_dict(models[0].state_dict())
    logits = module(X, IDS).detach()
    for model, rows in zip(
        models[::3], [{"ids": IDS, "numbers": X}, frame, "rows.parquet"], strict=True
    ):
        np.testing.assert_array_equal(model.predict(rows), logits.argmax(1))
    for rows in (by_name, TensorDataset(X, IDS, Y)):
        np.testing.assert_array_equal(models[0].predict(rows), logits.argmax(1))
        assert models[0].evaluate(rows)["loss"] == pytest.approx(keys["loss"](logits, Y).item())
    np.testing.assert_allclose(models[0].predict((X, IDS), layer="module"), logits, atol=1e-6)


def test_a_table_s_categories_words_and_scaling_are_the_job_s(fit):
    frame = pd.read_csv("sales.csv").drop(columns="price")
    width = report("check", "sold.yaml")["input_shape"][0]
    module = nn.Sequential(nn.LazyLinear(8), nn.ReLU(), nn.Linear(8, 2))
    keys = {"standardize": True, "validation_split": 0.2, "metrics": ["accuracy"], "epochs": 10}
    optimizer = torch.optim.AdamW(module.parameters(), 0.02)
    model = fit(
        module, frame, label="sold", loss=nn.CrossEntropyLoss(), optimizer=optimizer, **keys
    ).result()
    assert module[0].in_features == width and model.metrics["val_accuracy"] > 0.8
    module.load_state_dict(model.state_dict())
    logits = module(torch.tensor(model.encode(frame)))
    np.testing.assert_array_equal(model.predict(frame), model.classes[logits.argmax(1)])
    assert set(model.classes) == set(frame["sold"])


class Factors(nn.Module):
    def __init__(self):
        super().__init__()
        self.users, self.items = nn.Embedding(6, 7), nn.Embedding(6, 7)

    def forward(self, user, item):
        return (self.users(user) * self.items(item)).sum(1)


def test_a_column_is_a_vector(fit):
    """With [rows, 1] the module would run too, and sum along another dimension."""
    module = Factors()
    columns = {"user": IDS[:, 0].numpy(), "item": IDS[:, 1].numpy(), "y": X[:, 0].numpy()}
    pd.DataFrame(columns).to_csv("rows.csv", index=False)
    expected = nn.functional.mse_loss(module(*IDS.T), X[:, 0]).item()
    for rows in (pd.DataFrame(columns), "rows.csv"):
        model = fit(module, rows, label="y", loss=nn.MSELoss(), batch_size=len(X)).result()
        assert model.metrics["loss"] == pytest.approx(expected)
    lazy = nn.LazyLinear(1)
    lockstep.job(lazy, "rows.csv", features="user", label="y", loss=nn.MSELoss())
    assert lazy.in_features == 1


def test_one_label_gets_the_shape_of_the_output(fit):
    """PyTorch would compare each row's output with every row's label."""
    module, y = nn.Linear(3, 1), X.sum(1)
    keys = {"loss": nn.MSELoss(), "optimizer": sgd(module), "metrics": "mae", "epochs": 40}
    model = fit(module, X, y, **keys).result()
    assert model.digest == fit(module, X, y[:, None], **keys).result().digest
    np.testing.assert_allclose(model.predict(X), y, atol=0.05)


def test_raw_text_and_windows(fit):
    texts = pd.DataFrame(
        {"text": ["good film", "bad film", "so good", "so bad"] * 8, "y": [1, 0] * 16}
    )
    module = nn.Sequential(nn.EmbeddingBag(9, 4, padding_idx=0), nn.Linear(4, 1))
    keys = {"optimizer": torch.optim.Adam(module.parameters(), 0.1), "epochs": 30}
    text = {"columns": "text", "length": 3}
    model = fit(module, texts, label="y", text=text, loss=nn.BCEWithLogitsLoss(), **keys).result()
    assert model.predict(["good", "very bad"]).tolist() == [1, 0]

    series = pd.DataFrame({"level": np.sin(np.arange(200) / 3)})
    module = nn.Sequential(nn.Flatten(), nn.Linear(6, 2))
    keys = {"optimizer": torch.optim.Adam(module.parameters(), 0.05), "epochs": 40}
    window = {"length": 6, "horizon": 2}
    model = fit(module, series, label="level", window=window, loss=nn.MSELoss(), **keys).result()
    np.testing.assert_allclose(
        model.forecast(series)["prediction"], np.sin([200 / 3, 201 / 3]), atol=0.05
    )


class Masked(nn.Module):
    def __init__(self):
        super().__init__()
        self.attention = nn.MultiheadAttention(1, 1, batch_first=True)

    def forward(self, x, padding):
        return self.attention(*[x[..., None]] * 3, key_padding_mask=padding)[0].sum((1, 2))


def test_a_mask_in_files_is_not_guessed(fit):
    """To attention, 1.0 is a bias, and True hides a key."""
    module, padding = Masked(), (X > 1) & torch.tensor([False, True, True])
    table = pa.table({"x": X.tolist(), "padding": padding.tolist(), "y": X[:, 0].numpy()})
    pq.write_table(table, "rows.parquet")
    keys = {"loss": nn.MSELoss(), "optimizer": sgd(module), "label": "y"}
    with pytest.raises(lockstep.BadInputError, match=r"padding as numbers and as truths.*example="):
        fit(module, "rows.parquet", **keys)
    model = fit(module, table, **keys).result()
    module.load_state_dict(model.state_dict())
    np.testing.assert_allclose(model.predict(table), module(X, padding).detach(), atol=1e-5)


def test_a_dataset_that_augments_or_is_ragged():
    module, keys = nn.Linear(3, 3), {"loss": nn.CrossEntropyLoss()}
    with pytest.warns(lockstep.LockstepWarning, match="every epoch sees the same augmentation"):
        lockstep.job(module, Items(lambda i: (X[i] + torch.randn(3), Y[i])), **keys)
    with pytest.raises(lockstep.BadInputError, match=r"data\[5\]: has the shapes \[\(2,\), \(\)\]"):
        lockstep.job(module, Items(lambda i: (X[i, : 3 - (i == 5)], Y[i])), **keys)


def test_a_saved_job_moves_and_needs_no_pytorch(fit, cluster, folder):
    module = torch.compile(nn.Sequential(nn.Linear(3, 4), nn.Dropout(0.3), nn.Linear(4, 3)))
    keys = {"loss": nn.CrossEntropyLoss(), "optimizer": sgd(module), "epochs": 3}
    lockstep.job(module, X, Y, validation=(X[:9], Y[:9]), **keys).save("first")
    shutil.move("first", "moved")
    cluster.add_workers(2)
    sent = cluster.report("submit", "moved", "--upload", "-o", "model.safetensors")
    trained = fit(module, X, Y, validation=(X[:9], Y[:9]), **keys).result()
    assert sent["digest"] == trained.digest and "val_loss" in sent["metrics"]
    assert len(predictions("model.safetensors", "moved/train.parquet")) == len(X)
    assert_same_state(lockstep.load("model.safetensors").state_dict(), trained.state_dict(), 0)
    module.load_state_dict(trained.state_dict())

    stdout, _ = run_script("""
        import sys
        sys.modules["torch"] = None
        import lockstep
        print(lockstep.fit("moved", progress=False).result().digest)
    """)
    assert stdout.strip() == trained.digest
    assert len(report("inspect", "model.safetensors")["settings"]) < 30
    with pytest.raises(lockstep.UnsupportedError, match="state_dict"):
        trained.to_keras()


def test_a_paused_run_resumes_to_the_same_bits(fit):
    module = nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4), nn.Dropout(0.3), nn.Linear(4, 3))
    keys = {"loss": nn.CrossEntropyLoss(), "optimizer": torch.optim.AdamW(module.parameters())}
    run = fit(module, X, Y, **keys, epochs=100_000)
    wait_for(lambda: run.history)
    run.pause()
    assert run.state == "paused" and run.fetch().state_dict()["1.num_batches_tracked"] == run.steps
    epochs = len(run.history) + 3
    expected = fit(module, X, Y, **keys, epochs=epochs).result()
    assert run.resume(epochs=epochs).result().digest == expected.digest


def test_saving_replaces_only_a_saved_job(folder):
    module = nn.Linear(3, 3)
    job = lockstep.job(module, X, Y, loss=nn.CrossEntropyLoss(), optimizer=sgd(module))
    for name in ("train.parquet", "job.yaml"):
        (folder / name).write_text("mine")
        with pytest.raises(lockstep.BadInputError, match=f"{name}: exists"):
            job.save(".")
        assert (folder / name).read_text() == "mine"
        (folder / name).unlink()
    job.save(".")
    lockstep.job(module, X[:9], Y[:9], loss=nn.CrossEntropyLoss()).save(".")
    assert report("check", ".")["rows"] == 9
