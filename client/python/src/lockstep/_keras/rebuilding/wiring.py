"""Writes out a job's `residual` and `repeat`, and names its layers as the model file does.

The rules are those of common/job/wiring.cc. The job has passed its checks, so nothing fails here.
"""

import collections
import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

from lockstep._proto import job_pb2, layers_pb2


def kind_of(choice: Any) -> str:
    """The case of a layer, an activation or a loss. An activation without one is linear."""
    return str(choice.WhichOneof("kind") or "linear")


@dataclasses.dataclass(eq=False)
class Wired:
    """An input, or one use of a layer. A `residual` stands for the sum at its end."""

    name: str
    spec: layers_pb2.Layer | None = None
    inputs: list["Wired"] = dataclasses.field(default_factory=list)
    trainable: bool = True
    # The layer whose weights it shares.
    owner: "Wired | None" = None

    @property
    def kind(self) -> str:
        return "input" if self.spec is None else kind_of(self.spec)

    @property
    def options(self) -> Any:
        return getattr(self.spec, self.kind)


@dataclasses.dataclass(frozen=True)
class _Block:
    """What a name stands for: some layers in a row, of which the last is the result."""

    spec: layers_pb2.Layer | None
    layers: list[Wired]
    inputs: Sequence[Wired] = ()
    given_name: str = ""


def _inner(spec: layers_pb2.Layer) -> Sequence[layers_pb2.Layer]:
    return spec.repeat.layers or spec.residual.layers


def _given_names(specs: Sequence[layers_pb2.Layer]) -> Iterator[str]:
    for spec in specs:
        yield spec.name
        yield from _given_names(_inner(spec))


class Wiring:
    def __init__(self, job: job_pb2.JobSpec, input_names: Sequence[str]) -> None:
        self.inputs = [Wired(name) for name in input_names]
        self.layers: list[Wired] = []
        self._blocks = {each.name: _Block(None, [each]) for each in self.inputs}
        self._taken = {*input_names, *_given_names(job.model)}
        self._uses: collections.Counter[str] = collections.Counter()
        self._last = self.inputs[0]
        # For each layer, the smallest block that ends in it.
        self._own: dict[Wired, _Block] = {}
        for spec in job.model:
            self._last = self._add(spec, self._last, True, False)

    def result_of(self, name: str) -> Wired:
        """The last layer's, if `name` is empty."""
        return self._blocks[name].layers[-1] if name else self._last

    def reserve(self, names: Sequence[str]) -> None:
        """Keeps `new_name` from giving these."""
        self._taken.update(names)

    def new_name(self, stem: str) -> str:
        name = ""
        while name in self._taken or not name:
            name = f"{stem}_{self._uses[stem]}" if self._uses[stem] else stem
            self._uses[stem] += 1
        self._taken.add(name)
        return name

    def _add(self, layer: layers_pb2.Layer, before: Wired, trainable: bool, copied: bool) -> Wired:
        """A `copied` layer is written out several times, so its name needs a number."""
        inputs = [self.result_of(name) for name in layer.input]
        inputs = inputs or ([] if layer.HasField("constant") else [before])
        trainable = layer.trainable if layer.HasField("trainable") else trainable
        owner = self._blocks[layer.same_weights_as] if layer.same_weights_as else None
        spec = owner.spec if owner and layer.WhichOneof("kind") is None else layer
        assert spec is not None
        name = self.new_name(layer.name) if layer.name and copied else layer.name
        first, last = len(self.layers), inputs[:1]
        if owner and spec is not layer and _inner(spec):
            self._add_again(owner, inputs[0], layer.name, name)
        else:
            for inner in list(_inner(spec)) * max(spec.repeat.times, 1):
                last = [self._add(inner, last[0], trainable, copied or spec.HasField("repeat"))]
            if not spec.HasField("repeat"):
                read = inputs + (last if spec.HasField("residual") else [])
                self.layers.append(
                    Wired(name or self.new_name(kind_of(spec)), spec, read, trainable)
                )
        block = _Block(spec, self.layers[first:], inputs, layer.name)
        for own, other in zip(block.layers, owner.layers if owner else [], strict=False):
            own.owner, own.trainable = other.owner or other, other.trainable
        self._own.setdefault(block.layers[-1], block)
        if name:
            self._blocks[layer.name] = self._blocks[name] = block
        self._blocks.setdefault(block.layers[-1].name, block)
        return block.layers[-1]

    def _add_again(self, owner: _Block, source: Wired, given_name: str, name: str) -> None:
        """Copies a block's layers. The copies read `source` and each other."""
        assert owner.spec is not None
        copies = {owner.inputs[0]: source}

        def moved(layers: Sequence[Wired]) -> list[Wired]:
            return [copies.get(each, each) for each in layers]

        for wired in owner.layers:
            own = self._own[wired]
            is_sum = wired is owner.layers[-1] and owner.spec.HasField("residual")
            stem = given_name if is_sum else own.given_name
            free = name if is_sum and name else self.new_name(stem or wired.kind)
            self.layers.append(copy := Wired(free, wired.spec, moved(wired.inputs)))
            copies[wired] = copy
            self._own[copy] = _Block(own.spec, moved(own.layers), moved(own.inputs), stem)
            self._blocks.setdefault(free, self._own[copy])
