"""Real encoders give the ids of `tokenizers` and the vectors of sentence-transformers."""

import csv
import json
import shutil
import sys

import numpy as np
import pytest
from encoder_cases import EXPECTED, MODELS, TEXTS
from texts import read_by, tiny_encoder, vectors
from tokenizers import Tokenizer

XLM_ROBERTA = "FacebookAI/xlm-roberta-base"


@pytest.mark.parametrize("model", MODELS)
def test_vectors(encoders, model):
    expected = np.array(json.loads(EXPECTED.read_text())[model])
    found = vectors(model, TEXTS)
    lengths = np.linalg.norm(found, axis=1), np.linalg.norm(expected, axis=1)
    assert min((found * expected).sum(axis=1) / lengths[0] / lengths[1]) >= 0.999999
    assert lengths[0] == pytest.approx(lengths[1], rel=1e-3)


def assert_same_ids(encoders, model, texts, own_file="tokenizer.json"):
    """Puts the model's own tokenizer before a tiny network, since only the ids matter."""
    (files,) = (encoders / f"models--{model.replace('/', '--')}" / "snapshots").iterdir()
    tokenizer = Tokenizer.from_file(str(files / "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(512)
    folder = tiny_encoder(tokens=tokenizer.get_vocab_size())
    for file in (files / own_file, *files.glob("tokenizer_config.json")):
        shutil.copy(file, folder)
    rows = read_by(folder, texts)["first_rows"]
    wrong = [
        text
        for text, row, expected in zip(texts, rows, tokenizer.encode_batch(texts), strict=True)
        if row["tokens"] != expected.ids
    ]
    assert wrong == []


@pytest.mark.parametrize("model", [*MODELS, XLM_ROBERTA])
def test_ids_of_real_texts(encoders, shared, model):
    def rows(name):
        with open(shared / "data" / name, newline="", encoding="utf-8") as file:
            return list(csv.reader(file))

    texts = [" ".join(row[1:]) for row in rows("ag_news/test.csv")]
    texts += [row[0] for part in ("train", "test") for row in rows(f"banking77/{part}.csv")[1:]]
    assert len(texts) == 7_600 + 10_003 + 3_080
    assert_same_ids(encoders, model, texts)


@pytest.mark.parametrize("model", [*MODELS, XLM_ROBERTA])
def test_ids_of_hard_texts_and_of_every_character(encoders, model):
    codes = [code for code in range(1, sys.maxunicode + 1) if not 0xD800 <= code < 0xE000]
    texts = [
        " ".join(f"a{chr(code)}b" for code in codes[first : first + 64])
        for first in range(0, len(codes), 64)
    ]
    assert_same_ids(encoders, model, TEXTS + texts)


def test_ids_from_sentencepieces_own_file(encoders):
    assert_same_ids(encoders, XLM_ROBERTA, TEXTS, "sentencepiece.bpe.model")
