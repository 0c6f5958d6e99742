// Groups of nodes for which runtimes have one kernel. They only make an export
// faster: each of their nodes also has a translation of its own.
#include <numbers>

#include "common/graph/op.h"
#include "common/interop/onnx/translation.h"

namespace lockstep::client {
namespace {

bool IsResultOf(graph::Value value, Function function) {
  return value.node().op == &graph::ElementwiseOp(function);
}

bool IsNumber(graph::Value value, double number) {
  return value.node().op == &graph::kConstant &&
         value.node().attributes.number == static_cast<float>(number);
}

// Whether `vector` has no rows, and one element for each channel of x.
bool IsPerChannel(graph::Value vector, graph::Value x) {
  return !vector.has_rows() && vector.shape() == Shape{x.size(-1)};
}

graph::Value Argument(graph::Value value, int input) {
  return value.node().inputs[input];
}

// Convolution(x, kernel) + bias, or the same with a transposed convolution.
std::optional<Translation> BiasedConvolution(graph::Value y) {
  if (!IsResultOf(y, Function::kAdd)) return std::nullopt;
  const graph::Value sums = Argument(y, 0);
  const bool transposed = sums.node().op == &graph::kTransposedConvolution;
  if ((sums.node().op != &graph::kConvolution && !transposed) ||
      !IsPerChannel(Argument(y, 1), sums))
    return std::nullopt;
  return Translation{transposed ? WriteTransposedConvolution : WriteConvolution,
                     &sums.node(),
                     {Argument(sums, 0), Argument(sums, 1), Argument(y, 1)}};
}

// Normalize(x) * scale + bias
std::optional<Translation> ScaledNormalization(graph::Value y) {
  if (!IsResultOf(y, Function::kAdd) ||
      !IsResultOf(Argument(y, 0), Function::kMul))
    return std::nullopt;
  const graph::Value normal = Argument(Argument(y, 0), 0);
  const graph::Value scale = Argument(Argument(y, 0), 1);
  if (normal.node().op != &graph::kNormalize || !IsPerChannel(scale, normal) ||
      !IsPerChannel(Argument(y, 1), normal))
    return std::nullopt;
  return Translation{WriteNormalize,
                     &normal.node(),
                     {Argument(normal, 0), scale, Argument(y, 1)}};
}

// Opset 17 has no Gelu, but runtimes know it when it is written like this.
OnnxValue WriteGelu(const Operands& at) {
  OnnxGraph& onnx = at.onnx;
  const OnnxValue x = at.Input(0);
  const OnnxValue erf = onnx.Op(
      "Erf", {onnx.Op("Div", {x, onnx.Float(std::numbers::sqrt2_v<float>)})});
  const OnnxValue doubled =
      onnx.Op("Mul", {x, onnx.Op("Add", {erf, onnx.Float(1)})});
  return onnx.Op("Mul", {doubled, onnx.Float(0.5F)});
}

// x * Fma(Erf(x * (1 / sqrt(2))), 0.5, 0.5)
std::optional<Translation> WholeGelu(graph::Value y) {
  if (!IsResultOf(y, Function::kMul)) return std::nullopt;
  const graph::Value x = Argument(y, 0);
  const graph::Value share = Argument(y, 1);
  if (!IsResultOf(share, Function::kFma) ||
      !IsNumber(Argument(share, 1), 0.5) ||
      !IsNumber(Argument(share, 2), 0.5) ||
      !IsResultOf(Argument(share, 0), Function::kErf))
    return std::nullopt;
  const graph::Value scaled = Argument(Argument(share, 0), 0);
  if (!IsResultOf(scaled, Function::kMul) || Argument(scaled, 0) != x ||
      !IsNumber(Argument(scaled, 1), 1 / std::numbers::sqrt2))
    return std::nullopt;
  return Translation{WriteGelu, &y.node(), {x}};
}

// Its node is the constant alpha.
OnnxValue WriteElu(const Operands& at) {
  return at.onnx.Op("Elu", {at.Input(0)},
                    {{"alpha", at.node.attributes.number}});
}

// Select(Less(0, x), x, alpha * (FlushTiny(Exp(Min(x, 0))) - 1))
std::optional<Translation> WholeElu(graph::Value y) {
  if (!IsResultOf(y, Function::kSelect)) return std::nullopt;
  const graph::Value positive = Argument(y, 0);
  const graph::Value x = Argument(y, 1);
  const graph::Value dip = Argument(y, 2);
  if (!IsResultOf(positive, Function::kLess) ||
      !IsNumber(Argument(positive, 0), 0) || Argument(positive, 1) != x ||
      !IsResultOf(dip, Function::kMul) ||
      Argument(dip, 0).node().op != &graph::kConstant)
    return std::nullopt;
  graph::Value inner = Argument(dip, 1);
  if (!IsResultOf(inner, Function::kSub) || !IsNumber(Argument(inner, 1), 1))
    return std::nullopt;
  for (const Function function :
       {Function::kFlushTiny, Function::kExp, Function::kMin}) {
    inner = Argument(inner, 0);
    if (!IsResultOf(inner, function)) return std::nullopt;
  }
  if (Argument(inner, 0) != x || !IsNumber(Argument(inner, 1), 0))
    return std::nullopt;
  return Translation{WriteElu, &Argument(dip, 0).node(), {x}};
}

}  // namespace

std::optional<Translation> TranslationOfPattern(const graph::Node& last) {
  for (const auto match :
       {BiasedConvolution, ScaledNormalization, WholeGelu, WholeElu}) {
    if (std::optional<Translation> found = match(last.outputs[0])) return found;
  }
  return std::nullopt;
}

}  // namespace lockstep::client
