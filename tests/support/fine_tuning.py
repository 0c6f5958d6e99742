"""Jobs with a `pretrained` layer, and how they compare with the same model in PyTorch."""

from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import torch
import transformers
from harness import lockstep, report, sets, write_csv
from photos import by_pillow, write_classes
from PIL import Image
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


def text_job(model, head=({"dense": {"units": 3}},), text=None, **options):
    """One step is one epoch. The `options` are those of the pretrained layer."""
    write_csv("texts.csv", ROWS, HEADER)
    data = {"train": "texts.csv", "label": "mood", "ignore": ["stars", "other"]}
    if "pair" in (text or {}):
        data["ignore"].remove("other")
    data["text"] = {"columns": ["text"], "length": LENGTH} | (text or {})
    return job_file(data, [{"pretrained": {"model": str(model)} | options}, *head])


def image_job(model, head=({"dense": {"units": 3}},), image=None, **options):
    """On the six images of the folder `photos`."""
    if not Path("photos").exists():
        write_classes("photos", 6)
    data = {"train": "photos", "label": "label", "image": image or {}}
    return job_file(data, [{"pretrained": {"model": str(model)} | options}, *head])


def photo_paths():
    return sorted(Path("photos").glob("*/*"))


def pixels_for(settings, size=None):
    """The photos as timm gives them to a model whose config has these `settings`."""
    size = size or settings["input_size"][1:]
    resized = [
        by_pillow(path, size, resample=Image.Resampling.BICUBIC, fraction=settings["crop_pct"])
        for path in photo_paths()
    ]
    scaled = (np.array(resized) / 255 - settings["mean"]) / settings["std"]
    return torch.tensor(scaled, dtype=torch.float32).permute(0, 3, 1, 2)


def job_file(data, layers):
    job = {"data": data, "model": layers, "loss": "cross_entropy", "batch_size": 8, "epochs": 5}
    job |= {"optimizer": {"sgd": {"learning_rate": 0.002, "momentum": 0.9}}, "lanes": 4}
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


def assert_steps_follow(job, data, labels, vectors, parameters, rate, drift):
    """After untrained(). `vectors` computes the pretrained layer's output in PyTorch.

    Each loss must agree to 1e-4, and the outputs after the steps to `drift`.
    """
    tensors = load_file("first.safetensors")
    kernel, bias = (
        torch.tensor(tensors[f"dense/{name}"], requires_grad=True) for name in ("kernel", "bias")
    )
    optimizer = torch.optim.SGD([*parameters, kernel, bias], rate, momentum=0.9)
    targets = torch.tensor([sorted(set(labels)).index(label) for label in labels])
    before = torch.no_grad(vectors)()
    assert_close(layer_values("first.safetensors", data), before)
    losses = []
    for _ in range(5):
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(vectors() @ kernel + bias, targets)
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    run = report("train", *job, *sets(optimizer__sgd__learning_rate=f"{rate:f}"))
    assert_close([epoch["metrics"]["loss"] for epoch in run["history"]], losses)
    after = torch.no_grad(vectors)()
    assert (after - before).abs().max() > 30 * drift
    assert_close(layer_values("tuned.safetensors", data), after, drift)


def assert_text_steps_follow(model, rate=0.002, drift=1e-4):
    reference = Reference(model)
    job = text_job(model, pooling="mean", normalize=False, dropout=0)
    untrained(job)
    labels = [row[2] for row in ROWS]
    assert_steps_follow(
        job, "texts.csv", labels, reference.means, reference.network.parameters(), rate, drift
    )


def assert_image_steps_follow(model, module, pixels, rate=0.002, drift=1e-4, **options):
    def vectors():
        module.train(options.get("update_statistics", False) and torch.is_grad_enabled())
        return module.forward_features(pixels).mean((2, 3))

    untrained(image_job(model))
    labels = [path.parent.name for path in photo_paths()]
    assert_steps_follow(
        image_job(model, **options), "photos", labels, vectors, module.parameters(), rate, drift
    )
