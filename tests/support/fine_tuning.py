"""Jobs with a `pretrained` layer, and how they compare with the same model in PyTorch."""

from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import torch
import transformers
from harness import lockstep, report, sets, write_csv
from safetensors.numpy import load_file
from texts import write_json

LENGTH = 24
HEADER = ["text", "other", "mood", "stars"]
ROWS = [
    ["the lamp was great", "it came today", "good", 5],
    ["Boxes came, broken?", "", "bad", 1],
    ["a", "the box is poor " * 9, "plain", 3],
    ["very " * 40 + "fine", "lovely " * 30, "good", 4],
    ["it is   awful. 茶 🍵", "a", "bad", 2],
    ["the bringer of the query", "was the other", "plain", 3],
    ["today it was fine", "very very great", "good", 5],
]
TEXTS = [row[0] for row in ROWS]
RATE = 0.002


def text_job(model, head=({"dense": {"units": 3}},), text=None, **options):
    """One step is one epoch. The `options` are those of the pretrained layer."""
    write_csv("texts.csv", ROWS, HEADER)
    data = {"train": "texts.csv", "label": "mood", "ignore": ["stars", "other"]}
    if "pair" in (text or {}):
        data["ignore"].remove("other")
    data["text"] = {"columns": ["text"], "length": LENGTH} | (text or {})
    return job_file(data, [{"pretrained": {"model": str(model)} | options}, *head])


def job_file(data, layers):
    job = {"data": data, "model": layers, "loss": "cross_entropy", "batch_size": 8, "epochs": 5}
    job |= {"optimizer": {"sgd": {"learning_rate": RATE, "momentum": 0.9}}, "lanes": 4}
    write_json(Path("tuned.yaml"), job)
    return ["tuned.yaml"]


def untrained(job):
    """The file of the model that the job starts from."""
    still = sets(optimizer__sgd__learning_rate=0, epochs=1)
    report("train", *job, *still, "-o", "first.safetensors")
    return "first.safetensors"


def predicted(model, data, *options):
    lockstep("predict", model, data, "-o", "predicted.parquet", *options)
    return pq.read_table("predicted.parquet").to_pydict()


def layer_values(model, data="texts.csv", layer="pretrained"):
    return np.array(predicted(model, data, "--layer", layer)[layer])


def probabilities(model, data="texts.csv"):
    columns = predicted(model, data, "--probabilities")
    return np.array([cells for name, cells in columns.items() if name.startswith("probability")]).T


def assert_close(ours, theirs, tolerance=1e-4):
    theirs = theirs.detach().numpy() if torch.is_tensor(theirs) else np.array(theirs)
    np.testing.assert_allclose(ours, theirs.reshape(np.shape(ours)), rtol=0, atol=tolerance)


class Reference:
    """A text model in transformers, without dropout, and the tokens of the ROWS."""

    def __init__(self, model, pairs=False):
        self.network = transformers.AutoModel.from_pretrained(model).eval()
        others = [[row[1] for row in ROWS]] if pairs else []
        self.batch = transformers.AutoTokenizer.from_pretrained(model)(
            TEXTS,
            *others,
            padding="max_length",
            truncation=True,
            max_length=LENGTH,
            return_tensors="pt",
        )
        self.mask = self.batch["attention_mask"][..., None]

    def tokens(self):
        return self.network(**self.batch).last_hidden_state * self.mask

    def means(self):
        return self.tokens().sum(1) / self.mask.sum(1)


def assert_outputs_match(model, pairs=False):
    reference = Reference(model, pairs)
    head = [{"global_average_pooling1d": {}}, {"dense": {"units": 3}}]
    job = text_job(model, head, {"pair": ["other"]} if pairs else {}, pooling="none")
    rows = report("check", *job, "--show-rows", len(ROWS))["first_rows"]
    for row, ids, mask in zip(rows, reference.batch["input_ids"], reference.mask, strict=True):
        assert row["input"][: int(row["input"][LENGTH])] == ids[: mask.sum()].tolist()
    assert_close(layer_values(untrained(job)), reference.tokens())


def assert_steps_follow(job, data, labels, vectors, parameters):
    """`vectors` computes the pretrained layer's output in PyTorch, from its `parameters`."""
    tensors = load_file(untrained(job))
    kernel, bias = (
        torch.tensor(tensors[f"dense/{name}"], requires_grad=True) for name in ("kernel", "bias")
    )
    optimizer = torch.optim.SGD([*parameters, kernel, bias], RATE, momentum=0.9)
    targets = torch.tensor([sorted(set(labels)).index(label) for label in labels])
    before = vectors().detach()
    assert_close(layer_values("first.safetensors", data), before)
    losses = []
    for _ in range(5):
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(vectors() @ kernel + bias, targets)
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    run = report("train", *job)
    assert_close([epoch["metrics"]["loss"] for epoch in run["history"]], losses)
    assert (vectors() - before).abs().max() > 3e-3
    assert_close(layer_values("tuned.safetensors", data), vectors())


def assert_text_steps_follow(model):
    reference = Reference(model)
    job = text_job(model, pooling="mean", normalize=False, dropout=0)
    labels = [row[2] for row in ROWS]
    assert_steps_follow(job, "texts.csv", labels, reference.means, reference.network.parameters())
