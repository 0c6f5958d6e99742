"""Whole modules follow PyTorch, load back, and have one digest on any workers."""

import copy
import os

import numpy as np
import onnxruntime
import pytest
import torch
from harness import assert_same_result, sets, unbroken
from torch import nn
from torch.utils import _pytree as pytree
from torch_cases import assert_follows, call, doubled, noise, train_in_torch
from torch_networks import LARGE, SMALL, large

import lockstep

# Few rows keep the large ones quick.
LARGE_ROWS = {"clicks": 256, "bert": 4, "resnet": 8}
# For the cluster's workers. Their digests are compared with a CPU's.
DEVICE = ["--device", os.environ.get("LOCKSTEP_TEST_DEVICE", "cpu")]


def follows(fit, case, **options):
    return assert_follows(fit, case.module, case.x, case.y, case.loss, case.optimizer, **options)


def loads_back(model, case):
    """Returns what both then predict."""
    case.module.load_state_dict(model.state_dict())
    result = call(case.module.eval(), case.x)
    logits = getattr(result, "logits", result).detach()
    if model.classes is None:
        found, expected = model.predict(case.x), logits
    else:
        found = model.predict(case.x, probabilities=True)
        both = torch.cat([0 * logits, logits], 1) if logits.shape[1] == 1 else logits
        expected = both.softmax(-1)
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-5)
    return found


@pytest.mark.parametrize("name", SMALL)
def test_a_module_follows_pytorch(fit, name):
    case = SMALL[name](0)
    model = follows(fit, case, exact=name in ("digits", "resnet"))
    predicted = loads_back(model, case)

    model.export("model.onnx")
    session = onnxruntime.InferenceSession("model.onnx")
    arrays = (
        case.x.values() if isinstance(case.x, dict) else case.x if name == "encoder" else [case.x]
    )
    feed = {
        port.name: each.numpy().astype(np.float64 if "double" in port.type else np.float32)
        for port, each in zip(session.get_inputs(), arrays, strict=True)
    }
    np.testing.assert_allclose(session.run(None, feed)[-1], predicted, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("name", ["clicks", "bert"])
def test_a_large_module_follows_pytorch(fit, shared, name):
    case = large(shared, name, False, LARGE_ROWS[name])
    loads_back(follows(fit, case), case)


def test_resnet18_is_as_near_to_float64_as_pytorch_s_own_float32(fit, shared):
    """Of its millions of ReLUs, some fall the other way under any other rounding."""
    case = large(shared, "resnet", False, LARGE_ROWS["resnet"])
    keys = {"batch_size": len(case.y), "epochs": 20, "lanes": 4}
    run = fit(
        case.module, case.x, case.y, loss=case.loss, optimizer=case.optimizer(case.module), **keys
    )
    narrow, wide = copy.deepcopy(case.module), copy.deepcopy(case.module).double()
    train_in_torch(narrow, case.x, case.y, case.loss, case.optimizer(narrow), 20)
    losses = train_in_torch(wide, doubled(case.x), case.y, case.loss, case.optimizer(wide), 20)
    model = run.result()
    found = [epoch.metrics["loss"] for epoch in run.history]
    np.testing.assert_allclose(found[:2], losses[:2], atol=2e-5)
    np.testing.assert_allclose(found, losses, atol=3e-4)
    own, usual = (
        sum(float((state[name] - each).square().sum()) for name, each in wide.state_dict().items())
        for state in (model.state_dict(), narrow.state_dict())
    )
    assert own**0.5 < 3 * usual**0.5
    loads_back(model, case)


def has_one_digest(cluster, case, batch):
    """A worker dies in the third step, and three workers end where one does."""
    keys = {"batch_size": batch, "lanes": 4, "epochs": 2, "steps_per_epoch": 2}
    optimizer = case.optimizer(case.module)
    lockstep.job(case.module, case.x, case.y, loss=case.loss, optimizer=optimizer, **keys).save(
        "job"
    )
    [victim] = cluster.add_workers(1, *DEVICE, LOCKSTEP_TEST_FAULT="kill@step=3")
    cluster.add_workers(2, *DEVICE)
    run = cluster.submit("job", *sets(workers=3))
    cluster.wait_for_fault(victim)
    cluster.add_workers(1, *DEVICE)
    assert_same_result(cluster.finish(run), unbroken("job"))


@pytest.mark.parametrize("name", SMALL)
def test_one_digest_with_dropout(cluster, name):
    has_one_digest(cluster, SMALL[name](0.1), 7)


@pytest.mark.parametrize("name", LARGE)
def test_one_digest_of_a_large_module(cluster, shared, name):
    has_one_digest(cluster, large(shared, name, True, LARGE_ROWS[name]), LARGE_ROWS[name])


def test_no_length_is_taken_for_the_rows(fit):
    """GPT-2 pads its labels by one, so these have as many steps as the trials have rows."""
    case = SMALL["gpt2"](0)
    case.x, case.y = pytree.tree_map(lambda each: each[:, :6], (case.x, case.y))
    follows(fit, case, steps=2)


class Frozen(nn.Sequential):
    def train(self, mode=True):
        super().train(mode)
        self[1].eval()
        return self


def test_each_part_trains_in_the_mode_that_its_user_means(fit):
    x, keys = noise(8, 3), {"loss": nn.MSELoss(), "batch_size": 8}

    def has_moved(module):
        state = fit(module, x, x.clone(), **keys).result().state_dict()
        return bool(state["1.running_mean"].any())

    def layers():
        return nn.Linear(3, 3), nn.BatchNorm1d(3)

    assert has_moved(nn.Sequential(*layers()).eval())
    assert not has_moved(Frozen(*layers()))
    module = nn.Sequential(*layers())
    module[1].eval()
    assert not has_moved(module) and not module[1].training
    # A model of transformers is in evaluation mode only because it was loaded.
    module[1].from_pretrained = None
    assert has_moved(module) and not module[1].training


def test_hooks_that_a_first_call_installs_come_only_once(fit):
    """Those of transformers collect the hidden states."""
    case = SMALL["bert"](0)

    class Layers(nn.Module):
        def __init__(self):
            super().__init__()
            self.bert = case.module.bert

        def forward(self, input_ids):
            states = self.bert(input_ids, output_hidden_states=True).hidden_states
            return torch.stack(states).sum(0)[:, 0, :3]

    module, ids = Layers(), case.x["input_ids"]
    assert_follows(fit, module, ids, noise(len(ids), 3), nn.MSELoss(), steps=2)
    assert len(module.bert(ids, output_hidden_states=True).hidden_states) == 3
