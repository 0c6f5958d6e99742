"""The optimizers, their groups and the schedulers have PyTorch's formulas."""

import numpy as np
import pytest
import torch
from torch import nn, optim
from torch.optim import lr_scheduler as schedulers
from torch_cases import assert_follows, assert_same_state, integers, noise, train_in_torch

import lockstep

X, Y = noise(8, 3), noise(8, 2, seed=1)
OPTIMIZERS = [
    lambda p: optim.SGD(p, 0.1, weight_decay=0.1),
    lambda p: optim.SGD(p, 0.1, 0.9, dampening=0.3),
    lambda p: optim.SGD(p, 0.1, 0.8, nesterov=True, weight_decay=0.01),
    lambda p: optim.SGD(p, 0.01, maximize=True),
    lambda p: optim.Adam(p, 0.01, eps=1e-2, weight_decay=0.1),
    lambda p: optim.Adam(p, 0.05, (0.5, 0.7), amsgrad=True),
    lambda p: optim.Adam(p, 0.01, weight_decay=0.5, decoupled_weight_decay=True),
    lambda p: optim.AdamW([{"params": p[:1], "lr": 0.02}, {"params": p[1:], "weight_decay": 0}]),
    lambda p: optim.RMSprop(p, eps=1e-2),
    lambda p: optim.RMSprop(p, 0.003, 0.9, weight_decay=0.1, momentum=0.5, centered=True),
    lambda p: optim.Adagrad(p, 0.1, eps=1e-2),
    lambda p: optim.Adagrad(p, 0.1, 0.2, 0.1, initial_accumulator_value=0.3),
    lambda p: optim.Adadelta(p, 2, 0.8, 1e-4, weight_decay=0.1),
]


class Parallel(nn.Module):
    """Linear models that do not affect each other, each for an optimizer of its own."""

    def __init__(self, count):
        super().__init__()
        self.parts = nn.ModuleList(nn.Linear(3, 2) for _ in range(count))

    def forward(self, x):
        return torch.stack([part(x) for part in self.parts], 1)

    def optimizers(self, makers):
        return [make(list(p.parameters())) for make, p in zip(makers, self.parts, strict=True)]


def loss(outputs, y):
    return (outputs - y[:, None]).square().mean(2).sum(1)


def test_each_optimizer_follows_pytorch(fit):
    module = Parallel(len(OPTIMIZERS))
    assert_follows(fit, module, X, Y, loss, lambda of: of.optimizers(OPTIMIZERS), tolerance=1e-5)


def test_sparse_adam_moves_only_the_rows_of_a_batch(fit):
    def optimizers(module):
        return [
            optim.SparseAdam(module[0].parameters(), 0.05, eps=1e-3),
            optim.Adam(module[1].parameters(), 0.01),
        ]

    module = nn.Sequential(nn.Embedding(30, 3, sparse=True), nn.Linear(3, 2))
    assert_follows(fit, module, integers(30, 8), Y, nn.MSELoss(), optimizers, tolerance=1e-5)


class PartlyTrained(nn.Module):
    def __init__(self):
        super().__init__()
        self.frozen, self.left_out, self.unused, self.last = (nn.Linear(3, 3) for _ in range(4))
        self.norm, self.again = nn.BatchNorm1d(3), nn.Linear(3, 3)
        self.frozen.requires_grad_(False)
        self.again.weight = self.last.weight
        self.register_buffer("mask", torch.tensor([0, -torch.inf, 0]))
        self.register_buffer("steps", torch.tensor(5))
        self.register_buffer("unsaved", torch.arange(3.0), persistent=False)

    def forward(self, x):
        if self.training:
            self.steps += 1
        x = self.again(self.last(self.norm(self.left_out(self.frozen(x)))) + self.unsaved)
        return (x + self.mask).softmax(1)[:, ::2] + self.unused(x)[:, :2].detach() / self.steps


def test_frozen_unused_and_tied_weights_and_buffers(fit):
    def optimizer(module):
        kept = [each for name, each in module.named_parameters() if "left_out" not in name]
        return optim.AdamW(kept, 0.01, weight_decay=0.5)

    module = PartlyTrained()
    state = assert_follows(fit, module, X, Y, nn.MSELoss(), optimizer).state_dict()
    assert state["again.weight"] is state["last.weight"]
    assert state["steps"] == 25 and state["norm.num_batches_tracked"].dtype == torch.int64

    module.norm.eval()
    run = fit(module, X, Y, loss=nn.MSELoss(), optimizer=optimizer(module))
    assert run.result().state_dict()["norm.running_var"].tolist() == [1, 1, 1]
    assert module.training and not module.norm.training


@pytest.mark.parametrize("how", ["clip_grad_norm", "clip_grad_value"])
def test_clipping(fit, how):
    module = nn.Linear(3, 2)
    optimizer = optim.SGD(module.parameters(), 0.5)
    keys = {"batch_size": 8, "epochs": 5, how: 0.1}
    run = fit(module, X, Y, loss=nn.MSELoss(), optimizer=optimizer, **keys)

    def clip():
        getattr(nn.utils, f"{how}_")(module.parameters(), 0.1)

    train_in_torch(module, X, Y, nn.MSELoss(), optimizer, 5, after_backward=clip)
    assert_same_state(run.result().state_dict(), module.state_dict(), 1e-6)


def by_transformers(optimizer):
    import transformers

    return transformers.get_linear_schedule_with_warmup(optimizer, 3, 12)


def warm_then_cosine(optimizer):
    parts = [
        schedulers.LinearLR(optimizer, 0.1, total_iters=2),
        schedulers.CosineAnnealingLR(optimizer, 4),
    ]
    return schedulers.SequentialLR(optimizer, parts, [2])


SCHEDULERS = {
    "epoch": [
        lambda o: schedulers.StepLR(o, 2, 0.5),
        lambda o: schedulers.MultiStepLR(o, [1, 4]),
        lambda o: schedulers.ExponentialLR(o, 0.7),
        lambda o: schedulers.CosineAnnealingLR(o, 4, 0.01),
        lambda o: schedulers.CosineAnnealingWarmRestarts(o, 2),
        lambda o: schedulers.LambdaLR(o, [lambda n: 1 / (1 + n), lambda n: n % 2]),
        warm_then_cosine,
    ],
    "step": [
        lambda o: schedulers.OneCycleLR(o, [0.1, 0.2], total_steps=12),
        lambda o: schedulers.CyclicLR(o, 0.01, 0.1, 3),
        by_transformers,
    ],
}


def in_two_groups(parameters):
    return optim.Adam([{"params": parameters[:1], "lr": 0.1}, {"params": parameters[1:]}], 0.03)


@pytest.mark.parametrize("interval", SCHEDULERS)
def test_schedulers_follow_pytorch(fit, interval):
    """An epoch has two steps, each on all the rows."""
    makers = SCHEDULERS[interval]
    module = Parallel(len(makers))
    optimizers = module.optimizers([in_two_groups] * len(makers))
    own = [make(each) for make, each in zip(makers, optimizers, strict=True)]
    keys = {"batch_size": 8, "steps_per_epoch": 2, "epochs": 5}
    run = fit(module, X, Y, loss=loss, optimizer=optimizers, scheduler=own, **keys)
    run.result()
    state = run.resume(epochs=6).result().state_dict()

    rates = []
    for step in range(12):
        rates.append(optimizers[0].param_groups[0]["lr"])
        train_in_torch(module, X, Y, loss, optimizers, 1)
        for each in own if interval == "step" or step % 2 else ():
            each.step()
    assert_same_state(state, module.state_dict(), 1e-5)
    np.testing.assert_allclose([epoch.learning_rate for epoch in run.history], rates[1::2], 1e-6)
    if interval == "step":
        with pytest.raises(lockstep.BadInputError, match="14 steps, but the optimizer's scheduler"):
            run.resume(epochs=7)


def test_a_long_schedule_takes_few_points(folder):
    import yaml

    module = nn.Linear(3, 2)
    optimizer = optim.SGD(module.parameters(), 0.5)
    scheduler = schedulers.CosineAnnealingLR(optimizer, 30_000)
    keys = {"scheduler": scheduler, "scheduler_interval": "step", "epochs": 15_000, "batch_size": 4}
    lockstep.job(module, X, Y, loss=nn.MSELoss(), optimizer=optimizer, **keys).save("job")
    job = yaml.load((folder / "job" / "job.yaml").read_text(), yaml.CSafeLoader)
    [curve] = job["optimizer"]["torch"]["curves"]
    steps = np.arange(30_000)
    found = np.interp(steps, curve["at"], curve["factors"])
    np.testing.assert_allclose(found, (1 + np.cos(np.pi * steps / 30_000)) / 2, atol=1e-6)
    assert len(curve["at"]) < 6000 and scheduler.last_epoch == 0


@pytest.mark.parametrize(
    "options",
    [
        {"patience": 1, "threshold": 0.3, "cooldown": 1, "factor": 0.5, "min_lr": [0.01, 0]},
        {"patience": 0, "threshold": 0.03, "threshold_mode": "abs", "factor": 0.7, "eps": 0.01},
    ],
)
def test_reduce_on_plateau(fit, options):
    module = nn.Linear(3, 2)
    optimizer = in_two_groups(list(module.parameters()))
    scheduler = schedulers.ReduceLROnPlateau(optimizer, **options)
    keys = {"batch_size": 8, "epochs": 20, "validation": (X, Y)}
    run = fit(module, X, Y, loss=nn.MSELoss(), optimizer=optimizer, scheduler=scheduler, **keys)
    rates = []
    for _ in range(20):
        rates.append(optimizer.param_groups[0]["lr"])
        train_in_torch(module, X, Y, nn.MSELoss(), optimizer, 1)
        scheduler.step(nn.MSELoss()(module(X), Y).item())
    assert_same_state(run.result().state_dict(), module.state_dict(), 1e-5)
    np.testing.assert_allclose([epoch.learning_rate for epoch in run.history], rates)
    assert len(set(rates)) > 3


def test_a_scheduler_that_grows_without_end(fit):
    module, x = torch.nn.Linear(2, 2), torch.eye(2)
    optimizer = torch.optim.SGD(module.parameters(), 0.01)
    keys = {
        "optimizer": optimizer,
        "scheduler": torch.optim.lr_scheduler.ExponentialLR(optimizer, 2),
    }
    run = fit(module, x, -x, loss=torch.nn.MSELoss(), epochs=3, **keys)
    run.result()
    assert [epoch.learning_rate for epoch in run.history] == pytest.approx([0.01, 0.02, 0.04])
