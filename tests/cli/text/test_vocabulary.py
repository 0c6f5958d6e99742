"""Text whose words are learned from scratch."""

import pytest
from harness import predictions, refusal, report, write_csv
from tables import encoded
from texts import HEADER, reviews_job

MODEL = "[embedding: {output_dim: 4}, global_max_pooling1d, dense: {units: 1}]"


def words_job(*rows, **keys):
    return reviews_job(*rows, **{"model": MODEL, "data__ignore": "stars"} | keys)


def test_words_are_ranked_by_count_then_bytes_and_padded_at_the_end():
    texts = ["b a, B", "Cafe\u0301 c CAFÉ b and more", "", "茶 b"]
    job = words_job(
        [[text, 1, ["good", "bad"][row % 2]] for row, text in enumerate(texts)],
        data__validation_split=0,
        data__text__length=4,
        data__text__vocabulary=6,
        data__text__min_rows=1,
    )
    plan, inputs = encoded(*job)
    assert plan["text"]["words"] == ["b", "café", ",", "a"]
    assert inputs == [[2, 5, 4, 2], [3, 1, 3, 2], [0, 0, 0, 0], [1, 2, 0, 0]]
    assert plan["text"]["coverage"] == pytest.approx(8 / 10)


def test_words_come_from_the_training_rows_alone():
    write_csv("apart.csv", [["splendid", 1, "good"]], HEADER)
    job = words_job(data__validation_split=0, data__validation="apart.csv", data__text__min_rows=1)
    assert "splendid" not in report("check", *job)["text"]["words"]


def test_the_model_predicts_from_raw_text_held_or_streamed():
    texts = ["It was GREAT, really", "so awful \n 😞", "", "lovely " * 200_000]
    write_csv("new.csv", [[text, 1] for text in texts], ["review", "id"])
    for stream in ("false", "true"):
        assert report("train", *words_job(data__stream=stream))["metrics"]["val_accuracy"] == 1
        moods = [row["prediction"] for row in predictions("reviews.safetensors", "new.csv")]
        assert (moods[0], moods[1], moods[3]) == ("good", "bad", "good")
        assert moods[2] in ("good", "bad")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"model": "[dense: {units: 1}]"}, "embedding: {output_dim: 64} as the first layer"),
        ({"data__text__pooling": "cls"}, "data.text.pooling: is for an encoder"),
        ({"data__text__columns": "mood"}, "is also under data.label"),
        ({"data__text__columns": "reveiw"}, '"review"'),
        ({"model__0__embedding__input_dim": 5}, "input_dim"),
    ],
)
def test_mistakes(keys, message):
    assert message in refusal("check", *words_job(**keys))


def test_scripts_without_spaces_are_split_and_long_words_count_as_uncovered():
    job = words_job(data__validation_split=0, data__text__min_rows=1)
    # The second text spells the first one's last letter in two characters.
    texts = ["いいで", "いいて\u3099", "ดีมาก ok", "x" * 101]
    rows = [[text, 1, mood] for text, mood in zip(texts, ["good", "bad"] * 2, strict=True)]
    write_csv("reviews.csv", rows, HEADER)
    text = report("check", *job)["text"]
    assert sorted(text["words"]) == sorted(["い", "で", "ดี", "ม", "า", "ก", "ok"])
    assert text["coverage"] == 11 / 12
