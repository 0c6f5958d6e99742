"""The inputs and outputs of a trained model, whichever way its job wrote them."""

import dataclasses
import functools

from lockstep._job import CLASS_LOSSES, ONE_CLASS_LOSSES
from lockstep._proto import job_pb2, model_pb2, plan_pb2

# What layers call the input of a job without `data.inputs`.
ONLY_INPUT = "input"


def input_names(encoding: plan_pb2.Encoding) -> list[str]:
    return [each.name for each in encoding.inputs] or [ONLY_INPUT]


def features_of(encoding: plan_pb2.Encoding, index: int) -> list[plan_pb2.Feature]:
    return [feature for feature in encoding.features if feature.input == index]


def text_of(encoding: plan_pb2.Encoding, index: int) -> plan_pb2.TextEncoding:
    """It has no columns if the input has no text."""
    texts = (encoding.text, *encoding.more_texts)
    return next((text for text in texts if text.input == index), plan_pb2.TextEncoding())


def text_columns(encoding: plan_pb2.Encoding, index: int) -> list[str]:
    """Those of the input's text, and then those of the second text of a pair."""
    text = text_of(encoding, index)
    return [*text.columns, *text.pair]


@dataclasses.dataclass(frozen=True)
class Output:
    name: str
    # The layer that gives it, or "" for the last.
    layer: str
    loss: job_pb2.Loss
    labels: list[plan_pb2.Label]
    # The column with each row's weight, or "".
    weight: str
    # How many steps of a time series it predicts.
    steps: int

    @functools.cached_property
    def is_classifier(self) -> bool:
        is_binary = self.loss.graph.predicts == job_pb2.GraphLoss.PREDICTS_BINARY
        return self.loss.WhichOneof("kind") in CLASS_LOSSES or self.picks_one or is_binary

    @functools.cached_property
    def picks_one(self) -> bool:
        has_classes = self.loss.graph.predicts == job_pb2.GraphLoss.PREDICTS_CLASSES
        return self.loss.WhichOneof("kind") in ONE_CLASS_LOSSES or has_classes

    @functools.cached_property
    def values_shape(self) -> tuple[int, ...]:
        """That of an output which is not paired with its labels. Empty for any other."""
        return tuple(self.loss.graph.shape)

    @functools.cached_property
    def soft_labels(self) -> bool:
        has_classes = self.labels[0].HasField("classes") or self.class_indices
        return self.is_classifier and not has_classes

    @functools.cached_property
    def class_indices(self) -> bool:
        return self.labels[0].HasField("class_count")

    @functools.cached_property
    def has_tags(self) -> bool:
        """Whether it picks a class for each word of a text."""
        return self.labels[0].HasField("tags_of")

    @functools.cached_property
    def has_lists(self) -> bool:
        """Whether a row's label, and its prediction, is a list of any length."""
        return self.labels[0].multiple or self.has_tags

    @functools.cached_property
    def reconstructs(self) -> bool:
        return self.labels[0].HasField("reconstructs")

    @functools.cached_property
    def shape(self) -> tuple[int, ...]:
        """That of a label which is an array."""
        return tuple(self.labels[0].shape)

    @functools.cached_property
    def choices(self) -> tuple[int, ...]:
        """The shape of the steps or pixels, for each of which it picks a class."""
        is_last_a_step = self.class_indices and self.shape[-1] > 1
        return self.shape if is_last_a_step else self.shape[:-1]

    @functools.cached_property
    def class_names(self) -> list[str]:
        """Soft labels that exclude each other are named by their columns or their places."""
        if self.class_indices:
            return [str(index) for index in range(self.labels[0].class_count)]
        if not (self.soft_labels and self.picks_one):
            return list(self.labels[0].classes.values)
        if self.shape:
            return [str(index) for index in range(self.shape[-1])]
        return [label.column for label in self.labels]


def outputs_of(info: model_pb2.ModelInfo) -> list[Output]:
    job, encoding = info.job, info.encoding
    outputs = []
    for index, spec in enumerate(job.outputs or [job_pb2.Output(loss=job.loss)]):
        labels = [each for each in (encoding.label, *encoding.more_labels) if each.output == index]
        weight = spec.weight or ("" if spec.class_weight else job.data.weight)
        steps = 1 if spec.reconstructs or spec.loss.graph.shape else max(encoding.window.horizon, 1)
        name = spec.name if spec.HasField("name") else spec.input
        outputs.append(Output(name, spec.input, spec.loss, labels, weight, steps))
    return outputs
