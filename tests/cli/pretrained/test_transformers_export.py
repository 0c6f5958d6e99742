"""`export --format transformers` gives folders whose pipelines predict what lockstep does."""

from pathlib import Path

import pytest
import transformers
from fine_tuning import HEADER, ROWS, TEXTS, assert_close, predicted, probabilities, text_job
from harness import refusal, report, sets, write_csv
from small_models import TEXT_FAMILIES, WIDTH, text_model
from texts import tiny_encoder

EXPORT = ["export", "tuned.safetensors", "--format", "transformers", "-o", "exported"]


def pipeline_of(job):
    report("train", *job)
    written = report(*EXPORT)
    kind = getattr(transformers, written["architecture"])
    _, loading = kind.from_pretrained("exported", output_loading_info=True)
    assert not any(loading.values())
    return transformers.pipeline(written["task"], "exported", device="cpu")


def scores(pipeline, inputs=TEXTS):
    """For each input, in the order of the labels."""
    labels = list(pipeline.model.config.id2label.values())
    results = pipeline(inputs, top_k=None, truncation=True, batch_size=4)
    by_label = [{each["label"]: each["score"] for each in result} for result in results]
    return [[each[label] for label in labels] for each in by_label]


@pytest.mark.parametrize("family", TEXT_FAMILIES)
def test_a_classifier(family):
    head = [{"dropout": {"rate": 0.1}}, {"dense": {"units": 3, "activation": "softmax"}}]
    pipeline = pipeline_of(text_job(text_model(family), head, pooling="pooler"))
    assert_close(probabilities("tuned.safetensors"), scores(pipeline), 1e-5)
    labels = [result["label"] for result in pipeline(TEXTS, truncation=True)]
    assert labels == predicted("tuned.safetensors", "texts.csv")["prediction"]


@pytest.mark.parametrize(("family", "activation"), [("bert", "tanh"), ("distilbert", "relu")])
def test_a_pooler_that_the_job_spells_out(family, activation):
    head = [{"dense": {"units": WIDTH, "activation": activation}}, {"dense": {"units": 3}}]
    pipeline = pipeline_of(text_job(text_model(family), head, pooling="cls"))
    assert_close(probabilities("tuned.safetensors"), scores(pipeline), 1e-5)


@pytest.mark.parametrize("family", TEXT_FAMILIES)
def test_pairs(family):
    pipeline = pipeline_of(text_job(text_model(family), text={"pair": "other"}, pooling="pooler"))
    pairs = [{"text": row[0], "text_pair": row[1]} for row in ROWS]
    # A pipeline takes an empty second text for none.
    kept = [at for at, row in enumerate(ROWS) if row[1]]
    expected = scores(pipeline, [pairs[at] for at in kept])
    assert_close(probabilities("tuned.safetensors")[kept], expected, 1e-5)


def test_two_classes_from_one_logit():
    job = text_job(text_model("bert"), [{"dense": {"units": 1}}], pooling="pooler")
    Path("texts.csv").write_text(Path("texts.csv").read_text().replace("plain", "bad"))
    pipeline = pipeline_of([*job, *sets(loss="binary_cross_entropy")])
    assert_close(probabilities("tuned.safetensors"), scores(pipeline), 1e-5)


def test_several_labels():
    job = text_job(text_model("distilbert"), pooling="pooler")
    write_csv("texts.csv", [[*row[:2], f"{row[2]},good", 0] for row in ROWS], HEADER)
    pipeline = pipeline_of([*job, *sets(loss="binary_cross_entropy")])
    assert_close(probabilities("tuned.safetensors"), scores(pipeline), 1e-5)


@pytest.mark.parametrize("family", TEXT_FAMILIES)
def test_tags(family):
    job = text_job(text_model(family), pooling="none")
    texts = {"the lamps came": "O B-THING O", "a poor box was here": "O B-THING I-THING O O"}
    write_csv("texts.csv", [[text, "", tags, 0] for text, tags in texts.items()], HEADER)
    pipeline = pipeline_of([*job, *sets(data__classes="[O, B-THING, I-THING]")])
    ours = predicted("tuned.safetensors", "texts.csv", "--probabilities")["probability"]
    for text, words in zip(texts, ours, strict=True):
        # A lone ▁ has the same start as the token after it.
        tokens = {each["start"]: each for each in reversed(pipeline(text, ignore_labels=[]))}
        theirs = [tokens[word["start"]] for word in words]
        assert [word["type"] for word in words] == [each["entity"] for each in theirs]
        assert_close([word["score"] for word in words], [each["score"] for each in theirs], 1e-5)


def test_a_number_in_its_own_units():
    job = text_job(text_model("bert"), [{"dense": {"units": 1}}], pooling="pooler")
    pipeline = pipeline_of(
        [*job, *sets(loss="mse", data__label="stars", data__ignore="[other, mood]")]
    )
    assert_close(predicted("tuned.safetensors", "texts.csv")["prediction"], scores(pipeline))


@pytest.mark.parametrize(
    ("options", "keys", "message"),
    [
        ({}, {}, "train with `pooling: pooler`"),
        ({"pooling": "cls"}, {}, "train with `pooling: pooler`"),
        ({"pooling": "pooler", "normalize": True}, {}, "it normalizes"),
        ({"pooling": "pooler"}, {"data__ignore": "[other]"}, "several inputs"),
        (
            {"pooling": "pooler", "head": [{"dense": {"units": 4}}, {"dense": {"units": 3}}]},
            {},
            "leave out model[1]",
        ),
        (
            {"pooling": "pooler", "head": [{"relu": {}}, {"dense": {"units": 3}}]},
            {},
            "does not end in one plain dense layer",
        ),
        ({}, {"model": "[embedding: {output_dim: 3}, global_max_pooling1d]"}, "no `pretrained`"),
    ],
)
def test_a_head_that_transformers_lacks(options, keys, message):
    report("train", *text_job(tiny_encoder(), **options), *sets(**keys))
    said = refusal(*EXPORT)
    assert message in said
    assert "or export it as ONNX" in said
    assert not Path("exported").exists()


def test_only_an_earlier_export_is_replaced():
    folder = text_model("bert")
    pipeline = pipeline_of(text_job(folder, pooling="pooler"))
    report(*EXPORT)
    assert "not from an export" in refusal(*EXPORT[:-1], folder)
    pipeline.save_pretrained("saved")
    assert "not from an export" in refusal(*EXPORT[:-1], "saved")
