"""Refuses what a module does outside the ops that export records."""

import warnings
from collections.abc import Sequence

import torch
from torch import nn

from lockstep._torch.program import Program
from lockstep._torch.python_state import global_draws, kept, weights_kept
from lockstep._torch.refusals import Place, Refusals
from lockstep._torch.tracing.places import is_users, line_of
from lockstep._torch.tracing.watcher import HOOK_REFUSAL


def place_in(module: nn.Module, what: str = "") -> Place:
    """At the start of its `forward`."""
    code = getattr(module.forward, "__code__", None)
    line = line_of(code) if code and is_users(code) else None
    return Place(what or f"{type(module).__name__}.forward", line)


def check_parts(program: Program, refusals: Refusals) -> None:
    for name, module in program.module.named_modules():
        if module._backward_hooks or module._backward_pre_hooks:
            refusals.add(f"A backward hook on {name or 'the module'}", HOOK_REFUSAL)
        if isinstance(module, nn.modules.batchnorm._BatchNorm) and module.momentum is None:
            refusals.add(f"{type(module).__name__} {name}", "has momentum=None; give it a number")
    for name, each in program.module.named_parameters():
        if each._backward_hooks or each._post_accumulate_grad_hooks:
            refusals.add(f"A hook on {name}", HOOK_REFUSAL)


def check_modes(program: Program, refusals: Refusals) -> bool:
    """Returns whether a change of mode changes a weight, as when an adapter merges itself."""
    if all(type(each).train is nn.Module.train for each in program.modules()):
        return False
    changed: list[str] = []
    for training in (True, False):
        with weights_kept(program.module) as find_changed, kept(program), program.in_mode(training):
            changed += find_changed()
    for name in changed:
        refusals.add(name, "is changed by train() or eval(); turn off what merges weights there")
    return bool(changed)


def check_repeats(
    program: Program, examples: Sequence[torch.Tensor], training: bool, refusals: Refusals
) -> None:
    """Python runs only once, so a second step must do what the first did."""
    drawn, steps = global_draws(), []
    with (
        program.in_mode(training),
        kept(program) as state,
        warnings.catch_warnings(action="ignore"),
    ):
        buffers = {name: each.clone() for name, each in program.named_buffers()}
        known = set(program.module.state_dict())
        try:
            for _ in range(2):
                for name, each in buffers.items():
                    program.get_buffer(name).data = each.clone()
                with torch.random.fork_rng(devices={x.device for x in examples if x.is_cuda}):
                    outputs, loss = program([each.clone() for each in examples])
                results = [*outputs.values(), *([] if loss is None else [loss])]
                steps.append(([each.detach().double() for each in results], state.marks()))
        except Exception:
            # Export will fail too, and say where.
            return
        changed = state.changed()
        for name in set(program.module.state_dict()) - known:
            refusals.add(name, "is made in forward; call the module once before fit")
    (first, before), (second, after) = steps
    names = [name for name in after if after[name] != before.get(name, after[name])]
    is_same = len(first) == len(second) and all(
        a.shape == b.shape and a.allclose(b, equal_nan=True)
        for a, b in zip(first, second, strict=True)
    )
    if global_draws() != drawn:
        refusals.add(
            place_in(program.module),
            "draws random numbers from Python or NumPy, which run only once; draw them with torch",
        )
    elif names or not is_same:
        for name in names or changed or [""]:
            refusals.add(
                place_in(program.module, name),
                "changes from step to step, but Python runs only once; keep a count in a buffer, "
                "and draw random numbers with torch",
            )
