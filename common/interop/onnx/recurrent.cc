// The LSTM and the GRU. ONNX has the time steps first, and each unit's weights
// in a row.
#include <optional>

#include "absl/strings/str_cat.h"
#include "common/interop/onnx/translation.h"

namespace lockstep::client {
namespace {

// Rows of one of a node's inputs, which has a column for each gate's units.
struct GateRows {
  int input;
  int64_t first;
  int64_t count;
};

struct RecurrentCell {
  std::string type;
  Shape gates;  // For each of ONNX's gates, Keras's.
  GateRows kernel;
  GateRows recurrent_kernel;
  GateRows biases;  // ONNX takes two, and any that is missing is zero.
  OnnxGraph::Attributes attributes;
};

// ONNX cannot skip a step, so the steps that a mask keeps move to the front.
// The state after the n-th of them is then the output of every step up to the
// next one.
class KeptSteps {
 public:
  KeptSteps(OnnxGraph& onnx, const OnnxValue& mask, int64_t steps)
      : onnx_(onnx), steps_(steps) {
    const OnnxValue kept =
        onnx.Cast(onnx.Op("Not", {onnx.Op("Equal", {mask, onnx.Float(0)})}),
                  OnnxGraph::kInt64);
    counts_ = onnx.Op("CumSum", {kept, onnx.Integer(1)});
    // Of equal values, TopK gives the earlier first.
    order_ = onnx.Op("TopK", {kept, onnx.Integers({steps})}, {}, 1);
  }

  OnnxValue MoveToFront(const OnnxValue& x) { return Pick(x, order_); }

  // Takes the states after the moved steps, and gives those after the original
  // steps, or after the last of them.
  OnnxValue Outputs(const OnnxValue& states, bool sequences) {
    const OnnxValue from_zeros =
        onnx_.Op("Pad", {states, onnx_.Integers({0, 1, 0, 0, 0, 0})});
    if (sequences) return Pick(from_zeros, counts_);
    const OnnxValue last =
        Pick(from_zeros, onnx_.Slice(counts_, 1, steps_ - 1, steps_));
    return onnx_.Op("Squeeze", {last, onnx_.Integers({1})});
  }

 private:
  // For each row, the steps of x that `steps` names.
  OnnxValue Pick(const OnnxValue& x, const OnnxValue& steps) {
    return onnx_.Op("GatherND", {x, onnx_.Unsqueeze(steps, 2)},
                    {{"batch_dims", int64_t{1}}});
  }

  OnnxGraph& onnx_;
  const int64_t steps_;
  OnnxValue counts_;  // [rows, steps]: how many are kept, up to and with each.
  OnnxValue order_;   // [rows, steps]: the kept steps, and then the others.
};

OnnxValue WriteCell(const Operands& at, RecurrentCell cell) {
  const int64_t units = at.result().size(-1);
  const int64_t width = std::ssize(cell.gates) * units;
  const auto arranged = [&](const GateRows& rows, const Shape& shape,
                            int64_t row_stride, int64_t column_stride) {
    const auto arrange = [&](absl::Span<const float> matrix) {
      std::vector<float> elements(shape[1] * (shape.size() > 2 ? shape[2] : 1));
      for (int64_t row = 0; row < rows.count; ++row) {
        for (int64_t i = 0; i < width; ++i) {
          elements[row * row_stride + i * column_stride] =
              matrix[(rows.first + row) * width +
                     cell.gates[i / units] * units + i % units];
        }
      }
      return elements;
    };
    return at.values.Arranged(
        at.inputs[rows.input],
        absl::StrCat(cell.type, rows.first, ShapeText(shape)), shape, arrange);
  };
  const auto turned = [&](const GateRows& rows) {
    return arranged(rows, {1, width, rows.count}, 1, rows.count);
  };
  cell.attributes["hidden_size"] = units;
  OnnxValue x = at.Input(0);
  std::optional<KeptSteps> kept;
  if (at.node.op == &graph::kMaskedLstm || at.node.op == &graph::kMaskedGru) {
    kept.emplace(at.onnx, at.values.Get(at.inputs.back()),
                 at.inputs[0].size(0));
    x = kept->MoveToFront(x);
  }
  const bool sequences = at.integer(0) != 0;
  const bool every_step = sequences || kept.has_value();
  const OnnxValue y =
      at.onnx.Op(cell.type,
                 {at.onnx.Transpose(x, {1, 0, 2}), turned(cell.kernel),
                  turned(cell.recurrent_kernel),
                  arranged(cell.biases, {1, 2 * width}, width, 1)},
                 cell.attributes, every_step ? 0 : 1);
  // Both outputs have an axis for the direction.
  OnnxValue states =
      at.onnx.Op("Squeeze", {y, at.onnx.Integers({every_step ? 1 : 0})});
  if (every_step) states = at.onnx.Transpose(states, {1, 0, 2});
  return kept ? kept->Outputs(states, sequences) : states;
}

}  // namespace

OnnxValue WriteLstm(const Operands& at) {
  const int64_t inputs = at.inputs[0].size(1);
  const int64_t units = at.result().size(-1);
  // Keras has the gates i, f, c, o, and ONNX has i, o, f, c.
  return WriteCell(at, {.type = "LSTM",
                        .gates = {0, 3, 1, 2},
                        .kernel = {1, 0, inputs},
                        .recurrent_kernel = {1, inputs, units},
                        .biases = {1, inputs + units, 1}});
}

OnnxValue WriteGru(const Operands& at) {
  return WriteCell(at, {.type = "GRU",
                        .gates = {0, 1, 2},
                        .kernel = {1, 0, at.inputs[1].size(0)},
                        .recurrent_kernel = {2, 0, at.inputs[2].size(0)},
                        .biases = {3, 0, 2},
                        .attributes = {{"linear_before_reset", int64_t{1}}}});
}

}  // namespace lockstep::client
