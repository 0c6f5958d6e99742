"""Defines the object whose `predict` MLflow calls, in Python, on Spark and in its server."""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa
from mlflow.exceptions import MlflowException
from mlflow.protos.databricks_pb2 import INVALID_PARAMETER_VALUE

from lockstep._data.results import arrays_of
from lockstep._errors import BadInputError
from lockstep._model import Model
from lockstep.mlflow._requests import table_of
from lockstep.mlflow._spark_times import check_spark_times

_CLASS_TYPES = {"long": pa.int64(), "boolean": pa.bool_()}


class BadRequestError(MlflowException, BadInputError):  # type: ignore[misc]
    """MLflow's server tells its client the message only of MLflow's own errors."""


class PyfuncModel:
    """`flavor` is the section `lockstep` of MLmodel."""

    def __init__(self, model: Model, flavor: Mapping[str, Any]) -> None:
        self._model = model
        self._cells = {each["name"]: each["cell"] for each in flavor["inputs"]}
        self._outputs = {each["name"]: each for each in flavor["outputs"]}
        self._prediction_column: str = flavor["prediction_column"]
        self._defaults: dict[str, bool] = flavor.get("params", {})

    def get_raw_model(self) -> Model:
        return self._model

    def predict(self, data: Any, params: Mapping[str, Any] | None = None) -> Any:
        """Returns the columns that `lockstep predict` adds, as a DataFrame or else a Series."""
        try:
            return self._predict(data, self._defaults | dict(params or {}))
        except BadInputError as error:
            raise BadRequestError(str(error), INVALID_PARAMETER_VALUE) from None

    def _predict(self, data: Any, options: Mapping[str, Any]) -> Any:
        rows = table_of(data, self._cells)
        check_spark_times(rows, self._model._info.encoding)
        if options.get("forecast"):
            scores = self._model.forecast(rows)
            names = [self._own_name(name) for name in scores.column_names]
            return self._with_class_types(scores.rename_columns(names)).to_pandas()

        scores = self._model.predict_table(
            rows, bool(options.get("probabilities")), prediction_column=self._prediction_column
        )
        if scores.num_columns == 1 and (width := self._outputs[scores.column_names[0]]["width"]):
            # `spark_udf` makes an array of a row's numbers, and fails on a lone column of lists.
            return arrays_of(scores.column(0), (width,))
        frame = self._with_class_types(scores).to_pandas()
        for field in scores.schema:
            is_array = self._outputs.get(field.name, {}).get("width")
            # Arrow makes NumPy arrays of lists, and MLflow cannot write one of dicts as JSON.
            if pa.types.is_list(field.type) and not (
                is_array or pa.types.is_floating(field.type.value_type)
            ):
                frame[field.name] = [x if x is None else x.tolist() for x in frame[field.name]]
        if len(frame) == len(data):
            frame.index = data.index
        # MLflow's evaluation of a classifier takes no DataFrame.
        return frame.iloc[:, 0] if scores.num_columns == 1 else frame

    def _own_name(self, name: str) -> str:
        """`forecast` knows only the usual name for a prediction."""
        own = self._prediction_column + name.removeprefix("prediction")
        return own if name.startswith("prediction") and own in self._outputs else name

    def _with_class_types(self, scores: pa.Table) -> pa.Table:
        for index, name in enumerate(scores.column_names):
            output = self._outputs.get(name)
            if output and not output["width"] and output["type"] in _CLASS_TYPES:
                kind, column = _CLASS_TYPES[output["type"]], scores.column(index)
                typed = column.cast(pa.list_(kind) if pa.types.is_list(column.type) else kind)
                scores = scores.set_column(index, name, typed)
        return scores
