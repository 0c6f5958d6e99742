"""data.validation_split by group and by time."""

import datetime

import numpy as np
import pyarrow as pa
import pytest
from harness import refusal, report, sets, write_csv
from ratings import HEADER, STARS, ratings, ratings_job
from safetensors import safe_open
from tables import write_parts

BY_USER = {"data__validation_split": "{share: 0.25, by: user}"}
# Each row's number is an id, so the vocabulary shows which rows were for training.
NUMBERED = """\
data: {train: rows.csv, label: y, ids: row}
model: [embedding: {output_dim: 1}]
loss: mse
batch_size: 4096
"""


def held_out(keys, split, *flags, **more):
    """The run's report, and the places of the keys that were for validation."""
    if not more.get("data__train"):
        write_csv(
            "rows.csv", [[at, key, at % 3] for at, key in enumerate(keys)], ["row", "key", "y"]
        )
    job = ratings_job(NUMBERED, data__validation_split=split, **more)
    run = report("train", *job, "--fresh", *flags)
    with safe_open("ratings.safetensors", "numpy") as file:
        ends, text = (file.get_tensor(f"ids/0/{part}") for part in ("ends", "text"))
    trained = {int(each.tobytes()) for each in np.split(text, ends[:-1])}
    assert (run["rows"], run["validation_rows"]) == (len(trained), len(keys) - len(trained))
    return run, set(range(len(keys))) - trained


def test_no_group_is_on_both_sides_and_the_seed_picks_them():
    users = [row[0] for row in ratings()]
    picked = []
    for seed in (0, 1):
        _, places = held_out(users, "{share: 0.25, by: key}", seed=seed)
        picked.append({users[at] for at in places})
        assert places == {at for at, user in enumerate(users) if user in picked[-1]}
        assert len(places) == pytest.approx(500, abs=10)
    assert picked[0] != picked[1]


@pytest.mark.parametrize(
    "written",
    [
        lambda day: day - 40.5,
        lambda day: 2**62 + day,
        lambda day: datetime.date(2026, 1, 1) + datetime.timedelta(day),
        lambda day: f"{datetime.date(2026, 1, 1) + datetime.timedelta(day):%d.%m.%Y}",
    ],
)
def test_the_latest_rows_are_held_out_whatever_their_order_and_ties_stay_together(written):
    days = [at * 37 % 100 for at in range(300)]
    _, places = held_out([written(day) for day in days], "{share: 0.204, last: key}")
    assert places == {at for at, day in enumerate(days) if day >= 80}


@pytest.mark.parametrize("kind", ["by", "last"])
def test_a_split_from_a_sample_is_the_same_for_any_files_and_workers(kind):
    rows = np.arange(200_000)
    keys = rows * 7919 % 50_021
    content = pa.table({"row": rows, "key": keys, "y": rows % 3})
    split = f"{{share: 0.1, {kind}: key}}"
    run, places = held_out(keys, split, data__train=write_parts(content, "one", 1))
    assert len(places) == pytest.approx(20_000, rel=0.03)
    assert not set(keys[list(places)]) & set(np.delete(keys, list(places)))
    parts = write_parts(content, "parts", 130)
    assert held_out(keys, split, "--workers=2", data__train=parts)[0]["digest"] == run["digest"]
    assert held_out(keys, split, data__train=parts, data__stream="true")[1] == places


def test_a_run_from_a_model_splits_alike_and_set_reaches_each_key():
    run = report("train", *ratings_job(STARS, **BY_USER), "-o", "base")
    frozen = sets(init_from="base", optimizer="{sgd: {learning_rate: 0}}", epochs=1)
    parts = sets(data__validation_split__by="user", data__validation_split__share=0.25)
    again = report("train", "ratings.yaml", *parts, *frozen)
    assert again["metrics"]["val_loss"] == run["metrics"]["val_loss"]
    replaced = report("check", *ratings_job(STARS, **BY_USER), *sets(data__validation_split=0.2505))
    assert replaced["validation_rows"] == 501


def test_a_share_that_the_groups_do_not_allow_gets_a_note():
    run, _ = held_out(["NA", "DE"] * 20, "{share: 0.1, by: key}")
    assert any("sets aside 50% of the rows, not 10%" in note for note in run["notes"])


@pytest.mark.parametrize(
    ("split", "said"),
    [
        ("{share: 0.2, by: usr}", 'ratings.csv has no column "usr"; did you mean'),
        ("{share: 0.2, last: user}", 'data.validation_split.last: the column "user" holds'),
        ("{share: 0.2, by: user, last: day}", "cannot be used with data.validation_split.last"),
        ("{by: user}", "needs a share above 0"),
        ("{share: 1, by: user}", "must be below 1"),
        ("{share: 0.2, group: user}", "group: unknown key; the choices are share, by, last"),
        ("{share: 0.2, by: [user, day]}", "must be a single value"),
        ("{share: 0.2, by: stars}", "has one value in nearly all rows"),
        ("{share: 0.2, last: day}", 'row 3, column "day": data.validation_split.last needs one'),
        ("{share: 0.2, by: day}", 'row 3, column "day": data.validation_split.by needs one'),
    ],
)
def test_a_split_that_cannot_be_made_is_refused(split, said):
    rows = [[*row[:5], 3] for row in ratings(50)]
    rows[1][4] = None
    write_csv("ratings.csv", rows, HEADER)
    assert said in refusal("check", *ratings_job(STARS, data__validation_split=split))
