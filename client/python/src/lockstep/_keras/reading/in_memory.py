"""Describes a model of Keras 3 or Keras 2 that is in memory."""

import importlib
import inspect
from collections.abc import Mapping
from typing import Any

import numpy as np

from lockstep._errors import BadInputError
from lockstep._keras.described import (
    IS_CODE,
    Call,
    Compiled,
    Described,
    DescribedModel,
    Graph,
    Input,
    Layer,
    Tensor,
    Weight,
    leaves,
    map_leaves,
    refuse,
    weight_names,
)
from lockstep._keras.reading import keras2
from lockstep._keras.reading.objects import describe, is_builtin, name_of

# These arguments of `compile` change only the speed.
_SPEED = ("run_eagerly", "steps_per_execution", "jit_compile", "auto_scale_loss")


def library_of(model: Any) -> Any:
    """The package that the model is from: keras or tf_keras."""
    return importlib.import_module(type(model).__module__.partition(".")[0])


def version_of(model: Any) -> int:
    return 2 if hasattr(model, "compiled_loss") and hasattr(model, "_is_graph_network") else 3


def check_kind(model: Any) -> None:
    if name_of(model) not in ("Sequential", "Functional") or not is_builtin(model):
        refuse(
            f"{name_of(model)} {getattr(model, 'name', '')!r}",
            "is not a plain Sequential or functional model, and lockstep cannot run a subclass's "
            "code; build it with keras.Sequential or keras.Model(inputs, outputs)",
        )


def built(model: Any, shape: Any) -> Any:
    """The model or, if Keras would only build it when it first sees data, a built copy."""
    check_kind(model)
    if getattr(model, "inputs", None):
        return model
    for layer in model._flatten_layers():
        if not is_builtin(layer) or name_of(layer) == "Lambda":
            refuse(f"layer {layer.name!r} ({name_of(layer)})", IS_CODE)
    if shape is None:
        raise BadInputError(
            f"model {model.name!r}: does not know its input; start it with keras.Input(shape), "
            "or give fit shape="
        )
    copy = library_of(model).models.clone_model(model)
    copy.build((None, *np.atleast_1d(shape).tolist()))
    copy_weights(model, copy)
    return copy


def copy_weights(model: Any, clone: Any) -> None:
    for old, new in zip(model.layers, clone.layers, strict=True):
        if hasattr(old, "layers"):
            copy_weights(old, new)
        elif old.built and old.weights:
            new.set_weights(old.get_weights())
            if name_of(new) == "Normalization":
                new.finalize_state()


def read_model(model: Any, compiled: Any = None) -> DescribedModel:
    """`model` must be built. `compiled` is the model whose `compile` counts, if any does."""
    check_kind(model)
    version = version_of(model)
    graph = _Reader(model, getattr(compiled, "optimizer", None)).graph(model)
    names = [tensor._keras_history[0].name for tensor in model.inputs]
    input_keys = _keys(model, "inputs")
    return DescribedModel(
        name=model.name,
        version=version,
        graph=graph,
        inputs=[_input(*each) for each in zip(model.inputs, input_keys, names, strict=True)],
        output_keys=_keys(model, "outputs"),
        output_layers=[tensor._keras_history[0].name for tensor in model.outputs],
        compiled=None if compiled is None else _compiled(compiled, version),
        written_input_keys=list(map(str, model._inputs_struct))
        if version == 3 and input_keys[0]
        else [],
    )


def _input(tensor: Any, key: str | None, name: str) -> Input:
    is_sparse = getattr(tensor, "sparse", False) or getattr(tensor, "ragged", False)
    if is_sparse or name_of(tensor).startswith(("Sparse", "Ragged")):
        refuse(f"input {name!r}", "sparse and ragged inputs are not supported")
    return Input(key or name, tuple(tensor.shape[1:]), getattr(tensor.dtype, "name", tensor.dtype))


def _keys(model: Any, side: str) -> list[str | None]:
    """The key of each input or output, if they are a dict."""
    tensors = getattr(model, side)
    given = getattr(model, f"_{side}_struct", getattr(model, f"_nested_{side}", None))
    if not isinstance(given, Mapping):
        return [None] * len(tensors)
    if len(given) != len(tensors) or any(isinstance(v, Mapping | list) for v in given.values()):
        refuse(f"model {model.name!r}", f"has nested {side}; make them one list or one dict")
    left = dict(given)
    keys: list[str | None] = []
    for tensor in tensors:
        key = next(key for key, each in left.items() if each is tensor)
        del left[key]
        keys.append(str(key))
    return keys


def _compiled(model: Any, version: int) -> Compiled | None:
    if version == 2:
        if not model._is_compiled:
            return None
        _check_frozen_as_compiled(model)
        given = model._get_compile_args()
    elif model.compiled:
        # The public config is serialized, and there a user's function can pass for Keras's own.
        given = model._compile_config.config
    else:
        return None
    arguments = {
        key: map_leaves(_number_or_described, given.get(key))
        for key in ("loss", "loss_weights", "metrics", "weighted_metrics")
    }
    for key, value in given.items():
        if key not in (*arguments, "optimizer", *_SPEED) and value is not None:
            refuse("compile", f"{key} is not supported; compile the model without it")
    optimizer, steps = describe(model.optimizer), 0
    if optimizer.builtin and hasattr(model.optimizer, "iterations"):
        steps = int(model.optimizer.iterations.numpy())
        # The config would give a function as a made-up number.
        hyper = getattr(model.optimizer, "_hyper", {})
        rate = hyper.get("learning_rate", getattr(model.optimizer, "_learning_rate", None))
        optimizer.options["learning_rate"] = _number_or_described(rate)
    return Compiled(optimizer, **arguments, steps=steps)


def _check_frozen_as_compiled(model: Any) -> None:
    """Keras 2 trains what was trainable at `compile`, whatever the layers say by now."""
    for layer, was_trainable in model._compiled_trainable_state.items():
        if layer.trainable != was_trainable and layer.weights:
            refuse(
                f"layer {layer.name!r} ({name_of(layer)})",
                f"got trainable={layer.trainable} after compile, which Keras 2 would ignore; "
                "compile the model again",
            )


def _number_or_described(thing: Any) -> Any:
    if isinstance(thing, np.generic) or hasattr(thing, "numpy"):
        return float(thing.numpy() if hasattr(thing, "numpy") else thing)
    return describe(thing)


class _Reader:
    """Describes each layer once, so that a shared one stays the same object."""

    def __init__(self, model: Any, optimizer: Any) -> None:
        self._version = version_of(model)
        self._trainable = {id(variable) for variable in model.trainable_weights}
        self._decays = getattr(optimizer, "_use_weight_decay", lambda variable: True)
        self._layers: dict[int, Layer] = {}

    def graph(self, model: Any) -> Graph:
        check_kind(model)
        place = f"model {model.name!r}"
        if model.activity_regularizer is not None:
            refuse(place, "activity_regularizer is not supported")
        if getattr(model, "_callable_losses", None):
            refuse(place, "add_loss is not supported; make it an output with a loss")
        layers = [each for each in model.layers if name_of(each) != "InputLayer"]
        keras2.check_no_added_terms(place, map(name_of, layers))
        # In Keras 2, `layers` has a repeated layer only once, so a graph is the better source.
        if name_of(model) == "Sequential" and not getattr(model, "_graph_initialized", False):
            return Graph.chain([self._layer(each) for each in layers])

        tensors = {id(tensor): Tensor(Call()) for tensor in model.inputs}
        nodes = [n for each in model._nodes_by_depth.values() for n in each if not n.is_input]
        calls = [Call() for _ in nodes]
        for node, call in zip(nodes, calls, strict=True):
            tensors |= {id(each): Tensor(call, i) for i, each in enumerate(self._results(node))}
        for node, call in zip(nodes, calls, strict=True):
            if self._version == 2:
                operation, arguments = node.layer, [node.call_args, node.call_kwargs]
            else:
                operation, arguments = node.operation, [node.arguments.args, node.arguments.kwargs]
            call.layer = self._layer(operation)
            args, call.kwargs = map_leaves(lambda each: tensors.get(id(each), each), arguments)
            call.args = list(args)
            if self._version == 2:
                keras2.rename_arguments(call)
        inputs, outputs = (
            [tensors[id(each)] for each in side] for side in (model.inputs, model.outputs)
        )
        keys = zip(_keys(model, "inputs"), model.inputs, strict=True)
        return Graph(inputs, outputs, [key or each._keras_history[0].name for key, each in keys])

    def _results(self, node: Any) -> list[Any]:
        outputs = node.outputs
        if isinstance(outputs, Mapping):
            outputs = [outputs[key] for key in sorted(outputs)]
        return list(leaves(outputs))

    def _layer(self, layer: Any) -> Layer:
        if id(layer) not in self._layers:
            self._layers[id(layer)] = self._describe(layer)
        return self._layers[id(layer)]

    def _describe(self, layer: Any) -> Layer:
        kind, name = name_of(layer), layer.name
        if hasattr(layer, "layers") and hasattr(layer, "fit"):
            return Layer(kind, name=name, graph=self.graph(layer))
        if not is_builtin(layer) or kind == "Lambda":
            return Layer(kind, builtin=False, name=name)
        if not hasattr(layer, "weights"):
            own = inspect.signature(type(layer).__init__).parameters
            options = {key: vars(layer)[key] for key in own if key in vars(layer) and key != "name"}
            return Layer(kind, options, name=name, is_operation=True)
        if kind.endswith("OpLambda"):
            return keras2.operation(layer.symbol or name_of(layer.function), name)

        found = self._with_own_variables(layer)
        if kind == "TimeDistributed":
            found.options["layer"] = self._layer(layer.layer)
        weights = [
            Weight(
                np.asarray(each.numpy()),
                id(each) in self._trainable,
                id(each) not in self._trainable or self._decays(each),
                each,
            )
            for each in layer.weights
        ]
        result = Layer(kind, found.options, found.defaults, True, name, weights, layer.trainable)
        return keras2.renamed(result) if self._version == 2 else result

    def _with_own_variables(self, layer: Any) -> Described:
        """Keras 3 applies a variable's own penalty and constraint, whatever the config says."""
        found: Described = describe(layer)
        found.options["activity_regularizer"] = describe(layer.activity_regularizer)
        if found.kind == "Bidirectional":
            found.options["layer"] = self._with_own_variables(layer.forward_layer)
            found.options["backward_layer"] = self._with_own_variables(layer.backward_layer)
        elif self._version == 3:
            for name, variable in zip(weight_names(found), layer.weights, strict=False):
                for key in ("regularizer", "constraint"):
                    own = describe(getattr(variable, key))
                    if own is not None or "/" not in name:
                        found.options[_option_for(found, name, key)] = own
        if self._version == 2:
            _check_penalties(layer, found)
        return found


def _option_for(layer: Described, weight_name: str, key: str) -> str:
    """The option that has a weight's regularizer or constraint."""
    stem = weight_name.rpartition("/")[2].removesuffix("_kernel")
    is_depthwise = stem == "kernel" and layer.kind.startswith("Depthwise")
    return f"{'depthwise' if is_depthwise else stem}_{key}"


def _check_penalties(layer: Any, found: Described) -> None:
    """Keras 2 applies the penalties that a layer got when it was built, and any from `add_loss`."""
    is_wrapper = found.kind in ("Bidirectional", "TimeDistributed")
    names = [] if is_wrapper else weight_names(found)
    if not is_wrapper and len(names) != len(layer.weights):
        # The translation says what is wrong with such a layer.
        return
    applied = sum(
        len(e._callable_losses) for e in ([layer] if is_wrapper else layer._flatten_layers())
    )
    stated = sum(found.options.get(_option_for(found, n, "regularizer")) is not None for n in names)
    if applied != stated:
        refuse(
            f"layer {layer.name!r} ({found.kind})",
            "got an add_loss or another regularizer after it was built, which is not supported; "
            "give the regularizer to its constructor",
        )
