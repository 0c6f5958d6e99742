"""Defines `LockstepClassifier` and `LockstepRegressor`, which make a job of their parameters."""

import math
import numbers
import re
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import pyarrow as pa
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_array,
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from lockstep._data.tables import Array
from lockstep._errors import BadInputError
from lockstep.sklearn._features import checked, column_names, table_of
from lockstep.sklearn._training import train

# A job refuses a number that looks like a code for a missing value (docs/data.md). In scikit-learn
# only NaN is missing, and a fold must not fail for holding a price of 999.
_NINES = [10**digits - 1 for digits in range(2, 8)]
_REAL_NUMBERS = [
    *(-nines for nines in _NINES),
    *_NINES[1:],
    *(-99.9, -99.99, -999.9, -999.25, -999.99, -9999.9, -200, -32768, 999.9, 9999.9),
]
# With `epochs="auto"`, small data gets about this many steps.
_STEPS = 600


class _Estimator(BaseEstimator):  # type: ignore[misc]
    """What the two share. docs/scikit-learn.md describes the parameters."""

    hidden_layer_sizes: int | Sequence[int]
    activation: str
    dropout: float
    layers: Sequence[Any] | None
    loss: str | Mapping[str, Any]
    optimizer: str
    learning_rate: float
    weight_decay: float
    batch_size: int | str
    epochs: int | str
    early_stopping: bool
    validation_fraction: float
    patience: int
    categorical: Sequence[str | int] | None
    random_state: Any
    verbose: bool
    job: Mapping[str, Any] | None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def _table(self, X: Any, fitting: bool) -> pa.Table:
        if fitting:
            # A fit that fails must not leave the old model with the new columns or classes.
            self.__dict__.pop("model_", None)
        else:
            check_is_fitted(self)
        data = checked(X, self)
        named = X if hasattr(X, "columns") and not isinstance(X, pa.Table) else data
        validate_data(self, named, reset=fitting, skip_check_array=True)
        if fitting:
            self._columns = column_names(data, separate=self.categorical is not None)
        return table_of(data, self._columns)

    def _check_has_labels(self, y: Any) -> None:
        if y is None:
            raise BadInputError(
                f"{type(self).__name__} requires y to be passed, but the target y is None"
            )

    def _train(
        self, table: pa.Table, y: Array, weights: Array | None, units: int, **keys: Any
    ) -> None:
        check_consistent_length(np.empty(table.num_rows), y)
        if weights is not None:
            # A row without weight must not count in the columns' statistics either.
            kept = weights > 0
            if not kept.any():
                raise BadInputError("sample_weight: all the weights are zero; give some rows more")
            table, y = table.filter(pa.array(kept)), y[kept]
            # A job divides the loss by the rows, and scikit-learn by the sum of the weights.
            keys["weight"] = weights[kept] / weights[kept].mean()
        keys |= self._job_keys(table.num_rows, units) | dict(self.job or {})
        self.model_, self.history_ = train(table, y, keys)
        self.n_iter_ = self.history_[-1].number

    def _job_keys(self, rows: int, units: int) -> dict[str, Any]:
        batch_size = self._count("batch_size", min(max(rows // 16, 16), 256))
        epochs = self._count("epochs", min(max(_STEPS // math.ceil(rows / batch_size), 20), 100))
        rates = {"learning_rate": self.learning_rate, "weight_decay": self.weight_decay}
        last: dict[str, Any] = {"units": units}
        if self.loss in ("poisson", {"poisson": {}}):
            last["activation"] = "exponential"
        keys: dict[str, Any] = {
            "name": type(self).__name__,
            "model": [*self._hidden_layers(), {"dense": last}],
            "loss": self.loss,
            "optimizer": {self.optimizer: rates},
            "schedule": {"cosine": {"alpha": 0.01}},
            "batch_size": batch_size,
            "epochs": epochs,
            "seed": self._seed(),
            "csv": {"not_missing": _REAL_NUMBERS},
            "progress": bool(self.verbose),
        }
        if self.categorical is not None:
            keys["categorical"] = self._categorical_columns()
        if self.early_stopping:
            keys["validation_split"] = self.validation_fraction
            keys["early_stopping"] = {"patience": self.patience}
        return keys

    def _count(self, name: str, automatic: int) -> int:
        value = getattr(self, name)
        if value == "auto":
            return automatic
        if not isinstance(value, numbers.Integral) or value < 1:
            raise BadInputError(f"{name}: is {value!r}; give a whole number above 0, or 'auto'")
        return int(value)

    def _hidden_layers(self) -> list[Any]:
        if self.layers is not None:
            return list(self.layers)
        layers: list[Any] = ["flatten"]
        for units in np.atleast_1d(self.hidden_layer_sizes):
            layers.append({"dense": {"units": units, "activation": self.activation}})
            if self.dropout:
                layers.append({"dropout": {"rate": self.dropout}})
        return layers

    def _seed(self) -> int:
        if isinstance(self.random_state, numbers.Integral):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31 - 1))

    def _categorical_columns(self) -> list[str]:
        given: Any = self.categorical
        chosen: list[Any] = [given] if isinstance(given, str | int) else list(given)
        names, columns = [], self._columns or []
        for each in chosen:
            is_index = isinstance(each, numbers.Integral) and not isinstance(each, bool)
            if not (-len(columns) <= each < len(columns) if is_index else each in columns):
                raise BadInputError(
                    f"categorical: X has no column {each!r}; give a name, or a position below "
                    f"{len(columns)}"
                )
            names.append(columns[each] if is_index else each)
        return names


class LockstepClassifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    """A neural network that predicts one of two or more classes, from an array or raw columns.

    Args:
        hidden_layer_sizes: The units of each hidden dense layer.
        activation: That of the hidden layers.
        dropout: The rate of a dropout after each hidden layer.
        layers: Any of a job's layers, in place of those. A dense layer for the output follows.
        loss: A job's loss, by its name or as a dict with its options.
        optimizer: The name of a job's optimizer.
        learning_rate: The first rate. It falls along a cosine to a hundredth of that.
        weight_decay: Decoupled, as in AdamW.
        batch_size: "auto" is a sixteenth of the rows, from 16 to 256.
        epochs: "auto" is from 20 to 100, and more for fewer rows.
        early_stopping: Whether to hold rows out, and keep the epoch that does best on them.
        validation_fraction: The share of the rows that it holds out.
        patience: How many epochs without improvement end the training.
        categorical: The names or positions of columns whose numbers are categories.
        class_weight: "balanced", or a dict from a class to its weight.
        random_state: The job's seed, or None or a `RandomState` to draw one.
        verbose: Whether to show the progress.
        job: More keyword arguments for `lockstep.fit`, such as `workers`, `coordinator` or any
            key of a job. They replace what the other parameters give.

    Attributes:
        classes_: The classes, sorted, in the order of the columns of `predict_proba`.
        model_: The `lockstep.Model`.
        history_: An `Epoch` for each epoch, and `n_iter_` is their number.
    """

    # Pickles keep the name that users import.
    __module__ = "lockstep.sklearn"

    def __init__(
        self,
        hidden_layer_sizes: int | Sequence[int] = (64, 64),
        *,
        activation: str = "relu",
        dropout: float = 0.1,
        layers: Sequence[Any] | None = None,
        loss: str | Mapping[str, Any] = "cross_entropy",
        optimizer: str = "adam",
        learning_rate: float = 0.003,
        weight_decay: float = 0.5,
        batch_size: int | str = "auto",
        epochs: int | str = "auto",
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        patience: int = 10,
        categorical: Sequence[str | int] | None = None,
        class_weight: str | Mapping[Any, float] | None = None,
        random_state: Any = 0,
        verbose: bool = False,
        job: Mapping[str, Any] | None = None,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.activation = activation
        self.dropout = dropout
        self.layers = layers
        self.loss = loss
        self.optimizer = optimizer
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.batch_size = batch_size
        self.epochs = epochs
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.patience = patience
        self.categorical = categorical
        self.class_weight = class_weight
        self.random_state = random_state
        self.verbose = verbose
        self.job = job

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Trains a new model, and returns once it is done."""
        self._check_has_labels(y)
        table = self._table(X, fitting=True)
        y = column_or_1d(y, warn=True)
        if y.dtype == object and (missing := pa.array(y, from_pandas=True).null_count):
            raise BadInputError(f"y: lacks {missing} of its labels; leave those rows out")
        y = check_array(y, ensure_2d=False, dtype=None, estimator=self, input_name="y")
        check_classification_targets(y)
        self.classes_, places = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise BadInputError("y: has only one class; a classifier needs two or more")
        weights = _weights_of(sample_weight, len(y))
        if self.class_weight is not None:
            by_class = compute_sample_weight(self.class_weight, y)
            weights = by_class if weights is None else weights * by_class
        if weights is not None and len(np.unique(places[weights > 0])) == 1:
            raise BadInputError("sample_weight: leaves only one class; give another some weight")
        names = _class_names(self.classes_)
        self._train(table, names[places], weights, len(names), classes=names)
        return self

    def predict_proba(self, X: Any) -> Array:
        """The probability of each of `classes_`, for each row."""
        table = self._table(X, fitting=False)
        return np.asarray(self.model_.predict(table, probabilities=True))

    def predict(self, X: Any) -> Array:
        """The likeliest class for each row."""
        places = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[places])


class LockstepRegressor(RegressorMixin, _Estimator):  # type: ignore[misc]
    """A neural network that predicts one or several numbers, from an array or raw columns.

    It has the parameters of `LockstepClassifier`, except for `class_weight`. Its `loss` may be
    "mse", "mae", "huber" or any other of a job's losses for numbers.

    Attributes:
        model_: The `lockstep.Model`.
        history_: An `Epoch` for each epoch, and `n_iter_` is their number.
    """

    # Pickles keep the name that users import.
    __module__ = "lockstep.sklearn"

    def __init__(
        self,
        hidden_layer_sizes: int | Sequence[int] = (64, 64),
        *,
        activation: str = "relu",
        dropout: float = 0.1,
        layers: Sequence[Any] | None = None,
        loss: str | Mapping[str, Any] = "mse",
        optimizer: str = "adam",
        learning_rate: float = 0.003,
        weight_decay: float = 0.5,
        batch_size: int | str = "auto",
        epochs: int | str = "auto",
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        patience: int = 10,
        categorical: Sequence[str | int] | None = None,
        random_state: Any = 0,
        verbose: bool = False,
        job: Mapping[str, Any] | None = None,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.activation = activation
        self.dropout = dropout
        self.layers = layers
        self.loss = loss
        self.optimizer = optimizer
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.batch_size = batch_size
        self.epochs = epochs
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.patience = patience
        self.categorical = categorical
        self.random_state = random_state
        self.verbose = verbose
        self.job = job

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Trains a new model, and returns once it is done. `y` may have several columns."""
        self._check_has_labels(y)
        table = self._table(X, fitting=True)
        y = check_array(y, ensure_2d=False, dtype=np.float64, estimator=self, input_name="y")
        self._label_shape = y.shape[1:]
        self._train(table, y, _weights_of(sample_weight, len(y)), math.prod(self._label_shape))
        return self

    def predict(self, X: Any) -> Array:
        """The predictions, with as many axes as `y` had."""
        table = self._table(X, fitting=False)
        return np.asarray(self.model_.predict(table), np.float64).reshape(-1, *self._label_shape)


def _weights_of(sample_weight: Any, rows: int) -> Array | None:
    if sample_weight is None:
        return None
    if isinstance(sample_weight, numbers.Real):
        sample_weight = np.full(rows, sample_weight)
    weights: Array = check_array(
        sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight"
    )
    if weights.shape != (rows,):
        raise BadInputError(f"sample_weight: has the shape {weights.shape}; give it ({rows},)")
    if (weights < 0).any():
        raise BadInputError("sample_weight: has a negative value; give weights from 0 up")
    return weights


def _class_names(classes: Array) -> Array:
    """The classes themselves, if a job is sure to keep them apart, and otherwise their places.

    A job takes `3.0` for `3` and `Oslo` for `OSLO`, and an empty text for no label.
    """
    if classes.dtype.kind in "biu":
        return classes
    if all(isinstance(each, str) and re.fullmatch(r"[A-Za-z][ -~]*", each) for each in classes):
        words = {re.sub(r"[ .]", "", each).lower() for each in classes}
        if len(words) == len(classes):
            return classes.astype(object)
    return np.arange(len(classes))
