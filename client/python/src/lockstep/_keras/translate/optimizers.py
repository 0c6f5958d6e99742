"""Translates an optimizer and the schedule of its learning rate."""

from typing import Any

from lockstep._keras.described import Described, refuse
from lockstep._keras.translate.network import Network
from lockstep._keras.translate.options import Choice, Options, decimal

_ADAM = ("beta_1", "beta_2", "epsilon")
# Keras's class, and the options that it shares with the job's optimizer of that name.
OPTIMIZERS = {
    "SGD": ("momentum", "nesterov"),
    "Adam": _ADAM,
    "AdamW": _ADAM,
    "RMSprop": ("rho", "momentum", "epsilon"),
    "Adadelta": ("rho", "epsilon"),
    "Adagrad": ("initial_accumulator_value", "epsilon"),
}
_SCHEDULES = ("CosineDecay", "ExponentialDecay", "PolynomialDecay")


def translate_optimizer(
    optimizer: Described, version: int, network: Network
) -> tuple[Choice, list[Choice]]:
    """Returns the job's `optimizer` and `schedule`."""
    place, name = f"optimizer {optimizer.kind}", optimizer.known_kind
    if name not in OPTIMIZERS:
        refuse(place, f"is not supported; the optimizers are Keras's own {', '.join(OPTIMIZERS)}")
    options = Options(optimizer, place)
    keys = options.copy(*OPTIMIZERS[name], "weight_decay")
    clipping = options.copy("clipnorm", "clipvalue", "global_clipnorm")
    keys |= {key: limit for key, limit in clipping.items() if limit > 0}
    spared = [key for key, each in network.weights.items() if not each.decays]
    if keys.get("weight_decay") and spared:
        keys["exclude_from_weight_decay"] = spared
    average = options.copy("use_ema", "ema_momentum", "ema_overwrite_frequency")
    if average.get("use_ema"):
        if version == 2:
            refuse(place, "use_ema=True is not supported, as Keras 2 starts its average elsewhere")
        keys |= average
    if version == 2 and options.take("is_legacy_optimizer", True):
        _adapt_legacy(name, keys, network, place)
    options.ignore("jit_compile", "dtype")
    keys["learning_rate"], schedule = _rate(options.take("learning_rate"))
    options.finish()
    return {name.lower(): keys}, schedule


def _adapt_legacy(name: str, keys: dict[str, Any], network: Network, place: str) -> None:
    """The optimizers of Keras 2 before version 2.11, which it keeps in `optimizers.legacy`."""
    if name == "Adagrad" or (name == "RMSprop" and not keys.get("momentum")):
        # These add epsilon to the root, and a job adds it under the root.
        keys["epsilon"] **= 2
    embeds = any(key.endswith("/embeddings") and w.trainable for key, w in network.weights.items())
    if embeds and (keys.get("momentum") or name == "Adadelta"):
        refuse(
            place,
            "the legacy one updates only the rows of an embedding that a batch has; use "
            f"keras.optimizers.{name}",
        )


def _rate(rate: Any) -> tuple[float, list[Choice]]:
    if not isinstance(rate, Described):
        return decimal(rate), []
    place = f"learning_rate {rate.kind}"
    if rate.known_kind not in _SCHEDULES:
        refuse(
            place,
            f"is not supported; use a number or one of {', '.join(_SCHEDULES)}, or give fit "
            "schedule= or the callback LearningRateScheduler",
        )
    options = Options(rate, place)
    first, steps = float(options.take("initial_learning_rate")), options.take("decay_steps")
    schedule: list[Choice] = []
    if rate.kind == "ExponentialDecay":
        factor = float(options.take("decay_rate"))
        if not 0 < factor <= 1:
            refuse(place, f"decay_rate={factor} is not supported; it must be within 0 and 1")
        if not options.take("staircase"):
            factor, steps = factor ** (1 / steps), 1
        schedule.append({"step": {"every_steps": steps, "factor": factor}})
    elif rate.kind == "PolynomialDecay":
        options.require("power", 1.0)
        if not 0 <= (last := float(options.take("end_learning_rate"))) <= first or first == 0:
            refuse(place, f"end_learning_rate={last} is not supported; the rate must fall")
        schedule.append({"linear": {"steps": steps, "alpha": last / first}})
    else:
        target, warmup = options.take("warmup_target"), options.take("warmup_steps") or 0
        if warmup and (target is None or first != 0):
            refuse(place, "a warm-up must rise from initial_learning_rate=0 to a warmup_target")
        if warmup:
            schedule.append({"warmup": {"steps": warmup}})
        schedule.append({"cosine": {"steps": warmup + steps} | options.copy("alpha")})
        first = first if target is None else float(target)
    options.finish()
    return first, schedule
