"""The `pretrained` layer on texts, with a small random model of each family."""

import base64
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from exported import Exported
from fine_tuning import (
    HEADER,
    LENGTH,
    ROWS,
    TEXTS,
    Reference,
    assert_close,
    assert_outputs_match,
    assert_text_steps_follow,
    layer_values,
    text_job,
    untrained,
)
from harness import assert_same_result, lockstep, refusal, report, sets, unbroken, write_csv
from safetensors.numpy import load_file
from small_models import BLOCKS, TEXT_FAMILIES, WIDTH, text_model
from texts import tiny_encoder, vectors

each_family = pytest.mark.parametrize("family", TEXT_FAMILIES)


@each_family
@pytest.mark.parametrize("pairs", [False, True], ids=["texts", "pairs"])
def test_ids_and_outputs_are_those_of_transformers(family, pairs):
    assert_outputs_match(text_model(family), pairs)


@each_family
def test_five_steps_follow_pytorch(family):
    assert_text_steps_follow(text_model(family))


@each_family
def test_a_checkpoint_with_a_head(family):
    assert_outputs_match(text_model(family, head=transformers.AutoModelForMaskedLM))


@each_family
def test_a_frozen_encoder_gives_the_layers_vectors(family):
    folder = text_model(family)
    assert_close(vectors(folder, TEXTS, length=LENGTH), Reference(folder).means(), 1e-5)


@each_family
@pytest.mark.parametrize("text", [{}, {"pair": ["other"]}], ids=["texts", "pairs"])
def test_onnx(family, text):
    report("train", *text_job(text_model(family), text=text))
    Exported("tuned.safetensors").assert_agrees("texts.csv")


def test_poolings():
    folder = text_model("bert")
    reference = Reference(folder)
    tokens = reference.tokens()
    expected = {
        "cls": tokens[:, 0],
        "max": tokens.masked_fill(reference.mask == 0, -torch.inf).amax(1),
        "pooler": reference.network(**reference.batch).pooler_output,
    }
    for pooling, values in expected.items():
        assert_close(layer_values(untrained(text_job(folder, pooling=pooling))), values)
    unit = torch.nn.functional.normalize(reference.means())
    assert_close(layer_values(untrained(text_job(folder, normalize=True))), unit)


def test_a_row_does_not_depend_on_the_rows_beside_it():
    model = untrained(text_job(text_model("bert")))
    write_csv("backwards.csv", ROWS[::-1] * 40, HEADER)
    assert (layer_values(model, "backwards.csv")[::-1][: len(ROWS)] == layer_values(model)).all()


@pytest.mark.parametrize(
    ("trainable", "changed"),
    [
        ("all", {"tokens", "types", "positions", "norm", "layer_0", "layer_1"}),
        (BLOCKS, {"layer_0", "layer_1"}),
        (1, {"layer_1"}),
        ("none", set()),
    ],
)
def test_trainable(trainable, changed):
    job = text_job(text_model("bert"), trainable=trainable)
    before = load_file(untrained(job))
    report("train", *job)
    after = load_file("tuned.safetensors")
    own = [name for name in before if name.startswith("pretrained/")]
    assert {name.split("/")[1] for name in own if (before[name] != after[name]).any()} == changed


def test_dropout_is_the_models_own_and_only_in_training():
    folder = text_model("bert")
    digests = {
        rate: report("train", *text_job(folder, **{"dropout": rate} if rate != "own" else {}))
        for rate in (0, 0.1, "own")
    }
    assert digests["own"]["digest"] == digests[0.1]["digest"] != digests[0]["digest"]


def test_other_columns_follow_the_vector():
    job = [*text_job(text_model("bert")), *sets(data__ignore="[other]")]
    values = layer_values(untrained(job))
    stars = np.array([row[3] for row in ROWS])
    assert_close(values[:, :WIDTH], Reference("bert").means())
    assert_close(values[:, WIDTH], (stars - stars.mean()) / stars.std())
    Exported("first.safetensors").assert_agrees("texts.csv")


def test_two_texts_share_one_model():
    folder = text_model("distilbert")
    model = (
        f"[{{name: a, input: first, pretrained: {folder}}},"
        " {name: b, input: second, same_weights_as: a},"
        " {input: [a, b], subtract: {}}, dense: {units: 3}]"
    )
    data = "{train: texts.csv, label: mood, inputs: {first: {text: text}, second: {text: other}}}"
    job = [*text_job(folder), *sets(data=data, model=model)]
    assert_close(layer_values(untrained(job), layer="a")[0], Reference(folder).means()[0])
    assert not any(name.startswith("b/") for name in load_file("first.safetensors"))
    Exported("first.safetensors").assert_agrees("texts.csv")


def test_the_model_file_is_all_that_prediction_and_init_from_need():
    folder = text_model("xlm-roberta")
    job = text_job(folder.resolve())
    first = report("train", *job, "-o", "first.safetensors")
    expected = layer_values("first.safetensors")
    shutil.rmtree(folder)
    shutil.rmtree(".lockstep")
    assert (layer_values("first.safetensors") == expected).all()
    assert str(Path.cwd()).encode() not in Path("first.safetensors").read_bytes()
    assert "xlm-roberta" in lockstep("inspect", "first.safetensors").stdout
    again = sets(init_from="first.safetensors", optimizer__sgd__learning_rate=0, epochs=1)
    assert report("train", *job, *again)["digest"] == first["digest"]
    other = text_job(text_model("bert"))
    assert "disagrees with the init_from model" in refusal("train", *other, *again)


def test_other_weights_under_the_same_name_start_a_new_run():
    job = text_job(text_model("bert"))
    first = report("train", *job)
    assert report("train", *job)["run"] == first["run"]
    text_model("bert", seed=1)
    assert report("train", *job)["digest"] != first["digest"]


def test_more_epochs_go_on_from_a_checkpoint():
    job = text_job(text_model("bert"))
    report("train", *job, *sets(epochs=2))
    assert_same_result(report("train", *job), unbroken(*job))


@pytest.mark.parametrize("model_type", ["mpnet", "roberta", "vit"])
def test_another_architecture_is_refused_with_the_way_in(model_type):
    message = refusal("train", *text_job(tiny_encoder(model_type=model_type)))
    assert f'its model_type is "{model_type}"' in message
    assert "PyTorch" in message
    assert "lockstep.fit" in message


@pytest.mark.parametrize(
    ("options", "keys", "message"),
    [
        ({"trainable": 2}, {}, "how many of the model's 1 blocks"),
        ({"trainable": "some"}, {}, "trainable must be all, none"),
        ({"update_statistics": True}, {}, "is for a ResNet's batch normalization"),
        ({}, {"data__text__length": 513}, "it reads 3 to 512 tokens"),
        ({}, {"data__text__encoder": "tiny"}, "already gives each text a vector"),
        ({}, {"data__text__vocabulary": 50}, "brings its own vocabulary"),
        ({}, {"data__text__pooling": "cls"}, "move it to model[0].pretrained"),
        ({}, {"data__text__pair": "[missing]"}, '"missing"'),
        (
            {},
            {"model": "[relu, pretrained: tiny]"},
            "holds the tokens of a pretrained model|directly",
        ),
        ({}, {"model": "[pretrained: ./absent, dense: {units: 3}]"}, "absent"),
        (
            {},
            {"model": "[embedding: {output_dim: 2}, flatten]", "data__text__pair": "[other]"},
            "is for a text that a pretrained layer reads",
        ),
    ],
)
def test_mistakes_in_the_job(options, keys, message):
    said = refusal("train", *text_job(tiny_encoder(), **options), *sets(**keys))
    assert any(part in said for part in message.split("|")), said


def test_a_tokenizer_with_more_tokens_than_the_model():
    folder = text_model("bert")
    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    tokenizer["model"]["vocab"]["late"] = len(tokenizer["model"]["vocab"])
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    assert "token" in refusal("train", *text_job(folder))


@pytest.mark.parametrize("root", [0xFFFFFC00, 0x100], ids=["offset", "leaf"])
def test_a_normalizer_that_points_outside_itself(root):
    folder = text_model("xlm-roberta")
    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    blob = np.array([1024, root, *[0] * 255], "<u4").tobytes() + b"a\0"
    encoded = base64.b64encode(blob).decode()
    tokenizer["normalizer"] = {"type": "Precompiled", "precompiled_charsmap": encoded}
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    assert "its tokenizer is damaged" in refusal("train", *text_job(folder))


@pytest.mark.parametrize("config", [{"layer_norm_eps": -1}, {"type_vocab_size": 0}])
def test_settings_that_no_model_has(config):
    assert "do not fit together" in refusal("check", *text_job(tiny_encoder(**config)))


def test_words_that_were_added_to_an_older_tokenizer():
    folder = tiny_encoder()
    (folder / "added_tokens.json").write_text('{"covid": 24}')
    assert 'the added word "covid"' in refusal("check", *text_job(folder))


def test_a_checkpoint_resumes_without_the_models_folder(cluster):
    job = text_job(tiny_encoder())
    expected = unbroken(*job)
    cluster.add_workers(1)
    run = cluster.finish(cluster.submit(*job, *sets(epochs=2)))
    cluster.command("fetch", run["run"], "--checkpoint", "-o", "checkpoint.safetensors")
    shutil.rmtree("tiny")
    assert_same_result(report("train", *job, "--resume-from", "checkpoint.safetensors"), expected)
