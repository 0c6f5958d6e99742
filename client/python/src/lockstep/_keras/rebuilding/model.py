"""Puts the scaling of the inputs before a job's network, and what `predict` does after it."""

from collections.abc import Mapping, Sequence
from typing import Any

from lockstep._data.tables import Array
from lockstep._errors import BadInputError

try:
    import keras

    ops = keras.ops
except (ImportError, AttributeError) as error:
    raise BadInputError(
        f"to_keras: needs Keras 3 ({error}); for a model of Keras 2, call copy_weights_to(model)"
    ) from error

from lockstep._keras.rebuilding.layers import activation_of, name_the_rest, new_layer, with_names
from lockstep._keras.rebuilding.network import KerasNetwork
from lockstep._keras.rebuilding.scaling import input_scaling, label_scaling, takes_raw_rows
from lockstep._keras.rebuilding.wiring import Wired, Wiring, kind_of
from lockstep._ports import Output, features_of, input_names, outputs_of
from lockstep._proto import layers_pb2, model_pb2

# Layers that only move, pool or drop values, so that the activation before them is still the last.
_PASSING = ("flatten", "reshape", "identity", "repeat_vector")
_PASSING_PARTS = ("dropout", "pooling", "cropping", "up_sampling")
# Layers whose output stays within any range that all their inputs share.
_BOUNDED = (
    *("average", "multiply", "maximum", "minimum", "concatenate", "mean", "max", "min"),
    *("permute", "slice", "up_sampling2d"),
)
_SQUASHING = ("softmax", "sigmoid")


def rebuild(
    info: model_pb2.ModelInfo,
    tensors: Mapping[str, Array],
    input_shapes: Sequence[tuple[int, ...]],
    encoded: bool,
    logits: bool,
) -> tuple[Any, dict[str, Any]]:
    """Returns the model, and its variables under their names in the file."""
    encoding, job, outputs = info.encoding, info.job, outputs_of(info)
    if logits and not any(output.is_classifier for output in outputs):
        raise BadInputError("logits: the model predicts a number, not classes")
    wiring = Wiring(job, input_names(encoding))
    wiring.reserve(names := [output.name for output in outputs])
    inputs, scaled = [], []
    for index, (wired, shape) in enumerate(zip(wiring.inputs, input_shapes, strict=True)):
        inputs.append(x := keras.Input(shape, dtype="float32", name=wired.name))
        if not encoded and takes_raw_rows(encoding):
            x = _through(input_scaling(features_of(encoding, index), shape, wiring.new_name), x)
        scaled.append(x)

    ends = [wiring.result_of(output.layer) for output in outputs]
    # A job leaves a classifier's last softmax or sigmoid to its loss, whichever of them it is.
    tails = [_tail(end) if o.is_classifier else [] for o, end in zip(outputs, ends, strict=True)]
    network = KerasNetwork(wiring, encoding, tensors, scaled, {tail[0] for tail in tails if tail})
    results = []
    for output, end, tail in zip(outputs, ends, tails, strict=True):
        y = network.tensors[end]
        if not output.is_classifier:
            y = _through(label_scaling(output.labels, y.shape[1:], wiring.new_name), y)
        elif tail:
            y = network.before_activation[tail[0]]
            for wired in tail[1:]:
                y = network.call(wired, [y])
        elif _gives_probabilities(output, end):
            y = ops.clip(y, 1e-7, 1 - 1e-7)
            y = ops.log(y if output.picks_one else y / (1 - y))
        results.append(_class_outputs(output, y, logits, wiring) if output.is_classifier else y)

    name_the_rest(results, wiring.new_name)
    results = with_names(results, names, wiring.new_name)
    name = job.name if job.name.replace("_", "").replace("-", "").isalnum() else "model"
    model = keras.Model(
        inputs if len(inputs) > 1 else inputs[0],
        results if len(results) > 1 else results[0],
        name=name,
    )
    for key, variable in network.variables.items():
        variable.assign(tensors[key])
    return _as_sequential(model), network.variables


def _through(layers: Sequence[Any], x: Any) -> Any:
    for layer in layers:
        x = layer(x)
    return x


def _last_activation(wired: Wired) -> str | None:
    activation = None if wired.spec is None else activation_of(wired.spec)
    return None if activation is None else kind_of(activation)


def _passes(wired: Wired) -> bool:
    if wired.kind == "up_sampling2d":
        return bool(wired.options.interpolation == layers_pb2.UpSampling.INTERPOLATION_NEAREST)
    is_linear = wired.kind == "activation" and _last_activation(wired) == "linear"
    return is_linear or wired.kind in _PASSING or any(word in wired.kind for word in _PASSING_PARTS)


def _tail(end: Wired) -> list[Wired]:
    """The layers from the last activation on, if that is softmax or sigmoid."""
    tail = [end]
    while _passes(tail[0]):
        tail.insert(0, tail[0].inputs[0])
    return tail if _last_activation(tail[0]) in _SQUASHING else []


def _range(wired: Wired) -> str | None:
    """The activation within whose range the layer's output lies, if there is one."""
    if wired.kind == "softmax" and _last_activation(wired) is None:
        return "sigmoid"
    kind = kind_of(wired.options) if wired.kind in ("math", "reduce") else wired.kind
    if not _passes(wired) and kind not in _BOUNDED:
        return _last_activation(wired)
    ranges = {_range(each) for each in wired.inputs}
    return ranges.pop() if len(ranges) == 1 else None


def _gives_probabilities(output: Output, end: Wired) -> bool:
    keys = getattr(output.loss, kind_of(output.loss))
    is_said_to = keys.HasField("from_logits") and not keys.from_logits
    return is_said_to or _range(end) in (*_SQUASHING, "hard_sigmoid")


def _class_outputs(output: Output, y: Any, logits: bool, wiring: Wiring) -> Any:
    name = wiring.new_name
    # A job may have more outputs than its data had classes, and `predict` leaves those out.
    if output.picks_one and (spare := y.shape[-1] - len(output.class_names)) > 0:
        y = new_layer("Reshape", target_shape=(y.shape[-1], 1), name=name("outputs"))(y)
        y = new_layer("Cropping1D", cropping=(0, spare), name=name("classes"))(y)
        y = new_layer("Flatten", name=name("logits"))(y)
    if logits:
        return y
    activation = "softmax" if output.picks_one else "sigmoid"
    return new_layer("Activation", activation=activation, name=name("probabilities"))(y)


def _as_sequential(model: Any) -> Any:
    """The same layers as a Sequential model, if they are a plain chain."""
    layers, x = model.operations[1:], model.inputs[0]
    for layer in layers:
        node, *others = layer._inbound_nodes
        is_next = len(node.input_tensors) == 1 and node.arguments.args[0] is x
        if others or not is_next or not isinstance(layer, keras.Layer):
            return model
        x = node.outputs[0]
    if len(model.outputs) > 1:
        return model
    first = keras.Input(model.inputs[0].shape[1:], dtype="float32", name=model.inputs[0].name)
    return keras.Sequential([first, *layers], name=model.name)
