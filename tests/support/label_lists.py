"""Generated texts with several labels or with a tag for each word, and jobs that learn them."""

import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import xxhash
from harness import draws
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

TOPICS = {"food": "bread", "music": "drums", "sport": "tennis", "travel": "train"}
PLAIN = ["we", "met", "in", "the", "old", "town", "and", "saw", ".", ",", "NA"]
NAMES = {
    "PER": [["Ada"], ["Zoë", "Lovelace"], ["Ada", "Lovelace"]],
    "LOC": [["Oslo"], ["New", "York"], ["Tromsø"]],
}
TAGS = ["O", "B-PER", "I-PER", "B-LOC", "I-LOC"]


def posts(count, seed=1):
    """A post has a topic if it has that topic's word. Some have none."""
    draw = draws(seed)
    topics = [[name for name in TOPICS if next(draw) < 350] for _ in range(count)]
    texts = [
        " ".join([PLAIN[next(draw) % 8], *(TOPICS[name] for name in each), "today"])
        for each in topics
    ]
    return {"text": texts, "topics": topics}


def sentences(count, seed=1, parts=4, scheme="IOB2"):
    draw = draws(seed)
    columns = {"tokens": [], "tags": []}
    for _ in range(count):
        words, tags = [], []
        for _ in range(1 + next(draw) % parts):
            kind = [None, "PER", "LOC"][next(draw) % 3]
            name = NAMES[kind][next(draw) % 3] if kind else [PLAIN[next(draw) % len(PLAIN)]]
            tags += tags_of(kind, len(name), scheme, tags[-1] if tags else "O")
            words += name
        columns["tokens"].append(words)
        columns["tags"].append(tags)
    return columns


def tags_of(kind, words, scheme, before):
    if kind is None or scheme == "plain":
        return [kind or "O"] * words
    if scheme == "IOBES":
        letters = "S" if words == 1 else "B" + "I" * (words - 2) + "E"
    else:
        letters = "BI"[scheme == "IOB1" and not before.endswith(kind)] + "I" * (words - 1)
    return [f"{letter}-{kind}" for letter in letters]


def write_table(path, columns):
    pq.write_table(pa.table(columns), path)
    return path


def topics_job(units=4, **keys):
    return {
        "model": [
            {"embedding": {"output_dim": 8}},
            "global_max_pooling1d",
            {"dense": {"units": units}},
        ],
        "loss": "binary_cross_entropy",
        "metrics": ["micro_f1", "macro_f1"],
        "optimizer": {"adam": {"learning_rate": 0.05}},
        "epochs": 8,
    } | keys


def tags_job(units=5, **keys):
    return {
        "model": [{"embedding": {"output_dim": 8}}, {"dense": {"units": units}}],
        "loss": "cross_entropy",
        "metrics": ["entity_f1", "accuracy"],
        "optimizer": {"adam": {"learning_rate": 0.05}},
        "epochs": 6,
    } | keys


def write_job(path, job, **data):
    Path(path).write_text(json.dumps(job | {"data": data}))
    return path


def with_encoding(model, edit):
    """A copy of the model file whose encoding `edit` has changed, with the right checksum."""
    with safe_open(model, "numpy") as file:
        metadata = file.metadata()
    info = json.loads(metadata["model"])
    edit(info["encoding"])
    metadata["model"] = json.dumps(info)
    metadata["model_checksum"] = xxhash.xxh3_128_hexdigest(metadata["model"].encode())
    save_file(load_file(model), "edited", metadata)
    return "edited"
