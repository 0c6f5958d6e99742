"""Measures lockstep and sentence-transformers in turn on the same texts, in texts per second.

Lockstep's time is the whole of `lockstep predict`, from its start to its last line. The other's is
one call of encode(), with the model loaded and warm, at the best of several batch sizes.
"""

import argparse
import csv
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from measuring import ROOT, output_of, summary
from sentence_transformers import SentenceTransformer

LOCKSTEP = ROOT / "build" / "bin" / "lockstep"
DATA = ROOT.parent / "shared" / "data"
MINI, BASE = "sentence-transformers/all-MiniLM-L6-v2", "google-bert/bert-base-cased"
CASES = [(MINI, "ag_news", 2000), (MINI, "banking77", 3000), (BASE, "ag_news", 300)]


def read_texts(name: str, count: int) -> list[str]:
    with open(DATA / name / "test.csv", newline="", encoding="utf-8") as file:
        rows = list(csv.reader(file))[1 : count + 1]
    return [" ".join(row[1:]) if name == "ag_news" else row[0] for row in rows]


def write_texts(path: Path, texts: list[str]) -> None:
    with open(path, "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("text", "y"), *((text, y) for y, text in enumerate(texts))])


def train_a_model(encoder: str, texts: list[str], folder: Path) -> Path:
    write_texts(folder / "few.csv", texts[:4])
    (folder / "job.yaml").write_text(
        f"data: {{train: few.csv, label: y, text: {{columns: text, encoder: {encoder}}}}}\n"
        "model: [dense: {units: 1}]\nloss: mse\n"
    )
    model = folder / "model.safetensors"
    output_of(LOCKSTEP, "train", folder / "job.yaml", "--state", folder / "state", "-o", model)
    return model


def rate(texts: list[str], work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return len(texts) / (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench-text", description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    if not DATA.is_dir():
        sys.exit(f"{DATA} is absent; it holds this benchmark's texts")
    cache = os.environ["HF_HUB_CACHE"] = os.environ["LOCKSTEP_TEST_ENCODERS"]

    print(f"texts/s: the median of {rounds} rounds, and half their range")
    print(f"{'encoder':<17} {'texts':<10} {'lockstep':>12}{'':6} {'the other':>12}{'':6}  ratio")
    for encoder, data, count in CASES:
        texts = read_texts(data, count)
        peer = SentenceTransformer(encoder, cache_folder=cache, local_files_only=True)
        some = texts[: count // 4]
        peer.encode(some)
        speeds = {n: rate(some, partial(peer.encode, some, batch_size=n)) for n in (8, 32, 128)}
        batch_size = max(speeds, key=speeds.__getitem__)
        with tempfile.TemporaryDirectory() as folder:
            model, file = train_a_model(encoder, texts, Path(folder)), Path(folder) / "all.csv"
            write_texts(file, texts)
            ours, theirs = [], []
            for _ in range(rounds):
                ours.append(rate(texts, partial(output_of, LOCKSTEP, "predict", model, file)))
                theirs.append(rate(texts, partial(peer.encode, texts, batch_size=batch_size)))
        ratio = statistics.median(ours) / statistics.median(theirs)
        name = encoder.split("/")[1]
        print(f"{name:<17} {data:<10} {summary(ours)} {summary(theirs)}  {ratio:.2f}", flush=True)


if __name__ == "__main__":
    main()
