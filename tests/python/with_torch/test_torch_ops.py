"""Each op's values and gradients are PyTorch's.

A case is a function or a module. It gets the rows times a parameter of its own, whose step so shows
its gradient. The cases of a table share one run.
"""

import copy

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch_cases import noise, train_in_torch


def ids(x, below):
    """Indices that differ from row to row."""
    return (x.detach().abs() * 7).long() % below


def assigned(x):
    y = torch.zeros_like(x)
    y[:, 1] = x[:, 0] * 2
    y[:, :, 1:5:2] += x[:, :, :2]
    y[:, 2:, 4:] = 3.0
    y[x > 1] = -1.0
    return y.relu_() + x


def without_gradient(x):
    with torch.no_grad():
        scale = x.abs().amax(-1, keepdim=True)
    return x / scale + x.detach() * x + x.data.sin()


class With(nn.Module):
    """A function of the rows and of some parameters or submodules."""

    def __init__(self, function, *parts):
        super().__init__()
        self.function = function
        self.parts = nn.ParameterList(
            noise(*p, seed=3) if isinstance(p, tuple) else p for p in parts
        )

    def forward(self, x):
        return self.function(x, *self.parts)


# The rows are [4, 6].
ARITHMETIC = {
    "sums": lambda x: torch.add(x, x.flip(1), alpha=0.5) - 2 + (3 - x) * x / 4,
    "powers": lambda x: x**2 + x**3 + x.abs() ** 0.5 + (x.abs() + 1) ** -1.5 + 2**x,
    "power of tensors": lambda x: (x.abs() + 0.5) ** x.flip(2),
    "roots": lambda x: (x * x + 1).sqrt() + (x * x + 1).rsqrt() + (x * x + 1).reciprocal(),
    "logarithms": lambda x: x.abs().log() + x.abs().log2() + x.abs().log10() + x.abs().log1p(),
    "near zero": lambda x: ((x * 1e-6).log1p() + (x * 1e-6).expm1()) * 1e6,
    "exponentials": lambda x: x.exp() + x.exp2() + x.expm1() + x.erf() + x.sinh() + x.cosh(),
    "angles": lambda x: x.sin() * x.cos() + (x / 4).tan(),
    "rounding": lambda x: x * ((x * 3).floor() + (x * 3).ceil() + (x * 3).round() + x.trunc()),
    "remainders": lambda x: x % 0.7 + x.detach() // 0.3 + torch.div(x, 0.4, rounding_mode="trunc"),
    "integers": lambda x: x * (ids(x, 5) * 3 // 2 - (x * 4).int() % 3) + x.sign(),
    "comparisons": lambda x: x * ((x > 0) & (x <= 1) | ~(x >= -1) ^ (x != x.flip(1))),
    "where": lambda x: torch.where(x < 0, x * 2, 1.0) + x.masked_fill(x > 1, -2),
    "clamps": lambda x: x.clamp(-0.5, 1) + x.clamp_min(0) + x.clamp(max=x.flip(1) + 1),
    "at a clamp's bounds": lambda x: (
        (zero := x - x.detach()).clamp(min=0) + 2 * zero.clamp(-1, 0) + x.clamp(max=x * 1) * x
    ),
    "casts": lambda x: (
        x
        * (
            x.long().masked_fill(x > 0, 2.7)
            + (x > 1).masked_fill(x < 0, -1e9)
            + F.pad(ids(x, 3), (1, -1), value=1.5)
            + (x.detach() * 3).cumsum(1, dtype=torch.int64)
        )
    ),
    "norms at 0": lambda x: x + x.relu().norm(0.5, 1, True) + (0 * x).norm(20, 1, True),
    "copies": lambda x: x * (torch.tensor(x) + x.new_tensor(x) + torch.autograd.Variable(x)),
    "a distribution": lambda x: torch.distributions.Normal(x, x.exp()).log_prob(x.flip(1)) / 50,
    "bilinear": With(lambda x, f: f(x, x[..., :3]), nn.Bilinear(6, 3, 2)),
    "tied extremes": lambda x: torch.maximum(x, x) + torch.min(x, x.flip(2)),
    "blends": lambda x: x.lerp(x.flip(1), 0.3) + torch.addcmul(x, x, x, value=2),
    "not finite": lambda x: (x.relu().log().nan_to_num(neginf=0).detach() + x.isinf()) * x,
    "in place": assigned,
    "without gradient": without_gradient,
}
ACTIVATIONS = {
    each.__class__.__name__ + str(index): nn.Sequential(nn.Linear(6, 6), each)
    for index, each in enumerate(
        [
            *(
                nn.ReLU(),
                nn.ReLU6(),
                nn.LeakyReLU(0.2),
                nn.LeakyReLU(-0.2),
                nn.PReLU(4),
                nn.ELU(0.5),
            ),
            *(nn.SELU(), nn.CELU(2), nn.GELU(), nn.GELU("tanh"), nn.SiLU(), nn.Mish(), nn.Tanh()),
            *(nn.Sigmoid(), nn.LogSigmoid(), nn.Softplus(2, 1), nn.Softsign(), nn.Hardtanh()),
            *(nn.Hardsigmoid(), nn.Hardswish(), nn.Tanhshrink(), nn.Softshrink(), nn.Hardshrink()),
            *(nn.Threshold(0.1, 2), nn.GLU(), nn.Softmax(1), nn.Softmin(2), nn.LogSoftmax(1)),
        ]
    )
} | {
    "large": lambda x: (
        F.softplus(x * 200) + F.elu(x * 200) + F.celu(x * 200) + F.logsigmoid(x * 200)
    )
}
LAYOUT = {
    "reshapes": lambda x: (
        x.transpose(1, 2).reshape(len(x), 8, 3).transpose(1, 2).reshape(-1, 2, 12)
    ),
    "rows merged": lambda x: x.reshape(-1, 6).softmax(1).view(x.size(0), -1),
    "rows inside": lambda x: x.transpose(0, 1).reshape(-1, 3).tanh().view(4, -1, 6).transpose(0, 1),
    "slices": lambda x: (
        x[:, 1:, ::2] + x[:, -1:, 3:] + x[:, 0, None, :1] + x.narrow(2, 1, 3)[:, 1:]
    ),
    "stacked before the rows": lambda x: torch.stack([x, x * x, x.flip(1)]).softmax(0)[1],
    "splits": lambda x: torch.stack(
        [a * b for a, b in zip(x.chunk(3, 2), x.split(2, 2), strict=True)], 1
    ),
    "unbind": lambda x: sum(x.unbind(1)),
    "cat": lambda x: torch.cat([x, x.transpose(1, 2)[:, :4], torch.ones(len(x), 4, 2)], 2),
    "cat of nothing": lambda x: torch.cat([x[:, :0], x, torch.tensor([])], 1),
    "expand": lambda x: x[:, :1].expand(-1, 3, -1).reshape(-1, 2, 9) * torch.arange(9),
    "repeat": lambda x: x.repeat(1, 2, 3) + x.repeat_interleave(2, 1).tile(3),
    "roll": lambda x: x.roll((1, -2), (1, 2)) * x,
    "pads": lambda x: F.pad(x, (1, 2, 0, 1)) + F.pad(x, (-1, 4, 1, 0), value=2),
    "mirrored pads": lambda x: sum(
        F.pad(x, (2, 1), m) for m in ("reflect", "replicate", "circular")
    ),
    "triangles": lambda x: x.tril() + x.triu(1) * 2 + x.diagonal(1, 1, 2)[..., None],
    "unfold": lambda x: x.unfold(2, 3, 2),
    "constant index": lambda x: (
        x[:, [2, 0, 2, -1]] + x.index_select(2, torch.tensor([5, 1, 1, 0, 3, 2]))
    ),
    "pairs": lambda x: x[:, *torch.triu_indices(4, 6, 1)],
    "scattered index": lambda x: x.flatten(1)[:, torch.arange(200) ** 2 % 23],
    "index by row": lambda x: x[torch.arange(len(x)), ids(x[:, 0, 0], 4) - 1],
    "indices by row": lambda x: x[torch.arange(len(x))[:, None], ids(x[:, 0], 4), torch.arange(6)],
    "index of a table": lambda x: x * torch.arange(30.0).view(5, 6)[ids(x[..., 0], 5)],
    "gather": lambda x: x.gather(2, ids(x[:, :3, :2], 6)) + x.gather(1, ids(x[:, :3, :2], 4)),
    "scatter": lambda x: (
        x.scatter(2, ids(x[..., :1], 6), 2.0) + x.scatter(1, ids(x[:, :1], 4), x[:, 1:2])
    ),
    "scatter_add": lambda x: x.scatter_add(2, ids(x, 6), x * x),
    "one_hot": lambda x: F.one_hot(ids(x[..., 0], 6), 6) * x,
}
REDUCTIONS = {
    "sums": lambda x: x.sum(1) + x.mean((1, 2))[:, None] + x.transpose(1, 2).sum(-1),
    "of repeats": lambda x: (
        x[:, :1].expand(-1, 5, -1).sum(1) + x[:, :1].expand(-1, 4, -1).norm(dim=1)
    ),
    "extremes": lambda x: x.amax(1) + x.amin((1, 2))[:, None] + x.min(1).values,
    "the first of equals": lambda x: (x - x.detach() + x.detach().round()).max(2).values,
    "places": lambda x: x[:, 0] * x.argmax(1) + x.round().min(1).indices,
    "truths": lambda x: x[:, 0] * ((x > 1).any(1) + 2 * (x > -1).all(1)) + (x > 0).sum(1),
    "spread": lambda x: x.var(1) + x.std(1, correction=0) + sum(torch.var_mean(x, 1)),
    "norms": lambda x: sum(x.norm(p, 2) for p in (0, 1, 2, 3, torch.inf)),
    "norm of zeros": lambda x: (x * 0).norm(dim=1) + F.normalize(x, dim=2)[:, 0],
    "logsumexp": lambda x: x.logsumexp(1),
    "cumsum": lambda x: x.cumsum(1) + (x > 0).cumsum(2),
    "prod": lambda x: x.prod(1),
    "distances": lambda x: F.cosine_similarity(x, x.flip(1), 2) + F.pairwise_distance(x, x.flip(2)),
}


def heads(x):
    return x.unflatten(2, (2, 3)).transpose(1, 2)


def attend(x, **options):
    return F.scaled_dot_product_attention(heads(x), heads(x.flip(1)), heads(x * x), **options)


def after_linear(layer, *shape):
    return With(
        lambda x, first, last: last(first(x.flatten(1)).view(-1, *shape)),
        nn.Linear(24, int(np.prod(shape))),
        layer,
    )


PRODUCTS = {
    "linear": nn.Sequential(nn.Linear(6, 5), nn.Flatten(), nn.Linear(20, 3, bias=False)),
    "matrices": With(lambda x, w, v: (v @ x) @ w + x @ x.mT @ x @ w, (6, 3), (4, 4)),
    "vectors": With(lambda x, w, v: (x @ w)[..., None] + (v @ x)[:, None], (6,), (4,)),
    "a weight in two layouts": With(lambda x, w: x @ w @ w.T + w.view(3, 6).sum(0), (6, 3)),
    "weights alone": With(lambda x, a, b: x @ (a @ b).softmax(0), (6, 2), (2, 3)),
    "einsum": With(lambda x, w: torch.einsum("bhd,hde->bhe", x, w), (4, 6, 2)),
    "einsum of rows": lambda x: torch.einsum("bid,bjd->bji", x, x * x),
    "baddbmm": lambda x: torch.baddbmm(x[..., :4], x, x.mT, beta=0.5, alpha=2),
    "attention": attend,
    "causal": lambda x: attend(x, is_causal=True, scale=0.3),
    "masked, with blind queries": lambda x: attend(x, attn_mask=x[:, None, :, :4] > 0.5),
    "biased": With(lambda x, b: attend(x, attn_mask=b.masked_fill(b > 1, -torch.inf)), (2, 4, 4)),
    "grouped": lambda x: F.scaled_dot_product_attention(
        x.view(-1, 4, 2, 3), heads(x), heads(x), enable_gqa=True
    ),
    "steps first": With(
        lambda x, a: torch.cat(
            [
                y.flatten(1)
                for y in (lambda o, w: (o.transpose(0, 1), w))(
                    *a(x.transpose(0, 1), *[x.flip(1).transpose(0, 1)] * 2)
                )
            ],
            1,
        ),
        nn.MultiheadAttention(6, 2),
    ),
    "decoder": With(
        lambda x, d: d(x, x.flip(2), nn.Transformer.generate_square_subsequent_mask(4)),
        nn.TransformerDecoder(nn.TransformerDecoderLayer(6, 3, 8, 0, batch_first=True), 1),
    ),
    "embedding": With(lambda x, e: e(ids(x, 5)) * x[..., None], nn.Embedding(5, 3, padding_idx=2)),
    "positions": With(
        lambda x, e: x + e(torch.arange(1, 5).expand(len(x), -1)), nn.Embedding(7, 6)
    ),
    **{
        f"bags by {mode}, padded with {padding}": With(
            lambda x, e: e(ids(x[:, 0, :2], 3)) * x[:, 1],
            nn.EmbeddingBag(3, 6, mode=mode, padding_idx=padding),
        )
        for mode in ("sum", "mean", "max")
        for padding in (None, 0)
    },
    "weighted bags": With(
        lambda x, e: e(ids(x[:, 0], 5), None, x[:, 1]), nn.EmbeddingBag(5, 2, mode="sum")
    ),
}
NORMALIZATION = {
    "layer": nn.Sequential(nn.LayerNorm(6), nn.LayerNorm((4, 6), bias=False)),
    "rms": nn.RMSNorm(6),
    "group": nn.GroupNorm(2, 4),
    "instance": nn.InstanceNorm1d(4, affine=True),
    "batch, of sequences": nn.BatchNorm1d(4, momentum=0.3),
    "batch, of rows": nn.Sequential(nn.Flatten(), nn.BatchNorm1d(24, affine=False)),
    "batch, of steps": With(lambda x, n: n(x.reshape(-1, 6)).view_as(x), nn.BatchNorm1d(6)),
    "batch, used twice": With(lambda x, n: n(n(x) ** 2), nn.BatchNorm1d(4)),
    "weights": nn.utils.parametrizations.weight_norm(nn.Linear(6, 2)),
    "spectral": nn.utils.parametrizations.spectral_norm(nn.Linear(6, 3)),
}
WINDOWS = {
    type(layer).__name__ + str(index): after_linear(layer, *shape)
    for index, (layer, shape) in enumerate(
        [
            (nn.Conv1d(2, 4, 3, 2, 1), (2, 9)),
            (nn.Conv1d(4, 4, 2, padding="same", dilation=3, groups=2), (4, 7)),
            (nn.Conv2d(3, 4, (3, 2), (2, 1), (1, 0)), (3, 6, 5)),
            (nn.Conv2d(2, 4, 3, padding=1, groups=2, padding_mode="reflect"), (2, 4, 4)),
            (nn.Conv2d(2, 2, 1, padding=2, stride=2), (2, 3, 3)),
            (nn.ConvTranspose1d(2, 3, 3, 2), (2, 4)),
            (nn.ConvTranspose2d(4, 2, 3, 2, 1, 1, groups=2), (4, 3, 4)),
            (nn.ConvTranspose2d(2, 2, 2, 3, padding=2), (2, 4, 4)),
            (nn.MaxPool1d(2), (2, 7)),
            (nn.MaxPool2d(3, 2, 1, ceil_mode=True), (2, 6, 5)),
            (nn.AvgPool1d(3, 2, 1), (2, 7)),
            (nn.AvgPool2d(3, 2, 1, ceil_mode=True), (2, 6, 6)),
            (nn.AvgPool2d(2, 1, 1, count_include_pad=False), (2, 3, 3)),
            (nn.AvgPool2d(2, divisor_override=3), (2, 4, 4)),
            (nn.AdaptiveAvgPool2d(1), (3, 4, 5)),
            (nn.AdaptiveAvgPool2d((2, 3)), (2, 5, 7)),
            (nn.AdaptiveAvgPool1d(2), (2, 6)),
            (nn.AdaptiveMaxPool1d(1), (3, 5)),
            (nn.AdaptiveMaxPool2d(2), (2, 4, 6)),
            (nn.Upsample(scale_factor=2), (2, 2, 3)),
            (nn.Upsample(size=(5, 4)), (2, 3, 3)),
            (nn.Upsample(scale_factor=1.5, mode="bilinear"), (2, 3, 5)),
            (nn.Upsample(size=7, mode="bicubic", align_corners=True), (1, 4, 3)),
            (nn.Upsample(size=5, mode="linear"), (2, 3)),
            (nn.PixelShuffle(2), (8, 2, 3)),
            (nn.PixelUnshuffle(2), (1, 4, 4)),
            (nn.Unfold(2, stride=2, padding=1), (2, 4, 4)),
            (nn.ChannelShuffle(2), (4, 2, 2)),
            (nn.Sequential(nn.Conv2d(2, 3, 2), nn.Flatten(), nn.Linear(18, 2)), (2, 3, 4)),
            (nn.Sequential(nn.Conv2d(2, 4, 2), nn.GroupNorm(2, 4), nn.BatchNorm2d(4)), (2, 3, 4)),
        ]
    )
} | {"frames": With(lambda x, c: c(x.reshape(-1, 1, 2, 3)).reshape(len(x), -1), nn.Conv2d(1, 2, 2))}


def all_of(result):
    out, state = result
    states = state if isinstance(state, tuple) else [state]
    return torch.cat([out.flatten(1), *(each.transpose(0, 1).flatten(1) for each in states)], 1)


def with_cells(x, lstm, gru):
    h = c = x.new_zeros(len(x), 3)
    for step in x.unbind(1):
        h, c = lstm(step, (h, c))
        h = gru(step, h)
    return h


RECURRENT = {
    "lstm": With(lambda x, r: r(x)[0], nn.LSTM(6, 3, 2, batch_first=True, bidirectional=True)),
    "last states": With(
        lambda x, r: torch.cat(tuple(r(x.transpose(0, 1))[1][0]), 1),
        nn.LSTM(6, 3, 2, bidirectional=True),
    ),
    "last step": With(lambda x, r: r(x)[0][:, -1], nn.LSTM(6, 3, bias=False, batch_first=True)),
    "gru": With(lambda x, r: all_of(r(x)), nn.GRU(6, 3, 2, batch_first=True, bidirectional=True)),
    "cell states": With(lambda x, r: all_of(r(x)), nn.LSTM(6, 3, batch_first=True, proj_size=2)),
    "a first state": With(
        lambda x, r: all_of(r(x, x[None, :, 0, :3])), nn.GRU(6, 3, batch_first=True)
    ),
    "encoder and decoder": With(
        lambda x, a, b: b(x, a(x)[1])[0], *(nn.LSTM(6, 2, batch_first=True) for _ in "ab")
    ),
    "rnn": With(
        lambda x, r: all_of(r(x)), nn.RNN(6, 3, 2, "relu", batch_first=True, bidirectional=True)
    ),
    "cells": With(with_cells, nn.LSTMCell(6, 3), nn.GRUCell(6, 3)),
}
TABLES = {
    "arithmetic": ARITHMETIC,
    "activations": ACTIVATIONS,
    "layout": LAYOUT,
    "reductions": REDUCTIONS,
    "products": PRODUCTS,
    "normalization": NORMALIZATION,
    "windows": WINDOWS,
    "recurrent": RECURRENT,
}


class Cases(nn.Module):
    def __init__(self, cases):
        super().__init__()
        self.cases = nn.ModuleDict(
            {
                name: each if isinstance(each, nn.Module) else With(each)
                for name, each in cases.items()
            }
        )
        self.scales = nn.ParameterDict({name: torch.ones(4, 6) for name in cases})

    def parts(self, x):
        return {name: case(x * self.scales[name]).flatten(1) for name, case in self.cases.items()}

    def forward(self, x):
        return torch.cat(list(self.parts(x).values()), 1)


@pytest.mark.parametrize("table", TABLES)
def test_values_and_gradients(fit, table):
    module, x = Cases(TABLES[table]), noise(8, 4, 6)
    theirs = copy.deepcopy(module)
    y = noise(*copy.deepcopy(module)(x).shape, seed=1)

    def loss(values, weights):
        return (values * weights).sum(1)

    def optimizer(of):
        return torch.optim.SGD(of.parameters(), lr=0.01)

    model = fit(
        module, x, y, loss=loss, optimizer=optimizer(module), batch_size=8, lanes=2
    ).result()
    train_in_torch(theirs, x, y, loss, optimizer(theirs), 1)
    found = model.state_dict()
    wrong = [
        name
        for name, each in theirs.state_dict().items()
        if not torch.allclose(found[name], each, rtol=1e-5, atol=2e-6)
    ]
    assert not wrong
    theirs.load_state_dict(found)
    parts = theirs.eval().parts(x)
    values = torch.tensor(model.predict(x)).split([each.shape[1] for each in parts.values()], 1)
    assert not [
        name
        for (name, each), own in zip(parts.items(), values, strict=True)
        if not torch.allclose(own, each, rtol=1e-4, atol=1e-5)
    ]
