"""Builds a Keras model from a model file, out of Keras's own layers alone."""

import math
from collections.abc import Mapping
from itertools import repeat
from typing import Any

import keras
import numpy as np

from lockstep._data.tables import Array
from lockstep._errors import BadInputError
from lockstep._keras.translate.chain import layer_names, named_weights
from lockstep._keras.translate.layers import LAYERS
from lockstep._proto import job_pb2, model_pb2, plan_pb2

_CLASSES = {kind: (name, shared) for name, (kind, shared) in LAYERS.items()}
# Layers that pass values on, so that the activation before them is still the model's last.
_PASSING = ("flatten", "reshape", "dropout")
# The most that float32 may round a raw feature by, as a share of its scale.
_COARSEST_INPUT = 0.01


def rebuild(
    info: model_pb2.ModelInfo,
    tensors: Mapping[str, Array],
    input_shape: tuple[int, ...],
    encoded: bool,
    logits: bool,
) -> tuple[Any, dict[str, Any]]:
    """Returns the model, and its variables under their names in the file."""
    encoding, job = info.encoding, info.job
    classes = len(encoding.label.classes.values)
    if logits and not classes:
        raise BadInputError("logits: the model predicts a number, not classes")
    layers = [] if encoded else _input_scaling(encoding, input_shape)
    weighted: dict[str, Any] = {}
    kinds = [_kind(spec) for spec in job.model]
    # A job leaves a classifier's last softmax or sigmoid to its loss, whichever of them it is.
    left_to_loss = _last_squashing(job) if classes else None
    for index, (spec, name) in enumerate(zip(job.model, layer_names(kinds), strict=True)):
        if kinds[index] == "embedding":
            weighted[name] = _embedding(spec.embedding, name, len(tensors[f"{name}/embeddings"]))
            layers.append(_with_other_features(weighted[name], encoding, input_shape))
        else:
            weighted[name] = _layer(spec, name, linear=index == left_to_loss)
            layers.append(weighted[name])

    shape: tuple[Any, ...] = (None, *input_shape)
    for layer in layers:
        shape = layer.compute_output_shape(shape)
    if not classes:
        layers += _label_scaling(encoding, shape[1:])
    elif job.loss.HasField("binary_cross_entropy"):
        layers += [] if logits else [_new("Activation", activation="sigmoid", name="probabilities")]
    else:
        layers += _class_outputs(shape[1:], classes, logits)

    name = job.name if job.name.replace("_", "").replace("-", "").isalnum() else "model"
    model = keras.Sequential([keras.Input(input_shape, dtype="float32"), *layers], name=name)
    variables: dict[str, Any] = {}
    for name, layer in weighted.items():
        variables |= named_weights(layer, name)
    for key, variable in variables.items():
        variable.assign(tensors[key])
    return model, variables


def _new(class_name: str, **options: Any) -> Any:
    """Keras's global settings must not change what the layer computes."""
    if any(word in class_name for word in ("Conv", "Pooling", "Flatten")):
        options["data_format"] = "channels_last"
    return getattr(keras.layers, class_name)(dtype="float32", **options)


def _kind(choice: Any) -> str:
    return str(choice.WhichOneof("kind") or "linear")


def _activation_layer(kind: str, spec: Any, default_slope: float, name: str | None = None) -> Any:
    if kind == "leaky_relu":
        slope = spec.negative_slope if spec.HasField("negative_slope") else default_slope
        return _new("LeakyReLU", negative_slope=slope, name=name)
    if kind == "elu":
        return _new("ELU", alpha=spec.alpha, name=name)
    return _new("Activation", activation=kind, name=name)


def _activation(spec: job_pb2.Activation, name: str | None = None) -> Any:
    return _activation_layer(_kind(spec), getattr(spec, _kind(spec)), 0.2, name)


def _last_squashing(job: job_pb2.JobSpec) -> int | None:
    """The index of the layer with the last activation, if that is softmax or sigmoid."""
    for index, spec in reversed(list(enumerate(job.model))):
        kind = _kind(spec)
        if kind == "activation":
            kind = _kind(spec.activation)
        elif kind in ("dense", "conv1d", "conv2d"):
            return (
                index if _kind(getattr(spec, kind).activation) in ("softmax", "sigmoid") else None
            )
        if kind not in ("linear", *_PASSING) and "pooling" not in kind:
            return index if kind in ("softmax", "sigmoid") else None
    return None


def _penalties(spec: Any) -> dict[str, Any]:
    return {
        field.name: keras.regularizers.L1L2(value.l1, value.l2)
        for field, value in spec.ListFields()
        if field.name.endswith("_regularizer")
    }


def _layer(choice: Any, name: str, linear: bool = False) -> Any:
    kind = _kind(choice)
    spec = getattr(choice, kind)
    if kind == "bidirectional":
        return _new("Bidirectional", layer=_layer(spec, _kind(spec)), name=name)
    if kind not in _CLASSES:
        if kind != "activation" and kind not in job_pb2.Activation.DESCRIPTOR.fields_by_name:
            raise BadInputError(f"the layer {name} has no Keras form; export the model to ONNX")
        if linear:
            return _new("Identity", name=name)
        if kind == "activation":
            return _activation(spec, name)
        return _activation_layer(kind, spec, 0.3, name)
    class_name, shared = _CLASSES[kind]
    options = _penalties(spec) | ({"pool_size": 2} if "pool_size" in shared else {})
    for key in shared:
        value = getattr(spec, key)
        if key == "padding":
            options[key] = job_pb2.Padding.Name(value).removeprefix("PADDING_").lower()
        elif isinstance(value, int | float):
            options[key] = value
        elif value:
            options[key] = value[0] if len(value) == 1 and key != "target_shape" else tuple(value)
    if kind in ("dense", "conv1d", "conv2d") and not linear:
        activation = _kind(spec.activation)
        has_options = activation in ("leaky_relu", "elu")
        options["activation"] = _activation(spec.activation) if has_options else activation
    return _new(class_name, name=name, **options)


def _embedding(spec: job_pb2.Embedding, name: str, ids: int) -> Any:
    options = _penalties(spec)
    return _new("Embedding", input_dim=ids, output_dim=spec.output_dim, name=name, **options)


def _with_other_features(
    embedding: Any, encoding: plan_pb2.Encoding, input_shape: tuple[int, ...]
) -> Any:
    """The values that come after a text's ids follow each word's embedding."""
    length, width = encoding.text.length, math.prod(input_shape)
    if not encoding.HasField("text") or input_shape == (length,):
        return embedding
    row = keras.Input(input_shape, dtype="float32")
    column = _new("Reshape", target_shape=(width, 1))(row)
    words = embedding(_new("Flatten")(_new("Cropping1D", cropping=(0, width - length))(column)))
    if width > length:
        others = _new("Flatten")(_new("Cropping1D", cropping=(length, 0))(column))
        words = _new("Concatenate")([words, _new("RepeatVector", n=length)(others)])
    return keras.Model(row, words, name="words_and_features")


def _rescaling(name: str, scale: Any = 1.0, offset: Any = 0.0) -> list[Any]:
    """No layer if it would change nothing, and one number where that serves for all."""
    scale, offset = (
        float(np.ravel(each)[0]) if np.ptp(each) == 0 else each.tolist() for each in (scale, offset)
    )
    return (
        []
        if (scale, offset) == (1, 0)
        else [_new("Rescaling", scale=scale, offset=offset, name=name)]
    )


def _input_scaling(encoding: plan_pb2.Encoding, shape: tuple[int, ...]) -> list[Any]:
    """The layers that scale raw rows. Empty unless all the features are numbers."""
    if encoding.HasField("text"):
        return []
    # Each value's column, origin, offset and scale, and what is added after those.
    scalings: list[tuple[str, float, float, float, float]] = []
    for feature in encoding.features:
        number = feature.number
        if feature.HasField("number") and feature.constant:
            constant = (number.mean - number.offset) / number.scale
            scalings.append((feature.column, 0, 0, math.inf, constant))
        elif feature.HasField("number"):
            scalings.append((feature.column, number.origin, number.offset, number.scale, 0))
        elif feature.HasField("vector"):
            vector = feature.vector
            own = zip(vector.origin or repeat(0.0), vector.offset, vector.scale, strict=False)
            scalings += [(feature.column, *each, 0.0) for each in own] * math.prod(
                vector.shape[:-1]
            )
        else:
            return []
    for column, origin, _, scale, _ in scalings:
        if origin and np.spacing(np.float32(abs(origin))) > _COARSEST_INPUT * scale:
            raise BadInputError(
                f"to_keras: Keras takes float32, in which the numbers of the column {column!r} "
                "lose their differences; give encoded=True, and the result model.encode(data)"
            )
    _, *parts = zip(*scalings, strict=True)
    origins, offsets, scales, constants = (_spread(list(part), shape) for part in parts)
    # In steps, since x * a + b would lose the digits of a column that lies far from zero.
    rounded = origins.astype(np.float32).astype(np.float64)
    return [
        *_rescaling("origin", offset=-rounded),
        *_rescaling("center", offset=rounded - origins - offsets),
        *_rescaling("scale", scale=1 / scales, offset=constants),
    ]


def _spread(values: list[float], shape: tuple[int, ...]) -> Array:
    """Repeats values to fill `shape`, as a window does, and leaves out what broadcasting adds."""
    array = np.resize(np.array(values), shape)
    while array.ndim > 1 and (array == array[0]).all():
        array = array[0]
    return array


def _label_scaling(encoding: plan_pb2.Encoding, shape: tuple[int, ...]) -> list[Any]:
    labels = [label.number for label in (encoding.label, *encoding.more_labels)]
    scale = _spread([label.scale for label in labels], shape)
    return _rescaling(
        "label_units", scale, _spread([label.origin + label.offset for label in labels], shape)
    )


def _class_outputs(shape: tuple[int, ...], classes: int, logits: bool) -> list[Any]:
    layers = []
    # A job may have more outputs than its data had classes, and `predict` leaves those out.
    if (spare := shape[-1] - classes) > 0:
        layers += [
            _new("Reshape", target_shape=(shape[-1], 1), name="outputs"),
            _new("Cropping1D", cropping=(0, spare), name="classes"),
            _new("Flatten", name="logits"),
        ]
    return layers if logits else [*layers, _new("Softmax", name="probabilities")]
