"""Translates an optimizer and the schedule of its learning rate."""

from typing import Any

import keras

from lockstep._keras.translate.layers import Choice
from lockstep._keras.translate.options import Options, decimal, keras_name, name_of, refuse

_ADAM = ("beta_1", "beta_2", "epsilon")
_OPTIMIZERS = {
    "SGD": ("momentum", "nesterov"),
    "Adam": _ADAM,
    "AdamW": _ADAM,
    "RMSprop": ("rho", "momentum", "epsilon"),
    "Adadelta": ("rho", "epsilon"),
}


def translate_optimizer(optimizer: Any) -> tuple[Choice, list[Choice]]:
    """Returns the job's `optimizer` and `schedule`."""
    place = f"optimizer {name_of(optimizer)}"
    name = keras_name(optimizer, keras.optimizers)
    if name not in _OPTIMIZERS:
        refuse(place, f"is not supported; the optimizers are Keras's own {', '.join(_OPTIMIZERS)}")
    if steps := int(optimizer.iterations.numpy()):
        refuse(
            place,
            f"has already taken {steps} steps, and its state cannot come along; compile the model "
            "with a new optimizer, which keeps the weights",
        )
    options = Options(optimizer, place)
    keys = options.copy(*_OPTIMIZERS[name], "weight_decay")
    clipping = options.copy("clipnorm", "clipvalue", "global_clipnorm")
    keys |= {key: limit for key, limit in clipping.items() if limit > 0}
    excluded = ("_exclude_from_weight_decay", "_exclude_from_weight_decay_pattern")
    if keys.get("weight_decay") and any(getattr(optimizer, each, None) for each in excluded):
        refuse(place, "exclude_from_weight_decay is not supported")
    options.ignore("learning_rate", "ema_momentum", "ema_overwrite_frequency")
    options.finish()
    # The config would give a function as a made-up number.
    keys["learning_rate"], schedule = _rate(optimizer._learning_rate)
    return {name.lower(): keys}, schedule


def _rate(rate: Any) -> tuple[float, list[Choice]]:
    if isinstance(rate, keras.Variable):
        return decimal(rate.numpy()), []
    place = f"learning_rate {name_of(rate)}"
    name = keras_name(rate, keras.optimizers.schedules)
    if name not in ("CosineDecay", "ExponentialDecay"):
        refuse(
            place,
            "is not supported; use a number, CosineDecay or ExponentialDecay, or give fit "
            "schedule=",
        )
    options = Options(rate, place)
    first, steps = float(options.take("initial_learning_rate")), options.take("decay_steps")
    schedule: list[Choice] = []
    if name == "ExponentialDecay":
        factor = float(options.take("decay_rate"))
        if not 0 < factor <= 1:
            refuse(place, f"decay_rate={factor} is not supported; it must be within 0 and 1")
        if not options.take("staircase"):
            factor, steps = factor ** (1 / steps), 1
        schedule.append({"step": {"every_steps": steps, "factor": factor}})
    else:
        target, warmup = options.take("warmup_target"), options.take("warmup_steps")
        if warmup and (target is None or first != 0):
            refuse(place, "a warm-up must rise from initial_learning_rate=0 to a warmup_target")
        if warmup:
            schedule.append({"warmup": {"steps": warmup}})
        schedule.append({"cosine": {"steps": warmup + steps} | options.copy("alpha")})
        first = first if target is None else float(target)
    options.finish()
    return first, schedule
