"""Makes the Keras models that ModelCheckpoint's files hold.

Each public function returns a `ToKeras`, which turns one of the run's checkpoints into a model.
"""

from collections.abc import Sequence
from typing import Any

from lockstep._keras.checkpoints import ToKeras
from lockstep._keras.described import leaves, map_leaves, refuse
from lockstep._keras.reading.in_memory import copy_weights, library_of, version_of
from lockstep._keras.training_state import build_optimizer, restore, variables_of
from lockstep._keras.translate.losses import Objective
from lockstep._keras.translate.outputs import Output
from lockstep._model import Model


def as_clone(built: Any, compiled: Any) -> ToKeras:
    """Puts checkpoints into a clone of the model, so that the files load into the user's own."""
    keras = library_of(built)
    if version_of(built) == 2:
        copy, arguments = keras.models.clone_model(built), compiled._get_compile_args()
        arguments["optimizer"] = type(compiled.optimizer).from_config(
            compiled.optimizer.get_config()
        )
        arguments["metrics"] = map_leaves(_fresh, arguments["metrics"])
    else:
        copy = keras.models.clone_model(built, recursive=True)
        arguments = keras.saving.deserialize_keras_object(compiled.get_compile_config())
        arguments["loss"] = map_leaves(_saving_delta, compiled.loss)
    trainable = [each.trainable for each in built._flatten_layers()]
    for layer, flag in zip(copy._flatten_layers(), trainable, strict=False):
        layer.trainable = flag
    if list(variables_of(copy)) != list(variables_of(built)):
        refuse(
            "callback ModelCheckpoint",
            "Keras cannot copy a model whose nested models share a layer",
        )
    copy_weights(built, copy)
    copy.compile(**arguments)
    build_optimizer(copy)

    def filled(checkpoint: Model, rate: float) -> Any:
        restore(copy, variables_of(copy, checkpoint._info.job), checkpoint, rate)
        return copy

    return filled


def _fresh(metric: Any) -> Any:
    return (
        type(metric).from_config(metric.get_config()) if hasattr(metric, "get_config") else metric
    )


def with_scaling(compiled: Any, outputs: Sequence[Output]) -> ToKeras:
    """Builds the model that `to_keras` gives, and compiles it to train on as the run would."""
    if version_of(compiled) == 2:
        refuse(
            "callback ModelCheckpoint",
            "cannot put fit's scaling into a model of Keras 2; give it save_weights_only=True, or "
            "scale with a Normalization layer",
        )
    from lockstep._keras.rebuilding.model import rebuild

    keras, objective = library_of(compiled), outputs[0].objective
    # Metrics for logits would be wrong on the probabilities that the new model gives.
    metrics = [] if objective.logits else leaves(compiled._compile_config.config["metrics"] or [])
    given = keras.saving.serialize_keras_object(
        {"optimizer": compiled.optimizer, "metrics": list(metrics)}
    )
    loss = next(leaves(compiled.loss))

    def rebuilt(checkpoint: Model, rate: float) -> Any:
        info, shapes = checkpoint._info, checkpoint._input_shapes()
        model, variables = rebuild(info, checkpoint._tensors(), shapes, False, False)
        labels = (info.encoding.label, *info.encoding.more_labels)
        # No loss of Keras's weighs each label by a scale of its own.
        if len(scales := {label.number.scale for label in labels}) == 1 and len(outputs) == 1:
            own = keras.saving.deserialize_keras_object(given)
            scaled, weight = _rescaled_loss(keras, loss, objective, *scales)
            model.compile(**own, loss=scaled, loss_weights=weight * outputs[0].loss_weight)
            build_optimizer(model)
        restore(model, variables, checkpoint, rate)
        return model

    return rebuilt


def _rescaled_loss(keras: Any, loss: Any, objective: Objective, scale: float) -> tuple[Any, float]:
    """The loss and its weight that give the job's gradients from the outputs of `to_keras`."""
    if objective.logits:
        return type(loss).from_config(loss.get_config() | {"from_logits": False}), 1.0
    if objective.kind == "huber":
        loss = _saving_delta(keras.losses.Huber(scale * objective.keys.get("delta", 1.0)))
    return loss, scale ** (-1 if objective.kind == "mae" else -2)


def _saving_delta(loss: Any) -> Any:
    """Keras's Huber does not save its delta, and loads with a delta of 1."""
    if type(loss).__name__ != "Huber":
        return loss
    config = loss.get_config() | loss._fn_kwargs
    copy = type(loss).from_config(config)
    copy.get_config = config.copy
    return copy
