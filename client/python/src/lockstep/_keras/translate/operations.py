"""Translates `keras.ops`, TensorFlow's functions and the operators between tensors.

Each function here has the parameters of the operation, after the `Nodes` to add to. No operation
may mix the rows of a batch, and none keeps a mask.
"""

import inspect
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from lockstep._keras.described import Layer, leaves
from lockstep._keras.translate.nodes import Node, Nodes, Untranslatable
from lockstep._keras.translate.shapes import broadcast, reshaped, with_unknown_sizes

_MIXES_ROWS = "would mix the rows of a batch, which lockstep computes apart"


def translate_operation(
    nodes: Nodes, layer: Layer, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> list[Node]:
    if (function := _OPERATIONS.get(layer.kind)) is None:
        raise Untranslatable(f"is not supported; the operations are {', '.join(_OPERATIONS)}")
    for each in leaves([args, kwargs]):
        if hasattr(each, "assign"):
            raise Untranslatable("uses a variable; put the variable in a layer such as Dense")
    keys = {key: each for key, each in {**layer.options, **kwargs}.items() if each is not None}
    try:
        inspect.signature(function).bind(nodes, *args, **keys)
    except TypeError as error:
        raise Untranslatable(f"is not supported with these arguments ({error})") from None
    return list(leaves(function(nodes, *args, **keys)))


def _place(x: Node, axis: Any, more: int = 0) -> int:
    """Turns Keras's axis into a place after the batch's. `more` counts axes that are to come."""
    if (place := int(axis) % (len(x.shape) + 1 + more) - 1) < 0:
        raise Untranslatable(f"works on the axis {axis}, and so {_MIXES_ROWS}")
    return place


def _places(x: Node, axis: Any) -> list[int]:
    if axis is None:
        raise Untranslatable(f"has no axis, and so {_MIXES_ROWS}")
    return [_place(x, each) for each in np.ravel(axis)]


def _aligned(*operands: Any) -> list[Any]:
    """Checks that broadcasting pairs row with row, and takes the batch's axis off constants."""
    ranks = {len(each.shape) for each in operands if isinstance(each, Node)}
    if len(ranks) > 1:
        raise Untranslatable(f"has tensors of different ranks, and so {_MIXES_ROWS}")
    (rank,) = ranks
    result = []
    for each in operands:
        if not isinstance(each, Node):
            if any(isinstance(leaf, Node) for leaf in leaves(each)):
                raise Untranslatable("has a list of tensors for an operand; stack them first")
            each = np.asarray(each, np.float32)
            if each.ndim > rank + 1 or (each.ndim > rank and len(each) > 1):
                raise Untranslatable(
                    f"has a constant of the shape {each.shape}, which {_MIXES_ROWS}"
                )
            each = each[0] if each.ndim > rank else each
        result.append(each)
    return result


def _binary(rule: Callable[[Nodes, Any, Any], Node]) -> Callable[..., Node]:
    return lambda nodes, x, y: rule(nodes, *_aligned(x, y))


def _math(kind: str) -> Callable[..., Node]:
    return _binary(lambda nodes, x, y: nodes.math(kind, x, y))


def _unary(kind: str) -> Callable[..., Node]:
    return lambda nodes, x: nodes.math(kind, x)


def _activation(kind: str) -> Callable[..., Node]:
    return lambda nodes, x: nodes.activation(x, {kind: {}})


def _reduction(kind: str) -> Callable[..., Node]:
    return lambda nodes, x, axis=None, keepdims=False: nodes.reduce(
        kind, x, _places(x, axis), bool(keepdims)
    )


def truth(nodes: Nodes, x: Any) -> Any:
    """1 where `x` is not 0. What is known to be 0 or 1 stays as it is."""
    if not isinstance(x, Node):
        return np.not_equal(x, 0)
    return x if _is_boolean(x) else nodes.not_equal(x, 0)


def _is_boolean(x: Node) -> bool:
    kind = next(iter(x.keys)) if x.kind in ("math", "reduce") else x.kind
    if kind == "constant":
        return set(x.keys["value"]) <= {0, 1}
    keeps = ("max", "min", "maximum", "minimum", "reshape", "permute", "slice", "concatenate")
    inputs = x.inputs[1:] if kind == "where" else x.inputs
    is_kept = kind in (*keeps, "where") and all(map(_is_boolean, inputs))
    return kind in ("less", "equal") or is_kept


def _logical(kind: str) -> Callable[..., Node]:
    return _binary(lambda nodes, x, y: nodes.math(kind, truth(nodes, x), truth(nodes, y)))


def _logical_reduction(kind: str) -> Callable[..., Node]:
    return lambda nodes, x, axis=None, keepdims=False: _reduction(kind)(
        nodes, truth(nodes, x), axis, keepdims
    )


def _variance(nodes: Nodes, x: Node, axis: Any = None, keepdims: bool = False) -> Node:
    centered = nodes.math("subtract", x, nodes.reduce("mean", x, _places(x, axis), True))
    return nodes.reduce("mean", nodes.math("square", centered), _places(x, axis), keepdims)


def _l2_normalize(nodes: Nodes, x: Node, axis: Any = None, epsilon: float = 1e-12) -> Node:
    squares = nodes.reduce("sum", nodes.math("square", x), _places(x, axis), True)
    return nodes.math("divide", x, nodes.math("sqrt", nodes.math("maximum", squares, epsilon)))


def _normalize(
    nodes: Nodes, x: Node, axis: Any = -1, order: int = 2, epsilon: float = 1e-7
) -> Node:
    if order != 2:
        raise Untranslatable(f"order={order} is not supported; lockstep has only order=2")
    return _l2_normalize(nodes, x, axis, epsilon**2)


def _cast(nodes: Nodes, x: Node, dtype: Any) -> Node:
    """Lockstep holds every value in float32."""
    name = getattr(dtype, "name", str(dtype))
    if name == "bool":
        return truth(nodes, x)  # type: ignore[no-any-return]
    source, is_part = x, False
    while source.kind in ("reshape", "flatten", "slice"):
        source, is_part = source.inputs[0], is_part or source.kind == "slice"
    # An input that is cast to integers holds ids or counts.
    is_whole = _is_boolean(x) or source.kind == "input"
    if name not in ("float32", "float64") and not ("int" in name and is_whole):
        raise Untranslatable(f"dtype={name!r} is not supported here; lockstep has only float32")
    if "int" in name and source.kind == "input" and not is_part:
        nodes.cast_to_integers.add(source)
    return x


def _clip(nodes: Nodes, x: Node, x_min: Any = None, x_max: Any = None) -> Node:
    for kind, limit in (("maximum", x_min), ("minimum", x_max)):
        if limit is not None and (isinstance(limit, Node) or np.isfinite(limit).any()):
            x = nodes.math(kind, *_aligned(x, limit))
    return x


def _reshape(nodes: Nodes, x: Node, newshape: Sequence[Any]) -> Node:
    sizes = list(newshape)
    if any(isinstance(each, Node) for each in sizes) or sizes[0] not in (-1, None):
        raise Untranslatable("must leave the batch's size open; start the shape with -1")
    target = [int(each) for each in sizes[1:]]
    shape = with_unknown_sizes(lambda old: reshaped(old, target), x.shape)
    if None not in x.shape and np.prod(np.array(shape)) != np.prod(np.array(x.shape)):
        raise Untranslatable(f"changes the batch's size, and so {_MIXES_ROWS}")
    return nodes.reshape(x, shape)


def _expand_dims(nodes: Nodes, x: Node, axis: Any) -> Node:
    axes = np.ravel(axis)
    for place in sorted(_place(x, each, len(axes)) for each in axes):
        x = nodes.expand(x, place)
    return x


def _squeeze(nodes: Nodes, x: Node, axis: Any = None) -> Node:
    ones = [i for i, size in enumerate(x.shape) if size == 1]
    places = ones if axis is None else _places(x, axis)
    return nodes.reshape(x, tuple(size for i, size in enumerate(x.shape) if i not in places))


def _transpose(nodes: Nodes, x: Node, axes: Any = None) -> Node:
    if axes is None or int(axes[0]) % (len(x.shape) + 1) != 0:
        raise Untranslatable(f"moves the batch's axis, and so {_MIXES_ROWS}")
    return nodes.permute(x, _places(x, list(axes)[1:]))


def _swapaxes(nodes: Nodes, x: Node, axis1: int = -1, axis2: int = -2) -> Node:
    order, (one, other) = list(range(len(x.shape))), _places(x, [axis1, axis2])
    order[one], order[other] = other, one
    return nodes.permute(x, order)


def _tensors(parts: Sequence[Any]) -> Sequence[Node]:
    if not all(isinstance(each, Node) for each in parts):
        raise Untranslatable(f"joins a constant to a tensor, which {_MIXES_ROWS}")
    return parts


def _concatenate(nodes: Nodes, parts: Sequence[Node], axis: int = 0) -> Node:
    return nodes.concatenate(_tensors(parts), _place(parts[0], axis))


def _stack(nodes: Nodes, parts: Sequence[Node], axis: int = 0) -> Node:
    place = _place(_tensors(parts)[0], axis, 1)
    return nodes.concatenate([nodes.expand(each, place) for each in parts], place)


def _split(nodes: Nodes, x: Node, indices_or_sections: Any, axis: int = 0) -> list[Node]:
    place, cuts = _place(x, axis), indices_or_sections
    if np.ndim(cuts) == 0:
        if (size := x.shape[place]) is None:
            raise Untranslatable("needs its input's sizes; give them to keras.Input")
        cuts = range(size // cuts, size, size // cuts)
    return [nodes.slice(x, place, slice(*each)) for each in itertools.pairwise([0, *cuts, None])]


def _split_by_sizes(nodes: Nodes, x: Node, num_or_size_splits: Any, axis: int = 0) -> list[Node]:
    if np.ndim(cuts := num_or_size_splits) > 0:
        sizes = np.array(cuts)
        sizes[sizes < 0] = (x.shape[_place(x, axis)] or 0) - sizes[sizes >= 0].sum()
        cuts = np.cumsum(sizes)[:-1]
    return _split(nodes, x, cuts, axis)


def _get_item(nodes: Nodes, x: Node, key: Any) -> Node:
    parts = list(key) if isinstance(key, list | tuple) else [key]
    for part in parts:
        ends = [part.start, part.stop, part.step] if isinstance(part, slice) else [part]
        if not all(
            each is None or each is ... or isinstance(each, int | np.integer) for each in ends
        ):
            raise Untranslatable("is supported only with numbers and slices of numbers")
    if ... in parts:
        rest = len(x.shape) + 1 - sum(part is not None and part is not ... for part in parts)
        parts[parts.index(...) : parts.index(...) + 1] = [slice(None)] * rest
    if parts[0] != slice(None):
        raise Untranslatable(f"picks among the rows, and so {_MIXES_ROWS}")
    place = 0
    for part in parts[1:]:
        if part is None:
            x = nodes.expand(x, place)
        elif isinstance(part, slice):
            x = nodes.slice(x, place, part)
        else:
            x = _squeeze(nodes, nodes.slice(x, place, slice(part, part + 1 or None)), place + 1)
            continue
        place += 1
    return x


def matmul(
    nodes: Nodes, x: Any, y: Any, transpose_a: bool = False, transpose_b: bool = False
) -> Node:
    if not isinstance(x, Node) or not x.shape:
        raise Untranslatable("needs a tensor with rows on its left")
    x = _swapaxes(nodes, x) if transpose_a else x
    if not isinstance(y, Node):
        if (matrix := np.asarray(y, np.float32)).ndim != 2:
            raise Untranslatable("needs a constant on its right to be a matrix")
        y = nodes.constant(matrix.T if transpose_b else matrix)
        if len(x.shape) == 1:
            return _squeeze(nodes, _product(nodes, nodes.expand(x, 0), y), 1)
        return _product(nodes, x, y)
    if len(_aligned(x, y)[0].shape) < 2:
        raise Untranslatable(f"multiplies two matrices of rows, and so {_MIXES_ROWS}; use Dot")
    return _product(nodes, x, _swapaxes(nodes, y) if transpose_b else y)


def _product(nodes: Nodes, x: Node, y: Node) -> Node:
    shape = with_unknown_sizes(
        lambda a, b: (*broadcast(a[:-2], b[:-2]), a[-2], b[-1]), x.shape, y.shape
    )
    return nodes.pure("math", {"matmul": {}}, [x, y], shape)


def _at_most(nodes: Nodes, x: Any, y: Any) -> Node:
    return nodes.math("equal", nodes.math("less", y, x), 0)


_OPERATIONS: dict[str, Callable[..., Any]] = {
    **{name: _math(name.lower()) for name in ("Add", "Subtract", "Multiply", "Divide", "Power")},
    **{name: _math(name.lower()) for name in ("Maximum", "Minimum", "Less", "Equal")},
    "TrueDivide": _math("divide"),
    "SquaredDifference": _binary(lambda n, x, y: n.math("square", n.math("subtract", x, y))),
    "Greater": _binary(lambda nodes, x, y: nodes.math("less", y, x)),
    "LessEqual": _binary(_at_most),
    "GreaterEqual": _binary(lambda nodes, x, y: _at_most(nodes, y, x)),
    "NotEqual": _binary(Nodes.not_equal),
    "LogicalAnd": _logical("minimum"),
    "LogicalOr": _logical("maximum"),
    "LogicalNot": lambda nodes, x: nodes.math("equal", x, 0),
    "Where": lambda nodes, condition, x, y: nodes.math("where", *_aligned(condition, x, y)),
    "Clip": _clip,
    "Matmul": matmul,
    **{name: _unary(name.lower()) for name in ("Negative", "Abs", "Square", "Sqrt", "Exp")},
    **{name: _unary(name.lower()) for name in ("Log", "Sin", "Cos", "Erf")},
    "Absolute": _unary("abs"),
    "Log1p": lambda nodes, x: nodes.math("log", nodes.math("add", x, 1)),
    "Reciprocal": lambda nodes, x: nodes.math("divide", 1, x),
    "Rsqrt": lambda nodes, x: nodes.math("divide", 1, nodes.math("sqrt", x)),
    **{name: _activation(name.lower()) for name in ("Relu", "Relu6", "Sigmoid", "Tanh", "Silu")},
    **{name: _activation(name.lower()) for name in ("Selu", "Softplus", "Softsign")},
    "HardSigmoid": _activation("hard_sigmoid"),
    "HardSilu": _activation("hard_silu"),
    "LeakyRelu": lambda nodes, x, negative_slope=0.2: nodes.activation(
        x, {"leaky_relu": {"negative_slope": negative_slope}}
    ),
    "Elu": lambda nodes, x, alpha=1.0: nodes.activation(x, {"elu": {"alpha": alpha}}),
    "Gelu": lambda nodes, x, approximate=False: nodes.activation(
        x, {"gelu": {"approximate": approximate}}
    ),
    "Softmax": lambda nodes, x, axis=-1: nodes.activation(x, {"softmax": {}}, _place(x, axis)),
    **{name: _reduction(name.lower()) for name in ("Sum", "Mean", "Max", "Min")},
    "Amax": _reduction("max"),
    "Amin": _reduction("min"),
    "Any": _logical_reduction("max"),
    "All": _logical_reduction("min"),
    "Var": _variance,
    "Variance": _variance,
    "Std": lambda nodes, x, axis=None, keepdims=False: nodes.math(
        "sqrt", _variance(nodes, x, axis, keepdims)
    ),
    "Normalize": _normalize,
    "L2Normalize": _l2_normalize,
    "Cast": _cast,
    "Copy": lambda nodes, x: x,
    "ConvertToTensor": lambda nodes, x, dtype=None: x if dtype is None else _cast(nodes, x, dtype),
    "OnesLike": lambda nodes, x, dtype=None: nodes.filled(x, 1),
    "ZerosLike": lambda nodes, x, dtype=None: nodes.filled(x, 0),
    "Reshape": _reshape,
    "ExpandDims": _expand_dims,
    "Squeeze": _squeeze,
    "Transpose": _transpose,
    "Swapaxes": _swapaxes,
    "Concatenate": _concatenate,
    "Stack": _stack,
    "Split": _split,
    "SplitBySizes": _split_by_sizes,
    "GetItem": _get_item,
}
