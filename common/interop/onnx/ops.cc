// The table of translations, with one for each op that a model file may hold.
// An op's axes leave out the rows, so each is one higher in ONNX.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <string>
#include <utility>

#include "common/base/messages.h"
#include "common/graph/op.h"
#include "common/interop/onnx/translation.h"

namespace lockstep::client {
namespace {

using Writer = decltype(Translation::write);

// An operator that takes the node's inputs as they are.
OnnxValue Elementwise(const Operands& at, const std::string& type,
                      const OnnxGraph::Attributes& attributes = {}) {
  std::vector<OnnxValue> inputs(at.inputs.size());
  for (int i = 0; i < std::ssize(inputs); ++i) inputs[i] = at.Aligned(i);
  return at.onnx.Op(type, inputs, attributes);
}

// An operator's name, as a template's argument.
struct OperatorName {
  // NOLINTNEXTLINE(google-explicit-constructor)
  constexpr OperatorName(const char* name) {
    std::copy_n(name, std::char_traits<char>::length(name), text);
  }
  char text[16] = {};
};

template <OperatorName kType>
OnnxValue WriteAs(const Operands& at) {
  return Elementwise(at, kType.text);
}

template <OperatorName kType>
OnnxValue WriteMask(const Operands& at) {
  return at.onnx.Cast(Elementwise(at, kType.text), OnnxGraph::kFloat);
}

OnnxValue WriteFma(const Operands& at) {
  return at.onnx.Op("Add", {at.onnx.Op("Mul", {at.Aligned(0), at.Aligned(1)}),
                            at.Aligned(2)});
}

OnnxValue WriteSelect(const Operands& at) {
  const OnnxValue zero = at.onnx.Op("Equal", {at.Aligned(0), at.onnx.Float(0)});
  return at.onnx.Op("Where", {zero, at.Aligned(2), at.Aligned(1)});
}

OnnxValue WriteFlushTiny(const Operands& at) {
  const OnnxValue tiny = at.onnx.Op(
      "Less", {at.onnx.Op("Abs", {at.Input(0)}), at.onnx.Float(0x1p-100F)});
  return at.onnx.Op("Where", {tiny, at.onnx.Float(0), at.Input(0)});
}

OnnxValue WriteLeakyRelu(const Operands& at) {
  return Elementwise(at, "LeakyRelu", {{"alpha", at.node.attributes.number}});
}

Writer WriterOf(Function function) {
  switch (function) {
    case Function::kIdentity:
      return WriteAs<"Identity">;
    case Function::kAdd:
      return WriteAs<"Add">;
    case Function::kSub:
      return WriteAs<"Sub">;
    case Function::kMul:
      return WriteAs<"Mul">;
    case Function::kDiv:
      return WriteAs<"Div">;
    case Function::kFma:
      return WriteFma;
    case Function::kMax:
      return WriteAs<"Max">;
    case Function::kMin:
      return WriteAs<"Min">;
    case Function::kLess:
      return WriteMask<"Less">;
    case Function::kEqual:
      return WriteMask<"Equal">;
    case Function::kSelect:
      return WriteSelect;
    case Function::kAbs:
      return WriteAs<"Abs">;
    case Function::kSqrt:
      return WriteAs<"Sqrt">;
    case Function::kFlushTiny:
      return WriteFlushTiny;
    case Function::kExp:
      return WriteAs<"Exp">;
    case Function::kLog:
      return WriteAs<"Log">;
    case Function::kErf:
      return WriteAs<"Erf">;
    case Function::kSoftplus:
      return WriteAs<"Softplus">;
    case Function::kPow:
      return WriteAs<"Pow">;
    case Function::kSin:
      return WriteAs<"Sin">;
    case Function::kCos:
      return WriteAs<"Cos">;
    case Function::kRelu:
      return WriteAs<"Relu">;
    case Function::kLeakyRelu:
      return WriteLeakyRelu;
    case Function::kTanh:
      return WriteAs<"Tanh">;
    case Function::kSigmoid:
      return WriteAs<"Sigmoid">;
    case Function::kReluGradient:
    case Function::kLeakyReluGradient:
    case Function::kTanhGradient:
    case Function::kSigmoidGradient:
      break;
  }
  return nullptr;
}

// The shape of a value, after `first` for the rows.
Shape WholeShape(int64_t first, graph::Value value) {
  Shape shape = value.shape();
  shape.insert(shape.begin(), first);
  return shape;
}

OnnxValue WriteBroadcast(const Operands& at) {
  return at.onnx.Op(
      "Expand", {at.Aligned(0), at.onnx.Integers(WholeShape(1, at.result()))});
}

OnnxValue WriteBroadcastToRows(const Operands& at) {
  std::vector<OnnxValue> sizes = {at.values.RowCount()};
  if (at.result().rank() > 0)
    sizes.push_back(at.onnx.Integers(at.result().shape()));
  return at.onnx.Op("Expand", {at.Input(0), at.onnx.Concat(sizes)});
}

// The axes of size 1 that `longer` must lose to be `shorter`. It is empty if
// there are no such axes.
Shape ExtraAxes(const Shape& longer, const Shape& shorter) {
  Shape axes;
  auto next = shorter.begin();
  for (int64_t axis = 0; axis < std::ssize(longer); ++axis) {
    if (next != shorter.end() && *next == longer[axis]) {
      ++next;
    } else if (longer[axis] == 1) {
      axes.push_back(axis);
    } else {
      return {};
    }
  }
  return next == shorter.end() ? axes : Shape();
}

OnnxValue WriteReshape(const Operands& at) {
  // To Reshape, a 0 means the size that the input has on that axis.
  const Shape from = WholeShape(0, at.inputs[0]);
  const Shape to = WholeShape(0, at.result());
  // Runtimes can move a transposition past these two, but not past a Reshape.
  if (const Shape axes = ExtraAxes(from, to); !axes.empty())
    return at.onnx.Op("Squeeze", {at.Input(0), at.onnx.Integers(axes)});
  if (const Shape axes = ExtraAxes(to, from); !axes.empty())
    return at.onnx.Op("Unsqueeze", {at.Input(0), at.onnx.Integers(axes)});
  return at.onnx.Op("Reshape", {at.Input(0), at.onnx.Integers(to)});
}

OnnxValue WriteTranspose(const Operands& at) {
  Shape axes = {0};
  for (const int64_t axis : at.node.attributes.integers)
    axes.push_back(axis + 1);
  return at.onnx.Transpose(at.Input(0), axes);
}

OnnxValue WriteSlice(const Operands& at) {
  const int64_t start = at.integer(1);
  const int64_t step = at.integer(2) == 1 ? 1 : at.integer(3);
  const int64_t end = start + (at.integer(2) - 1) * step + (step > 0 ? 1 : -1);
  // ONNX would count an end of -1 from the back.
  return at.onnx.Op("Slice", {at.Input(0), at.onnx.Integers({start}),
                              at.onnx.Integers({end < 0 ? INT64_MIN : end}),
                              at.onnx.Integers({at.integer(0) + 1}),
                              at.onnx.Integers({step})});
}

OnnxValue WriteConcat(const Operands& at) {
  return Elementwise(at, "Concat", {{"axis", at.integer(0) + 1}});
}

OnnxValue WritePad(const Operands& at) {
  const int64_t axes = at.result().rank() + 1;
  Shape pads(2 * axes);
  pads[at.integer(0) + 1] = at.integer(1);
  pads[axes + at.integer(0) + 1] = at.integer(2);
  return at.onnx.Op("Pad", {at.Input(0), at.onnx.Integers(pads)});
}

OnnxValue WriteReduce(const Operands& at) {
  const bool norm = at.node.op == &graph::kReduceNorm;
  Shape axes(at.integer(1) - at.integer(0));
  std::iota(axes.begin(), axes.end(), at.integer(0) + 1);
  // To ONNX, no axes would mean all of them.
  if (axes.empty()) return Elementwise(at, norm ? "Abs" : "Identity");
  if (at.node.op == &graph::kReduceSum)
    return at.onnx.Op("ReduceSum", {at.Input(0), at.onnx.Integers(axes)});
  return Elementwise(at, norm ? "ReduceL2" : "ReduceMax", {{"axes", axes}});
}

// Transposes the matrices of input `i` if the integer `flag` asks for that.
OnnxValue Factor(const Operands& at, int i, int flag) {
  if (at.integer(flag) == 0) return at.Input(i);
  Shape axes(at.inputs[i].rank() + (at.inputs[i].has_rows() ? 1 : 0));
  std::iota(axes.begin(), axes.end(), 0);
  std::swap(axes.end()[-2], axes.back());
  return at.onnx.Transpose(at.Input(i), axes);
}

OnnxValue WriteMatMul(const Operands& at) {
  return at.onnx.Op("MatMul", {at.Input(0), Factor(at, 1, 0)});
}

OnnxValue WriteBatchMatMul(const Operands& at) {
  return at.onnx.Op("MatMul", {Factor(at, 0, 0), Factor(at, 1, 1)});
}

OnnxValue WriteGather(const Operands& at) {
  OnnxGraph& onnx = at.onnx;
  const int64_t entries = at.inputs[0].size(0);
  auto end = static_cast<float>(entries);
  if (static_cast<int64_t>(end) < entries) end = std::nextafter(end, INFINITY);
  const OnnxValue ids = at.Input(1);
  const OnnxValue inside =
      onnx.Op("And", {onnx.Op("Greater", {ids, onnx.Float(0)}),
                      onnx.Op("Less", {ids, onnx.Float(end)})});
  const OnnxValue safe = onnx.Op("Where", {inside, ids, onnx.Float(0)});
  return onnx.Op("Gather", {at.Input(0), onnx.Cast(safe, OnnxGraph::kInt64)});
}

// A constant and a range have no rows, and so need no translation.
constexpr std::pair<const graph::Op*, Writer> kWriters[] = {
    {&graph::kBroadcast, WriteBroadcast},
    {&graph::kBroadcastToRows, WriteBroadcastToRows},
    {&graph::kReshape, WriteReshape},
    {&graph::kTranspose, WriteTranspose},
    {&graph::kSlice, WriteSlice},
    {&graph::kConcat, WriteConcat},
    {&graph::kPad, WritePad},
    {&graph::kReduceSum, WriteReduce},
    {&graph::kReduceNorm, WriteReduce},
    {&graph::kReduceMax, WriteReduce},
    {&graph::kNormalize, WriteNormalize},
    {&graph::kMatMul, WriteMatMul},
    {&graph::kBatchMatMul, WriteBatchMatMul},
    {&graph::kGather, WriteGather},
    {&graph::kConvolution, WriteConvolution},
    {&graph::kTransposedConvolution, WriteTransposedConvolution},
    {&graph::kMaxPool, WritePool},
    {&graph::kAveragePool, WritePool},
    {&graph::kSoftmax, WriteAs<"Softmax">},
    {&graph::kPackTokens, WritePackTokens},
    {&graph::kUnpackTokens, WriteUnpackTokens},
    {&graph::kSelfAttention, WriteSelfAttention},
    {&graph::kLstm, WriteLstm},
    {&graph::kGru, WriteGru},
    {&graph::kMaskedLstm, WriteLstm},
    {&graph::kMaskedGru, WriteGru}};

}  // namespace

OnnxValue WriteNormalize(const Operands& at) {
  std::vector<OnnxValue> inputs = {at.Input(0)};
  if (at.inputs.size() > 1) {
    inputs.insert(inputs.end(), {at.Input(1), at.Input(2)});
  } else {
    const int64_t width = at.result().shape().back();
    inputs.push_back(
        at.onnx.Op("Expand", {at.onnx.Float(1), at.onnx.Integers({width})}));
  }
  return at.onnx.Op("LayerNormalization", inputs,
                    {{"epsilon", at.node.attributes.number}});
}

absl::StatusOr<Translation> TranslationOfOp(const graph::Node& node) {
  const graph::Op& op = *node.op;
  Writer write = nullptr;
  if (op.function && &op == &graph::ElementwiseOp(*op.function))
    write = WriterOf(*op.function);
  for (const auto& [known, own] : kWriters) {
    if (known == &op) write = own;
  }
  if (write != nullptr) return Translation{write, &node, node.inputs};
  return BadInput(
      "cannot export the model: its op %s has no translation to ONNX", op.name);
}

}  // namespace lockstep::client
