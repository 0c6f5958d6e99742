"""The graph's ops on single elements, for tensors and numbers. A truth is 1 or 0."""

import math

from lockstep._torch.graph import nodes
from lockstep._torch.graph.alignment import Aligned
from lockstep._torch.graph.nodes import Value
from lockstep._torch.graph.tensors import Tensor, filled

Term = Tensor | float


def apply(op: str, *terms: Term, number: float = 0) -> Tensor:
    graph = next(term.graph for term in terms if isinstance(term, Tensor))
    tensors = [term if isinstance(term, Tensor) else filled(graph, term) for term in terms]
    values = [x.source for x in tensors if isinstance(x.source, Value)]
    shaped = [x for x in tensors if x.rank > 0]
    if len(values) == len(tensors) and len({x.dims for x in shaped}) <= 1:
        # The newest value keeps its shape, since a reshape would end a fused kernel.
        newest = max(values, key=lambda value: (value.count, value.order))
        inputs = [
            nodes.reshape(
                value, newest.shape if value.count == newest.count and value.shape else ()
            )
            for value in values
        ]
        value = graph.add(op, inputs, max((each.shape for each in inputs), key=len), number=number)
        return Tensor(value, shaped[0].dims if shaped else ())
    aligned = Aligned(tensors)
    inputs = [aligned.value(index) for index in range(len(tensors))]
    return aligned.tensor(graph.add(op, inputs, aligned.shape, number=number))


def _is(term: Term, number: float) -> bool:
    return not isinstance(term, Tensor) and term == number


def add(a: Term, b: Term) -> Tensor:
    return a if _is(b, 0) and isinstance(a, Tensor) else apply("add", a, b)


def sub(a: Term, b: Term) -> Tensor:
    return a if _is(b, 0) and isinstance(a, Tensor) else apply("sub", a, b)


def mul(a: Term, b: Term) -> Tensor:
    return a if _is(b, 1) and isinstance(a, Tensor) else apply("mul", a, b)


def div(a: Term, b: Term) -> Tensor:
    return a if _is(b, 1) and isinstance(a, Tensor) else apply("div", a, b)


def neg(x: Tensor) -> Tensor:
    return mul(x, -1)


def less(a: Term, b: Term) -> Tensor:
    return apply("less", a, b)


def equal(a: Term, b: Term) -> Tensor:
    return apply("equal", a, b)


def negated(truth: Tensor) -> Tensor:
    return equal(truth, 0)


def select(truth: Tensor, yes: Term, no: Term) -> Tensor:
    return apply("select", truth, yes, no)


def at_least(x: Term, least: Term) -> Tensor:
    """On a tie, the gradient goes to x."""
    return apply("max", x, least)


def at_most(x: Term, most: Term) -> Tensor:
    return apply("min", x, most)


def detached(x: Tensor) -> Tensor:
    return apply("stop_gradient", x)


def sign(x: Tensor) -> Tensor:
    return sub(less(0, x), less(x, 0))


def rounded(x: Tensor) -> Tensor:
    """To the nearest whole number, and to the even one on a tie."""
    # From this size on, floats have no fractions.
    large = float(nodes.EXACT // 2)
    size = apply("abs", detached(x))
    return mul(select(less(size, large), sub(add(size, large), large), size), sign(x))


def floor(x: Tensor) -> Tensor:
    near = rounded(x)
    return sub(near, less(x, near))


def truncated(x: Tensor) -> Tensor:
    if isinstance(x.source, Value) and x.source.limit is not None:
        return x
    result = mul(floor(apply("abs", x)), sign(x))
    if isinstance(x.source, Value) and isinstance(result.source, Value):
        result.source.truncates = x.source
    return result


def log1p(x: Tensor) -> Tensor:
    near = add(x, 1)
    # What the sum rounded away, which is NaN only where the logarithm is infinite.
    lost = div(sub(x, sub(near, 1)), near)
    return add(apply("log", near), detached(select(less(apply("abs", lost), math.inf), lost, 0)))


def expm1(x: Tensor) -> Tensor:
    power = apply("exp", x)
    rough = sub(power, 1)
    # Kahan's form, in which the errors of the power cancel.
    exact = select(equal(power, 1), x, div(mul(rough, x), apply("log", power)))
    return add(rough, detached(select(less(apply("abs", x), 1), sub(exact, rough), 0)))
