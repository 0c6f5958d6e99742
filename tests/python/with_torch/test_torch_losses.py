"""Losses follow PyTorch, and decide how a model's outputs are read."""

import copy

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch_cases import assert_follows, assert_same_state, integers, noise, sgd

import lockstep

ROWS = 12
X, CLASSES, NUMBERS = noise(ROWS, 5), integers(4, ROWS), noise(ROWS, 4, seed=1)
SIGNS, TRUTHS = NUMBERS.sign(), (NUMBERS > 0).float()
WEIGHTS = torch.tensor([0.2, 1, 2, 0])
STEPS = integers(4, ROWS, 3).where(noise(ROWS, 3) > -0.5, -100)


def linear(*shape, last=()):
    return nn.Sequential(nn.Linear(5, int(np.prod(shape))), nn.Unflatten(1, shape), *last)


def of_steps(x):
    return x[:, :, None] * torch.tensor([1, -1, 0.5])


# Each takes the network's [rows, 4], and the labels by name.
LOSSES = {
    "weighted": lambda x, y: F.cross_entropy(x, y["class"], WEIGHTS, label_smoothing=0.1),
    "ignored": lambda x, y: F.cross_entropy(x, y["class"], ignore_index=2, label_smoothing=0.2),
    "soft": lambda x, y: F.cross_entropy(x, y["number"].softmax(1), WEIGHTS, label_smoothing=0.1),
    "steps": lambda x, y: F.cross_entropy(of_steps(x), y["steps"]),
    "steps summed": lambda x, y: F.cross_entropy(of_steps(x), y["steps"], reduction="sum") / 30,
    "nll": lambda x, y: F.nll_loss(x.sigmoid().log(), y["class"], WEIGHTS),
    "binary": lambda x, y: F.binary_cross_entropy(x.sigmoid(), y["truth"], WEIGHTS),
    "binary logits": lambda x, y: nn.BCEWithLogitsLoss(pos_weight=WEIGHTS)(x, y["truth"]),
    "l1": lambda x, y: nn.L1Loss()(x, y["number"]),
    "huber": lambda x, y: nn.HuberLoss(delta=0.5)(x, y["number"]),
    "smooth l1": lambda x, y: nn.SmoothL1Loss(beta=0.5)(x, y["number"]),
    "kl": lambda x, y: nn.KLDivLoss(reduction="batchmean")(x.log_softmax(1), y["truth"] / 4),
    "poisson": lambda x, y: nn.PoissonNLLLoss(full=True)(x, y["truth"] * 3),
    "gaussian": lambda x, y: nn.GaussianNLLLoss(full=True)(x, y["number"], x.flip(1).exp()),
    "hinge": lambda x, y: nn.HingeEmbeddingLoss()(x, y["sign"]),
    "soft margin": lambda x, y: nn.SoftMarginLoss()(x, y["sign"]),
    "multi-label": lambda x, y: nn.MultiLabelSoftMarginLoss()(x, y["truth"]),
    "multi margin": lambda x, y: nn.MultiMarginLoss()(x, y["class"]),
    "ranking": lambda x, y: nn.MarginRankingLoss(0.5)(x[:, 0], x[:, 1], y["sign"][:, 0]),
    "cosine": lambda x, y: nn.CosineEmbeddingLoss()(x, y["number"], y["sign"][:, 0]),
    "triplet": lambda x, y: nn.TripletMarginLoss()(x, y["number"], y["sign"]),
    "masked mean": lambda x, y: (x * x * y["truth"]).sum() / y["truth"].sum().clamp(min=1),
    "ratio": lambda x, y: 1 - (x.sigmoid() * y["truth"]).sum() / (x.sigmoid().sum() + 3),
    "dice": lambda x, y: (
        1 - (2 * (x.sigmoid() * y["truth"]).sum() + 1) / (x.sigmoid().sum() + y["truth"].sum() + 1)
    ),
    "by the rows": lambda x, y: (x - y["number"]).pow(2).sum() / len(x) / x.size(1),
    "by column": lambda x, y: torch.stack([x.abs().mean(0).sum(), -x.mean()]).mean(),
}
LABELS = {"class": CLASSES, "number": NUMBERS, "sign": SIGNS, "truth": TRUTHS, "steps": STEPS}


def test_each_loss_follows_pytorch(fit):
    """Each has its own part of one layer, and so its own rows of the weights."""

    def all_losses(x, y):
        return sum(loss(part, y) for loss, part in zip(LOSSES.values(), x.unbind(1), strict=True))

    model = assert_follows(
        fit, linear(len(LOSSES), 4), X, LABELS, all_losses, steps=5, tolerance=1e-5
    )
    assert model.predict(X).shape == (ROWS, len(LOSSES), 4)


def probabilities_of(module, last=lambda x: x):
    return last(module.eval()(X)).detach().numpy()


@pytest.mark.parametrize(
    ("module", "y", "loss", "last"),
    [
        (linear(4), CLASSES, nn.CrossEntropyLoss(WEIGHTS), lambda x: x.softmax(1)),
        (linear(4, last=[nn.LogSoftmax(1)]), CLASSES, nn.NLLLoss(), torch.exp),
        (linear(4), NUMBERS.softmax(1), nn.CrossEntropyLoss(), lambda x: x.softmax(1)),
        (linear(4, 3), STEPS, nn.CrossEntropyLoss(), lambda x: x.softmax(1).mT),
        (
            linear(1, last=[nn.Sigmoid()]),
            TRUTHS[:, :1],
            nn.BCELoss(),
            lambda p: torch.cat([1 - p, p], 1),
        ),
        (
            linear(4, last=[nn.Softmax(1)]),
            CLASSES,
            lambda p, y: -p.gather(1, y[:, None]).log(),
            lambda p: p,
        ),
    ],
    ids=["weighted", "log-softmax", "soft", "classes first", "sigmoid", "by its metric"],
)
def test_a_classifier_gives_classes_and_probabilities(fit, module, y, loss, last):
    model = assert_follows(fit, module, X, y, loss, steps=3, metrics="accuracy")
    module.load_state_dict(model.state_dict())
    expected = probabilities_of(module, last)
    np.testing.assert_allclose(model.predict(X, probabilities=True), expected, atol=1e-6)
    np.testing.assert_array_equal(model.predict(X), expected.argmax(-1))

    found = model.evaluate(X, y)
    assert found["loss"] == pytest.approx(loss(module(X), y).mean().item(), 1e-5)
    actual = (y.argmax(1) if y.shape == (ROWS, 4) else y.squeeze()).numpy()
    assert found["accuracy"] == pytest.approx((expected.argmax(-1) == actual)[actual >= 0].mean())


class TwoHeads(nn.Module):
    def __init__(self):
        super().__init__()
        self.trunk, self.price, self.kind = nn.Linear(5, 6), nn.Linear(6, 1), nn.Linear(6, 4)

    def forward(self, x):
        x = self.trunk(x).tanh()
        return {"price": self.price(x).squeeze(1), "kind": self.kind(x)}


def test_several_outputs_have_their_own_labels_and_metrics(fit):
    def loss(outputs, y):
        return (
            F.mse_loss(outputs["price"], y["price"])
            + F.cross_entropy(outputs["kind"], y["kind"]) / 2
        )

    module, y = TwoHeads(), {"kind": CLASSES, "price": NUMBERS[:, 0]}
    metrics = {"price": "mae", "kind": ["accuracy"]}
    model = assert_follows(fit, module, X, y, loss, steps=3, metrics=metrics)
    assert list(model.metrics) == ["loss", "price_mae", "kind_accuracy"]

    losses = {"price": nn.MSELoss(), "kind": nn.CrossEntropyLoss()}
    keys = {"batch_size": ROWS, "epochs": 3, "optimizer": sgd(module)}
    by_output = fit(module, X, y, loss=losses, loss_weights={"kind": 0.5}, **keys).result()
    assert_same_state(by_output.state_dict(), model.state_dict(), 1e-6)

    module.load_state_dict(model.state_dict())
    expected, found = module(X), model.predict(X)
    np.testing.assert_allclose(found["price"], expected["price"].detach(), atol=1e-6)
    np.testing.assert_array_equal(found["kind"], expected["kind"].argmax(1))
    assert model.evaluate(X, y)["loss"] == pytest.approx(loss(expected, y).item(), 1e-5)


def test_a_row_that_lacks_one_label_trains_the_other_output(fit):
    module, prices = TwoHeads(), NUMBERS[:, 0].where(CLASSES > 0, torch.nan)
    losses, keys = [nn.MSELoss(), nn.CrossEntropyLoss()], {"batch_size": ROWS}
    run = fit(module, X, (prices, CLASSES), loss=losses, optimizer=sgd(module), **keys)
    outputs = module(X)
    known = (outputs["price"] - NUMBERS[:, 0]).square().where(CLASSES > 0, 0).mean()
    (known + F.cross_entropy(outputs["kind"], CLASSES)).backward()
    sgd(module).step()
    assert_same_state(run.result().state_dict(), module.state_dict(), 1e-6)


class Uncertain(nn.Module):
    """A loss with a parameter."""

    def __init__(self):
        super().__init__()
        self.log_variance = nn.Parameter(torch.zeros(()))

    def forward(self, x, y):
        return F.mse_loss(x, y) * (-self.log_variance).exp() + self.log_variance


def test_a_loss_may_train_and_read_parameters(fit):
    module, own = linear(4), Uncertain()
    kernel, shift = module[0].weight, nn.Parameter(torch.zeros(4))

    def penalised(x, y):
        return F.l1_loss(x + shift, y) + 0.1 * kernel.norm() + module[0].bias.abs().sum()

    for loss, more in ((own, own.log_variance), (penalised, shift)):
        optimizer = torch.optim.SGD([*module.parameters(), more], 0.1)
        run = fit(module, X, NUMBERS, loss=loss, optimizer=optimizer, batch_size=ROWS, epochs=3)
        for _ in range(3):
            optimizer.zero_grad()
            loss(module(X), NUMBERS).backward()
            optimizer.step()
        assert_same_state(run.result().state_dict(), module.state_dict(), 1e-6)
        [found] = run.result().state_dict(of_loss=True).values()
        torch.testing.assert_close(found, more.detach())


def test_row_weights_scale_the_loss_but_no_penalty(fit):
    def penalised(x, y):
        return F.mse_loss(x, y) + module[0].weight.square().sum()

    module, weights = linear(4), noise(ROWS).abs()
    keys = {"optimizer": sgd(module), "batch_size": ROWS}
    run = fit(module, X, NUMBERS, sample_weight=weights, loss=penalised, **keys)
    loss = ((module(X) - NUMBERS).square().mean(1) * weights).mean() + penalised(X, X)
    loss.backward()
    sgd(module).step()
    assert_same_state(run.result().state_dict(), module.state_dict(), 1e-6)
    assert run.history[0].metrics["loss"] == pytest.approx(loss.item(), 1e-5)


class Variational(nn.Module):
    def __init__(self):
        super().__init__()
        self.encode, self.decode = nn.Linear(5, 4), nn.Linear(2, 5)

    def forward(self, x):
        mean, log_variance = self.encode(x).chunk(2, 1)
        z = mean + torch.randn_like(mean) * (log_variance / 2).exp() if self.training else mean
        return self.decode(z), mean, log_variance


def test_outputs_need_no_labels(fit):
    def loss(outputs, x):
        image, mean, log_variance = outputs
        apart = -0.5 * (1 + log_variance - mean**2 - log_variance.exp()).sum()
        return F.mse_loss(image, x, reduction="sum") + apart

    module = Variational()
    optimizer = torch.optim.Adam(module.parameters(), 0.02)
    run = fit(
        module, X, X, loss=loss, optimizer=optimizer, epochs=30, validation=(X, X), batch_size=ROWS
    )
    model = run.result()
    module.load_state_dict(model.state_dict())
    expected = module.eval()(X)
    for found, each in zip(model.predict(X).values(), expected, strict=True):
        np.testing.assert_allclose(found, each.detach(), atol=1e-6)
    assert model.metrics["val_loss"] == pytest.approx(loss(expected, X).item(), 1e-5)
    assert model.metrics["val_loss"] < 0.8 * run.history[0].metrics["val_loss"]


class Noisy(nn.Module):
    """Its buffers get the moments of each kind of noise, through batch normalization."""

    def __init__(self):
        super().__init__()
        self.moments, self.last = nn.BatchNorm1d(6, momentum=1), nn.Linear(6, 1)

    def forward(self, x):
        if not self.training:
            return self.last(x[:, :1].expand(-1, 6))
        ones = torch.ones_like(x[:, :1])
        image = F.dropout2d(ones[..., None, None].expand(-1, 1, 2, 2), 0.2)
        draws = [
            F.dropout(ones, 0.75),
            image.mean((2, 3)),
            torch.rand_like(ones),
            torch.randn(len(x), 1),
            ones.new_empty(ones.shape).bernoulli_(0.3),
            F.dropout(ones, 0.5) * F.dropout(ones, 0.5),
        ]
        return self.last(self.moments(torch.cat(draws, 1)))


def test_noise_has_pytorch_s_distributions(fit):
    x = noise(40_000, 2)
    run = fit(Noisy(), x, x[:, :1].clone(), loss=nn.MSELoss(), batch_size=len(x))
    state = run.result().state_dict()
    np.testing.assert_allclose(state["moments.running_mean"], [1, 1, 0.5, 0, 0.3, 1], atol=0.03)
    expected = [3, 0.25, 1 / 12, 1, 0.21, 3]
    np.testing.assert_allclose(state["moments.running_var"], expected, rtol=0.03)


class Shifted(nn.Module):
    def __init__(self):
        super().__init__()
        self.table = nn.Embedding(5, 3)

    def forward(self, ids):
        return self.table(ids + 1)


def test_an_index_out_of_range_is_no_silent_zero(fit):
    ids, keys = integers(4, ROWS), {"loss": nn.CrossEntropyLoss()}
    model = fit(Shifted(), ids, ids % 3, **keys).result()
    assert [each is None for each in model.predict(torch.tensor([3, 4, -2]))] == [False, True, True]
    with pytest.raises(lockstep.LockstepError, match="an index that is out of range"):
        fit(Shifted(), ids + 1, ids % 3, **keys).result()
    with pytest.raises(lockstep.BadInputError, match=r"row \d+, column \"x\".* 5"):
        fit(copy.deepcopy(Shifted().table), ids + 2, ids % 3, **keys).result()
    with pytest.raises(lockstep.BadInputError, match="the numbers from 0 to 2"):
        fit(Shifted(), ids, ids % 3 + 1, **keys).result()


def test_a_sum_is_reported_for_the_rows_that_there_are(fit):
    assert_follows(
        fit, linear(4), X / 9, NUMBERS, nn.L1Loss(reduction="sum"), steps=2, batch_size=64
    )


def test_a_row_s_label_may_be_the_ignored_index(fit):
    labels = CLASSES.where(CLASSES > 0, -100)
    assert_follows(fit, linear(4), X, labels, nn.CrossEntropyLoss(), steps=2)


def test_a_loss_never_gets_other_numbers_than_the_labels():
    def shifted(x, y):
        return F.cross_entropy(x[..., :-1], y[:, 1:])

    signs = {"loss": nn.SoftMarginLoss(), "metrics": "accuracy"}
    for module, y, keys, message in [
        (linear(1), SIGNS[:, :1], signs, "the numbers from 0 to 1"),
        (linear(1), SIGNS[:, :1], signs | {"classes": [-1, 1]}, "the numbers from 0 to 1"),
        (linear(4), CLASSES, {"loss": F.cross_entropy, "classes": [3, 2, 1, 0]}, "in order"),
        (linear(3, 3), STEPS, {"loss": shifted, "metrics": "accuracy"}, "shifts or changes"),
    ]:
        with pytest.raises(lockstep.BadInputError, match=message):
            lockstep.job(module, X, y, **keys)
