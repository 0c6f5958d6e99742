"""`fit` and `predict` with a `pretrained` layer."""

import pandas as pd
import pytest
from texts import HEADER, REVIEWS, tiny_encoder

FRAME = pd.DataFrame(REVIEWS[:40], columns=HEADER).drop(columns="stars")


def job_of(**text):
    layers = [{"pretrained": str(tiny_encoder())}, {"dense": {"units": 2}}]
    data = {"label": "mood", "text": {"columns": "review", "length": 16} | text}
    return {"data": data, "model": layers, "loss": "cross_entropy"}


def test_bare_texts_get_the_name_of_the_jobs_column(fit):
    from_lists = fit(job_of(), list(FRAME.review), list(FRAME.mood)).result()
    assert from_lists.digest == fit(job_of(), FRAME).result().digest


def test_a_pair_of_texts(fit):
    frame = FRAME.assign(other=FRAME.review[::-1].to_numpy())
    model = fit(job_of(pair="other"), frame).result()
    assert model.features == ["review", "other"]
    shares = model.predict(frame, probabilities=True)
    tuples = list(zip(frame.review, frame.other, strict=True))
    assert model.predict(tuples, probabilities=True) == pytest.approx(shares, abs=0)
    assert (model.predict(frame.assign(other="a"), probabilities=True) != shares).any()
