"""Pretrained encoders from a folder: their settings, their place in a model, and refusals."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from harness import lockstep, predictions, refusal, report, sets, write_csv
from tables import encoded
from texts import REVIEWS, WIDTH, WORDS, read_by, reviews_job, tiny_encoder, vectors, write_json

TEXTS = ["the lamp was great", "Boxes came", "", "茶 🍵", "very " * 100_000]


def words_of(plan):
    return [[WORDS[token] for token in row["tokens"]] for row in plan["first_rows"]]


def test_empty_foreign_and_long_texts():
    plan = read_by(tiny_encoder(), ["Lamps came", *TEXTS[2:]])
    assert [words[1:-1] for words in words_of(plan)] == [
        ["lamp", "##s", "came"],
        [],
        ["[UNK]", "[UNK]"],
        ["very"] * 510,
    ]
    assert np.isfinite([row["input"] for row in plan["first_rows"]]).all()


def test_a_vector_does_not_depend_on_the_texts_beside_it():
    folder = tiny_encoder()
    assert (vectors(folder, TEXTS) == vectors(folder, TEXTS[::-1])[::-1]).all()


def test_half_precision_weights():
    halves = vectors(tiny_encoder("half", dtype=np.float16), TEXTS)
    assert (halves == vectors(tiny_encoder(), TEXTS)).all()


def test_settings_come_from_the_models_files_unless_the_job_has_them():
    folder = tiny_encoder()
    by_pooling = {name: vectors(folder, TEXTS, pooling=name) for name in ("mean", "cls", "max")}
    assert (vectors(folder, TEXTS) == by_pooling["mean"]).all()
    assert (by_pooling["max"] >= np.maximum(by_pooling["mean"], by_pooling["cls"])).all()
    assert (by_pooling["max"] != by_pooling["cls"]).any()

    modules = [("Transformer", ""), ("Pooling", "1_Pooling"), ("Normalize", "2_Normalize")]
    write_json(
        folder / "modules.json",
        [{"type": f"sentence_transformers.models.{kind}", "path": path} for kind, path in modules],
    )
    write_json(folder / "1_Pooling/config.json", {"pooling_mode_cls_token": True})
    first = by_pooling["cls"]
    assert vectors(folder, TEXTS) == pytest.approx(first / np.linalg.norm(first, axis=1)[:, None])

    write_json(folder / "sentence_bert_config.json", {"max_seq_length": 4})
    write_json(folder / "tokenizer_config.json", {"do_lower_case": False})
    texts = ["The lamp was fine"] * 2
    assert words_of(read_by(folder, texts))[0] == ["[CLS]", "[UNK]", "lamp", "[SEP]"]
    plan = read_by(folder, texts, length=5, prefix="query: ")
    assert words_of(plan)[0] == ["[CLS]", "query", ":", "[UNK]", "[SEP]"]


def test_text_beside_other_columns():
    folder = tiny_encoder()
    job = reviews_job(data__text__encoder=folder, data__validation_split=0)
    inputs = np.array(encoded(*job)[1])
    stars = np.array([row[1] for row in REVIEWS])
    assert inputs.shape[1] == 1 + WIDTH
    assert inputs[:, WIDTH] == pytest.approx((stars - stars.mean()) / stars.std(), abs=1e-5)
    assert (inputs[:, :WIDTH] == vectors(folder, [row[0] for row in REVIEWS])).all()


@pytest.mark.parametrize("stream", ["false", "true"])
def test_the_model_file_is_all_that_prediction_needs(stream):
    folder = tiny_encoder()
    run = report("train", *reviews_job(data__text__encoder=folder, data__stream=stream))
    shutil.rmtree(folder)
    shutil.rmtree(".lockstep")
    write_csv("new.csv", [[2, "It was LOVELY today"], [2, "a very awful box"]], ["stars", "review"])
    rows = predictions("reviews.safetensors", "new.csv")
    assert [row["prediction"] for row in rows] == ["good", "bad"]
    assert run["encoder"]["digest"] in lockstep("inspect", "reviews.safetensors").stdout
    assert str(Path.cwd()).encode() not in Path("reviews.safetensors").read_bytes()


def test_other_weights_under_the_same_name_start_a_new_run():
    job = reviews_job(data__text__encoder=tiny_encoder())
    first = report("train", *job)
    assert report("train", *job)["run"] == first["run"]
    tiny_encoder(seed=1)
    second = report("train", *job)
    assert second["run"] != first["run"]
    assert second["encoder"]["digest"] != first["encoder"]["digest"]


def test_init_from_takes_the_encoder_from_the_model():
    folder = tiny_encoder()
    job = reviews_job(data__text__encoder=folder)
    first = report("train", *job, "-o", "first.safetensors")
    shutil.rmtree(folder)
    again = sets(init_from="first.safetensors", optimizer__adam__learning_rate=0, epochs=1)
    assert report("train", *job, *again)["digest"] == first["digest"]
    other = sets(data__text__encoder="./another")
    assert "data.text: disagrees with the init_from model" in refusal("train", *job, *again, *other)


def test_a_damaged_encoder_in_a_model_file_is_noticed():
    report("train", *reviews_job(data__text__encoder=tiny_encoder()))
    model = Path("reviews.safetensors")
    model.write_bytes(model.read_bytes().replace(b"lovely\nawful", b"awful\nlovely"))
    assert "damaged" in refusal("predict", model, "reviews.csv")


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"model_type": "mpnet"}, '"mpnet", which a job file cannot use'),
        ({"hidden_act": "relu"}, 'its hidden_act is "relu"'),
        ({"num_hidden_layers": 2}, "lacks the tensor encoder.layer.1"),
        ({"hidden_size": 32}, "where its other files call for"),
        ({"num_attention_heads": 0}, "do not fit together"),
        ({"hidden_size": "wide"}, "its config.json is damaged"),
    ],
)
def test_a_network_that_cannot_be_run(config, message):
    assert message in refusal("train", *reviews_job(data__text__encoder=tiny_encoder(**config)))


def test_files_that_cannot_be_used():
    folder = tiny_encoder()
    job = reviews_job(data__text__encoder=folder)
    assert "it reads 3 to 512 tokens" in refusal("check", *job, *sets(data__text__length=513))
    weights = folder / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-100])
    assert "get the file again" in refusal("check", *job)
    weights.unlink()
    assert "it has no model.safetensors" in refusal("check", *job)
    (folder / "tokenizer.json").write_text(json.dumps({"model": {"type": "BPE"}}))
    assert "its tokenizer is BPE" in refusal("check", *job)
