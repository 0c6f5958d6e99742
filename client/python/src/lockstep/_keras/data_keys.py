"""Makes the keys of a job that tie a Keras model's inputs and outputs to the data."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from lockstep._data.labels import by_output, has_fractions
from lockstep._data.tables import for_each, is_array_list
from lockstep._data.training import DataSet
from lockstep._errors import BadInputError
from lockstep._job import CLASS_LOSSES, ONE_CLASS_LOSSES
from lockstep._keras.described import DescribedModel, Input, refuse
from lockstep._keras.translate.network import Network, job_name
from lockstep._keras.translate.outputs import Output
from lockstep._ports import ONLY_INPUT

_SOURCES = ("features", "categorical", "numeric", "text", "ids")
# The keys of `data` that a job with `outputs` has for each output.
_OF_AN_OUTPUT = (
    "label",
    "label_separator",
    "classes",
    "positive_class",
    "standardize_label",
    "class_weight",
    "weight",
)


def input_names(model: DescribedModel, given: Mapping[str, Any]) -> list[str] | None:
    """None if the job needs no `inputs`."""
    is_named = len(model.inputs) > 1 or "inputs" in given
    return [job_name(each.name) for each in model.inputs] if is_named else None


def check_input_order(model: DescribedModel, sets: Sequence[DataSet]) -> None:
    """A list could be in either of two orders. Keras 3 takes none for a dict of inputs."""
    keys = model.written_input_keys
    if keys in ([], [each.name for each in model.inputs]):
        return
    for data in sets:
        if is_array_list(data.x):
            raise BadInputError(f"{data.place}: is a list, but the model takes a dict of {keys}")


def check_integers(network: Network, inputs: Sequence[str] | None, sets: Sequence[DataSet]) -> None:
    """Keras would cut off the fractions of these arrays, and a job would keep them."""
    for data in sets:
        parts = _by_input(data.x, inputs)
        for name, is_whole in zip(inputs or [ONLY_INPUT], network.takes_integers, strict=True):
            values = parts.get(name)
            if is_whole and isinstance(values, np.ndarray) and has_fractions(values):
                raise BadInputError(
                    f"{data.place}: has fractions for the input {name!r}, which the model takes "
                    "as integers; convert the array with astype(int), or make the input float32"
                )


def _by_input(x: Any, inputs: Sequence[str] | None) -> dict[str, Any]:
    """What `x` gives each input, as far as that can be told without reading a table."""
    known = inputs or [ONLY_INPUT]
    parts = {known[0]: x} if len(known) == 1 else {}
    if isinstance(x, Mapping) and inputs:
        return parts | {job_name(str(name)): each for name, each in x.items()}
    if is_array_list(x) and len(x) == len(known):
        return dict(zip(known, x, strict=True))
    return parts


def check_class_weight(outputs: Sequence[Output], given: Mapping[str, Any]) -> None:
    """The job would refuse these too, but in terms of keys that Keras lacks."""
    if "class_weight" not in given:
        return
    weights = _split("class_weight", given["class_weight"], outputs)
    for output, weight in zip(outputs, weights, strict=True):
        objective = output.objective
        labels = objective.outputs // (objective.width if objective.kind in ONE_CLASS_LOSSES else 1)
        is_given = isinstance(weight, Mapping | str) and len(weight) > 0
        if is_given and (objective.kind not in CLASS_LOSSES or labels > 1):
            has = f"{labels} labels" if objective.kind in CLASS_LOSSES else "no class"
            refuse(
                "class_weight",
                f"needs one class for each row, and a row of the output {output.name!r} has {has}; "
                "give sample_weight= a weight for each row",
            )


def reconstructed(
    sets: Sequence[DataSet], inputs: Sequence[str] | None, outputs: Sequence[str]
) -> list[str | None]:
    """For each output, the input that is the very same object as its labels in all the data."""
    found: list[set[str | None]] = [set() for _ in outputs]
    known = inputs or [ONLY_INPUT]
    for data in sets:
        parts = _by_input(data.x, inputs)
        is_whole = data.y is data.x and len(outputs) == 1 and not is_array_list(data.x)
        labels = [data.y] if is_whole else by_output(data.y, outputs, "y")
        for names, y in zip(found, labels, strict=True):
            if y is not None:
                same = (name for name in known if parts.get(name) is y)
                names.add(next(same, None))
    return [names.pop() if len(names) == 1 else None for names in found]


def _shape_keys(each: Input, keys: Mapping[str, Any]) -> dict[str, Any]:
    """Ids and words have a shape of their own."""
    text = keys.get("text")
    has_words = text and not (isinstance(text, Mapping) and text.get("encoder"))
    is_open = None in each.shape or keys.get("ids") or has_words
    return {} if is_open else {"shape": list(each.shape) or [1]}


def input_keys(
    model: DescribedModel, network: Network, names: Sequence[str] | None, given: dict[str, Any]
) -> dict[str, Any]:
    """Takes from `given` the keys that it replaces. Nothing is scaled, unless the user asks."""
    if names is None:
        keys = {"standardize": False} | _shape_keys(model.inputs[0], given)
        if network.divisor is not None:
            keys["divide_by"] = network.divisor
            for key in ("divide_by", "standardize", "categorical", "text"):
                if given.get(key):
                    refuse(key, "does not go with the model's Rescaling layer; keep one")
        return keys
    for_all = {key: given.pop(key) for key in ("standardize", "divide_by") if key in given}
    specs = for_each(given.pop("inputs", {}), names, "inputs", "model's inputs")
    inputs = {}
    for name, each, spec in zip(names, model.inputs, specs, strict=True):
        own = (
            dict(spec) if isinstance(spec, Mapping) else {} if spec is None else {"features": spec}
        )
        if not any(own.get(key) for key in _SOURCES):
            own["features"] = [name]
        scaling = {} if own.get("ids") else {"standardize": False} | for_all
        inputs[name] = scaling | _shape_keys(each, own) | own
    return {"inputs": inputs}


def output_keys(
    outputs: Sequence[Output],
    inputs: Sequence[str | None],
    has_y: bool,
    several_inputs: bool,
    given: dict[str, Any],
) -> dict[str, Any]:
    """Takes from `given` the keys that it replaces. `inputs` are those that are reconstructed."""
    names, first = [output.name for output in outputs], outputs[0]
    is_plain = len(outputs) == 1 and first.loss_weight == 1 and not inputs[0]
    if is_plain and "outputs" not in given:
        for key in _OF_AN_OUTPUT:
            if isinstance(given.get(key), Mapping) and list(given[key]) == names:
                given[key] = given[key][first.name]
        loss = {first.objective.kind: first.objective.keys}
        label = {"label": first.name} if several_inputs and not has_y else {}
        return {"loss": loss, "metrics": first.metrics, "standardize_label": False} | label

    specs = [
        dict(each or {}) for each in for_each(given.pop("outputs", {}), names, "outputs", "outputs")
    ]
    for key in [key for key in _OF_AN_OUTPUT if key in given]:
        for spec, value in zip(specs, _split(key, given.pop(key), outputs), strict=True):
            if value is not None:
                spec.setdefault(key, value)
    for spec, output, source in zip(specs, outputs, inputs, strict=True):
        if clash := [
            key for key in ("input", "name", "loss", "loss_weight", "metrics") if key in spec
        ]:
            raise BadInputError(f"outputs: {clash[0]} comes from the Keras model, so give none")
        soft = {"soft_labels": True} if spec.pop("soft_labels", False) else {}
        spec |= {
            "loss": {output.objective.kind: output.objective.keys | soft},
            "loss_weight": output.loss_weight,
            "metrics": output.metrics,
        }
        if source:
            spec["reconstructs"] = source
        if "reconstructs" not in spec:
            spec.setdefault("standardize_label", False)
            if not has_y:
                spec.setdefault("label", output.name)
        # Keras names the metrics by their output only if there are several.
        if len(outputs) > 1:
            spec |= {"input": output.layer, "name": output.name}
    return {"outputs": specs}


def _split(key: str, value: Any, outputs: Sequence[Output]) -> list[Any]:
    """What one of `fit`'s arguments says of each output."""
    names = [output.name for output in outputs]
    is_by_name = isinstance(value, Mapping) and set(map(job_name, map(str, value))) <= set(names)
    if len(outputs) == 1 and not is_by_name:
        return [value]
    if key == "weight" and isinstance(value, str | int):
        return [value] * len(outputs)
    if key == "standardize_label" and isinstance(value, bool):
        return [value and output.objective.kind in ("mse", "mae", "huber") for output in outputs]
    return for_each(value, names, key, "outputs")
