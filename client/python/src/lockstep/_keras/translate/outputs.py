"""Gives each of a model's outputs its loss, its loss weight and its metrics, as `compile` does."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from lockstep._keras.described import Compiled, DescribedModel, leaves, refuse
from lockstep._keras.translate.losses import Objective, translate_loss
from lockstep._keras.translate.metrics import LogNames, translate_metric
from lockstep._keras.translate.network import Network, job_name
from lockstep._keras.translate.options import Choice


@dataclasses.dataclass(frozen=True)
class Output:
    name: str
    # The job's layer that gives it.
    layer: str
    objective: Objective
    loss_weight: float
    metrics: list[Choice]


def _keras_names(model: DescribedModel) -> list[str]:
    pairs = zip(model.output_keys, model.output_layers, strict=True)
    return _unique([key or layer for key, layer in pairs])


def output_names(model: DescribedModel) -> list[str]:
    return [job_name(name) for name in _keras_names(model)]


def translate_outputs(
    model: DescribedModel, compiled: Compiled, network: Network
) -> tuple[list[Output], LogNames]:
    if any(each is not None for each in leaves(compiled.weighted_metrics)):
        refuse("compile", "weighted_metrics is not supported; compile the model without it")
    names = _keras_names(model)
    logged = names if model.version == 3 else _unique(model.output_layers)
    metrics = compiled.metrics
    if isinstance(metrics, list | tuple) and (
        len(names) == 1
        or (model.version == 2 and not any(isinstance(each, list | tuple) for each in metrics))
    ):
        # Keras 2 gives all of a flat list to each output.
        metrics = [metrics] * len(names)
    given = (
        _for_each(compiled.loss, "loss", names, model),
        _for_each(compiled.loss_weights, "loss_weights", names, model),
        _for_each(metrics, "metrics", names, model),
    )

    outputs, logs = [], LogNames()
    for name, shown, end, node, loss, weight, wanted in zip(
        names, logged, network.ends, network.outputs, *given, strict=True
    ):
        losses = [each for each in leaves(loss) if each is not None]
        if len(losses) != 1:
            refuse(
                "loss",
                f"the output {name!r} was compiled with {len(losses)}; give it one, or leave the "
                "output out of the model",
            )
        objective = translate_loss(losses[0], end)
        theirs, ours = (f"{shown}_", f"{job_name(name)}_") if len(names) > 1 else ("", "")
        if ours:
            logs.add(f"{theirs}loss", f"{ours}loss", "loss")
        choices: list[Choice] = []
        # An .h5 file has None for an output without metrics.
        for metric in filter(None, leaves(wanted)):
            in_keras, kind, keys = translate_metric(metric, objective)
            # Keras 2 puts the output's name into a metric's own, once it has used the metric.
            in_keras = in_keras.removeprefix(theirs) if model.version == 2 else in_keras
            logs.add(theirs + in_keras, ours + kind, kind)
            if {kind: keys} not in choices:
                choices.append({kind: keys})
        weight = next(leaves(weight))
        weight = 1.0 if weight is None else float(weight)
        outputs.append(Output(job_name(name), network.names[node], objective, weight, choices))
    return outputs, logs


def _unique(names: Sequence[str]) -> list[str]:
    """A shared layer can give several outputs."""
    return [
        f"{name}_{earlier}" if (earlier := names[:index].count(name)) else name
        for index, name in enumerate(names)
    ]


def _for_each(value: Any, argument: str, names: Sequence[str], model: DescribedModel) -> list[Any]:
    """What an argument of `compile` gives each output."""
    if isinstance(value, Mapping):
        keys = names if set(value) <= set(names) else _unique(model.output_layers)
        if not set(value) <= set(keys):
            refuse(argument, f"names {list(value)}, but the model's outputs are {list(names)}")
        return [value.get(key) for key in keys]
    if not isinstance(value, list | tuple) or not value:
        return [value if value != [] else None] * len(names)
    if len(value) != len(names):
        refuse(argument, f"has {len(value)} entries, but the model's outputs are {list(names)}")
    return list(value)
