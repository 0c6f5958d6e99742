// The LSTM and the GRU. Each is one op for all time steps, whose further
// outputs are the tape that its kernels describe.
#include <utility>

#include "common/graph/op.h"
#include "common/graph/ops.h"

namespace lockstep::graph {
namespace {

bool GivesSequences(const Node& node) {
  return node.attributes.integers[0] != 0;
}

Shape StateShape(const Node& node, int64_t units) {
  return GivesSequences(node) ? Shape{node.inputs[0].size(0), units}
                              : Shape{units};
}

// The inputs of an op's unmasked kind. A mask is one more.
constexpr size_t kLstmInputs = 2;
constexpr size_t kGruInputs = 4;

bool MaskFits(const Node& node, size_t inputs) {
  return node.inputs.size() == inputs ||
         node.inputs.back().shape() == Shape{node.inputs[0].size(0)};
}

const float* MaskOf(const Call& call, size_t inputs) {
  return call.in.size() > inputs ? call.in.back() : nullptr;
}

// Adds a node for the gradient of `b`, which gets the mask too.
Value AddBackwardPass(const Op& op, std::vector<Value> inputs,
                      const Backward& b) {
  if (b.node.op == &kMaskedLstm || b.node.op == &kMaskedGru)
    inputs.push_back(b.node.inputs.back());
  return b.y.graph().Add(op, std::move(inputs), b.node.attributes);
}

// The gradient of a bias that is added at each step, as one row.
Value BiasRow(Value gate_gradients) {
  return Reshape(SumOverBatch(gate_gradients, 1), {1, gate_gradients.size(1)});
}

LstmTape LstmSizes(const Node& node, Value weights, Value cells) {
  return {.steps = static_cast<int>(cells.size(0)),
          .inputs = static_cast<int>(weights.size(0) - cells.size(1) - 1),
          .units = static_cast<int>(cells.size(1)),
          .sequences = GivesSequences(node)};
}

Shapes LstmShapes(const Node& node) {
  const Value x = node.inputs[0];
  const int64_t steps = x.size(0);
  const int64_t units = node.inputs[1].size(1) / 4;
  const int64_t joined = x.size(1) + units;
  return ShapesIf(x.rank() == 2 &&
                      node.inputs[1].shape() == Shape{joined + 1, 4 * units} &&
                      MaskFits(node, kLstmInputs),
                  "a sequence, and weights and any mask that fit it",
                  {StateShape(node, units),
                   {steps, joined},
                   {steps, 4 * units},
                   {steps, units}});
}

Launcher LowerLstm(const Node& node) {
  return [sizes = LstmSizes(node, node.inputs[1], node.outputs[3])](
             const Call& call) {
    LstmTape tape = sizes;
    tape.rows = call.rows;
    tape.weights = call.in[1];
    tape.joined = call.out[1];
    tape.gates = call.out[2];
    tape.cells = call.out[3];
    tape.mask = MaskOf(call, kLstmInputs);
    call.device.Launch(LstmForwardArgs{tape, call.in[0], call.out[0]});
  };
}

// Turns the gates into their gradients.
const Op kLstmGradient = {
    .name = "lstm_gradient",
    // The weights, the gates, the cells, dy and any mask.
    .variadic = true,
    .integers = 1,
    .shapes = [](const Node& node) -> Shapes {
      return std::vector<Shape>{node.inputs[1].shape(),
                                {2, node.inputs[2].size(1)}};
    },
    .lower = [](const Node& node) -> Launcher {
      return [sizes = LstmSizes(node, node.inputs[0], node.inputs[2])](
                 const Call& call) {
        LstmTape tape = sizes;
        tape.rows = call.rows;
        tape.weights = call.in[0];
        tape.gates = call.in[1];
        tape.cells = call.in[2];
        tape.mask = MaskOf(call, 4);
        call.device.Launch(LstmBackwardArgs{tape, call.in[3], call.out[1]});
      };
    },
    .overwrites = {1}};

Value LstmGradient(Backward& b, int input) {
  if (input == kLstmInputs) return {};
  if (!b.shared) {
    b.shared = AddBackwardPass(
        kLstmGradient, {b.x(1), b.y.Sibling(2), b.y.Sibling(3), b.dy}, b);
  }
  const Value gates = b.shared;
  if (input == 0)
    return MatMul(gates, Slice(b.x(1), 0, 0, b.x(0).size(1)), true);
  const Value bias = BiasRow(gates);
  return Concat({WeightGradient(b.y.Sibling(1), gates), bias}, 0);
}

GruTape GruSizes(const Node& node, Value previous) {
  return {.steps = static_cast<int>(previous.size(0)),
          .units = static_cast<int>(previous.size(1)),
          .sequences = GivesSequences(node)};
}

Shapes GruShapes(const Node& node) {
  const Value x = node.inputs[0];
  const int64_t units = node.inputs[2].size(0);
  const Shape gates = {x.size(0), 3 * units};
  return ShapesIf(x.rank() == 2 &&
                      node.inputs[1].shape() == Shape{x.size(1), 3 * units} &&
                      node.inputs[2].shape() == Shape{units, 3 * units} &&
                      node.inputs[3].shape() == Shape{2, 3 * units} &&
                      MaskFits(node, kGruInputs),
                  "a sequence, and weights and any mask that fit it",
                  {StateShape(node, units), gates, gates, {x.size(0), units}});
}

Launcher LowerGru(const Node& node) {
  return [sizes = GruSizes(node, node.outputs[3]),
          inputs = node.inputs[0].size(1)](const Call& call) {
    const int64_t width = int64_t{3} * sizes.units;
    GruTape tape = sizes;
    tape.rows = call.rows;
    tape.recurrent_kernel = call.in[2];
    tape.recurrent_bias = call.in[3] + width;
    tape.gates = call.out[1];
    tape.recurrent = call.out[2];
    tape.previous = call.out[3];
    tape.mask = MaskOf(call, kGruInputs);
    call.device.Launch(MatMulArgs{.m = call.rows * tape.steps,
                                  .n = width,
                                  .k = inputs,
                                  .a = Operand::RowMajor(call.in[0], inputs),
                                  .b = Operand::RowMajor(call.in[1], width),
                                  .bias = call.in[3],
                                  .out = tape.gates});
    call.device.Launch(GruForwardArgs{tape, call.out[0]});
  };
}

// Turns the gates' two parts into their gradients.
const Op kGruGradient = {
    .name = "gru_gradient",
    // The recurrent kernel, the tape's three arrays, dy and any mask.
    .variadic = true,
    .integers = 1,
    .shapes = [](const Node& node) -> Shapes {
      const Shape& gates = node.inputs[1].shape();
      return std::vector<Shape>{gates, gates, {2, node.inputs[3].size(1)}};
    },
    .lower = [](const Node& node) -> Launcher {
      return [sizes = GruSizes(node, node.inputs[3])](const Call& call) {
        GruTape tape = sizes;
        tape.rows = call.rows;
        tape.recurrent_kernel = call.in[0];
        tape.gates = call.in[1];
        tape.recurrent = call.in[2];
        tape.previous = call.in[3];
        tape.mask = MaskOf(call, 5);
        call.device.Launch(GruBackwardArgs{tape, call.in[4], call.out[2]});
      };
    },
    .overwrites = {1, 2}};

Value GruGradient(Backward& b, int input) {
  if (input == kGruInputs) return {};
  if (!b.shared) {
    b.shared = AddBackwardPass(
        kGruGradient,
        {b.x(2), b.y.Sibling(1), b.y.Sibling(2), b.y.Sibling(3), b.dy}, b);
  }
  const Value gates = b.shared;
  const Value recurrent = gates.Sibling(1);
  if (input == 0) return MatMul(gates, b.x(1), true);
  if (input == 1) return WeightGradient(b.x(0), gates);
  if (input == 2) return WeightGradient(b.y.Sibling(3), recurrent);
  const Value second = BiasRow(recurrent);
  return Concat({BiasRow(gates), second}, 0);
}

}  // namespace

const Op kLstm = {.name = "lstm",
                  .inputs = {Op::kRows, Op::kNoRows},
                  .integers = 1,
                  .shapes = LstmShapes,
                  .gradient = LstmGradient,
                  .lower = LowerLstm};

const Op kGru = {.name = "gru",
                 .inputs = {Op::kRows, Op::kNoRows, Op::kNoRows, Op::kNoRows},
                 .integers = 1,
                 .shapes = GruShapes,
                 .gradient = GruGradient,
                 .lower = LowerGru};

const Op kMaskedLstm = {.name = "masked_lstm",
                        .inputs = {Op::kRows, Op::kNoRows, Op::kRows},
                        .integers = 1,
                        .shapes = LstmShapes,
                        .gradient = LstmGradient,
                        .lower = LowerLstm};

const Op kMaskedGru = {
    .name = "masked_gru",
    .inputs = {Op::kRows, Op::kNoRows, Op::kNoRows, Op::kNoRows, Op::kRows},
    .integers = 1,
    .shapes = GruShapes,
    .gradient = GruGradient,
    .lower = LowerGru};

Value Lstm(Value x, Value weights, bool sequences, Value mask) {
  std::vector<Value> inputs = {x, weights};
  if (mask) inputs.push_back(mask);
  return x.graph().Add(mask ? kMaskedLstm : kLstm, inputs, {{sequences}});
}

Value Gru(Value x, Value kernel, Value recurrent_kernel, Value bias,
          bool sequences, Value mask) {
  std::vector<Value> inputs = {x, kernel, recurrent_kernel, bias};
  if (mask) inputs.push_back(mask);
  return x.graph().Add(mask ? kMaskedGru : kGru, inputs, {{sequences}});
}

}  // namespace lockstep::graph
