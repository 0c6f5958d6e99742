"""LSTM, GRU and RNN layers.

An LSTM or a GRU that starts from zeros is one node for each layer and direction. The kernels take
no other first state and give no last cell state, so those cases are written out step by step.
"""

from collections.abc import Callable, Sequence

from lockstep._torch.graph import nodes
from lockstep._torch.graph.arithmetic import add, apply, mul, sub
from lockstep._torch.graph.movement import flipped, for_each_item, joined, picked, sliced
from lockstep._torch.graph.nodes import Value
from lockstep._torch.graph.products import transposed
from lockstep._torch.graph.tensors import Arranged, Tensor, laid_out, permuted, unsqueezed
from lockstep._torch.rules.attention import linear
from lockstep._torch.rules.random import dropped
from lockstep._torch.rules.table import Call, rule

State = Sequence[Tensor]


def _gates(x: Tensor, count: int) -> list[Tensor]:
    units = x.shape[-1] // count
    return [sliced(x, -1, index * units, units) for index in range(count)]


def _lstm_cell(fed: Tensor, kept: Tensor, state: State) -> State:
    i, f, g, o = _gates(add(fed, kept), 4)
    cell = add(mul(apply("sigmoid", f), state[1]), mul(apply("sigmoid", i), apply("tanh", g)))
    return [mul(apply("sigmoid", o), apply("tanh", cell)), cell]


def _gru_cell(fed: Tensor, kept: Tensor, state: State) -> State:
    own, old = _gates(fed, 3), _gates(kept, 3)
    reset, update = (apply("sigmoid", add(own[index], old[index])) for index in (0, 1))
    candidate = apply("tanh", add(own[2], mul(reset, old[2])))
    return [add(candidate, mul(update, sub(state[0], candidate)))]


_CELLS: dict[str, Callable[[Tensor, Tensor, State], State]] = {
    "lstm": _lstm_cell,
    "gru": _gru_cell,
    "rnn_tanh": lambda fed, kept, _: [apply("tanh", add(fed, kept))],
    "rnn_relu": lambda fed, kept, _: [apply("relu", add(fed, kept))],
}


def _matrix(x: Tensor) -> Value:
    return laid_out(x, x.parts, x.shape)


def _as_one_node(kind: str, x: Tensor, weights: Sequence[Tensor]) -> Tensor:
    """x and the result are [batch, steps, values]."""
    graph, (inputs, recurrent, *biases) = x.graph, weights
    gates, units = recurrent.shape
    kernels = [_matrix(transposed(each)) for each in (inputs, recurrent)]
    zeros = nodes.broadcast(graph.constant(0), (1, gates))
    rows = [_matrix(unsqueezed(each, 0)) for each in biases] or [zeros, zeros]
    if kind == "lstm":
        tensors = [nodes.concat([*kernels, graph.add("add", rows, (1, gates))], 0)]
    else:
        # Keras has the update gate before the reset gate.
        tensors = [
            nodes.concat([nodes.slice_of(each, 1, gate * units, units) for gate in (1, 0, 2)], 1)
            for each in (*kernels, nodes.concat(rows, 0))
        ]
    own = Arranged(x, [1, 2], last=True)
    shape = (x.shape[1], units)
    return own.tensor(
        for_each_item(
            nodes.with_rows(own.value),
            2,
            lambda each: graph.add(kind, [each, *tensors], shape, [1]),
        )
    )


def _step_by_step(
    kind: str, x: Tensor, weights: Sequence[Tensor], has_biases: bool, state: State
) -> tuple[Tensor, State]:
    biases = weights[2:4] if has_biases else (None, None)
    projection = weights[4 if has_biases else 2 :]
    fed, outputs = linear(x, weights[0], biases[0]), []
    for step in range(x.shape[1]):
        state = _CELLS[kind](picked(fed, 1, step), linear(state[0], weights[1], biases[1]), state)
        if projection:
            state = [linear(state[0], projection[0]), state[1]]
        outputs.append(unsqueezed(state[0], 1))
    return joined(outputs, 1), state


def _reversed(x: Tensor, wanted: bool) -> Tensor:
    return flipped(x, 1) if wanted else x


@rule(*(f"{kind}.input" for kind in _CELLS))
def _recurrent(
    call: Call,
    x: Tensor,
    first: Tensor | State,
    weights: Sequence[Tensor],
    has_biases: bool,
    layers: int,
    dropout: float,
    train: bool,
    bidirectional: bool,
    batch_first: bool,
) -> list[Tensor | None]:
    kind, sides = call.op.__name__.partition(".")[0], 1 + bidirectional
    first = [first] if isinstance(first, Tensor) else first
    x = x if batch_first else permuted(x, [1, 0, 2])
    each = len(weights) // (layers * sides)
    is_plain = kind in ("lstm", "gru") and each == 2 + 2 * has_biases and x.shape[0] < 0
    last: list[State] = []
    for layer in range(layers):
        outputs = []
        for side in range(sides):
            index = layer * sides + side
            own = weights[index * each :][:each]
            state: State = [picked(s, 0, index) for s in first]
            steps = _reversed(x, side == 1)
            if is_plain and 2 not in call.used and all(s.number == 0 for s in state):
                y = _as_one_node(kind, steps, own)
                state = [picked(y, 1, y.shape[1] - 1)]
            else:
                y, state = _step_by_step(kind, steps, own, has_biases, state)
            outputs.append(_reversed(y, side == 1))
            last.append(state)
        x = dropped(call, joined(outputs, 2), dropout if train and layer < layers - 1 else 0)
    states = [
        joined([unsqueezed(state[part], 0) for state in last], 0) if part + 1 in call.used else None
        for part in range(len(first))
    ]
    return [x if batch_first else permuted(x, [1, 0, 2]), *states]
