// The LSTM and the GRU. ONNX has the time steps first, and each unit's weights
// in a row.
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
  const bool sequences = at.integer(0) != 0;
  const OnnxValue y =
      at.onnx.Op(cell.type,
                 {at.onnx.Transpose(at.Input(0), {1, 0, 2}),
                  turned(cell.kernel), turned(cell.recurrent_kernel),
                  arranged(cell.biases, {1, 2 * width}, width, 1)},
                 cell.attributes, sequences ? 0 : 1);
  // Both outputs have an axis for the direction.
  const OnnxValue states =
      at.onnx.Op("Squeeze", {y, at.onnx.Integers({sequences ? 1 : 0})});
  return sequences ? at.onnx.Transpose(states, {1, 0, 2}) : states;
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
