"""Arithmetic, comparisons and logic. Integers and truths are floats in the graph."""

import functools
import math
from collections.abc import Callable
from typing import Any

import torch

from lockstep._torch.graph import totals
from lockstep._torch.graph.arithmetic import (
    Term,
    add,
    apply,
    at_least,
    at_most,
    detached,
    div,
    equal,
    expm1,
    floor,
    less,
    log1p,
    mul,
    neg,
    negated,
    rounded,
    select,
    sign,
    sub,
    truncated,
)
from lockstep._torch.graph.nodes import EXACT
from lockstep._torch.graph.tensors import Tensor
from lockstep._torch.graph.totals import Operand, Total
from lockstep._torch.refusals import Refused
from lockstep._torch.rules.table import Call, rule, rule_for_totals


def truth(x: Term) -> Term:
    return negated(equal(x, 0)) if isinstance(x, Tensor) else float(bool(x))


def at_most_equal(a: Term, b: Term) -> Tensor:
    return add(less(a, b), equal(a, b))


def is_nan(x: Tensor) -> Tensor:
    return negated(equal(x, x))


_FORMULAS: dict[str, Callable[..., Tensor]] = {
    **{
        name: lambda x, name=name: apply(name, x)
        for name in ("abs", "sqrt", "exp", "log", "erf", "sin", "cos", "tanh", "sigmoid")
    },
    "lockstep::stop_gradient": detached,
    "neg": neg,
    "reciprocal": lambda x: div(1, x),
    "rsqrt": lambda x: div(1, apply("sqrt", x)),
    "exp2": lambda x: apply("pow", 2, x),
    "expm1": expm1,
    "log1p": log1p,
    "log2": lambda x: div(apply("log", x), math.log(2)),
    "log10": lambda x: div(apply("log", x), math.log(10)),
    "tan": lambda x: div(apply("sin", x), apply("cos", x)),
    "sinh": lambda x: mul(sub(expm1(x), expm1(neg(x))), 0.5),
    "cosh": lambda x: mul(add(apply("exp", x), apply("exp", neg(x))), 0.5),
    "sign": sign,
    "floor": floor,
    "ceil": lambda x: neg(floor(neg(x))),
    "trunc": truncated,
    "round.default": rounded,
    "eq": equal,
    "ne": lambda a, b: negated(equal(a, b)),
    "lt": less,
    "gt": lambda a, b: less(b, a),
    "le": at_most_equal,
    "ge": lambda a, b: at_most_equal(b, a),
    "isnan": is_nan,
    "isinf": lambda x: equal(apply("abs", x), math.inf),
    "logical_not": negated,
    "logical_and": lambda a, b: mul(truth(a), truth(b)),
    "logical_or": lambda a, b: at_least(truth(a), truth(b)),
    "logical_xor": lambda a, b: negated(equal(truth(a), truth(b))),
    "where.self": select,
}
for _name, _formula in _FORMULAS.items():
    rule(_name)(lambda _, *arguments, formula=_formula: formula(*arguments))


@rule("masked_fill")
def _masked_fill(call: Call, x: Tensor, mask: Tensor, value: Term) -> Tensor:
    if not isinstance(value, Tensor):
        value = call.cast(value)
    elif call.input_dtypes[2] != call.dtype and not call.dtype.is_floating_point:
        value = truth(value) if call.dtype == torch.bool else truncated(value)
    return select(mask, value, x)


@rule("bitwise_not", "bitwise_and", "bitwise_or", "bitwise_xor")
def _bitwise(call: Call, a: Tensor, b: Term = 0) -> Tensor:
    if call.dtype != torch.bool:
        raise Refused("works on the bits of integers, and lockstep computes in float32")
    kind = call.op.__name__.partition(".")[0].removeprefix("bitwise_")
    if kind in ("and", "or"):
        return mul(a, b) if kind == "and" else at_least(a, b)
    return negated(a if kind == "not" else equal(a, b))


def exactly(call: Call, x: Tensor) -> Tensor:
    """Notes a fault where an integer is too large for a float, or for its own type."""
    if not call.dtype.is_floating_point and call.dtype != torch.bool:
        known = torch.iinfo(call.dtype)
        call.check_range(x, max(known.min, 1 - EXACT), min(known.max + 1, EXACT))
    return x


def _scaled(x: Term, alpha: float) -> Term:
    return mul(x, alpha) if isinstance(x, Tensor) else x * alpha


@rule("add")
def _add(call: Call, a: Tensor, b: Term, alpha: float = 1) -> Tensor:
    if call.dtype == torch.bool:
        return at_least(a, b)
    return exactly(call, add(a, _scaled(b, alpha)))


@rule("sub")
def _sub(call: Call, a: Term, b: Term, alpha: float = 1) -> Tensor:
    return exactly(call, sub(a, _scaled(b, alpha)))


@rule("mul")
def _mul(call: Call, a: Term, b: Term) -> Tensor:
    return exactly(call, mul(a, b))


@rule("div")
def _div(call: Call, a: Term, b: Term, rounding_mode: str | None = None) -> Tensor:
    if rounding_mode is None:
        return div(a, b)
    if rounding_mode == "trunc":
        return truncated(div(a, b))
    return rounded(div(sub(a, _remainder(call, a, b)), b))


@rule("floor_divide")
def _floor_divide(call: Call, a: Term, b: Term) -> Tensor:
    return _div(call, a, b, "floor")


@rule("remainder")
def _remainder(_: Call, a: Term, b: Term) -> Tensor:
    # A quotient can be rounded up to a whole number, and the rest then has the wrong sign.
    rest = apply("fma", neg(floor(div(a, b))), b, a)
    return select(less(mul(rest, b), 0), add(rest, b), rest)


@rule("pow")
def _pow(call: Call, base: Term, exponent: Term) -> Tensor:
    if isinstance(base, Tensor) and not isinstance(exponent, Tensor):
        if exponent in (1, 2, 3):
            square = base if exponent == 1 else mul(base, base)
            return exactly(call, mul(square, base) if exponent == 3 else square)
        if exponent in (0.5, -0.5, -1):
            root = base if exponent == -1 else apply("sqrt", base)
            return root if exponent > 0 else div(1, root)
    return exactly(call, apply("pow", base, exponent))


def _either(
    call: Call, choose: Callable[[Term, Term], Tensor], a: Tensor, b: Term, share: float
) -> Tensor:
    """Where both are equal, `a` gets that share of the gradient."""
    if share == 1 or not call.dtype.is_floating_point:
        return choose(a, b)
    if share == 0:
        return choose(b, a)
    return select(equal(a, b), add(mul(a, share), _scaled(b, 1 - share)), choose(a, b))


@functools.cache
def _share_at_bound(is_tensor: bool) -> float:
    """The slope of `clamp` there, which differs between PyTorch's releases."""
    with torch.enable_grad():
        x = torch.zeros((), requires_grad=True)
        return float(torch.autograd.grad(x.clamp(min=torch.zeros(()) if is_tensor else 0), x)[0])


@rule("clamp")
def _clamp(call: Call, x: Tensor, min: Term | None = None, max: Term | None = None) -> Tensor:
    for choose, bound in ((at_least, min), (at_most, max)):
        if bound is not None:
            x = _either(call, choose, x, bound, _share_at_bound(isinstance(bound, Tensor)))
    return x


@rule("maximum", "minimum")
def _extreme(call: Call, a: Tensor, b: Tensor) -> Tensor:
    return _either(call, at_least if call.op.__name__.startswith("max") else at_most, a, b, 0.5)


@rule_for_totals("add")
def _add_totals(call: Call, a: Operand, b: Any, alpha: float = 1) -> Total:
    total = totals.add(a, totals.mul(b, alpha) if isinstance(b, Total) else _factor(b, alpha))
    if total.width != math.prod(call.shape):
        raise total.refusal()
    return total


def _factor(x: Any, alpha: float) -> Any:
    return x if isinstance(x, totals.Rows) else _scaled(x, alpha)


@rule_for_totals("sub")
def _sub_totals(call: Call, a: Operand, b: Operand, alpha: float = 1) -> Total:
    return _add_totals(call, a, b, -alpha)


rule_for_totals("neg")(lambda _, x: totals.mul(x, -1))
rule_for_totals("mul")(lambda _, a, b: totals.mul(a, b))
rule_for_totals("div.Tensor", "div.Scalar")(lambda _, a, b: totals.div(a, b))


@rule_for_totals("clamp", "maximum")
def _clamp_total(_: Call, x: Any, min: Any = None, max: Any = None) -> Total:
    total = next(each for each in (x, min, max) if isinstance(each, Total))
    if max is not None or min is None:
        raise total.refusal()
    return totals.at_least(total, min if total is x else x)
