"""Translates all the layers of a Keras model, and finds the variables that they own."""

from typing import Any

import keras

from lockstep._keras.translate.chain import chain_of, check_input, layer_names, named_weights
from lockstep._keras.translate.layers import divisor_of, kind_of, translate_layer


class Network:
    """A built model's layers as a job has them, and its variables by their names in a file."""

    def __init__(self, model: Any) -> None:
        chain = chain_of(model)
        check_input(model)
        self.divisor = None
        if chain and type(chain[0]) is keras.layers.Rescaling:
            self.divisor = divisor_of(chain.pop(0))
        self.layers = [translate_layer(layer) for layer in chain]
        self.variables: dict[str, Any] = {}
        for layer, name in zip(chain, layer_names([*map(kind_of, self.layers)]), strict=True):
            self.variables |= named_weights(layer, name)
