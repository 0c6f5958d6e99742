"""Makes the layers that scale a model's raw inputs, and give its outputs the labels' units."""

import math
from collections.abc import Callable, Sequence
from itertools import repeat
from typing import Any

import numpy as np

from lockstep._data.tables import Array
from lockstep._errors import BadInputError
from lockstep._keras.rebuilding.layers import new_layer
from lockstep._proto import plan_pb2

# Makes a name that no other layer has.
Namer = Callable[[str], str]
# The most that float32 may round a raw feature by, as a share of its scale.
_COARSEST_INPUT = 0.01


def _rescaling(names: Namer, name: str, scale: Any = 1.0, offset: Any = 0.0) -> list[Any]:
    """No layer if it would change nothing, and one number where that serves for all."""
    scale, offset = (
        float(np.ravel(each)[0]) if np.ptp(each) == 0 else each.tolist() for each in (scale, offset)
    )
    return (
        []
        if (scale, offset) == (1, 0)
        else [new_layer("Rescaling", scale=scale, offset=offset, name=names(name))]
    )


def takes_raw_rows(encoding: plan_pb2.Encoding) -> bool:
    kinds = {feature.WhichOneof("kind") for feature in encoding.features}
    return not encoding.HasField("text") and kinds <= {"number", "vector"}


def input_scaling(
    features: Sequence[plan_pb2.Feature], shape: tuple[int, ...], names: Namer
) -> list[Any]:
    """The layers that scale one input's raw rows."""
    # Each value's column, origin, offset and scale, and what is added after those.
    scalings: list[tuple[str, float, float, float, float]] = []
    for feature in features:
        number = feature.number
        if feature.HasField("number") and feature.constant:
            constant = (number.mean - number.offset) / number.scale
            scalings.append((feature.column, 0, 0, math.inf, constant))
        elif feature.HasField("number"):
            scalings.append((feature.column, number.origin, number.offset, number.scale, 0))
        else:
            vector = feature.vector
            own = zip(vector.origin or repeat(0.0), vector.offset, vector.scale, strict=False)
            scalings += [(feature.column, *each, 0.0) for each in own] * math.prod(
                vector.shape[:-1]
            )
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
        *_rescaling(names, "origin", offset=-rounded),
        *_rescaling(names, "center", offset=rounded - origins - offsets),
        *_rescaling(names, "scale", scale=1 / scales, offset=constants),
    ]


def _spread(values: list[float], shape: tuple[int, ...]) -> Array:
    """Repeats values to fill `shape`, as a window does, and leaves out what broadcasting adds."""
    array = np.resize(np.array(values), shape)
    while array.ndim > 1 and (array == array[0]).all():
        array = array[0]
    return array


def label_scaling(
    labels: Sequence[plan_pb2.Label], shape: tuple[int, ...], names: Namer
) -> list[Any]:
    numbers = [label.number for label in labels for _ in range(math.prod(label.shape))]
    scale = _spread([number.scale for number in numbers], shape)
    offset = _spread([number.origin + number.offset for number in numbers], shape)
    return _rescaling(names, "label_units", scale, offset)
