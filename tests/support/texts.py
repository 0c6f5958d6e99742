"""Small text jobs, and a BERT with random weights that is quick to run."""

import json
from pathlib import Path

import numpy as np
from harness import draws, report, sets, write_csv
from safetensors.numpy import save_file

MOODS = {"good": ["great", "fine", "lovely"], "bad": ["awful", "poor", "broken"]}
FILLERS = ["the", "a", "box", "lamp", "was", "is", "very", "it", "came", "today"]
WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "##s", ":", "query"]
WORDS += [*MOODS["good"], *MOODS["bad"], *FILLERS]
WIDTH = 16


def reviews(count):
    """Rows of a different text each, a number and the text's mood."""
    draw = draws(3)
    rows = []
    for row in range(count):
        mood = ["good", "bad"][next(draw) % 2]
        words = [FILLERS[int(digit)] for digit in f"{row:03}"]
        words.insert(next(draw) % 4, MOODS[mood][next(draw) % 3])
        rows.append([" ".join(words), next(draw) % 5, mood])
    return rows


REVIEWS = reviews(400)
HEADER = ["review", "stars", "mood"]
JOB = """\
data:
  train: reviews.csv
  label: mood
  text: {columns: review}
  validation_split: 0.2
model: [dense: {units: 16, activation: relu}, dense: {units: 1}]
loss: binary_cross_entropy
optimizer: {adam: {learning_rate: 0.03}}
metrics: [accuracy]
epochs: 10
"""


def reviews_job(rows=REVIEWS, **keys):
    write_csv("reviews.csv", rows, HEADER)
    Path("reviews.yaml").write_text(JOB)
    return ["reviews.yaml", *sets(**keys)]


def write_json(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value))


def tiny_encoder(name="tiny", tokens=None, dtype=np.float32, seed=0, **config):
    """A folder as transformers saves it. With a number of `tokens`, it lacks its tokenizer."""
    folder = Path(name)
    sizes = {"hidden_size": WIDTH, "intermediate_size": 8, "max_position_embeddings": 512}
    counts = {"num_hidden_layers": 1, "num_attention_heads": 2}
    write_json(folder / "config.json", {"model_type": "bert"} | sizes | counts | config)
    if not tokens:
        (folder / "vocab.txt").write_text("\n".join(WORDS) + "\n")
    generator = np.random.default_rng(seed)

    def noise(*shape, scale=8):
        """Exact in float16."""
        return (generator.integers(-8, 9, shape) / scale).astype(dtype)

    tensors = {
        "embeddings.word_embeddings.weight": noise(tokens or len(WORDS), WIDTH),
        "embeddings.position_embeddings.weight": noise(512, WIDTH, scale=64),
        "embeddings.token_type_embeddings.weight": noise(2, WIDTH, scale=64),
    }
    layer = "encoder.layer.0"
    for norm in ("embeddings", f"{layer}.attention.output", f"{layer}.output"):
        tensors[f"{norm}.LayerNorm.weight"] = np.ones(WIDTH, dtype)
        tensors[f"{norm}.LayerNorm.bias"] = np.zeros(WIDTH, dtype)
    shapes = {f"attention.self.{part}": (WIDTH, WIDTH) for part in ("query", "key", "value")}
    shapes |= {"attention.output.dense": (WIDTH, WIDTH)}
    shapes |= {"intermediate.dense": (8, WIDTH), "output.dense": (WIDTH, 8)}
    for part, shape in shapes.items():
        tensors[f"{layer}.{part}.weight"] = noise(*shape, scale=64)
        tensors[f"{layer}.{part}.bias"] = noise(shape[0], scale=64)
    save_file(tensors, folder / "model.safetensors")
    return folder


def read_by(encoder, texts, **options):
    """The plan, whose first rows have each text's `tokens` and its vector as `input`."""
    write_csv("texts.csv", [[text, row] for row, text in enumerate(texts)], ["text", "y"])
    text = {"columns": ["text"], "encoder": str(encoder)} | options
    data = {"train": "texts.csv", "label": "y", "text": text, "csv": {"multiline": True}}
    write_json(
        Path("texts.yaml"), {"data": data, "model": [{"dense": {"units": 1}}], "loss": "mse"}
    )
    return report("check", "texts.yaml", "--show-rows", len(texts))


def vectors(encoder, texts, **options):
    return np.array([row["input"] for row in read_by(encoder, texts, **options)["first_rows"]])
