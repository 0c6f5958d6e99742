"""A rule for each of PyTorch's ops that lockstep takes. PyTorch decomposes the others into these.

CONTRIBUTING.md shows how to add one.
"""

from lockstep._torch.rules import (  # noqa: F401
    activations,
    attention,
    elementwise,
    indexing,
    layout,
    losses,
    normalization,
    random,
    recurrent,
    reductions,
    windows,
)
