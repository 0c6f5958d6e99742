"""A list of words with a list of tags, and the entities that `predict` finds."""

import json

import numpy as np
import pyarrow.parquet as pq
import pytest
from exported import Exported
from harness import draws, lockstep, predictions, refusal, report, sets, write_csv
from label_lists import TAGS, sentences, tags_job, with_encoding, write_job, write_table
from shops import validation_metrics
from texts import WORDS, tiny_encoder
from tokenizers import Tokenizer

SENTENCES, LATER = sentences(300), sentences(100, 2)


def job(train="tags.parquet", keys=None, length=10, **data):
    write_table("tags.parquet", SENTENCES)
    write_table("later.parquet", LATER)
    data = {"train": train, "text": {"columns": "tokens", "length": length}, "label": "tags"} | data
    return write_job("tags.yaml", tags_job(**keys or {}), **data)


def predicted(data="later.parquet"):
    lockstep("predict", "model", data, "--probabilities", "-o", "out.parquet")
    return pq.read_table("out.parquet").to_pydict()


def chunks(tags):
    """The rules of the CoNLL script, as seqeval has them: (type, first word, end)."""
    found, before, kind_before, begin = [], "O", "", 0
    for at, tag in enumerate([*tags, "O"]):
        letter, kind = tag.split("-") if "-" in tag else ("O", "") if tag == "O" else ("I", tag)
        changes = kind != kind_before
        if before in "ES" or (before in "BI" and (letter in "BSO" or changes)):
            found.append((kind_before, begin, at))
        if letter in "BS" or (letter in "EI" and (before in "ESO" or changes)):
            begin = at
        before, kind_before = letter, kind
    return found


def entities_of(rows):
    return {(row, *chunk) for row, tags in enumerate(rows) for chunk in chunks(tags)}


def f1(truth, ours):
    return 2 * len(truth & ours) / (len(truth) + len(ours))


def assert_entities_follow_from_words(columns):
    """Returns the tags of each row's words."""
    tags = [[word["type"] for word in row] for row in columns["probability"]]
    rows = zip(columns["tokens"], tags, columns["probability"], columns["prediction"], strict=True)
    for tokens, own, words, entities in rows:
        text = " ".join(tokens)
        assert [text[word["start"] : word["end"]] for word in words] == tokens
        assert entities == [
            {
                "text": " ".join(tokens[begin:end]),
                "type": kind,
                "start": words[begin]["start"],
                "end": words[end - 1]["end"],
                "score": pytest.approx(np.mean([word["score"] for word in words[begin:end]])),
            }
            for kind, begin, end in chunks(own)
        ]
    return tags


@pytest.mark.parametrize("scheme", ["IOB1", "IOB2", "IOBES", "plain"])
def test_entity_f1_follows_the_conll_script(scheme):
    """The model is barely trained, so it also gives sequences that the scheme forbids."""
    rows = sentences(200, 3, scheme=scheme)
    path = write_table("rows.parquet", rows)
    units = len({tag for tags in rows["tags"] for tag in tags})
    keys = {"units": units, "epochs": 1, "optimizer": {"adam": {"learning_rate": 0.005}}}
    run = report("train", job(path, keys, validation=path), "-o", "model")
    tags = assert_entities_follow_from_words(predicted(path))
    truth, ours = entities_of(rows["tags"]), entities_of(tags)
    assert 0 < f1(truth, ours) < 1
    evaluated = report("evaluate", "model", path)
    assert evaluated["metrics"] == pytest.approx(validation_metrics(run))
    assert evaluated["metrics"]["entity_f1"] == pytest.approx(f1(truth, ours))
    right = np.concatenate(tags) == np.concatenate(rows["tags"])
    assert evaluated["metrics"]["accuracy"] == pytest.approx(right.mean())
    assert {each["type"] for each in evaluated["entities"]} == {"LOC", "PER"}
    for each in evaluated["entities"]:
        own = [{one for one in side if one[1] == each["type"]} for side in (truth, ours)]
        assert (each["f1"], each["entities"]) == (pytest.approx(f1(*own)), len(own[0]))


def test_running_text_gives_places_in_characters():
    lockstep("train", job(), "-o", "model")
    assert "for each word, one of the tags" in lockstep("inspect", "model").stdout
    assert "entities" in lockstep("evaluate", "model", "later.parquet").stdout
    texts = ["  Zoë\tLovelace,saw Tromsø.", "we met in the old town, " * 9 + "New  York", "we", " "]
    write_csv("texts.csv", enumerate(texts), ["id", "tokens"])
    found = [json.loads(row["prediction"]) for row in predictions("model", "texts.csv")]
    assert [[(each["text"], each["type"]) for each in row] for row in found] == [
        [("Zoë\tLovelace", "PER"), ("Tromsø", "LOC")],
        [("New  York", "LOC")],
        [],
        [],
    ]
    for text, row in zip(texts, found, strict=True):
        assert all(text[each["start"] : each["end"]] == each["text"] for each in row)

    exported = Exported("model")
    encoded = Tokenizer.from_file(exported.report["tokenizer"]).encode_batch(
        LATER["tokens"], is_pretokenized=True
    )
    tags, shares = exported.run({"input_ids": np.array([each.ids for each in encoded])})
    for row, words in enumerate(predicted()["probability"]):
        assert list(tags[row, : len(words)]) == [word["type"] for word in words]
        scores = [word["score"] for word in words]
        np.testing.assert_allclose(shares[row, : len(words)].max(1), scores, rtol=1e-4)


def test_a_long_text_loses_no_word_in_silence():
    long = sentences(60, 4, parts=30)
    lost = [len(words) - 5 for words in long["tokens"] if len(words) > 5]
    note = f"leave out {sum(lost):,} words at the end of {len(lost)} rows"
    path = write_table("long.parquet", long)
    notes = report("train", job(path, {"epochs": 25}, length=5, validation=path), "-o", "model")[
        "notes"
    ]
    assert [each.split(",")[0] for each in notes if note in each] == [
        "data.train",
        "data.validation",
    ]
    assert note in lockstep("evaluate", "model", path).stderr
    assert assert_entities_follow_from_words(predicted(path)) == long["tags"]


def test_every_way_to_write_the_tags_gives_one_model(cluster):
    cluster.add_workers(2)
    keys, data = {"lanes": 2, "epochs": 2}, {"classes": TAGS, "validation_split": 0.2}
    expected = report("train", job(keys=keys, **data))
    indices = [[TAGS.index(tag) for tag in tags] for tags in SENTENCES["tags"]]
    rows = list(zip(*SENTENCES.values(), strict=True))
    paths = [
        write_table("indices.parquet", SENTENCES | {"tags": indices}),
        write_csv("lists.csv", [map(repr, row) for row in rows], list(SENTENCES)),
        write_csv("spaces.csv", [map(" ".join, row) for row in rows], list(SENTENCES)),
    ]
    for path in paths:
        run = cluster.report("submit", job(str(path), keys, **data), "-o", "model")
        assert (run["digest"], run["metrics"]) == (expected["digest"], expected["metrics"]), path
    assert "list those under data.classes" in report("check", job(paths[0]))["notes"][0]


def test_a_tag_goes_to_the_first_token_of_its_word():
    """The vocabulary cuts U.S. into four tokens, and has none for an empty word."""
    rows = {"tokens": [["in", "U.S.", "", "we", "met"]] * 2, "tags": [[0, 1, 0, -100, None]] * 2}
    given = job(write_table("rows.parquet", rows), {"units": 2}, length=9)
    first = report("check", given, "--show-rows", 1)["first_rows"][0]
    assert first["labels"] == [0, 1, -1, -1, -1, 0, -1, -1, -1]
    assert np.count_nonzero(first["input"]) == 8


def pretrained_job(length=16, **text):
    """A thing's name may be one token, or two with ##s. A mood before it starts the entity."""
    draw, rows = draws(5), {"tokens": [], "tags": []}
    parts = [
        (["the"], ["O"]),
        (["came", "today", "zzz"], ["O", "O", "O"]),
        (["lovely", "lamps"], ["B-THING", "I-THING"]),
        (["poor", "box"], ["B-THING", "I-THING"]),
        (["querys"], ["B-ASK"]),
    ]
    for _ in range(200):
        chosen = [parts[next(draw) % 5] for _ in range(1 + next(draw) % 4)]
        rows["tokens"].append([word for words, _ in chosen for word in words])
        rows["tags"].append([tag for _, tags in chosen for tag in tags])
    model = [
        {"pretrained": {"model": str(tiny_encoder()), "pooling": "none"}},
        {"dense": {"units": 4}},
    ]
    keys = tags_job(model=model, lanes=2, epochs=10, optimizer={"adam": {"learning_rate": 0.01}})
    text |= {"columns": "tokens", "length": length}
    path = write_table("things.parquet", rows)
    return write_job("things.yaml", keys, train=path, text=text, label="tags"), rows


@pytest.mark.parametrize("prefix", [[], ["query", ":"]])
def test_a_pretrained_model_gets_each_tag_at_the_first_piece_of_its_word(prefix):
    given, _ = pretrained_job(8 + len(prefix), prefix=" ".join(prefix))
    row = {"tokens": [["Lamps", "\u200b", "zzz", "the", "boxs"]], "tags": [[0, 1, 2, 3, 1]]}
    keys = sets(data__train=write_table("row.parquet", row))
    checked = report("check", given, *keys, "--show-rows", 1)
    tokens = ["[CLS]", *prefix, "lamp", "##s", "[UNK]", "[UNK]", "the", "[SEP]"]
    first = checked["first_rows"][0]
    assert first["input"] == [*map(WORDS.index, tokens), 0, len(tokens), len(tokens)]
    assert first["labels"] == [-1] * (1 + len(prefix)) + [0, -1, 1, 2, 3, -1, -1]
    assert any("leave out 1 word at the end of 1 row" in note for note in checked["notes"])


def test_a_pretrained_model_tags_alike_on_any_workers_in_onnx_and_in_windows(cluster):
    given, rows = pretrained_job()
    run = report("train", given, "-o", "model")
    cluster.add_workers(2)
    assert cluster.report("submit", given, "-o", "shared")["digest"] == run["digest"]
    assert report("evaluate", "model", "things.parquet")["metrics"]["entity_f1"] == 1
    columns = predicted("things.parquet")
    assert assert_entities_follow_from_words(columns) == rows["tags"]

    exported = Exported("model")
    tokenizer = Tokenizer.from_file(exported.report["tokenizer"])
    encoded = tokenizer.encode_batch(rows["tokens"][:9], is_pretokenized=True)
    feeds = {
        "input_ids": np.array([each.ids for each in encoded]),
        "attention_mask": np.array([each.attention_mask for each in encoded]),
    }
    tags, shares = exported.run(feeds)
    assert tags.shape == feeds["input_ids"].shape
    for row, each in enumerate(encoded):
        firsts = [each.word_ids.index(word) for word in range(len(rows["tokens"][row]))]
        assert list(tags[row, firsts]) == rows["tags"][row]
        scores = [word["score"] for word in columns["probability"][row]]
        np.testing.assert_allclose(shares[row, firsts].max(1), scores, rtol=1e-4)

    write_csv("texts.csv", [["the lovely lamps came today " * 20]], ["tokens"])
    found = json.loads(predictions("model", "texts.csv")[0]["prediction"])
    assert [(each["text"], each["start"]) for each in found] == [
        ("lovely lamps", 4 + 28 * i) for i in range(20)
    ]


def test_class_weights_count_for_each_word():
    still = {"epochs": 1, "optimizer": {"sgd": {"learning_rate": 1e-12}}}
    losses = [
        report("train", job(keys=still, **data), "--fresh")["metrics"]["loss"]
        for data in ({}, {"class_weight": dict.fromkeys(TAGS, 3)})
    ]
    assert losses[1] == pytest.approx(3 * losses[0])


def test_tags_may_be_one_of_several_outputs_and_start_a_later_run():
    people = ["yes" if "B-PER" in tags else "no" for tags in SENTENCES["tags"]]
    some = [tags if row % 3 else None for row, tags in enumerate(SENTENCES["tags"])]
    write_table("both.parquet", SENTENCES | {"tags": some, "person": people})
    keys = tags_job(epochs=10)
    del keys["loss"], keys["metrics"]
    keys["model"] = [
        {"name": "words", "embedding": {"output_dim": 8, "mask_zero": True}},
        "global_max_pooling1d",
        {"name": "person", "dense": {"units": 1}},
        {"name": "ner", "input": "words", "dense": {"units": 5}},
    ]
    keys["outputs"] = [
        {"input": "person", "label": "person", "loss": "binary_cross_entropy"},
        {"input": "ner", "label": "tags", "loss": "cross_entropy", "metrics": "entity_f1"},
    ]
    text = {"columns": "tokens", "length": 8}
    given = write_job("both.yaml", keys, train="both.parquet", text=text)
    lockstep("train", given, "-o", "model")
    columns = predicted("both.parquet")
    assert columns["prediction_person"] == people
    assert [[word["type"] for word in row] for row in columns["probability_ner"]] == SENTENCES[
        "tags"
    ]

    more = {"tokens": [["in", "Bergen"]] * 9, "tags": [["O", "B-LOC"]] * 9, "person": ["no"] * 9}
    later = sets(init_from="model", epochs=1, data__train=write_table("more.parquet", more))
    notes = report("train", given, *later, "-o", "tuned")["notes"]
    assert any('gains 1 new word, such as "bergen"' in note for note in notes)


def test_mistakes_name_their_place_and_their_fix():
    short = [tags[:-1] if row == 6 else tags for row, tags in enumerate(SENTENCES["tags"])]
    words = len(SENTENCES["tokens"][6])
    uneven = write_table("uneven.parquet", SENTENCES | {"tags": short})
    strange = write_table("strange.parquet", {"tokens": [["Ada"]], "tags": [["B-ORG"]]})
    moods = write_table(
        "moods.parquet", {"tokens": ["so good", "so bad"] * 2, "tags": ["a", "b"] * 2}
    )
    pooled = [{"embedding": {"output_dim": 8}}, "global_max_pooling1d", {"dense": {"units": 5}}]
    cases = [
        (uneven, {}, {}, f'row 7, column "tags": has {words - 1} tag'),
        ("tags.parquet", {}, {"validation": uneven}, "give each word one tag"),
        ("tags.parquet", {}, {"validation": strange}, 'the label "B-ORG" is not a class'),
        ("tags.parquet", {"units": 4}, {}, "give this layer 5 units"),
        ("tags.parquet", {"metrics": "auc"}, {}, "auc needs one score for each row"),
        ("tags.parquet", {"model": pooled}, {}, "use pooling: none, return_sequences"),
        ("tags.parquet", {"model": pooled, "metrics": []}, {}, "a vector for each token"),
        (moods, {"units": 2, "metrics": []}, {}, "put a flatten or global pooling layer"),
    ]
    for path, keys, data, message in cases:
        assert message in refusal("check", job(path, keys, **data)), message
    assert "entity_f1 needs a tag for each word" in refusal(
        "check", "sold.yaml", *sets(loss="cross_entropy", metrics="entity_f1")
    )


def test_a_damaged_description_is_refused():
    lockstep("train", job(keys={"epochs": 1}), "-o", "model")
    lockstep("evaluate", with_encoding("model", lambda _: None), "later.parquet")
    for edit in (
        lambda encoding: encoding["label"].update(tags_of=1),
        lambda encoding: encoding["label"].update(shape=[11]),
        lambda encoding: encoding["label"].update(multiple=True),
        lambda encoding: encoding["label"].pop("tags_of"),
        lambda encoding: encoding["label"]["classes"]["values"].pop(),
        lambda encoding: encoding["text"].pop("tagged"),
        lambda encoding: encoding["text"]["columns"].append("tags"),
    ):
        assert "edited" in refusal("evaluate", with_encoding("model", edit), "later.parquet")


def test_every_window_has_the_other_features_of_its_row():
    """Only the category says what a word is."""
    kinds = ["PER", "LOC"] * 100
    rows = {"tokens": [["the"] * 4] * 200, "kind": kinds, "tags": [[f"B-{k}"] * 4 for k in kinds]}
    given, _ = pretrained_job(6)
    keys = sets(data__train=write_table("rows.parquet", rows), model__1__dense__units=2)
    lockstep("train", given, *keys, "-o", "model")
    path = write_table("long.parquet", {"tokens": ["the " * 30, "the " * 9], "kind": kinds[:2]})
    found = [[each["type"] for each in row] for row in predicted(path)["prediction"]]
    assert found == [["PER"] * 30, ["LOC"] * 9]


@pytest.mark.parametrize("spell", [repr, json.dumps, lambda x: json.dumps(x).replace("/", r"\/")])
def test_lists_in_a_csv_file_keep_their_escapes_and_their_gaps(spell):
    words, tags = ["Ada", "😀", "é\xa01a", "a/b", "\\x41"], ["B-PER", None, "O", "O", "O"]
    columns = {"tokens": [words] * 3, "tags": [tags] * 3}
    write_csv("odd.csv", [[spell(words), spell(tags)]] * 3, list(columns))
    stored, written = (
        report("check", job(path, classes=TAGS), "--show-rows", 1)
        for path in (write_table("odd.parquet", columns), "odd.csv")
    )
    assert written["first_rows"] == stored["first_rows"]
    assert written["texts"] == stored["texts"]


def test_running_text_in_brackets_and_a_broken_list():
    report("train", job(keys={"epochs": 1}), "-o", "model")
    write_csv("odd.csv", [["[1, 2]", "O O"]], ["tokens", "tags"])
    (words,) = predicted("odd.csv")["probability"]
    assert [word["text"] for word in words] == ["[", "1", ",", "2", "]"]
    write_csv("odd.csv", [["['Ada', 'left]", "B-PER O"]], ["tokens", "tags"])
    assert "looks like a list of words" in refusal("check", job("odd.csv", classes=TAGS))
