"""Trains a PyTorch module both ways, for the tests that compare lockstep with PyTorch."""

import copy

import numpy as np
import torch
from torch.utils import _pytree as pytree


def noise(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


def integers(below, *shape, seed=0):
    return torch.randint(below, shape, generator=torch.Generator().manual_seed(seed))


def sgd(module):
    return torch.optim.SGD(module.parameters(), lr=0.05)


def call(module, x, **more):
    if isinstance(x, dict):
        return module(**x, **more)
    return module(*x, **more) if isinstance(x, tuple) else module(x, **more)


def train_in_torch(module, x, y, loss, optimizer, steps, after_backward=None):
    """Takes steps on all the rows, and returns the losses."""
    losses = []
    for _ in range(steps):
        module.zero_grad()
        if loss is None:
            value = call(module, x, **({} if y is None else {"labels": y}))["loss"]
        else:
            value = loss(call(module, x), *([] if y is None else [y])).mean()
        value.backward()
        if after_backward:
            after_backward()
        for each in optimizer if isinstance(optimizer, list) else [optimizer]:
            each.step()
        losses.append(value.item())
    return losses


def assert_same_state(found, expected, tolerance=1e-4):
    assert list(sorted(found)) == list(sorted(expected))
    for name, tensor in expected.items():
        torch.testing.assert_close(
            found[name], tensor, rtol=tolerance, atol=tolerance, msg=lambda m, n=name: f"{n}: {m}"
        )


def doubled(values):
    """The same tensors, with float64 for any floats."""
    return pytree.tree_map_only(
        torch.Tensor, lambda x: x.double() if x.is_floating_point() else x, values
    )


def assert_follows(
    fit, module, x, y, loss, optimizer=sgd, steps=20, tolerance=1e-4, exact=False, **keys
):
    """Returns lockstep's model.

    With `exact`, PyTorch computes in float64. Its float32 rounds differently on each CPU, and in a
    deep network a ReLU that falls the other way then moves the weights.
    """
    theirs, before = copy.deepcopy(module).train(), copy.deepcopy(module.state_dict())
    rows = len(pytree.tree_leaves(x)[0])
    keys = {"batch_size": rows, "epochs": steps, "lanes": 4} | keys
    run = fit(module, x, y, loss=loss, optimizer=optimizer(module), **keys)
    if exact:
        theirs, x, y = theirs.double(), doubled(x), doubled(y)
    losses = train_in_torch(theirs, x, y, loss, optimizer(theirs), steps)
    model = run.result()
    found = [epoch.metrics["loss"] for epoch in run.history]
    np.testing.assert_allclose(found, losses, rtol=tolerance, atol=tolerance)
    assert_same_state(model.state_dict(), theirs.float().state_dict(), tolerance)
    # Fit leaves the module as it was, and training has moved the copy.
    assert_same_state(module.state_dict(), before, 0)
    assert abs(losses[-1] - losses[0]) > 10 * tolerance or steps == 1
    run.delete()
    return model
