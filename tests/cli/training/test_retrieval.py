"""The loss in_batch_softmax."""

import numpy as np
import pytest
from exported import Exported
from harness import lockstep, predictions, refusal, report, sets, write_csv
from ratings import HEADER, TOWERS, ratings, ratings_job
from safetensors.numpy import load_file

WITH_TAGS = {
    "data__inputs__tags": '{ids: {columns: tags, separator: "|"}}',
    "model": "[{name: u, input: user, embedding: {output_dim: 8}},"
    " {name: f, input: film, embedding: {output_dim: 8}},"
    " {name: t, input: tags, embedding: {output_dim: 8}}, {name: both, input: [f, t], add: {}},"
    " {name: match, input: [u, both], dot: {axes: -1, normalize: true}}]",
}


def scores(model, *users):
    write_csv("all.csv", [[user, film] for user in users for film in range(80)], ["user", "film"])
    return np.reshape([float(row["prediction"]) for row in predictions(model, "all.csv")], (-1, 80))


def counts(model):
    return load_file(model).get("match/candidate_counts")


def test_a_user_gets_the_popular_films_of_their_own_kind_first():
    report("train", *ratings_job(TOWERS, epochs=15), "-o", "model")
    for kind in range(4):
        mean = np.mean(scores("model", *(f"u{user}" for user in range(kind, 200, 4))), axis=0)
        best = np.argsort(-mean)[:5]
        assert all(best % 4 == kind) and best.max() < 40
    assert counts("model").sum() == 15 * 2000
    Exported("model").assert_agrees("ratings.csv")
    assert "in_batch_softmax" in lockstep("inspect", "model").stdout


def test_rare_films_that_share_a_row_do_not_pass_for_a_popular_one():
    once = [[f"u{at % 200}", 1000 + at, "", 1, 1, 1] for at in range(1000)]
    write_csv("ratings.csv", ratings() + once, HEADER)
    keys = {"data__inputs__film": "{ids: {columns: film, min_rows: 2}}", "epochs": 15}
    report("train", *ratings_job(TOWERS, **keys), "-o", "model")
    users = [f"u{user}" for user in range(0, 200, 4)]
    write_csv("rare.csv", [[user, 1000] for user in users], ["user", "film"])
    rare = np.mean([float(row["prediction"]) for row in predictions("model", "rare.csv")])
    assert rare < scores("model", *users).mean(0)[:40:4].min()


def test_unseen_candidates_are_no_duplicates_of_each_other():
    write_csv("later.csv", [["u1", 1000 + at, "", 1, 1, 1] for at in range(100)], HEADER)
    run = report("train", *ratings_job(TOWERS, data__validation="later.csv", epochs=1))
    assert run["metrics"]["val_loss"] == pytest.approx(np.log(25))


def test_evaluate_gives_the_runs_validation_loss():
    write_csv("later.csv", ratings(333, seed=2) + [["new", 999, "", 1, 1, 1]] * 3, HEADER)
    keys = {"data__validation": "later.csv", "batch_size": 102}
    run = report("train", *ratings_job(TOWERS, **keys), "-o", "model")
    evaluated = report("evaluate", "model", "later.csv")
    assert evaluated["rows"] == 336
    assert evaluated["metrics"]["loss"] == pytest.approx(run["metrics"]["val_loss"], rel=1e-6)


def test_a_tower_with_more_than_an_id_is_told_which_column_that_is():
    run = report("train", *ratings_job(TOWERS, **WITH_TAGS), "-o", "uncounted")
    assert "name it under candidate_id" in run["notes"][0] and counts("uncounted") is None
    loss = "{in_batch_softmax: {candidate_id: film, temperature: 0.1}}"
    run = report("train", *ratings_job(TOWERS, **WITH_TAGS, loss=loss), "--fresh", "-o", "counted")
    assert run["notes"] == [] and counts("counted").sum() == 6 * 2000
    assert run["history"][-1]["metrics"]["loss"] < run["history"][0]["metrics"]["loss"]


def test_a_run_from_a_model_keeps_the_vectors_and_counts_afresh():
    report("train", *ratings_job(TOWERS), "-o", "base")
    write_csv("ratings.csv", [*ratings(99), ["new", 999, "", 1, 1, 1]], HEADER)
    frozen = sets(init_from="base", optimizer="{sgd: {learning_rate: 0}}", epochs=1)
    report("train", "ratings.yaml", *frozen, "-o", "next")
    assert len(counts("next")) == len(counts("base")) + 1 and counts("next").sum() == 100
    np.testing.assert_array_equal(scores("next", "u1"), scores("base", "u1"))


def test_it_trains_beside_an_output_that_some_rows_lack():
    rows = [[*row[:5], row[5] if at % 3 else None] for at, row in enumerate(ratings())]
    write_csv("ratings.csv", rows, HEADER)
    job = TOWERS.replace(
        "loss: in_batch_softmax", "  - {name: stars, input: film_vector, dense: {units: 1}}"
    )
    outputs = "[{input: match, loss: in_batch_softmax}, {input: stars, label: stars, loss: mse}]"
    run = report(
        "train", *ratings_job(job, outputs=outputs, optimizer="{adam: {learning_rate: 0.05}}")
    )
    first, last = (run["history"][at]["metrics"] for at in (0, -1))
    assert last["match_loss"] < first["match_loss"] and last["stars_loss"] < first["stars_loss"] / 2
    assert {"prediction_match", "prediction_stars"} < set(
        predictions("ratings.safetensors", "ratings.csv")[0]
    )


def test_by_default_a_lane_has_hundreds_of_rows():
    job = ratings_job(TOWERS.replace("lanes: 4\n", ""), batch_size=1024)
    assert report("check", *job)["lanes"] == 2


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"data__label": "stars"}, "data.label: does not go with in_batch_softmax"),
        ({"metrics": "[mae]"}, "metrics: does not go with in_batch_softmax"),
        ({"model__2": "{input: [user_vector, film_vector], add: {}}"}, "ends in the dot of two"),
        ({"batch_size": 7}, "must have 2 to 16,384 rows, but 7 rows are in 4 lanes"),
        ({"batch_size": 2**17}, "must have 2 to 16,384 rows"),
        ({"loss": "{in_batch_softmax: {candidate_id: user}}"}, 'name one of "film"'),
        ({"loss": "{in_batch_softmax: {temperature: 0}}"}, "temperature"),
        ({"data__inputs__film": "{ids: [film, day]}"}, "one vector from each tower"),
        (WITH_TAGS | {"loss": "{in_batch_softmax: {candidate_id: tags}}"}, "has bags of ids"),
        (
            WITH_TAGS | {"model__3__input": "[f, t, u]"},
            'both towers read "user"',
        ),
        ({"data__inputs__user": "{ids: [user, film]}"}, 'both towers read "film"'),
    ],
)
def test_what_it_cannot_take_is_refused(keys, said):
    assert said in refusal("check", *ratings_job(TOWERS, **keys))
