"""Defines `Model`, a trained model, and `load`.

Lockstep's library and program do all the computing, so Python has the bits of the command line.
Pickles name this module, so it must keep its place.
"""

import functools
import itertools
import json
import math
import os
import sys
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import safetensors.numpy
from google.protobuf import json_format

from lockstep._data.images import ImageInputs
from lockstep._data.prediction import input_paths, labelled_table, rows_in_memory
from lockstep._data.results import arrays_of, predictions_of, typed_classes
from lockstep._data.tables import Array, as_one_batch, as_paths
from lockstep._errors import BadInputError, LockstepWarning, UnsupportedError
from lockstep._evaluation import Evaluation, evaluation_of
from lockstep._ports import Output, features_of, input_names, outputs_of, text_columns
from lockstep._proto import model_pb2
from lockstep._system.library import ENCODED, FORECAST, PROBABILITIES, NativeModel
from lockstep._system.mapped_file import LARGE_BYTES, MappedFile, view_of
from lockstep._system.paths import StrPath, absolute, absolute_pattern, local, replacing
from lockstep._system.programs import run_program, scratch_folder

if TYPE_CHECKING:
    import keras
    import torch

_FILE_NAME = "model.safetensors"


class Model:
    """The contents of a model file, from `Run.result` or `load`. It needs no cluster."""

    # A pickle of a model with one input and one output need not have these.
    _named_input_shapes: tuple[tuple[int, ...], ...] = ()
    _more_label_types: tuple[str | None, ...] = ()
    _native: NativeModel | None = None

    def __init__(
        self,
        contents: bytes | MappedFile,
        info: model_pb2.ModelInfo,
        design: Mapping[str, Any],
        label_types: Sequence[str | None],
    ) -> None:
        """`design` is the library's description of the file."""
        self._contents = contents
        self._info = info
        self._input_shape = tuple(design["input_shape"])
        if info.encoding.inputs:
            self._named_input_shapes = tuple(tuple(each["shape"]) for each in design["inputs"])
        self._label_type = label_types[0] if label_types else None
        self._more_label_types = tuple(label_types[1:])

    def __getstate__(self) -> dict[str, Any]:
        derived = ("_native", "_outputs", "_classes", "_module_layer", "_images")
        return {key: value for key, value in vars(self).items() if key not in derived}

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
        return list(dict.fromkeys(name for each in self.inputs.values() for name in each))

    @property
    def inputs(self) -> dict[str, list[str]]:
        """The network's inputs in order, each with its columns."""
        encoding = self._info.encoding
        return {
            name: [*text_columns(encoding, i), *(f.column for f in features_of(encoding, i))]
            for i, name in enumerate(input_names(encoding))
        }

    @property
    def outputs(self) -> list[str]:
        """The names of the outputs, in order. An only output may have an empty one."""
        return [output.name for output in self._outputs]

    @property
    def classes(self) -> Any:
        """The classes in the order of the probabilities, or None if the model predicts numbers.

        With several outputs, this and `positive_class` are dicts with an entry for each.
        """
        return self._by_output([each if each is None else each.copy() for each in self._classes])

    @property
    def positive_class(self) -> Any:
        """Of two `classes`, the one that precision, recall and f1 are about. Otherwise None."""
        return self._by_output(
            [
                None
                if classes is None or len(classes) != 2 or output.labels[0].multiple
                else classes[0 if output.labels[0].positive_class == output.class_names[0] else 1]
                for output, classes in zip(self._outputs, self._classes, strict=True)
            ]
        )

    def predict(
        self,
        data: Any,
        probabilities: bool = False,
        *,
        layer: str | None = None,
        spark_folder: StrPath | None = None,
        threads: int | None = None,
    ) -> Any:
        """Gives a number or a class for each row, in order, or each class's probability.

        The shape is `(rows,)`, or `(rows, labels)` if a row has several, or that of a label which
        is an array. Probabilities add an axis for `classes`. A row of a time series that lacks its
        history gives NaN, or None for a class. Several outputs give a dict of such arrays.

        A multi-label model gives a list of classes for each row. A token classifier gives a list
        of entities, each a dict, or with `probabilities` a dict for each word.

        Data in memory is predicted within this process, on up to `threads` threads.

        With `layer`, it gives that layer's values as `(rows, values)`. The data then needs only
        the columns that the layer depends on.
        """
        flags = PROBABILITIES if probabilities else 0
        if layer is not None:
            values = self._predict(data, spark_folder, flags, threads, layer=layer).column(0)
            return arrays_of(values, (pc.max(pc.list_value_length(values)).as_py() or 1,))
        found = self._predict(data, spark_folder, flags, threads, as_numbers=True)
        if isinstance(found, np.ndarray):
            return found
        return self._by_output(predictions_of(found, self._outputs, self._classes, probabilities))

    def predict_table(
        self,
        data: Any,
        probabilities: bool = False,
        *,
        prediction_column: str = "prediction",
        threads: int | None = None,
    ) -> pa.Table:
        """The columns that `lockstep predict` adds to its input, as an Arrow table."""
        flags = PROBABILITIES if probabilities else 0
        return pa.table(self._predict(data, None, flags, threads, prediction_column))

    def transform(
        self, frame: Any, probabilities: bool = False, *, prediction_column: str = "prediction"
    ) -> Any:
        """Adds those columns to a Spark DataFrame or a Ray Dataset, on its own cluster."""
        from lockstep._transform import transform

        return transform(self, frame, probabilities, prediction_column)

    def evaluate(
        self,
        data: Any,
        y: Any = None,
        *,
        weight: Any = None,
        sample_weight: Any = None,
        labels_from: Any = None,
        spark_folder: StrPath | None = None,
    ) -> Evaluation:
        """The loss and the job's metrics over the rows that have a label.

        Args:
            data: As for `predict`.
            y: The labels, unless the data has them in the columns that training did. For several
                outputs, a list or a dict.
            weight: Each row's, if the model was trained with weights and the data lacks them.
                For data in memory, the default is 1.
            sample_weight: Keras's name for `weight`.
            labels_from: The paths of the labels, for a job with `labels_from`.
            spark_folder: Where a Spark DataFrame is written as Parquet.
        """
        label_paths = as_paths(labels_from) or []
        if labels_from is not None and not label_paths:
            raise BadInputError("labels_from: takes paths; give labels in memory as y")
        if weight is not None and sample_weight is not None:
            raise BadInputError("sample_weight: is another name for `weight`; give only one")
        weight = sample_weight if weight is None else weight
        data, own = self._without_dataset(data)
        data, y = self._images.plain(data), own if y is None else y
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
        return pa.table(self._predict(data, spark_folder, FORECAST))

    def encode(self, data: Any, *, spark_folder: StrPath | None = None) -> Any:
        """The rows as the network gets them: scaled, one-hot, tokenized and shaped.

        Several inputs give a dict with an array for each.
        """
        table = self._predict(data, spark_folder, ENCODED)
        rows = arrays_of(table.column("encoded"), self._input_shape, table.column(0).is_valid())
        if len(shapes := self._input_shapes()) == 1:
            return rows
        steps = math.prod(self._input_shape[:-1])
        ends = np.cumsum([math.prod(shape) // steps for shape in shapes])
        parts = zip(self.inputs, np.split(rows, ends[:-1], axis=-1), shapes, strict=True)
        return {name: part.reshape(len(rows), *shape) for name, part, shape in parts}

    def save(self, path: StrPath) -> None:
        """Writes the model file. An old file stays whole until the new one is."""
        target = local(path)
        try:
            with replacing(target) as partial:
                partial.write_bytes(view_of(self._contents))
        except OSError as error:
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None

    def export(self, path: StrPath, format: str | None = None) -> None:
        """Writes the model as ONNX, or as a folder for "mlflow" or "transformers"."""
        with scratch_folder() as folder:
            run_program("export", self._write(folder), output=absolute(path), format=format)

    def to_keras(self, *, encoded: bool = False, logits: bool = False) -> "keras.Model":
        """An uncompiled Keras model with the outputs of `predict`, or with its probabilities.

        If all features are numbers or arrays, each input takes its own raw, side by side in the
        order of `inputs`, and none may be missing. Otherwise, or if `encoded`, it takes what
        `encode` gives. `logits` leaves out a classifier's last softmax or sigmoid. Several outputs
        are a list in the order of `outputs`, and have those names.
        """
        if self._module_layer is not None:
            raise UnsupportedError(
                "to_keras: the model is a PyTorch module's graph, which has no Keras layers; use "
                "state_dict, or export it to ONNX"
            )
        from lockstep._keras.rebuilding.model import rebuild

        return rebuild(self._info, self._tensors(), self._input_shapes(), encoded, logits)[0]

    def copy_weights_to(self, keras_model: Any) -> None:
        """Gives the trained weights to the Keras model that `fit` got, or to one built alike.

        It may be of Keras 3 or of Keras 2. It does not get any scaling that `fit` was asked for.
        """
        from lockstep._keras.training_state import copy_weights

        copy_weights(self, keras_model)

    def state_dict(self, *, of_loss: bool = False) -> "dict[str, torch.Tensor]":
        """The trained weights and buffers of a PyTorch module, for its `load_state_dict`.

        With `of_loss`, they are those of the loss.
        """
        if (layer := self._module_layer) is None:
            raise BadInputError(
                "state_dict: the model did not come from a PyTorch module; use to_keras or export"
            )
        from lockstep._torch.state import state_dict

        return state_dict(layer, self._tensors(), of_loss)

    @functools.cached_property
    def _module_layer(self) -> Any:
        return next((each for each in self._info.job.model if each.HasField("graph")), None)

    def _without_dataset(self, data: Any) -> tuple[Any, Any]:
        """The inputs and the labels of a PyTorch Dataset. Any other data stays as it is."""
        if self._module_layer is None or sys.modules.get("torch") is None:
            return data, None
        from lockstep._torch.datasets import is_dataset, read_dataset
        from lockstep._torch.program import Signature

        if not is_dataset(data, "data"):
            return data, None
        names = input_names(self._info.encoding)
        labels = [label.column for output in self._outputs for label in output.labels]
        return read_dataset(data, Signature(names, names, False), labels, "data")

    def _input_shapes(self) -> tuple[tuple[int, ...], ...]:
        return self._named_input_shapes or (self._input_shape,)

    @functools.cached_property
    def _outputs(self) -> list[Output]:
        return outputs_of(self._info)

    @functools.cached_property
    def _classes(self) -> list[Array | None]:
        types = itertools.chain([self._label_type], self._more_label_types, itertools.repeat(None))
        return [
            typed_classes(output.class_names, given if output.labels[0].classes.values else None)
            if output.class_names
            else None
            for output, given in zip(self._outputs, types, strict=False)
        ]

    def _by_output(self, values: Sequence[Any]) -> Any:
        return values[0] if len(values) == 1 else dict(zip(self.outputs, values, strict=True))

    def _tensors(self) -> dict[str, Array]:
        contents = view_of(self._contents)
        if len(contents) >= LARGE_BYTES:
            # Nothing has checked all of it yet.
            with scratch_folder() as folder:
                run_program("inspect", self._write(folder))
        return safetensors.numpy.load(bytes(contents))

    def _write(self, folder: Path) -> Path:
        if isinstance(self._contents, bytes):
            (folder / _FILE_NAME).write_bytes(self._contents)
        else:
            (folder / _FILE_NAME).symlink_to(self._contents.path())
        return folder / _FILE_NAME

    @functools.cached_property
    def _images(self) -> ImageInputs:
        return ImageInputs.of_model(self._info.encoding)

    def _predict(
        self,
        data: Any,
        spark_folder: StrPath | None,
        flags: int,
        threads: int | None = None,
        column: str = "prediction",
        as_numbers: bool = False,
        layer: str | None = None,
    ) -> Any:
        """Returns what `NativeModel.predict` does."""
        if threads is not None and not (isinstance(threads, int) and 1 <= threads <= 1024):
            raise BadInputError(f"threads: must be a whole number from 1 to 1024, not {threads!r}")
        data = self._images.plain(self._without_dataset(data)[0])
        if (rows := rows_in_memory(data, self._info.encoding, layer is not None)) is not None:
            if self._native is None or self._native.process != os.getpid():
                self._native = NativeModel(self._contents, "the model")
            return self._native.predict(rows, flags, threads or 0, column, as_numbers, layer)
        if flags == PROBABILITIES and not any(output.is_classifier for output in self._outputs):
            raise BadInputError("probabilities: the model predicts a number, not classes")
        with scratch_folder() as folder:
            paths = input_paths(data, self._info.encoding, folder, spark_folder, "predict")
            output = folder / "predictions.parquet"
            run_program(
                "predict",
                self._write(folder),
                *paths,
                output=output,
                keep_none=flags != FORECAST,
                probabilities=flags == PROBABILITIES,
                encoded=flags == ENCODED,
                forecast=flags == FORECAST,
                threads=threads,
                prediction_column=column,
                layer=layer,
            )
            with pq.ParquetFile(output) as file:
                return as_one_batch(file.read())


def header_of(contents: bytes | MappedFile) -> dict[str, Any]:
    """The JSON at the start of a safetensors file."""
    view = view_of(contents)
    return dict(json.loads(bytes(view[8 : 8 + int.from_bytes(view[:8], "little")])))


def read_model(path: Path, label_types: Sequence[str | None] = (), name: str = "") -> Model:
    """Messages call the file `name`, or else by its own."""
    name = name or path.name
    contents = MappedFile(path, name) if path.stat().st_size >= LARGE_BYTES else path.read_bytes()
    # This also checks the header, so nothing here meets a damaged one.
    native = NativeModel(contents, name)
    header = header_of(contents)
    try:
        info = json_format.Parse(header["__metadata__"]["model"], model_pb2.ModelInfo())
    except json_format.ParseError as error:
        raise BadInputError(
            f"the model is newer than this package ({error}); upgrade lockstep-trainer"
        ) from None
    model = Model(contents, info, native.describe(), label_types)
    model._native = native
    return model


def load(path: StrPath) -> Model:
    """Reads a model file or a checkpoint."""
    return read_model(local(path), name=os.fspath(path))
