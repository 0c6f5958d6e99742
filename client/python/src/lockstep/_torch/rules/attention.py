"""Linear layers, matrix products and attention, as the nodes that a job's layers have."""

import math

import torch

from lockstep._torch.graph import nodes
from lockstep._torch.graph.arithmetic import add, equal, less, mul, negated, select
from lockstep._torch.graph.movement import flattened, reduced
from lockstep._torch.graph.nodes import LARGEST, Value
from lockstep._torch.graph.products import matmul, transposed
from lockstep._torch.graph.tensors import Tensor, expanded, unsqueezed
from lockstep._torch.rules.activations import softmax
from lockstep._torch.rules.indexing import positions
from lockstep._torch.rules.random import dropped
from lockstep._torch.rules.table import Call, rule


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    product = matmul(x, transposed(weight) if weight.rank > 1 else weight)
    return product if bias is None else add(product, bias)


rule("linear")(lambda _, *arguments: linear(*arguments))
rule("matmul", "mm.default", "bmm.default", "mv", "dot")(lambda _, a, b: matmul(a, b))


@rule("addmm.default", "baddbmm.default")
def _addmm(
    _: Call, bias: Tensor, a: Tensor, b: Tensor, beta: float = 1, alpha: float = 1
) -> Tensor:
    product = mul(matmul(a, b), alpha)
    return add(product, mul(bias, beta)) if beta else product


def _as_truth(mask: Tensor) -> Tensor | None:
    """Where an additive mask is 0, if it is minus infinity elsewhere, as PyTorch makes them."""
    if isinstance(mask.source, Value) and _is_zero_or_hidden(mask.source):
        return equal(mask, 0)
    return None


def _is_zero_or_hidden(value: Value) -> bool:
    if (number := nodes.number_in(value)) is not None:
        return number in (0, -math.inf)
    if value.op == "select":
        return all(map(_is_zero_or_hidden, value.inputs[1:]))
    keeps = ("add", "reshape", "transpose", "slice", "broadcast", "broadcast_to_rows")
    return value.op in keeps and all(map(_is_zero_or_hidden, value.inputs))


def _for_each_head(x: Tensor, heads: int) -> Tensor:
    """Repeats each head of the keys or the values for a group of queries."""
    shape = (*x.shape[:-2], heads // x.shape[-3], *x.shape[-2:])
    return flattened(expanded(unsqueezed(x, -3), shape), x.rank - 3, 2)


@rule("scaled_dot_product_attention")
def _attention(
    call: Call,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    if enable_gqa:
        key, value = (_for_each_head(x, query.shape[-3]) for x in (key, value))
    query = mul(query, 1 / math.sqrt(query.shape[-1]) if scale is None else scale)
    scores, visible = matmul(query, transposed(key)), None
    if attn_mask is not None:
        visible = attn_mask if call.input_dtypes[3] == torch.bool else _as_truth(attn_mask)
        if visible is None:
            scores, visible = add(scores, attn_mask), negated(equal(attn_mask, -math.inf))
    if is_causal:
        ends = add(unsqueezed(positions(call, abs(scores.shape[-2])), -1), 1)
        earlier = less(positions(call, abs(scores.shape[-1])), ends)
        visible = earlier if visible is None else mul(visible, earlier)
    if visible is not None:
        scores = select(visible, scores, -LARGEST)
    mixed = matmul(dropped(call, softmax(scores, -1), dropout_p), value)
    if attn_mask is None or visible is None or _all_see_a_key(visible):
        return mixed
    # A query that sees no key gives zeros.
    return mul(mixed, reduced("reduce_max", visible, [-1]))


def _all_see_a_key(visible: Tensor) -> bool:
    known = visible.constant()
    return known is not None and bool(known.any(-1).all())
