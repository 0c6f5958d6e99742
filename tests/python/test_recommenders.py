"""Two towers from a data frame, and models that are too large to read."""

import os
import pickle
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from ratings import HEADER, TOWERS, ratings, ratings_job

import lockstep


def test_towers_train_without_labels_and_give_their_vectors(fit):
    frame = pd.DataFrame(ratings(), columns=HEADER)
    split = {"share": 0.2, "last": "day"}
    run = fit(ratings_job(TOWERS)[0], frame, validation_split=split)
    model = run.result()
    assert run.validation_rows == 400
    users = model.predict(frame[["user"]], layer="user_vector")
    films = model.predict({"film": frame.film.to_numpy()}, layer="film_vector")
    assert users.shape == (2000, 8) and users.dtype == np.float32
    np.testing.assert_allclose((users * films).sum(1), model.predict(frame), atol=1e-5)
    np.testing.assert_array_equal(
        model.predict({"user": frame.user[0]}, layer="user_vector"), users[:1]
    )
    assert model.evaluate(frame[1600:])["loss"] == pytest.approx(model.metrics["val_loss"])
    with pytest.raises(lockstep.BadInputError, match="takes no labels"):
        model.evaluate(frame, frame.stars)
    with pytest.raises(lockstep.BadInputError, match='no layer "user_vectr"'):
        model.predict(frame, layer="user_vectr")


def test_a_tower_takes_its_own_input_by_name_or_a_file(fit):
    keys = {"inputs": {"user": {"ids": "age"}, "film": {"ids": "film"}}, "epochs": 1}
    model = fit(ratings_job(TOWERS)[0], **keys).result()
    frame = pd.read_csv("ratings.csv")
    np.testing.assert_array_equal(
        model.predict({"user": frame.age.to_numpy()}, layer="user_vector"),
        model.predict("ratings.csv", layer="user_vector"),
    )
    assert len(model.predict(frame[:0], layer="user_vector")) == 0


def resident_mib():
    return int(re.findall(r"VmRSS:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def test_a_large_model_stays_in_its_file(fit):
    keys = {"inputs": {"user": {"ids": {"columns": "user", "hash_buckets": 4_000_000}}}}
    keys["inputs"]["film"] = {"ids": "film"}
    trained = fit(ratings_job(TOWERS)[0], epochs=1, **keys).result()
    row = {"user": "u1", "film": 5}
    expected = trained.predict(row)
    trained.save("model")
    before = resident_mib()
    model = lockstep.load("model")
    assert model.predict(row) == expected
    assert resident_mib() - before < os.path.getsize("model") / 2**20 / 4

    os.rename("model", "moved")
    assert model.predict(row, layer="match")[0] == expected
    copy = pickle.loads(pickle.dumps(model))
    with open("moved", "r+b") as file:
        file.seek(50 << 20)
        file.write(b"damage")
    for use in (lambda: model.predict(row), lambda: model.save("again")):
        with pytest.raises(lockstep.BadInputError, match=r"^model was overwritten while in use"):
            use()
    assert copy.predict(row) == expected
    with pytest.raises(lockstep.BadInputError, match="damaged"):
        lockstep.load("moved").to_keras()
