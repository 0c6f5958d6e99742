"""The one form in which the importer sees a Keras model, whatever it came from.

Options have Keras 3's names. Where Keras 2 computes something else, the translation asks
`DescribedModel.version`.
"""

import dataclasses
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NoReturn, Self

from lockstep._data.tables import Array
from lockstep._errors import UnsupportedError

# Without the batch's axis. None is a size that the data decides.
Shape = tuple[int | None, ...]
IS_CODE = (
    "is code, and a job is only data; write its steps into the model itself, with Keras's own "
    "layers and operations, or prepare such features beforehand"
)
NOT_SEQUENTIAL = "which is not supported in a Sequential model; use keras.Model(inputs, outputs)"


def refuse(place: str, problem: str) -> NoReturn:
    raise UnsupportedError(f"{place}: {problem}")


@dataclasses.dataclass(eq=False)
class Described:
    """An object or a function, such as a loss, an activation or a regularizer."""

    # The name of its class, or its own.
    kind: str
    options: dict[str, Any] = dataclasses.field(default_factory=dict)
    # The defaults of its constructor. A file does not tell them.
    defaults: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    # False for the user's own code, which may well have the name of something in Keras.
    builtin: bool = True

    @property
    def known_kind(self) -> str | None:
        return self.kind if self.builtin else None

    def with_options(self, **options: Any) -> Self:
        """A copy, which for a layer has the very same weights."""
        return dataclasses.replace(self, options=self.options | options)


@dataclasses.dataclass(eq=False)
class Weight:
    value: Array
    trainable: bool = False
    decays: bool = True
    # The variable of a model in memory.
    variable: Any = None


@dataclasses.dataclass(eq=False)
class Layer(Described):
    """A layer, a nested model, or an operation such as those of `keras.ops`."""

    name: str = ""
    # In the order of `weight_names`.
    weights: list[Weight] = dataclasses.field(default_factory=list)
    trainable: bool = True
    is_operation: bool = False
    graph: "Graph | None" = None

    @property
    def place(self) -> str:
        return f"{'operation' if self.is_operation else 'layer'} {self.name!r} ({self.kind})"


@dataclasses.dataclass(eq=False)
class Call:
    """One use of a layer. Its arguments may be nested, and hold `Tensor`s."""

    # None for an input.
    layer: Layer | None = None
    args: list[Any] = dataclasses.field(default_factory=list)
    kwargs: dict[str, Any] = dataclasses.field(default_factory=dict)

    def sources(self) -> list["Call"]:
        return [each.call for each in leaves([self.args, self.kwargs]) if isinstance(each, Tensor)]


@dataclasses.dataclass(frozen=True)
class Tensor:
    call: Call
    index: int = 0


@dataclasses.dataclass
class Graph:
    inputs: list[Tensor]
    outputs: list[Tensor]
    # For a nested model that is called with a dict.
    input_names: list[str] = dataclasses.field(default_factory=list)

    @classmethod
    def chain(cls, layers: list[Layer]) -> "Graph":
        first = last = Tensor(Call())
        for layer in layers:
            keeps_apart = layer.kind == "Bidirectional" and layer.options["merge_mode"] is None
            if keeps_apart or (layer.graph and len(layer.graph.outputs) > 1):
                refuse(layer.place, f"has several results, {NOT_SEQUENTIAL}")
            last = Tensor(Call(layer, [last]))
        return cls([first], [last])

    def calls(self) -> list[Call]:
        """In the order in which Keras runs them, which depends on no name.

        The order decides what a shared batch normalization keeps, and which masks attention takes.
        """
        finished: dict[Call, None] = {}
        # Without recursion, which a deep network would exhaust.
        stack = [(tensor.call, False) for tensor in reversed(self.outputs)]
        while stack:
            call, has_sources = stack.pop()
            if has_sources:
                finished[call] = None
            elif call not in finished:
                stack += [(call, True), *((each, False) for each in reversed(call.sources()))]
        depths: dict[Call, int] = {}
        layer_depths: dict[Layer | Call, int] = {}
        for call in reversed(finished):
            depth = max(depths.get(call, 0), layer_depths.get(call.layer or call, 0))
            depths[call] = layer_depths[call.layer or call] = depth
            for source in call.sources():
                depths[source] = max(depth + 1, depths.get(source, 0))
        return sorted((call for call in depths if call.layer), key=lambda call: -depths[call])


@dataclasses.dataclass(frozen=True)
class Input:
    name: str
    shape: Shape
    dtype: str


@dataclasses.dataclass
class Compiled:
    """The arguments of `compile`. Losses and metrics are names or `Described`, perhaps nested."""

    optimizer: Described | None
    loss: Any
    loss_weights: Any = None
    metrics: Any = None
    weighted_metrics: Any = None
    # How many the optimizer has taken.
    steps: int = 0


@dataclasses.dataclass
class DescribedModel:
    name: str
    # 2 or 3.
    version: int
    graph: Graph
    inputs: list[Input]
    # For each output its key, if the outputs are a dict, and the name of its layer.
    output_keys: list[str | None]
    output_layers: list[str]
    compiled: Compiled | None
    # Keras sorts a dict of inputs by key. These are the keys as the user wrote them.
    written_input_keys: list[str] = dataclasses.field(default_factory=list)


def leaves(nested: Any) -> Iterator[Any]:
    """What lists, tuples and dicts hold, at any depth."""
    if isinstance(nested, Mapping):
        nested = list(nested.values())
    if isinstance(nested, list | tuple):
        for each in nested:
            yield from leaves(each)
    else:
        yield nested


def map_leaves(function: Callable[[Any], Any], nested: Any) -> Any:
    if isinstance(nested, Mapping):
        return {key: map_leaves(function, each) for key, each in nested.items()}
    if isinstance(nested, list | tuple):
        items = [map_leaves(function, each) for each in nested]
        return tuple(items) if isinstance(nested, tuple) else items
    return function(nested)


def weight_names(layer: Described) -> list[str]:
    """A layer's variables in Keras's order, as a model file names them after the layer's name."""
    kind, options = layer.kind, layer.options
    bias = ["bias"] if options.get("use_bias", True) else []
    if kind == "Dense" or kind.startswith(("Conv", "DepthwiseConv")):
        return ["kernel", *bias]
    if kind.startswith("SeparableConv"):
        return ["depthwise_kernel", "pointwise_kernel", *bias]
    if kind in ("LSTM", "GRU"):
        return ["kernel", "recurrent_kernel", *bias]
    if kind == "Bidirectional":
        inner = weight_names(options["layer"])
        return [f"{way}/{name}" for way in ("forward", "backward") for name in inner]
    if kind == "MultiHeadAttention":
        parts = ("query", "key", "value", "attention_output")
        return [f"{part}/{name}" for part in parts for name in ("kernel", *bias)]
    if kind in ("BatchNormalization", "GroupNormalization", "LayerNormalization"):
        names = [n for n, key in (("gamma", "scale"), ("beta", "center")) if options.get(key, True)]
        return names + (["moving_mean", "moving_variance"] if kind.startswith("Batch") else [])
    if kind == "Normalization":
        return ["mean", "variance", "count"] if options.get("mean") is None else []
    if kind in ("Attention", "AdditiveAttention"):
        scale = ["scale"] if options.get("use_scale") else []
        return scale + (["concat_score_weight"] if options.get("score_mode") == "concat" else [])
    only = {
        "Embedding": "embeddings",
        "LayerScale": "gamma",
        "PReLU": "alpha",
        "RMSNormalization": "scale",
    }
    return [only[kind]] if kind in only else []


def is_state(weight_name: str) -> bool:
    """Whether no optimizer ever trains it."""
    return weight_name in ("moving_mean", "moving_variance", "mean", "variance", "count")
