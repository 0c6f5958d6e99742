"""Defines `LockstepModel`, the Spark ML stage that scores with a trained model."""

import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import pyarrow as pa
import pyspark.ml
from pyspark.ml.functions import array_to_vector
from pyspark.sql import functions

from lockstep._data.scoring import Scoring, check_free
from lockstep._errors import BadInputError
from lockstep._model import Model, read_model
from lockstep._spark.ml.params import OutputParams
from lockstep._spark.ml.saving import Saved
from lockstep._spark.scoring import ignores_case, scored_by_place

_FILE_NAME = "model.safetensors"
# Classes such as postcodes would make a huge vector of zeros.
_MOST_ABSENT_CLASSES = 1000


class LockstepModel(pyspark.ml.Model, OutputParams, Saved):  # type: ignore[misc]
    """Adds predictions in the form that Spark's evaluators take.

    `LockstepEstimator.fit` gives one. `LockstepModel(model)` makes one of any `lockstep.Model`.
    """

    # A saved pipeline names the class by this module.
    __module__ = "lockstep.spark"

    def __init__(
        self, model: Model, history: Mapping[str, Sequence[float]] | None = None, **params: Any
    ) -> None:
        super().__init__()
        if not isinstance(model, Model):
            raise BadInputError(
                f"model: must be a lockstep.Model, and is a {type(model).__name__}; lockstep.load "
                "reads one from a file"
            )
        self._model = model
        self._history = {name: list(values) for name, values in (history or {}).items()}
        self.setParams(**params)

    def getLockstepModel(self) -> Model:
        """The trained model, which needs no Spark."""
        return self._model

    def getModel(self) -> Any:
        """The trained model as a Keras model, from `lockstep.Model.to_keras`."""
        return self._model.to_keras()

    def getHistory(self) -> dict[str, list[float]]:
        """Each metric's value after each epoch."""
        return {name: list(values) for name, values in self._history.items()}

    def _transform(self, frame: Any) -> Any:
        vectors = [self._value("probability_col"), self._value("raw_prediction_col")]
        vectors = [name for name in vectors if name]
        has_classes = any(output.is_classifier for output in self._model._outputs)
        scoring = Scoring(self._model, has_classes and bool(vectors), "prediction")
        scored = scored_by_place(self._model, scoring, frame)
        kept = scored.columns[: len(frame.columns)]
        columns = dict(zip(scoring.schema.names, scored.columns[len(kept) :], strict=True))

        added = []
        for own, name in zip(scoring.predictions, self._output_names(scoring), strict=True):
            prediction = scored[columns[own]]
            added.append((name, _for_evaluators(prediction, scoring.schema.field(own).type)))
            parts = _probabilities_after(own, scoring)
            if parts and not _holds_words(scoring.schema.field(parts[0]).type):
                values = [scored[columns[part]] for part in parts]
                is_list = pa.types.is_nested(scoring.schema.field(parts[0]).type)
                if not is_list:
                    values = [functions.array(*_by_class(values, scoring.classes_of(own)))]
                vector = array_to_vector(values[0])
                # A row of a time series that lacks its history has neither.
                vector = functions.when(prediction.isNotNull(), vector)
                added += [(stem + own.removeprefix("prediction"), vector) for stem in vectors]
        names = [name for name, _ in added]
        fix = "output_cols, probability_col or raw_prediction_col"
        for place, name in enumerate(names):
            check_free([name], [*frame.columns, *names[:place]], fix, ignores_case(frame))
        return scored.select(*kept, *(column for _, column in added)).toDF(*frame.columns, *names)

    def _output_names(self, scoring: Scoring) -> list[str]:
        names: list[str] = self._value("output_cols") or scoring.predictions
        if len(names) != len(scoring.predictions):
            raise BadInputError(
                f"output_cols: has {len(names)} names, but the model predicts "
                f"{scoring.predictions}; give one for each"
            )
        return names

    def _store(self, folder: Path) -> dict[str, Any]:
        self._model.save(folder / _FILE_NAME)
        # The file spells its classes as text.
        types = [
            None if classes is None else "str" if classes.dtype == object else classes.dtype.name
            for classes in self._model._classes
        ]
        params = {param.name: value for param, value in self._paramMap.items()}
        return {"params": params, "history": self._history, "label_types": types}

    @classmethod
    def _restore(cls, folder: Path, stored: dict[str, Any]) -> Self:
        model = read_model(folder / _FILE_NAME, stored["label_types"])
        return cls(model, stored["history"], **stored["params"])


def _for_evaluators(column: Any, kind: pa.DataType) -> Any:
    """Spark ML has doubles for all numbers, classes among them."""
    is_number = pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind)
    return column.cast("double") if is_number else column


def _holds_words(kind: pa.DataType) -> bool:
    """Whether it is the column with each word's tag, which makes no vector."""
    return hasattr(kind, "value_field") and pa.types.is_struct(kind.value_type)


def _by_class(probabilities: list[Any], classes: list[Any]) -> list[Any]:
    """Spark's evaluators look for the probability of class n at the place n."""
    places = range(len(classes) + _MOST_ABSENT_CLASSES)
    are_whole = all(isinstance(each, int | float) and each % 1 == 0 for each in classes)
    if not classes or not are_whole or not all(int(each) in places for each in classes):
        return probabilities
    known = dict(zip(classes, probabilities, strict=True))
    absent = functions.lit(0).cast("float")
    return [known.get(place, absent) for place in range(int(max(classes)) + 1)]


def _probabilities_after(prediction: str, scoring: Scoring) -> list[str]:
    following = scoring.schema.names[scoring.schema.names.index(prediction) + 1 :]
    return list(itertools.takewhile(lambda name: name not in scoring.predictions, following))
