"""Describes the model in an .h5 file of Keras 2. It needs only h5py, and runs no code."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from lockstep._errors import BadInputError
from lockstep._keras.described import (
    Call,
    Compiled,
    Described,
    DescribedModel,
    Graph,
    Input,
    Layer,
    Tensor,
    Weight,
    is_state,
    refuse,
    weight_names,
)
from lockstep._keras.reading import keras2

_MODELS = ("Functional", "Model", "Sequential")
_CONSTANT = "_CONSTANT_VALUE"
# Users often give these names to layers of their own. An option tells Keras's from those.
_OWN_OPTIONS = {
    "AdditiveAttention": "use_scale",
    "Attention": "use_scale",
    "CustomScaleLayer": "scale",
    "LayerScale": "projection_dim",
}


def read_h5(path: str) -> DescribedModel | None:
    """Returns None if Keras 3 wrote the file."""
    try:
        import h5py
    except ImportError:
        raise BadInputError(f"{path}: reading it needs h5py; pip install h5py") from None
    try:
        with h5py.File(path, "r") as file:
            if "model_config" not in file.attrs:
                raise BadInputError(
                    f"{path}: holds only weights; load them into the model, and give fit that"
                )
            if not _text(file.attrs["keras_version"]).startswith("2."):
                return None
            return _read(file)
    except BadInputError:
        raise
    except (OSError, LookupError, TypeError, ValueError, AttributeError) as error:
        raise BadInputError(
            f"{path}: cannot be read as a model of Keras 2 ({type(error).__name__}: {error})"
        ) from None


def _text(value: Any) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)


def _decoded(item: dict[str, Any]) -> Any:
    """Undoes what Keras does to the values that JSON lacks."""
    kind = item.get("class_name")
    if kind in ("__tuple__", "TensorShape"):
        return None if item["items"] is None else tuple(item["items"])
    if kind in ("__numpy__", "__tensor__"):
        return item["config"]["value"]
    return ... if kind == "__ellipsis__" else item


def _described(item: Any) -> Any:
    """Turns each {class_name, config} within `item` into a `Described`."""
    if isinstance(item, list | tuple):
        return type(item)(map(_described, item))
    if not isinstance(item, Mapping):
        return item
    if "class_name" not in item or "config" not in item:
        return {key: _described(each) for key, each in item.items()}
    if item["class_name"] == "function":
        return item["config"]
    # A registered class is saved as PACKAGE>NAME, and some optimizers of Keras's own are too.
    package, _, kind = item["class_name"].rpartition(">")
    is_builtin = not package or "is_legacy_optimizer" in item["config"]
    return Described(kind, _described(item["config"]), builtin=is_builtin)


def _read(file: Any) -> DescribedModel:
    saved = json.loads(_text(file.attrs["model_config"]), object_hook=_decoded)
    config = saved["config"]
    if saved["class_name"] not in _MODELS:
        refuse(saved["class_name"], "is a subclass, and lockstep cannot run its code")
    graph, layers = _graph(saved)
    for layer in layers:
        _load_weights(layer, file["model_weights"][layer.name])

    if saved["class_name"] == "Sequential":
        first = config["layers"][0]["config"]
        shape = first.get("batch_input_shape") or config["build_input_shape"]
        inputs = [Input(first["name"], tuple(shape[1:]), first.get("dtype", "float32"))]
        outputs: list[tuple[str | None, str]] = [(None, layers[-1].name)]
    else:
        by_name = {each["name"]: each["config"] for each in config["layers"]}
        inputs = [_input(key, by_name[at[0]]) for key, at in _ends(config["input_layers"])]
        outputs = [(key, at[0]) for key, at in _ends(config["output_layers"])]
    keys, names = [key for key, _ in outputs], [name for _, name in outputs]
    return DescribedModel(config["name"], 2, graph, inputs, keys, names, _compiled(file))


def _input(key: str | None, config: Mapping[str, Any]) -> Input:
    if config.get("sparse") or config.get("ragged"):
        refuse(f"input {config['name']!r}", "sparse and ragged inputs are not supported")
    return Input(key or config["name"], tuple(config["batch_input_shape"][1:]), config["dtype"])


def _compiled(file: Any) -> Compiled | None:
    if "training_config" not in file.attrs:
        return None
    given = _described(json.loads(_text(file.attrs["training_config"]), object_hook=_decoded))
    steps = 0
    for name in map(_text, _listed(file.get("optimizer_weights"), "weight_names")):
        if name.rpartition("/")[2].startswith("iter"):
            steps = int(file["optimizer_weights"][name][()])
    arguments = (given.get(key) for key in ("loss", "loss_weights", "metrics", "weighted_metrics"))
    return Compiled(given["optimizer_config"], *arguments, steps=steps)  # type: ignore[misc]


def _listed(group: Any, attribute: str) -> list[Any]:
    """A list that is too long for one attribute goes on in NAME0, NAME1, and so on."""
    if group is None or attribute in group.attrs:
        return [] if group is None else list(group.attrs[attribute])
    items: list[Any] = []
    part = 0
    while f"{attribute}{part}" in group.attrs:
        items += list(group.attrs[f"{attribute}{part}"])
        part += 1
    return items


def _is_reference(item: Any) -> bool:
    """Whether it is [layer, call, tensor], perhaps with the call's keyword arguments."""
    is_row = isinstance(item, list | tuple) and len(item) in (3, 4)
    return is_row and isinstance(item[0], str) and isinstance(item[1], int)


def _ends(ends: Any) -> list[tuple[str | None, Any]]:
    """A model's inputs or outputs in Keras's order, each with its key if they are a dict."""
    if _is_reference(ends):
        return [(None, ends)]
    found = sorted(ends.items()) if isinstance(ends, Mapping) else [(None, each) for each in ends]
    if not all(_is_reference(each) for _, each in found):
        refuse("model", "has nested inputs or outputs; make them one list or one dict")
    return list(found)


def _graph(saved: Mapping[str, Any]) -> tuple[Graph, list[Layer]]:
    """Returns the graph, and its layers in the order of their weights."""
    config = saved["config"]
    entries = [each for each in config["layers"] if each["class_name"] != "InputLayer"]
    keras2.check_no_added_terms(f"model {config['name']!r}", (e["class_name"] for e in entries))
    layers = [_layer(each) for each in entries]
    if saved["class_name"] == "Sequential":
        return Graph.chain(layers), layers

    calls = {(at[0], 0): Call() for _, at in _ends(config["input_layers"])}
    nodes = []
    for entry, layer in zip(entries, layers, strict=True):
        # A nested model that has its own inputs counts those as its first call.
        inner = entry["config"]["layers"] if layer.graph else []
        first = int(any(each["class_name"] == "InputLayer" for each in inner))
        for index, node in enumerate(entry["inbound_nodes"], first):
            calls[layer.name, index] = Call(layer)
            nodes.append((calls[layer.name, index], node))

    def resolved(item: Any, kwargs: dict[str, Any]) -> Any:
        if _is_reference(item):
            kwargs |= item[3] if len(item) == 4 else {}
            return item[2] if item[0] == _CONSTANT else Tensor(calls[item[0], item[1]], item[2])
        if isinstance(item, Mapping):
            return {key: resolved(each, kwargs) for key, each in item.items()}
        is_nested = isinstance(item, list | tuple)
        return type(item)(resolved(each, kwargs) for each in item) if is_nested else item

    for call, node in nodes:
        kwargs: dict[str, Any] = {}
        given = resolved(node, kwargs)
        is_wrapped = isinstance(given, list) and len(given) == 1
        is_layer = call.layer is not None and not call.layer.is_operation
        call.args = [given[0] if is_wrapped and is_layer else given]
        call.kwargs = resolved(kwargs, {})
        keras2.rename_arguments(call)
    inputs, outputs = (_ends(config[side]) for side in ("input_layers", "output_layers"))
    tensors = ([resolved(at, {}) for _, at in side] for side in (inputs, outputs))
    return Graph(next(tensors), next(tensors), [key or at[0] for key, at in inputs]), layers


def _layer(saved: Mapping[str, Any]) -> Layer:
    kind, config = saved["class_name"], saved["config"]
    name, trainable = config["name"], config.get("trainable", True)
    if kind in _MODELS:
        graph, layers = _graph(saved)
        return Layer(kind, {"layers": layers}, name=name, trainable=trainable, graph=graph)
    if kind.endswith("OpLambda"):
        return keras2.operation(config["function"], name)
    options = _described(config)
    if isinstance(policy := options.get("dtype"), Described):
        options["dtype"] = policy.options["name"]
    if kind == "TimeDistributed":
        options["layer"] = _layer(config["layer"])
    is_builtin = ">" not in kind and kind != "Lambda"
    if kind in _OWN_OPTIONS and _OWN_OPTIONS[kind] not in config:
        is_builtin = False
    return keras2.renamed(Layer(kind, options, {}, is_builtin, name, [], trainable))


def _inner_layers(layer: Layer) -> list[Layer]:
    if layer.known_kind == "TimeDistributed":
        return [layer.options["layer"]]
    return list(layer.options["layers"]) if layer.graph else []


def _slots(layer: Layer) -> tuple[list[tuple[Layer, str]], list[tuple[Layer, str]]]:
    """The trainable weights and the others. A file has them in this order."""
    if inner := _inner_layers(layer):
        parts = [_slots(each) for each in inner]
        trained, others = ([slot for part in parts for slot in part[side]] for side in (0, 1))
    else:
        names = [] if layer.is_operation else weight_names(layer)
        trained = [(layer, name) for name in names if not is_state(name)]
        others = [(layer, name) for name in names if is_state(name)]
    return (trained, others) if layer.trainable else ([], trained + others)


def _plain_layers(layer: Layer) -> Iterator[Layer]:
    for each in _inner_layers(layer):
        yield from _plain_layers(each)
    if not _inner_layers(layer):
        yield layer


def _load_weights(layer: Layer, group: Any) -> None:
    """Loads none if their number is unexpected. The translation then names the layer at fault."""
    trained, others = _slots(layer)
    stored = [_text(name) for name in _listed(group, "weight_names")]
    if len(stored) != len(trained) + len(others):
        return
    found = {}
    for index, (slot, name) in enumerate(zip(trained + others, stored, strict=True)):
        if not name.partition(":")[0].endswith(slot[1].rpartition("/")[2]):
            raise ValueError(f"{name} stands where {slot[0].name}'s {slot[1]} should")
        found[slot] = Weight(np.asarray(group[name]), trainable=index < len(trained))
    for each in _plain_layers(layer):
        each.weights = [] if each.is_operation else [found[each, n] for n in weight_names(each)]
