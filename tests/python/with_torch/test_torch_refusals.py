"""What lockstep cannot take from a module is refused at once, with each op and its line."""

import inspect
import random
import re
import runpy
from pathlib import Path

import numpy as np
import pytest
import torch
from harness import ROOT
from torch import nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pack_padded_sequence
from torch.utils.data import DataLoader, TensorDataset
from torch_cases import noise, sgd

import lockstep

X, Y = noise(8, 4), noise(8, 4, seed=1)


def refusal(module, x=X, y=Y, error=lockstep.UnsupportedError, **keys):
    with pytest.raises(error) as raised:
        lockstep.job(module, x, y, **{"loss": nn.MSELoss()} | keys)
    return str(raised.value)


class Reversed(torch.autograd.Function):
    @staticmethod  # Reversed has a backward method of its own
    def forward(_, x):
        return x.view_as(x)

    @staticmethod
    def backward(_, gradient):
        return -gradient


reverse = Reversed.apply


class Wrong(nn.Module):
    """Each comment is the start of its line's refusal."""

    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(4, 4)

    def forward(self, x):
        x = self.layer(x)
        if x.sum() > 0:  # bool hands a tensor's value to Python
            x = x * 2
        x = x * x.max().item()  # item hands a tensor's value to Python
        x = x + x.sort(1).values  # sort needs aten.sort
        x = torch.fft.rfft(x).real.repeat(1, 2)[:, :4]  # fft_rfft needs aten._fft_r2c
        x = x - x.mean(0)  # mean computes across the rows
        x = (x @ x.T).softmax(1) @ x  # matmul computes across the rows
        with torch.no_grad():
            total = x.cumsum(0)  # cumsum computes across the rows
        x = x + total
        x = x.flip(0)  # flip computes across the rows
        x = x.T.reshape(-1, 4)  # reshape computes across the rows
        x = x + torch.arange(len(x))[:, None] * 0.5  # arange computes across the rows
        x = x / len(x)  # div computes with the number of rows
        x = x + x[x > 0].sum()  # getitem gives a shape or a number that depends on the data
        x = F.dropout(x, 0.5)  # dropout is random in evaluation too
        x = x.half().float()  # half computes in torch.float16
        x.register_hook(print)  # register_hook changes or reads gradients
        self.layer.weight.data.clamp_(-1, 1)  # clamp changes a trained tensor
        return reverse(x)


def root_of_mean(x, y):
    return F.mse_loss(x, y).sqrt()  # mse_loss computes across the rows


def test_all_refusals_come_at_once_with_their_lines():
    message = refusal(Wrong(), loss=root_of_mean)
    expected = set()
    for thing in (Reversed, Wrong, root_of_mean):
        lines, first = inspect.getsourcelines(thing)
        for number, line in enumerate(lines, first):
            if "  # " in line:
                assert f"- {__file__}:{number}: {line.partition('  # ')[2].strip()}" in message
                assert f"\n    {line.strip()}" in message
                expected.add(number)
    assert set(map(int, re.findall(r"^- \S+:(\d+): ", message, re.MULTILINE))) == expected


class With(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.layer, self.function, self.calls = nn.Linear(4, 4), function, 0
        self.register_buffer("seen", torch.zeros(4))

    def forward(self, x):
        return self.function(self, self.layer(x))


def counting(module, x):
    module.calls += 1
    return x / module.calls


def first_only(module, x):
    is_first, module.is_warm = not hasattr(module, "is_warm"), True
    return x / 10 if is_first else x


def halving(module, x):
    module.factor = getattr(module, "factor", torch.ones(())) / 2
    return x * module.factor


def building(module, x):
    if not hasattr(module, "late"):
        module.late = nn.Linear(4, 4)
    return module.late(x)


def own_generator():
    generator = np.random.default_rng(0)
    return lambda _, x: x * 2 if generator.random() < 1e-9 else x


def remembering(module, x):
    module.seen.add_(x.detach().mean(0))
    return x


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (
            lambda _, x: torch.stack([row.tanh() for row in x]),
            r"\.py:\d+: .* how many rows a batch",
        ),
        (lambda _, x: x * 2 if x.shape[0] > 4 else x, "how many rows a batch has"),
        (lambda _, x: x * random.random(), "draws random numbers from Python or NumPy"),
        (lambda _, x: x * 2 if len(x) == 32 else x, "how many rows a batch has"),
        (counting, r"With\.calls changes from step to step"),
        (first_only, r"With\.is_warm changes from step to step"),
        (halving, r"With\.factor changes from step to step"),
        (building, r"late\.weight is made in forward"),
        (own_generator(), "generator changes from step to step"),
        (remembering, "mean computes across the rows"),
        (lambda m, x: x + torch.randn(4) * m.training, "draws once for the whole batch"),
        (lambda _, x: x * torch.tensor(x.tolist()), "tolist hands a tensor's value to Python"),
        (
            lambda _, x: pack_padded_sequence(x, [4] * 7, batch_first=True).data.view(-1, 4),
            "pass the padded batch",
        ),
    ],
)
def test_python_that_would_differ_from_batch_to_batch(function, message):
    module = With(function)
    before = dict(vars(module))
    assert re.search(message, refusal(module))
    assert vars(module) == before and not module.seen.any()


def test_a_loss_that_counts_its_calls():
    class WarmUp:
        step = 0

        def __call__(self, x, y):
            self.step += 1
            return F.mse_loss(x, y) * (self.step > 1000)

    loss = WarmUp()
    assert "WarmUp.step changes" in refusal(nn.Linear(4, 4), loss=loss) and loss.step == 0


def test_a_module_that_merges_its_weights_for_evaluation():
    class Merging(nn.Linear):
        merged = False

        def train(self, mode=True):
            if self.merged == mode:
                self.weight.data += -1 if mode else 1
                self.merged = not mode
            return super().train(mode)

    module = Merging(4, 4)
    before = module.weight.clone()
    assert "weight is changed by train() or eval()" in refusal(module)
    assert module.weight.equal(before) and module.training and not module.merged


@pytest.mark.parametrize(
    "function",
    [
        lambda _, x: x[torch.arange(len(x)).repeat_interleave(2)].view(-1, 2, 4).sum(1),
        lambda _, x: x * torch.ones(100, 4).gather(1, (x > 0).long()),
    ],
)
def test_an_index_along_the_rows(function):
    assert "computes across the rows" in refusal(With(function))


def test_a_layer_of_torch_nn_is_named():
    layers = [nn.Unflatten(1, (1, 1, 2, 2)), nn.Conv3d(1, 1, 1), nn.Flatten()]
    message = refusal(nn.Sequential(*layers, nn.BatchNorm1d(4, track_running_stats=False)))
    assert "- conv3d, in Conv3d 1, has three dimensions" in message
    assert "- batch_norm, in BatchNorm1d 3, uses the batch's statistics in evaluation" in message


def test_an_embedding_that_rescales_its_rows():
    table = nn.Embedding(3, 4, max_norm=0.1)
    before = table.weight.clone()
    assert "embedding" in refusal(table, torch.zeros(8).long())
    assert table.weight.equal(before)


def test_an_lstm_that_runs_along_the_rows():
    module = With(lambda m, x: m.lstm(x[:, None])[0][:, 0])
    module.lstm = nn.LSTM(4, 4)
    assert "set batch_first=True" in refusal(module)


def test_optimizers_and_hooks_are_listed_with_the_rest():
    module = With(lambda _, x: x.flip(0))
    module.layer.weight.register_hook(print)
    used = torch.optim.Adam([module.layer.bias])
    module.layer.bias.grad = torch.ones(4)
    used.step()
    message = refusal(module, optimizer=[used, torch.optim.LBFGS([module.layer.weight])])
    for part in ("Adam has taken steps", "LBFGS is none of", "A hook on layer.weight", "flip"):
        assert part in message


def test_mistakes_in_the_call():
    module, wrong = nn.Linear(4, 4), {"error": lockstep.BadInputError}
    assert "call module.float()" in refusal(nn.Linear(4, 4).double())
    assert "give its .dataset" in refusal(module, DataLoader(TensorDataset(X, Y)), None)
    assert "loss: is missing" in refusal(module, loss=None, **wrong)
    assert "must be made already" in refusal(module, optimizer=torch.optim.Adam, **wrong)
    assert "reaches no parameter" in refusal(module, optimizer=sgd(nn.Linear(4, 4)), **wrong)
    assert "fails on x of float32 [7, 3], with RuntimeError" in refusal(module, X[:, :3], **wrong)
    assert "above 16,777,216" in refusal(module, X.long() << 30, **wrong)
    assert "did you mean `scheduler`" in refusal(module, sheduler=1, **wrong)
    assert "goes with an optimizer" in refusal(module, clip_grad_norm=1, **wrong)
    assert "as in MSELoss()" in refusal(module, loss=nn.MSELoss, **wrong)
    assert "without y or label=" in refusal(module, y=None, **wrong)
    assert "go with a list" in refusal(module, loss_weights=[0.1], **wrong)
    assert "data: has NaN" in refusal(module, X.log(), **wrong)
    assert "y: has rows that are NaN in part" in refusal(module, y=Y.log(), **wrong)
    for mode, keys in (("max", {}), ("min", {"scheduler_interval": "step"})):
        plateau = torch.optim.lr_scheduler.ReduceLROnPlateau(own := sgd(module), mode)
        assert "scheduler_" in refusal(module, optimizer=own, scheduler=plateau, **keys, **wrong)
    assert "metrics: need an output" in refusal(
        module, y=Y[:, :2], loss=lambda x, y: F.mse_loss(x[:, :2], y), metrics="mae", **wrong
    )


def test_the_guide_s_refusal_is_the_real_one():
    source = (
        "\n" * 6
        + """import torch
class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(4, 4)
    def forward(self, x):
        x = self.layer(x)
        if x.sum() > 0:
            x = -x
        x = x.sort(1).values
        return x
"""
    )
    Path("net.py").write_text(source)
    message = refusal(runpy.run_path("net.py")["Net"]())
    assert f"```text\n{message}\n```" in (ROOT / "docs" / "pytorch.md").read_text()


def test_an_old_pytorch(monkeypatch):
    monkeypatch.setattr(torch, "__version__", torch.torch_version.TorchVersion("2.8.0+cpu"))
    assert "install 2.9 or later" in refusal(nn.Linear(4, 4))
