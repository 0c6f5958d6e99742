"""Gives the layers and operations of Keras 2 the names that they have in Keras 3."""

from collections.abc import Iterable, Mapping
from typing import Any

from lockstep._keras.described import Call, Described, Layer, refuse

# Those whose name in Keras 3 is not the last part of TensorFlow's, capitalised.
_OPERATIONS = {
    "abs": "Absolute",
    "add_v2": "Add",
    "bias_add": "Add",
    "clip_by_value": "Clip",
    "concat": "Concatenate",
    "convert_to_tensor": "Copy",
    "div": "Divide",
    "eq": "Equal",
    "getitem": "GetItem",
    "identity": "Copy",
    "l2_normalize": "L2Normalize",
    "ne": "NotEqual",
    "pow": "Power",
    "split": "SplitBySizes",
    "swish": "Silu",
    "truediv": "Divide",
}
_ARGUMENTS = {
    "alpha": "negative_slope",
    "b": "y",
    "bias": "y",
    "clip_value_max": "x_max",
    "clip_value_min": "x_min",
    "other": "y",
    "perm": "axes",
    "shape": "newshape",
    "slice_spec": "key",
}


def check_no_added_terms(place: str, kinds: Iterable[str]) -> None:
    """These layers lead to no output, so nothing else would notice them."""
    for kind in kinds:
        if call := {"AddLoss": "add_loss", "AddMetric": "add_metric"}.get(kind):
            refuse(place, f"{call} is not supported; make it an output with a loss")


def operation(symbol: str, name: str) -> Layer:
    """The operation that a TFOpLambda or a SlicingOpLambda stands for."""
    last = symbol.rpartition(".")[2].removeprefix("reduce_")
    kind = _OPERATIONS.get(last, last.title().replace("_", ""))
    return Layer(kind, name=name, is_operation=True)


def rename_arguments(call: Call) -> None:
    if call.layer is None or not call.layer.is_operation:
        return
    kwargs = {_ARGUMENTS.get(key, key): each for key, each in call.kwargs.items() if key != "name"}
    if call.layer.kind == "GetItem":
        key = kwargs.pop("key") if "key" in kwargs else call.args.pop(1)
        call.args.append(tuple(map(_slice, key)) if isinstance(key, list | tuple) else _slice(key))
    if kwargs.get("data_format") == "NHWC":
        del kwargs["data_format"]
    call.kwargs = {key: each for key, each in kwargs.items() if each is not None}


def _slice(part: Any) -> Any:
    return slice(part["start"], part["stop"], part["step"]) if isinstance(part, Mapping) else part


def renamed(layer: Layer) -> Layer:
    for each in (layer, *layer.options.values()):
        # A layer within TimeDistributed has been renamed already.
        if isinstance(each, Described) and (each is layer or not isinstance(each, Layer)):
            _rename_options(each)
    return layer


def _rename_options(layer: Described) -> None:
    options = layer.options
    if layer.kind == "LeakyReLU":
        options["negative_slope"] = options.pop("alpha")
    if layer.kind == "BatchNormalization" and len(options["axis"]) == 1:
        (options["axis"],) = options["axis"]
    if layer.kind.startswith(("DepthwiseConv", "SeparableConv")):
        for key in ("filters",) if layer.kind.startswith("Depthwise") else ():
            options.pop(key, None)
        if options.get("groups") == 1:
            del options["groups"]
    # These say what the input is, or choose among ways to compute the same.
    for key in ("batch_input_shape", "input_length", "implementation", "fused"):
        options.pop(key, None)
    for key in ("query_shape", "key_shape", "value_shape"):
        options.pop(key, None)
