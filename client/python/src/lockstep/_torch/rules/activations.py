"""The activations, with PyTorch's slopes at their corners, and without overflow in any branch."""

import math

from lockstep._torch.graph.arithmetic import (
    add,
    apply,
    at_least,
    at_most,
    detached,
    div,
    less,
    mul,
    neg,
    select,
    sub,
)
from lockstep._torch.graph.movement import reduced
from lockstep._torch.graph.nodes import Value
from lockstep._torch.graph.tensors import Arranged, Tensor
from lockstep._torch.rules.table import Call, rule


@rule("relu")
def _relu(_: Call, x: Tensor) -> Tensor:
    return apply("relu", x)


@rule("leaky_relu")
def _leaky_relu(_: Call, x: Tensor, negative_slope: float = 0.01) -> Tensor:
    if negative_slope >= 0:
        return apply("leaky_relu", x, number=negative_slope)
    return select(less(0, x), x, mul(x, negative_slope))


@rule("gelu")
def _gelu(_: Call, x: Tensor, approximate: str = "none") -> Tensor:
    if approximate == "none":
        bend = apply("erf", mul(x, math.sqrt(0.5)))
    else:
        inner = mul(x, apply("fma", mul(x, x), 0.044715, 1))
        bend = apply("tanh", mul(inner, math.sqrt(2 / math.pi)))
    return mul(x, apply("fma", bend, 0.5, 0.5))


@rule("silu")
def _silu(_: Call, x: Tensor) -> Tensor:
    return mul(x, apply("sigmoid", x))


@rule("elu")
def _elu(_: Call, x: Tensor, alpha: float = 1, scale: float = 1, input_scale: float = 1) -> Tensor:
    below = mul(sub(apply("exp", mul(at_most(x, 0), input_scale)), 1), alpha)
    return mul(select(less(0, x), x, below), scale)


@rule("celu")
def _celu(call: Call, x: Tensor, alpha: float = 1) -> Tensor:
    return _elu(call, x, alpha, 1, 1 / alpha)


@rule("softplus")
def _softplus(_: Call, x: Tensor, beta: float = 1, threshold: float = 20) -> Tensor:
    scaled = mul(x, beta)
    return select(less(threshold, scaled), x, div(apply("softplus", scaled), beta))


@rule("mish")
def _mish(_: Call, x: Tensor) -> Tensor:
    return mul(x, apply("tanh", apply("softplus", x)))


@rule("log_sigmoid")
def _log_sigmoid(_: Call, x: Tensor) -> Tensor:
    return neg(apply("softplus", neg(x)))


@rule("hardtanh")
def _hardtanh(_: Call, x: Tensor, min_val: float = -1, max_val: float = 1) -> Tensor:
    """At either bound, the gradient goes to the number."""
    return at_most(max_val, at_least(min_val, x))


@rule("hardsigmoid")
def _hardsigmoid(call: Call, x: Tensor) -> Tensor:
    return div(_hardtanh(call, add(x, 3), 0, 6), 6)


@rule("hardswish")
def _hardswish(call: Call, x: Tensor) -> Tensor:
    return mul(x, _hardsigmoid(call, x))


def softmax(x: Tensor, dim: int) -> Tensor:
    own = Arranged(x, [dim], last=True)
    return own.tensor(x.graph.add("softmax", [own.value], own.value.shape))


def log_softmax(x: Tensor, dim: int) -> Tensor:
    own = Arranged(x, [dim], last=True)
    logits = own.tensor(own.value)
    shifted = sub(logits, detached(reduced("reduce_max", logits, [dim])))
    total = reduced("reduce_sum", apply("flush_tiny", apply("exp", shifted)), [dim])
    result = sub(shifted, apply("log", total))
    if isinstance(result.source, Value) and result.dims == logits.dims:
        result.source.logits = own.value
    return result


rule("_softmax")(lambda _, x, dim, half_to_float: softmax(x, dim))
rule("_log_softmax")(lambda _, x, dim, half_to_float: log_softmax(x, dim))
