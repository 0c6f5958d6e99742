"""Two towers from a data frame, and their vectors."""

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
