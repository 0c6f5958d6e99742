"""Makes the Keras models that ModelCheckpoint's files hold.

Each public function returns a `ToKeras`, which turns one of the run's checkpoints into a model.
"""

from typing import Any

import keras

from lockstep._keras.checkpoints import ToKeras
from lockstep._keras.rebuilding import rebuild
from lockstep._keras.training_state import restore
from lockstep._keras.translate.losses import Objective, only_item
from lockstep._keras.translate.network import Network
from lockstep._model import Model


def as_clone(built: Any, compiled: Any, objective: Objective) -> ToKeras:
    """Puts checkpoints into a clone of the model, so that the files load into the user's own."""
    copy = keras.models.clone_model(built)
    arguments = keras.saving.deserialize_keras_object(compiled.get_compile_config())
    if "delta" in objective.keys:
        huber = _huber(objective.keys["delta"])
        arguments["loss"] = keras.tree.map_structure(lambda _: huber, arguments["loss"])
    copy.compile(**arguments)
    copy.optimizer.build(copy.trainable_variables)
    variables = Network(copy).variables

    def filled(checkpoint: Model, rate: float) -> Any:
        restore(copy, variables, checkpoint, rate)
        return copy

    return filled


def with_scaling(compiled: Any, metrics: Any, objective: Objective) -> ToKeras:
    """Builds the model that `to_keras` gives, and compiles it to train on as the run would."""
    given = keras.saving.serialize_keras_object(
        # Metrics for logits would be wrong on the probabilities that the new model gives.
        {"optimizer": compiled.optimizer, "metrics": None if objective.logits else metrics}
    )
    loss = only_item(keras.tree.flatten(compiled.loss))

    def rebuilt(checkpoint: Model, rate: float) -> Any:
        info, shape = checkpoint._info, checkpoint._input_shape
        model, variables = rebuild(info, checkpoint._tensors(), shape, False, False)
        labels = (info.encoding.label, *info.encoding.more_labels)
        # No loss of Keras's weighs each label by a scale of its own.
        if len(scales := {label.number.scale for label in labels}) == 1:
            own = keras.saving.deserialize_keras_object(given)
            model.compile(**own, **_rescaled_loss(loss, objective, *scales))
            model.optimizer.build(model.trainable_variables)
        restore(model, variables, checkpoint, rate)
        return model

    return rebuilt


def _rescaled_loss(loss: Any, objective: Objective, scale: float) -> dict[str, Any]:
    """Arguments of `compile` that give the job's gradients from the outputs of `to_keras`."""
    if objective.logits:
        return {"loss": type(loss)()}
    if objective.kind == "huber":
        loss = _huber(scale * objective.keys.get("delta", 1.0))
    return {"loss": loss, "loss_weights": scale ** (-1 if objective.kind == "mae" else -2)}


def _huber(delta: float) -> Any:
    """A Huber loss that saves its delta. Keras's own does not, and loads with a delta of 1."""
    loss = keras.losses.Huber(delta)
    config = loss.get_config() | {"delta": delta}
    loss.get_config = config.copy
    return loss
