"""A module and its loss as one function of a batch's tensors."""

import contextlib
import dataclasses
import inspect
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch
from torch import nn

from lockstep._data.tables import comes_from, for_each
from lockstep._errors import BadInputError, UnsupportedError

# The argument by which a module that computes its own loss gets the labels.
LABELS = "labels"


def unwrapped(module: nn.Module) -> nn.Module:
    """What torch.compile or one of the data-parallel wrappers has around it."""
    if isinstance(module, torch.jit.ScriptModule):
        raise UnsupportedError("The module is TorchScript; give the nn.Module that it was made of")
    if isinstance(module, nn.DataParallel | nn.parallel.DistributedDataParallel):
        return unwrapped(module.module)
    return unwrapped(module._orig_mod) if hasattr(module, "_orig_mod") else module


@dataclasses.dataclass(frozen=True)
class Signature:
    """The arguments of a module's `forward`."""

    names: list[str]
    # Those without a default, other than the labels.
    required: list[str]
    takes_any_name: bool

    @staticmethod
    def of(module: nn.Module) -> "Signature":
        every = inspect.signature(module.forward).parameters.values()
        named = [each for each in every if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)]
        return Signature(
            [each.name for each in named],
            [each.name for each in named if each.default is each.empty and each.name != LABELS],
            any(each.kind == each.VAR_KEYWORD for each in every),
        )


@dataclasses.dataclass(frozen=True)
class Nesting:
    """How some tensors are handed over: alone, as a tuple, or by name."""

    kind: type
    names: Sequence[str]

    def pack(self, tensors: Sequence[torch.Tensor]) -> Any:
        if self.kind is dict:
            return dict(zip(self.names, tensors, strict=True))
        return tuple(tensors) if self.kind is tuple else tensors[0]


def tensors_in(result: Any, name: str = "") -> dict[str, torch.Tensor]:
    """The tensors that a module returns, by their paths. A path of numbers is no name."""
    if isinstance(result, torch.Tensor):
        return {name: result}
    if comes_from(result, "transformers") and getattr(result, "logits", None) is not None:
        return {name: result.logits}
    if dataclasses.is_dataclass(result) and not isinstance(result, Mapping):
        result = vars(result)
    if hasattr(result, "_asdict"):
        result = result._asdict()
    if isinstance(result, tuple | list):
        result = dict(enumerate(result))
    found: dict[str, torch.Tensor] = {}
    for key, each in result.items() if isinstance(result, Mapping) else ():
        found |= tensors_in(each, f"{name}_{key}" if name else str(key))
    return found


class Program(nn.Module):  # type: ignore[misc]
    """Takes the inputs and then the labels. `loss` is None if the module computes its own."""

    def __init__(
        self,
        module: nn.Module,
        inputs: Nesting,
        loss: Any,
        loss_weights: Any,
        trained: Sequence[nn.Parameter],
    ) -> None:
        super().__init__()
        self.module, self.inputs = module, inputs
        self.labels: Nesting | None = None
        # Without a loss to trace, the job has one of its own.
        self.has_loss = not is_job_choice(loss)
        # A list keeps `loss` itself from being registered under a second name.
        self._loss, self._loss_weights = [loss], loss_weights
        several = loss.values() if isinstance(loss, Mapping) else loss if _is_list(loss) else None
        if isinstance(loss, type):
            raise BadInputError(f"loss: must be made already, as in {loss.__name__}()")
        if loss_weights is not None and (several is None or not self.has_loss):
            raise BadInputError("loss_weights: go with a list or a dict of losses; give one")
        if isinstance(loss, nn.Module):
            self.loss = loss
        elif several is not None:
            self.loss = nn.ModuleList(each for each in several if isinstance(each, nn.Module))
        # The optimizer may train tensors that only a loss function holds.
        own = set(self.parameters())
        self.others = nn.ParameterList(each for each in trained if each not in own)

    @property
    def computes_own_loss(self) -> bool:
        return self._loss[0] is None

    @contextlib.contextmanager
    def in_mode(self, training: bool) -> Iterator[None]:
        """A module that is in training mode keeps the parts that its user put in evaluation."""
        before = {each: each.training for each in self.modules()}
        loaded = {part for each in before if _is_as_loaded(each) for part in each.modules()}
        self.train(training)
        if training and before[self.module]:
            for each in before.keys() - loaded:
                each.training &= before[each]
        try:
            yield
        finally:
            self.train(before[self.module])
            for each, mode in before.items():
                each.training = mode

    def call_module(self, inputs: Sequence[torch.Tensor], **more: Any) -> Any:
        given, own = self.inputs.pack(inputs), Signature.of(self.module)
        if self.inputs.kind is dict and (own.takes_any_name or set(given) <= set(own.names)):
            return self.module(**given, **more)
        if self.inputs.kind is tuple and (len(own.names) != 1 or len(given) == 1):
            return self.module(*given, **more)
        return self.module(given, **more)

    def forward(
        self, tensors: Sequence[torch.Tensor]
    ) -> tuple[dict[str, torch.Tensor], torch.Tensor | None]:
        count = len(self.inputs.names)
        labels = [self.labels.pack(tensors[count:])] if self.labels else []
        if not self.computes_own_loss:
            result = self.call_module(tensors[:count])
            loss = self.call_loss(result, *labels) if self.has_loss else None
            return tensors_in(result), loss
        own, result = Signature.of(self.module), None
        if not labels or own.takes_any_name or LABELS in own.names:
            result = self.call_module(tensors[:count], **dict(zip([LABELS], labels, strict=False)))
        loss = result.get("loss") if isinstance(result, Mapping) else getattr(result, "loss", None)
        if loss is None:
            raise BadInputError(
                "loss: is missing; give one such as nn.CrossEntropyLoss(), or give y to a module "
                "whose forward takes `labels` and returns a dict with a `loss`"
            )
        return {name: x for name, x in tensors_in(result).items() if x is not loss}, loss

    def call_loss(self, result: Any, *labels: Any) -> torch.Tensor:
        [loss], outputs = self._loss, tensors_in(result)
        if isinstance(loss, Mapping) or _is_list(loss):
            return self._sum_of_losses(outputs, *labels)
        is_standard = str(getattr(loss, "__module__", "")).startswith("torch.nn")
        if is_standard and not isinstance(result, torch.Tensor):
            result = next(iter(outputs.values()))
        value = loss(result, *labels)
        if not isinstance(value, torch.Tensor):
            raise BadInputError(f"loss: must return a tensor, and no {type(value).__name__}")
        return value

    def _sum_of_losses(self, outputs: Mapping[str, torch.Tensor], labels: Any = ()) -> Any:
        names = list(outputs)
        if isinstance(labels, Mapping) and set(labels) != set(names):
            names = list(labels) if len(labels) == len(names) else names
        parts = zip(
            outputs.values(),
            for_each(self._loss[0], names, "loss", "outputs"),
            for_each(
                [labels] if isinstance(labels, torch.Tensor) else labels, names, "y", "outputs"
            ),
            for_each(self._loss_weights or {}, names, "loss_weights", "outputs"),
            strict=True,
        )
        terms = [
            loss(x, y).mean() * (1 if weight is None else weight)
            for x, loss, y, weight in parts
            if loss is not None
        ]
        return sum(terms[1:], terms[0])


def _is_as_loaded(module: nn.Module) -> bool:
    """`from_pretrained` leaves a model in evaluation mode, even one that is to be trained."""
    is_pretrained = hasattr(module, "from_pretrained") and not module.training
    return is_pretrained and any(each.requires_grad for each in module.parameters())


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple)


def is_job_choice(value: Any) -> bool:
    """Whether a loss or an optimizer is written as in a job."""
    is_options = isinstance(value, Mapping) and not any(map(callable, value.values()))
    return isinstance(value, str) or is_options
