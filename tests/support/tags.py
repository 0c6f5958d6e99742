"""Padded sequences of ids with a label for each step, and a job that tags them."""

import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

STEPS, WORDS, TAGS = 6, 12, 4
INDICES = {"cross_entropy": {"class_indices": True}}
EMBEDDING = {"embedding": {"input_dim": WORDS, "output_dim": 8, "mask_zero": True}}


def sentences(count, seed):
    """Some are empty. A step's labels follow from its word, and those of padding are random."""
    random = np.random.default_rng(seed)
    words = random.integers(1, WORDS, (count, STEPS))
    words[np.arange(STEPS) >= random.integers(0, STEPS + 1, (count, 1))] = 0
    tags = np.where(words > 0, words % TAGS, random.integers(0, TAGS, words.shape))
    return {
        "words": words,
        "tags": tags,
        "voided": np.where(words > 0, tags, -100),
        "odd": tags % 2,
        "amounts": np.where(words > 0, words / 4, random.normal(size=words.shape)),
        "length": (words > 0).sum(1),
    }


def write_sentences(path, columns):
    pq.write_table(pa.table({name: list(values) for name, values in columns.items()}), path)


def tagging_job(units=TAGS, label="tags", **keys):
    write_sentences("tags.parquet", sentences(300, 1))
    write_sentences("more-tags.parquet", sentences(100, 2))
    job = {
        "data": {"train": "tags.parquet", "validation": "more-tags.parquet", "features": "words"},
        "model": [
            EMBEDDING,
            {"lstm": {"units": 8, "return_sequences": True}},
            {"dense": {"units": units}},
        ],
        "optimizer": {"adam": {"learning_rate": 0.05}},
        "epochs": 4,
    }
    if "outputs" not in keys:
        job["data"]["label"], job["loss"] = label, INDICES
    Path("tags.yaml").write_text(json.dumps(job | keys))
    return "tags.yaml"
