"""`fit` and `predict` take images as files, bytes, arrays and Pillow's objects."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import yaml
from photos import PHOTOS, by_pillow, write_classes
from PIL import Image

import lockstep

JOB = yaml.safe_load(PHOTOS)


@pytest.fixture
def photos():
    rows = write_classes("photos", 30, ("png", "jpg"))
    return [path for path, _ in rows], [label for _, label in rows]


def pictures_of(paths):
    pictures = []
    for path in paths:
        with Image.open(path) as picture:
            pictures.append(picture.copy())
    return pictures


def test_each_form_of_the_images_gives_one_model(fit, photos):
    paths, labels = photos
    expected = fit(JOB, "photos").result().digest
    files = [Path(path).read_bytes() for path in paths]
    assert fit(JOB, pd.DataFrame({"image": paths, "label": labels})).result().digest == expected
    for x in (files, list(map(Path, paths)), pictures_of(paths)):
        assert fit(JOB, x, labels).result().digest == expected


def test_each_form_gives_the_same_predictions(fit, photos):
    paths, labels = photos
    model = fit(JOB, "photos").result()
    expected = model.predict("photos", probabilities=True)
    files, pictures = [Path(path).read_bytes() for path in paths], pictures_of(paths)
    arrays = list(map(np.asarray, pictures))
    for data in (
        paths,
        files,
        pictures,
        arrays,
        [*files[:9], *map(Path, paths[9:])],
        pd.Series(paths),
        {"image": files},
        [{"image": path} for path in paths],
        pd.DataFrame({"image": list(map(Path, paths))}),
        pa.table({"image": paths}),
    ):
        np.testing.assert_array_equal(model.predict(data, probabilities=True), expected)
    for one in (paths[0], files[0], pictures[0], arrays[0], {"image": pictures[0]}):
        np.testing.assert_array_equal(model.predict(one, probabilities=True), expected[:1])
    assert model.evaluate(paths, labels) == model.evaluate("photos")
    np.testing.assert_array_equal(
        np.rint(model.encode(files)[3] * 255), by_pillow(paths[3], (8, 8))
    )
    with pytest.raises(lockstep.BadInputError, match="must be uint8"):
        model.predict(np.zeros((2, 8, 8, 3)))
    with pytest.raises(lockstep.BadInputError, match=r"row 2.*gone\.png cannot be read"):
        model.predict([paths[0], "gone.png"])


def test_a_skipped_image_has_no_prediction(fit, photos):
    model = fit(JOB, "photos", image={"size": 8, "on_error": "skip"}).result()
    with pytest.warns(lockstep.LockstepWarning, match="skipped 1 row with a broken image"):
        found = model.predict([b"no image", photos[0][0]])
    assert found[0] is None
    assert found[1] == model.predict(photos[0][0])[0]


def test_an_array_with_its_channels_first_is_refused(fit, photos):
    model = fit(JOB, "photos").result()
    with pytest.raises(lockstep.BadInputError, match="channels first"):
        model.predict(np.zeros((3, 40, 50), np.uint8))
    assert len(model.predict(np.zeros((2, 40, 50), np.uint8))) == 2
