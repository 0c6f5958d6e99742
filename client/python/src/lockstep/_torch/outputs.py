"""Pairs what a module returns with the labels, and writes the job's keys for those outputs."""

import itertools
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

from lockstep._data.tables import as_list, for_each
from lockstep._errors import BadInputError
from lockstep._torch.network import Output
from lockstep._torch.ports import Port

# The name of the `graph` layer.
LAYER = "module"
_OF_AN_OUTPUT = ("metrics", "classes", "positive_class", "standardize_label", "class_weight")
_FOR_NUMBERS = ("mae", "mse", "rmse", "r2", "mean", "root")
# Listing more would make the job large.
_MOST_LISTED = 10_000


def pair_outputs(paths: Sequence[str], labels: Sequence[Port], by_name: bool) -> list[Output]:
    """By name if all labels have one of an output, and else in order. The last takes any more."""
    if by_name and {port.name for port in labels} <= set(paths):
        owned = [[port for port in labels if port.name == path] for path in paths]
    else:
        owned = [list(labels[index : index + 1]) for index in range(len(paths))]
        owned[-1] += labels[len(paths) :]
    outputs = []
    for path, own in zip(paths, owned, strict=True):
        is_named = not re.fullmatch(r"[\d_]*", path)
        has_name = own and not re.fullmatch(r"y(_\d+)?", own[0].name)
        name = path if is_named else own[0].name if has_name else f"output_{path}"
        outputs.append(Output(path, name.replace("/", "_"), own))
    return outputs


class OutputKeys:
    def __init__(self, outputs: Sequence[Output], given: Mapping[str, Any]) -> None:
        """With several outputs, each of those keys in `given` is a dict by name, or a list."""
        self._outputs = outputs
        self._specs: list[dict[str, Any]] = [{} for _ in outputs]
        names = [each.name for each in outputs]
        for key in _OF_AN_OUTPUT:
            if key not in given:
                continue
            parts = [given[key]] if len(names) == 1 else for_each(given[key], names, key, "outputs")
            for spec, value in zip(self._specs, parts, strict=True):
                spec |= {} if value is None else {key: value}
        for output, spec in zip(outputs, self._specs, strict=True):
            output.wants_classes = "classes" in spec or any(
                not str(each).lower().startswith(_FOR_NUMBERS)
                for each in as_list(spec.get("metrics"))
            )

    def layers(self) -> list[dict[str, Any]]:
        """Those that cut the module's values into its outputs."""
        shapes = [output.reading.shape for output in self._outputs if output.reading]
        ends = itertools.accumulate(map(math.prod, shapes))
        return [
            layer
            for output, shape, end in zip(self._outputs, shapes, ends, strict=True)
            for layer in (
                {"input": LAYER, "slice": {"start": end - math.prod(shape), "stop": end}},
                {"name": f"{LAYER}.{output.name}", "reshape": list(shape)},
            )
            if len(shapes) > 1
        ]

    def keys(self) -> dict[str, Any]:
        """None unsets a key."""
        specs = [self._spec(*each) for each in zip(self._outputs, self._specs, strict=True)]
        if len(specs) == 1:
            return {"outputs": None} | specs[0]
        named = [{"input": f"{LAYER}.{each.name}", "name": each.name} for each in self._outputs]
        unset = dict.fromkeys((*_OF_AN_OUTPUT, "label"))
        return unset | {"outputs": [a | b for a, b in zip(named, specs, strict=True)]}

    @staticmethod
    def _spec(output: Output, own: Mapping[str, Any]) -> dict[str, Any]:
        reading = output.reading
        assert reading is not None
        spec: dict[str, Any] = {"loss": {"graph": reading.keys()}}
        if output.labels:
            spec["label"] = [name for port in output.labels for name in port.columns]
        if reading.predicts == "values" and "metrics" in own:
            raise BadInputError(
                f"metrics: need an output with a value or a class for each label, but the module's "
                f"has the shape {list(reading.shape)}, and its labels "
                f"{[list(port.shape or ()) for port in output.labels]}"
            )
        # A job would number classes such as 1, 2 and 3 from 0, but PyTorch takes them as they are.
        is_numbered = len(output.labels) == 1 and output.labels[0].is_number
        if is_numbered and not reading.class_indices and (count := reading.classes):
            given = [str(each).removesuffix(".0") for each in own.get("classes", range(count))]
            least, most = output.labels[0].bounds or (0, 0)
            if least < 0 or most >= count or given != list(map(str, range(count))):
                raise BadInputError(
                    f"{output.labels[0].name}: as classes, the labels must be the numbers from 0 "
                    f"to {count - 1}, and any `classes` must list those in order; number them so, "
                    "or for a loss that takes other labels ask for no metric of classes"
                )
            if count <= _MOST_LISTED:
                spec["classes"] = list(range(count))
        return spec | dict(own)
