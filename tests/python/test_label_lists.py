"""Several labels for a row, and tags for words, from Python's lists and frames."""

import numpy as np
import pandas as pd
import pytest
from label_lists import TAGS, TOPICS, posts, sentences, tags_job, topics_job

POSTS, SENTENCES = posts(300), sentences(300)
TEXT, TOKENS = {"columns": "text", "length": 6}, {"columns": "tokens", "length": 10}


def test_several_labels(fit):
    model = fit(topics_job(), pd.DataFrame(POSTS), text=TEXT, label="topics").result()
    assert list(model.classes) == list(TOPICS) and model.positive_class is None
    assert model.predict(POSTS["text"]).tolist() == POSTS["topics"]
    shares = model.predict(POSTS["text"], probabilities=True)
    assert [list(model.classes[row > 0.5]) for row in shares] == POSTS["topics"]
    assert model.predict({"text": "bread and drums"}).tolist() == [["food", "music"]]
    assert model.evaluate({"text": POSTS["text"]}, POSTS["topics"])["micro_f1"] == 1

    indices = [{list(TOPICS).index(name) for name in each} for each in POSTS["topics"]]
    texts = {"text": POSTS["text"]}
    numbered = fit(topics_job(), texts, indices, text=TEXT, validation=(texts, indices)).result()
    assert numbered.digest == model.digest
    assert numbered.predict(POSTS["text"]).tolist() == list(map(sorted, indices))
    assert numbered.evaluate({"text": ["bread drums"]}, [[0, 1]])["micro_f1"] == 1


def test_tags(fit):
    model = fit(tags_job(), SENTENCES, text=TOKENS, label="tags").result()
    assert sorted(model.classes) == sorted(TAGS)
    found = model.predict(["Ada saw New York", "we met"])
    assert found.shape == (2,) and found[1] == []
    score = pytest.approx(1, abs=0.1)
    assert found[0] == [
        {"text": "Ada", "type": "PER", "start": 0, "end": 3, "score": score},
        {"text": "New York", "type": "LOC", "start": 8, "end": 16, "score": score},
    ]
    words = ["Ada", "saw", "New", "York"]
    for data in ([words], {"tokens": [words]}, [{"tokens": words}], pd.Series([np.array(words)])):
        assert model.predict(data)[0] == found[0]
    tagged = model.predict(SENTENCES["tokens"], probabilities=True)
    assert [[word["type"] for word in row] for row in tagged] == SENTENCES["tags"]
    evaluation = model.evaluate(SENTENCES["tokens"], SENTENCES["tags"])
    assert evaluation["entity_f1"] == 1 and len(evaluation.entities) == 2

    same = fit(tags_job(), {"tokens": SENTENCES["tokens"]}, SENTENCES["tags"], text=TOKENS)
    assert same.result().digest == model.digest
