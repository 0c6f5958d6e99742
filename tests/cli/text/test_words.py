"""How a learned vocabulary cuts texts, and which words it keeps."""

import csv
import sys
import unicodedata
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from harness import ROOT, lockstep, refusal, report, sets
from tokenizers import Tokenizer

JOB = """\
data: {train: texts.parquet, label: y, text: {columns: text, vocabulary: 200000}}
model: [embedding: {output_dim: 1}, global_max_pooling1d, dense: {units: 1}]
loss: mse
"""
WORDS = {
    "good film👍👎ok": ["good", "film", "👍", "👎", "ok"],
    "love ❤\ufe0f so ❤ \ufe0f": ["love", "❤", "so", "❤"],
    "👍🏽 👨\u200d👩\u200d👧 ❤\ufe0f\u200d🔥\u200d": ["👍", "👨\u200d👩\u200d👧", "❤\u200d🔥"],
    "🇯🇵🇫🇷top1\ufe0f\u20e3go": ["🇯🇵", "🇫🇷", "top", "1\u20e3", "go"],
    "5€ brand™ 20°": ["5", "€", "brand", "™", "20", "°"],
    "two\u200bwords\x0band\x85more\u3164still": ["two", "words", "and", "more", "still"],
    "\ufeffsoft\u00adly \u200fjo\u200din\u2066ed \u0301": ["softly", "joined"],
    "ΟΔΟΣ οδός Οδός": ["οδοσ"] * 3,
    "İSTANBUL istanbul ILIK \u0131l\u0131k": ["istanbul", "istanbul", "ilik", "ilik"],
    "STRASSE Straße ﬁne CAFE\u0301": ["strasse", "strasse", "fine", "café"],
    "ԵՒ և ᲡᲐᲥ საქ ᏣᎳᎩ ꮳꮃꭹ": ["եւ", "եւ", "საქ", "საქ", "ꮳꮃꭹ", "ꮳꮃꭹ"],
    "茶𰀀です ดีมาก नमस्ते": ["茶", "𰀀", "で", "す", "ดี", "ม", "า", "ก", "नमस्ते"],
}


def job(texts, **keys):
    pq.write_table(pa.table({"text": texts, "y": range(len(texts))}), "texts.parquet")
    Path("texts.yaml").write_text(JOB)
    return ["texts.yaml", *sets(**keys)]


def ids_of(model, path):
    lockstep("predict", model, path, "--encoded", "-o", "ids.parquet")
    return [list(map(int, row)) for row in pq.read_table("ids.parquet")["encoded"].to_pylist()]


def exported_ids(model, texts):
    tokenizer = Tokenizer.from_file(report("export", model, "-o", "model.onnx")["tokenizer"])
    return [each.ids for each in tokenizer.encode_batch(texts)]


def test_emoji_invisible_characters_and_capitals():
    plan = report("check", *job(list(WORDS) * 2), "--show-rows", len(WORDS))
    names = ["", "unknown", *plan["text"]["words"]]
    cut = [[names[int(each)] for each in row["input"] if each] for row in plan["first_rows"]]
    assert cut == list(WORDS.values())


def test_no_letter_is_hidden_by_its_capital():
    letters = [chr(c) for c in range(sys.maxunicode) if chr(c).upper() != chr(c)]
    texts = [" ".join(f"a{letter}" for letter in letters)]
    texts.append(texts[0].upper())
    keys = {"data__text__length": 2 * len(letters), "data__text__min_rows": 1}
    small, capital = report("check", *job(texts, **keys), "--show-rows", 2)["first_rows"]
    assert small["input"] == capital["input"]


def test_the_exported_tokenizer_agrees_on_every_kind_of_character():
    """Of the large blocks of ideographs and Hangul, and of unused places, it takes a sample."""

    def is_usual(c):
        return unicodedata.name(chr(c), "CJK").startswith(("CJK", "HANGUL SYLLABLE"))

    codes = [c for c in range(1, sys.maxunicode) if c % 251 == 0 or not is_usual(c)]
    marked = [f"a{chr(c)}\u0301" for c in codes if not 0xD800 <= c < 0xE000]
    texts = [*WORDS, *("".join(marked[at : at + 16]) for at in range(0, len(marked), 16))]
    lockstep("train", *job(texts, data__text__min_rows=1, batch_size=4096), "-o", "model")
    pairs = zip(texts, ids_of("model", "texts.parquet"), exported_ids("model", texts), strict=True)
    assert [ascii(text) for text, ours, theirs in pairs if ours != theirs] == []


def test_a_word_of_one_row_stays_out_of_the_model():
    texts = ["pay zelinka zelinka zelinka", "pay 99120034 now", "now pay now"]
    text = report("check", *job(texts))["text"]
    assert text["words"] == ["now", "pay"]
    assert text["coverage"] == pytest.approx(6 / 10)
    lockstep("train", *job(texts), "-o", "model")
    assert b"zelinka" not in Path("model").read_bytes()
    assert report("check", *job(texts, data__text__min_rows=3))["text"]["words"] == ["pay"]
    assert "zelinka" in report("check", *job(texts, data__text__min_rows=1))["text"]["words"]
    assert "data.text.min_rows: no word is in 2" in refusal("check", *job(["one", "two two"]))


def test_a_stored_model_and_its_export_keep_the_first_rules():
    sample = ROOT / "tests/samples/v1/words"
    with open(sample / "new.csv", encoding="utf-8") as file:
        texts = [row["review"] for row in csv.DictReader(file)]
    model = sample / "model.safetensors"
    rows = ids_of(model, sample / "new.csv")
    # The other feature follows the ids.
    ids = [row[:12] for row in rows]
    assert ids == exported_ids(model, texts)
    assert ids[0][0] != ids[1][0], "these rules tell the two sigmas apart"
