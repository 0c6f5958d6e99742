"""A module runs the fused kernels that the same network runs as a job."""

import harness
import pytest
import torch
from harness import report
from torch import nn
from torch.nn import functional as F
from torch_cases import integers, noise
from torch_networks import Digits

import lockstep

ROWS = 32


class Residual(nn.Module):
    """It takes images with their channels last, as a job does."""

    def __init__(self):
        super().__init__()
        self.first, self.second = (nn.Conv2d(n, 8, 3, padding=1, bias=False) for n in (3, 8))
        self.norms, self.last = nn.ModuleList(nn.BatchNorm2d(8) for _ in "ab"), nn.Linear(8, 10)

    def forward(self, x):
        x = F.relu(self.norms[0](self.first(x.permute(0, 3, 1, 2))))
        return self.last(F.relu(x + self.norms[1](self.second(x))).mean((2, 3)))


class Recurrent(nn.Module):
    def __init__(self, kind):
        super().__init__()
        self.layers, self.last = kind(3, 8, 2, batch_first=True), nn.Linear(8, 10)

    def forward(self, x):
        return self.last(self.layers(x)[0][:, -1])


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.last = nn.Embedding(20, 8), nn.Linear(8, 10)
        self.q, self.k, self.v, self.out = (nn.Linear(8, 8) for _ in range(4))
        self.inner = nn.Sequential(nn.Linear(8, 16), nn.GELU(), nn.Linear(16, 8))
        self.first, self.second = nn.LayerNorm(8), nn.LayerNorm(8)

    def forward(self, ids):
        x = self.words(ids)
        q, k, v = (
            each(x).unflatten(2, (2, 4)).transpose(1, 2) for each in (self.q, self.k, self.v)
        )
        x = self.first(
            x + self.out(F.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2))
        )
        return self.last(self.second(x + self.inner(x)).mean(1))


def dense(units, activation="linear"):
    return {"dense": {"units": units, "activation": activation}}


def conv(filters, **keys):
    return {"conv2d": {"filters": filters, "kernel_size": 3} | keys}


def normalized():
    return [conv(8, padding="same", use_bias=False), "batch_normalization"]


NETWORKS = {
    "mlp": (
        lambda: nn.Sequential(
            nn.Linear(6, 8),
            nn.ReLU(),
            nn.Dropout(0.1),
            nn.Linear(8, 8),
            nn.Tanh(),
            nn.Linear(8, 10),
        ),
        noise(ROWS, 6),
        [dense(8, "relu"), {"dropout": {"rate": 0.1}}, dense(8, "tanh")],
    ),
    "digits": (
        lambda: Digits(0.25),
        noise(ROWS, 1, 28, 28),
        [
            *({"reshape": [28, 28, 1]}, conv(32, activation="relu"), conv(64, activation="relu")),
            *("max_pooling2d", {"dropout": {"rate": 0.25}}, "flatten", dense(128, "relu")),
            {"dropout": {"rate": 0.5}},
        ],
    ),
    "residual": (
        Residual,
        noise(ROWS, 6, 6, 3),
        [*normalized(), "relu", {"residual": normalized()}, "relu", "global_average_pooling2d"],
    ),
    **{
        name: (
            lambda kind=kind: Recurrent(kind),
            noise(ROWS, 5, 3),
            [{name: {"units": 8, "return_sequences": True}}, {name: {"units": 8}}],
        )
        for name, kind in (("lstm", nn.LSTM), ("gru", nn.GRU))
    },
    "transformer": (
        Block,
        integers(20, ROWS, 5),
        [
            {"embedding": {"input_dim": 20, "output_dim": 8}},
            {"transformer_encoder": {"num_heads": 2, "intermediate_dim": 16, "activation": "gelu"}},
            "global_average_pooling1d",
        ],
    ),
}


def kernels(*arguments, **keys):
    lockstep.job(*arguments, integers(10, ROWS), **keys).save("job")
    return report("check", "job", "--show-kernels")["kernels"]


@pytest.mark.parametrize("name", NETWORKS)
def test_the_rows_go_through_the_same_kernels(name):
    make, x, layers = NETWORKS[name]
    module = make()
    loss = F.nll_loss if name == "digits" else nn.CrossEntropyLoss()
    ours = kernels(module, x, loss=loss, optimizer=torch.optim.Adam(module.parameters()))
    job = {"model": [*layers, dense(10)], "loss": "cross_entropy", "optimizer": "adam"}
    theirs = kernels(job, x.numpy(), standardize=False)
    assert ours["rows"] == theirs["rows"]
    if name in ("lstm", "gru"):
        # PyTorch has a second bias for the one, and another order of gates for the other.
        assert set(ours["before"]) <= {"add", "slice", "concat"}
    else:
        # No weight has to be moved. Only the moving averages have other formulas.
        assert ours["before"] == theirs["before"] == []
        steps = [[each for each in plan["after"] if "sqrt" in each] for plan in (ours, theirs)]
        assert steps[0] == steps[1] and (name == "residual" or ours == theirs)


def test_check_lists_them():
    plan = report("check", "sold.yaml", "--show-kernels")["kernels"]
    text = harness.lockstep("check", "sold.yaml", "--show-kernels").stdout
    assert "on the rows:\n" + "\n".join(plan["rows"]) in text
    assert any("matmul" in step for step in plan["rows"])
