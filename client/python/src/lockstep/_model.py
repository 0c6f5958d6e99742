"""Defines `Model`, a trained model, and `load`.

The `lockstep` program does all the computing, so Python predicts the same bits as the command line.
Pickles name this module, so it must keep its place.
"""

import json
import os
import shutil
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import safetensors.numpy
from google.protobuf import json_format

from lockstep._data.prediction import (
    classes_of,
    encoded_rows,
    input_paths,
    labelled_table,
    numbers_of,
    typed_classes,
)
from lockstep._data.tables import Array, as_paths
from lockstep._errors import BadInputError, LockstepWarning
from lockstep._evaluation import Evaluation, evaluation_of
from lockstep._proto import model_pb2
from lockstep._system.paths import StrPath, absolute, absolute_pattern, local, replacing
from lockstep._system.programs import run_program, scratch_folder

if TYPE_CHECKING:
    import keras

_FILE_NAME = "model.safetensors"


class Model:
    """The contents of a model file, from `Run.result` or `load`. It needs no cluster."""

    def __init__(
        self,
        contents: bytes,
        info: model_pb2.ModelInfo,
        input_shape: tuple[int, ...],
        label_type: str | None,
    ) -> None:
        self._contents = contents
        self._info = info
        self._input_shape = input_shape
        self._label_type = label_type

    def __repr__(self) -> str:
        return f"<lockstep.Model {self._info.job.name!r}, digest {self.digest}>"

    @property
    def digest(self) -> str:
        """A hash of the weights alone."""
        return self._info.outcome.digest

    @property
    def metrics(self) -> dict[str, float]:
        """The metrics of the epoch that ended with these weights. Empty from within an epoch."""
        return {metric.name: metric.value for metric in self._info.outcome.metrics}

    @property
    def features(self) -> list[str]:
        """The columns that the model reads, in the order in which an array gives them."""
        encoding = self._info.encoding
        return [*encoding.text.columns, *(feature.column for feature in encoding.features)]

    @property
    def classes(self) -> Array | None:
        """The classes in the order of the probabilities, or None if the model predicts numbers."""
        names = self._info.encoding.label.classes.values
        return typed_classes(names, self._label_type) if names else None

    @property
    def positive_class(self) -> Any:
        """Of two `classes`, the one that precision, recall and f1 are about. Otherwise None."""
        label, classes = self._info.encoding.label, self.classes
        if classes is None or len(classes) != 2:
            return None
        return classes[0 if label.positive_class == label.classes.values[0] else 1]

    def predict(
        self, data: Any, probabilities: bool = False, *, spark_folder: StrPath | None = None
    ) -> Array:
        """Gives a number or a class for each row, in order, or each class's probability.

        The shape is `(rows,)`, or `(rows, labels)` if a row has several. Probabilities add an axis
        for `classes`. A row of a time series that lacks its history gives NaN, or None for a class.
        """
        classes = self.classes
        if probabilities and classes is None:
            raise BadInputError("probabilities: the model predicts a number, not classes")
        columns = self._predict(data, spark_folder, probabilities=probabilities).columns
        if classes is None:
            labels = [numbers_of(column) for column in columns]
        elif probabilities:
            # Each label has its class, and then the probabilities.
            width = 1 + len(classes)
            labels = [
                np.stack([numbers_of(each) for each in columns[start + 1 : start + width]], axis=1)
                for start in range(0, len(columns), width)
            ]
        else:
            names = self._info.encoding.label.classes.values
            labels = [classes_of(column, names, classes) for column in columns]
        return labels[0] if len(labels) == 1 else np.stack(labels, axis=1)

    def evaluate(
        self,
        data: Any,
        y: Any = None,
        *,
        weight: Any = None,
        labels_from: Any = None,
        spark_folder: StrPath | None = None,
    ) -> Evaluation:
        """The loss and the job's metrics over the rows that have a label.

        Args:
            data: As for `predict`.
            y: The labels, unless the data has them in the columns that training did.
            weight: Each row's, if the model was trained with weights and the data lacks them.
            labels_from: The paths of the labels, for a job with `labels_from`.
            spark_folder: Where a Spark DataFrame is written as Parquet.
        """
        label_paths = as_paths(labels_from) or []
        if labels_from is not None and not label_paths:
            raise BadInputError("labels_from: takes paths; give labels in memory as y")
        if y is not None or weight is not None:
            data = labelled_table(data, y, weight, self._info)
        with scratch_folder() as folder:
            paths = input_paths(data, self._info.encoding, folder, spark_folder, "evaluate")
            labels = [absolute_pattern(path) for path in label_paths]
            report = run_program(
                "evaluate", self._write(folder), *paths, labels_from=labels, json=True
            )
        result = evaluation_of(json.loads(report))
        if skipped := result.unlabelled_rows:
            unit = "windows" if self._info.encoding.HasField("window") else "rows"
            warnings.warn(
                f"skipped {skipped:,} of {skipped + result.rows:,} {unit} for lack of a label",
                LockstepWarning,
                stacklevel=2,
            )
        return result

    def forecast(self, data: Any, *, spark_folder: StrPath | None = None) -> pa.Table:
        """The values after the last row of each time series, as an Arrow table."""
        return self._predict(data, spark_folder, forecast=True)

    def encode(self, data: Any, *, spark_folder: StrPath | None = None) -> Array:
        """The rows as the network gets them: scaled, one-hot, tokenized and shaped."""
        return encoded_rows(self._predict(data, spark_folder, encoded=True), self._input_shape)

    def save(self, path: StrPath) -> None:
        """Writes the model file. An old file stays whole until the new one is."""
        target = local(path)
        try:
            with replacing(target) as partial:
                partial.write_bytes(self._contents)
        except OSError as error:
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None

    def export(self, path: StrPath) -> None:
        """Writes the network and its preprocessing as ONNX."""
        with scratch_folder() as folder:
            run_program("export", self._write(folder), output=absolute(path))

    def to_keras(self, *, encoded: bool = False, logits: bool = False) -> "keras.Model":
        """An uncompiled Keras model with the outputs of `predict`, or with its probabilities.

        If all features are numbers or arrays, it takes them raw, side by side in the order of
        `features`, and none may be missing. Otherwise, or if `encoded`, it takes what `encode`
        gives. `logits` leaves out a classifier's last softmax or sigmoid.
        """
        from lockstep._keras.rebuilding import rebuild

        return rebuild(self._info, self._tensors(), self._input_shape, encoded, logits)[0]

    def _tensors(self) -> dict[str, Array]:
        return safetensors.numpy.load(self._contents)

    def _write(self, folder: Path) -> Path:
        (folder / _FILE_NAME).write_bytes(self._contents)
        return folder / _FILE_NAME

    def _predict(self, data: Any, spark_folder: StrPath | None, **options: bool) -> pa.Table:
        with scratch_folder() as folder:
            paths = input_paths(data, self._info.encoding, folder, spark_folder, "predict")
            output = folder / "predictions.parquet"
            keep_none = not options.get("forecast")
            run_program(
                "predict",
                self._write(folder),
                *paths,
                output=output,
                keep_none=keep_none,
                **options,
            )
            with pq.ParquetFile(output) as file:
                return file.read()


def read_model(path: Path, label_type: str | None = None) -> Model:
    # This also checks the file, so nothing here meets a damaged one.
    design = json.loads(run_program("inspect", path, json=True))
    with safetensors.safe_open(path, "numpy") as file:  # type: ignore[no-untyped-call]
        description = file.metadata()["model"]
    try:
        info = json_format.Parse(description, model_pb2.ModelInfo())
    except json_format.ParseError as error:
        raise BadInputError(
            f"the model is newer than this package ({error}); upgrade lockstep-trainer"
        ) from None
    return Model(path.read_bytes(), info, tuple(design["input_shape"]), label_type)


def load(path: StrPath) -> Model:
    """Reads a model file or a checkpoint."""
    with scratch_folder() as folder:
        # A copy cannot change between being checked and being read, as the user's file could.
        copy = Path(shutil.copyfile(local(path), folder / _FILE_NAME))
        try:
            return read_model(copy)
        except BadInputError as error:
            raise BadInputError(str(error).replace(_FILE_NAME, os.fspath(path), 1)) from None
