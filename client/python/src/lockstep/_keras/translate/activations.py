"""Translates activations, which Keras has as names, as functions and as layers."""

from lockstep._keras.described import Described, refuse
from lockstep._keras.translate.options import Choice, Options
from lockstep._proto import layers_pb2

ACTIVATION_LAYERS = ("Activation", "ELU", "Identity", "LeakyReLU", "ReLU", "Softmax")
_FUNCTIONS = list(layers_pb2.Activation.DESCRIPTOR.fields_by_name)
_ALIASES = {
    "swish": "silu",
    "hard_swish": "hard_silu",
    "softmax_v2": "softmax",
    "exp": "exponential",
}


def layer_options(layer: Described, place: str) -> Options:
    """Checks the options that every layer has, and returns the rest."""
    options = Options(layer, place)
    options.ignore("trainable", "batch_input_shape")
    # The weights come along, so how they began no longer matters. The job's seed decides dropout.
    options.ignore_ending("_initializer", "unit_forget_bias", "seed")
    if (policy := options.take("dtype") or "float32") != "float32":
        refuse(place, f"the dtype policy {policy!r} is not supported; use float32")
    if options.take("activity_regularizer") is not None:
        refuse(place, "activity_regularizer is not supported; penalise the weights instead")
    return options


def translate_activation(given: Described | str | None, place: str, rank: int = -1) -> Choice:
    """`rank` counts the axes of its input after the batch's, if that is known."""
    activation = given if isinstance(given, Described) else Described(given or "linear")
    kind = _ALIASES.get(activation.kind, activation.known_kind) if activation.builtin else None
    if kind in _FUNCTIONS:
        return {kind: dict(activation.options)}
    if kind not in ACTIVATION_LAYERS:
        refuse(
            place,
            f"the activation {activation.kind} is not supported; those of keras.activations "
            f"that are: {', '.join(_FUNCTIONS)}",
        )
    options = layer_options(activation, place)
    choice: Choice = {"linear": {}}
    if kind == "Activation":
        choice = translate_activation(options.take("activation"), place, rank)
    elif kind == "ELU":
        choice = {"elu": options.copy("alpha")}
    elif kind == "Softmax":
        options.require("axis", -1, [-1], rank, [rank])
        choice = {"softmax": {}}
    elif kind != "Identity":
        keys = options.copy("negative_slope", "threshold")
        keys = {key: each for key, each in keys.items() if each} | options.copy("max_value")
        choice = {"leaky_relu" if list(keys) == ["negative_slope"] else "relu": keys}
    options.finish()
    return choice
