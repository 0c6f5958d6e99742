"""The estimators in real scikit-learn. LOCKSTEP_ALL_CHECKS=1 runs all its estimator checks."""

import os
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from harness import COLUMNS, sales
from python_cases import examples_of, numbers, run_script
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import estimator_checks_generator

import lockstep
from lockstep.sklearn import LockstepClassifier, LockstepRegressor

# A row with the weight 2 is in one batch, and two copies of it may be in two.
CANNOT_HOLD = {f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")}
QUICK_CHECKS = {
    "check_estimator_cloneable",
    "check_estimators_empty_data_messages",
    "check_estimators_pickle",
    "check_estimators_unfitted",
    "check_classifiers_one_label",
    "check_classifiers_regression_target",
    "check_fit1d",
    "check_n_features_in_after_fitting",
    "check_no_attributes_set_in_init",
    "check_parameters_default_constructible",
    "check_requires_y_none",
    "check_sample_weights_shape",
    "check_set_params",
    "check_supervised_y_no_nan",
}


@pytest.fixture
def frame():
    return pd.DataFrame(sales(400), columns=COLUMNS)


@pytest.mark.parametrize("kind", [LockstepClassifier, LockstepRegressor])
def test_the_checks_of_scikit_learn(kind):
    ran = set()
    for estimator, check in estimator_checks_generator(kind()):
        name = check.func.__name__
        is_wanted = name in QUICK_CHECKS or os.environ.get("LOCKSTEP_ALL_CHECKS")
        # The check of the array API skips itself, which would end this test.
        if is_wanted and name not in {*CANNOT_HOLD, "check_array_api_input"}:
            check(estimator)
            ran.add(name)
    assert all("classifiers" in name for name in QUICK_CHECKS - ran)


def test_the_defaults_learn_in_a_pipeline():
    X, y = load_iris(return_X_y=True)
    pipeline = make_pipeline(StandardScaler(), lockstep.LockstepClassifier())
    assert cross_val_score(pipeline, X, y, cv=KFold(2, shuffle=True, random_state=0)).min() > 0.9


def test_raw_columns(frame):
    X, y = frame[["size", "age", "shop"]], frame["sold"]
    fitted = LockstepClassifier().fit(X[:300], y[:300])
    assert fitted.score(X[300:], y[300:]) > 0.9
    assert list(fitted.feature_names_in_) == fitted.model_.features == list(X)
    expected = fitted.predict_proba(X)
    np.testing.assert_array_equal(fitted.model_.predict(X), fitted.predict(X))
    for same in (pickle.loads(pickle.dumps(fitted)), clone(fitted).fit(X[:300], y[:300])):
        np.testing.assert_array_equal(same.predict_proba(pl.from_pandas(X)), expected)
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        np.testing.assert_array_equal(fitted.predict_proba(X.to_numpy()), expected)
    with pytest.raises(ValueError, match="feature names should match"):
        fitted.predict(X[["age", "size", "shop"]])


@pytest.mark.parametrize(
    "classes",
    [
        np.array([True, False]),
        np.array([7, -1, 2**60]),
        np.array([1, 2, 3], np.uint8),
        np.array([2.0, 10.0]),
        np.array(["Oslo", "OSLO", "", "3", "3.0"]),
        np.array(["nan", "NA", "True", "inf"], object),
    ],
    ids=lambda classes: str(classes.dtype),
)
def test_the_classes_come_back_as_they_were_given(classes):
    places = np.arange(100) % len(classes)
    X, y = np.eye(len(classes))[places], classes[places]
    fitted = LockstepClassifier(epochs=20).fit(X, y)
    np.testing.assert_array_equal(fitted.classes_, np.unique(classes), strict=True)
    np.testing.assert_array_equal(fitted.predict(X), y, strict=True)


def test_several_targets_with_missing_values_and_numbers_like_codes():
    X = numbers(400, 3).astype(float)
    y = np.column_stack([1000 + 50 * X[:, 0], X[:, 1] - X[:, 0]])
    X[::7, 2], X[1, 2] = np.nan, -999
    fitted = LockstepRegressor().fit(X, y)
    assert fitted.predict(X).shape == (400, 2)
    assert fitted.score(X, y) > 0.95


def test_counts():
    X = numbers(300, 2)
    y = np.random.default_rng(0).poisson(np.exp(1 + X[:, 0]))
    fitted = LockstepRegressor(loss="poisson").fit(X, y)
    assert fitted.predict(X).min() > 0 and fitted.score(X, y) > 0.7


def test_weights():
    X, y = np.tile([[0.0], [1.0]], (100, 1)), np.repeat([0, 1], 100)
    by_row = LockstepClassifier().fit(X, y, sample_weight=np.where(y, 900, 100))
    by_class = LockstepClassifier(class_weight={0: 1, 1: 9}).fit(X, y)
    assert by_row.model_.digest == by_class.model_.digest
    np.testing.assert_allclose(by_row.predict_proba(X)[:, 1], 0.9, atol=0.05)

    X, y, quick = numbers(60, 2), numbers(60), LockstepRegressor(epochs=2)
    kept = clone(quick).fit(X[:40], y[:40], sample_weight=np.ones(40))
    assert quick.fit(X, y, sample_weight=np.arange(60) < 40).model_.digest == kept.model_.digest


def test_layers_categories_early_stopping_and_keys_of_a_job():
    X = np.column_stack([np.arange(200) % 5, numbers(200)])
    fitted = LockstepRegressor(
        layers=[{"dense": {"units": 5, "activation": "gelu"}}, "layer_normalization"],
        categorical=[0],
        early_stopping=True,
        patience=1,
        learning_rate=0.1,
        job={"metrics": "mae"},
    ).fit(X, numbers(200, seed=1))
    assert fitted.model_.encode(X).shape == (200, 7)
    assert "val_mae" in fitted.history_[-1].metrics
    assert fitted.n_iter_ == len(fitted.history_) < 20
    assert any(name.startswith("layer_normalization") for name in fitted.model_._tensors())


def test_sparse_features():
    texts, y = ["a fine film", "a dull film", "fine acting", "dull acting"] * 20, [1, 0] * 40
    pipeline = make_pipeline(CountVectorizer(), LockstepClassifier(epochs=20)).fit(texts, y)
    assert list(pipeline.predict(["fine", "dull"])) == [1, 0]


def test_a_fit_that_fails_leaves_no_model_and_no_run(frame, folder):
    X, y, state = frame[["size", "shop"]], frame["price"], folder / "state"
    estimator = LockstepRegressor(epochs=1, job={"state": state}).fit(X, y)
    for message, keys in {
        "is not a number": {"job": {"state": state, "numeric": "shop"}},
        "categorical: X has no column 'zip'": {"categorical": ["zip"]},
        "epochs: is 2.5; give a whole number": {"epochs": 2.5},
    }.items():
        with pytest.raises(lockstep.BadInputError, match=message):
            estimator.set_params(**keys).fit(X, y)
    with pytest.raises(NotFittedError):
        estimator.predict(X)
    assert lockstep.runs(state=state) == []


def test_the_manual_searches_in_parallel_and_leaves_nothing_behind(folder, tmp_path_factory):
    examples = examples_of("scikit-learn")
    assert "n_jobs=2" in "".join(examples)
    start = "import sys, lockstep\nassert not {'sklearn', 'mlflow'} & set(sys.modules)\n"
    before, temporary = set(folder.iterdir()), tmp_path_factory.mktemp("tmp")
    stdout, _ = run_script(start + "\n".join(examples), env=os.environ | {"TMPDIR": str(temporary)})
    assert float(stdout.split()[-1]) > 0.9
    assert set(folder.iterdir()) - before == {Path("sold.safetensors").absolute()}
    assert list(temporary.glob("lockstep*")) == []
