// The layers that stand for keras.ops and the operators between tensors, and
// those that scale by fixed numbers.
#include <algorithm>
#include <functional>

#include "common/layers/axes.h"
#include "common/layers/layer.h"

namespace lockstep {
namespace {

int OperandCount(v1::Math::KindCase kind) {
  return kind < v1::Math::kWhere ? 2 : kind == v1::Math::kWhere ? 3 : 1;
}

absl::StatusOr<Value> MatrixProduct(Value a, Value b) {
  if (a.rank() < 2 || b.rank() < 2 || a.size(-1) != b.size(-2)) {
    return BadInput(
        "cannot multiply %s by %s; each needs two axes, and the last of the "
        "first must be as long as the last but one of the second",
        ShapeText(a.shape()), ShapeText(b.shape()));
  }
  const int rank = std::max(a.rank(), b.rank());
  const auto widened = [&](Value x) {
    Shape shape(rank);
    for (int i = 0; i < rank; ++i) {
      shape[i] = i < rank - 2 ? std::max(a.size(i - rank), b.size(i - rank))
                              : x.size(i - rank);
    }
    return Broadcast(x, {shape, x.scope()});
  };
  const Value left = widened(a);
  return BatchMatMul(left, widened(b));
}

absl::StatusOr<Value> MathLayer(const v1::Math& options, Values x,
                                LayerContext& layer) {
  const int operands = OperandCount(options.kind_case());
  ABSL_RETURN_IF_ERROR(CheckArity(x, {operands, operands}));
  if (!options.has_matmul()) ABSL_RETURN_IF_ERROR(CheckBroadcast(x));
  if (options.has_add() || options.has_subtract() || options.has_matmul())
    layer.KeepsLinear();
  if (options.has_multiply() || options.has_maximum() || options.has_minimum())
    layer.KeepsRange();
  switch (options.kind_case()) {
    case v1::Math::kAdd:
      return x[0] + x[1];
    case v1::Math::kSubtract:
      return x[0] - x[1];
    case v1::Math::kMultiply:
      return x[0] * x[1];
    case v1::Math::kDivide:
      return x[0] / x[1];
    case v1::Math::kMaximum:
      return Max(x[0], x[1]);
    case v1::Math::kMinimum:
      return Min(x[0], x[1]);
    case v1::Math::kPower:
      return Pow(x[0], x[1]);
    case v1::Math::kMatmul:
      return MatrixProduct(x[0], x[1]);
    case v1::Math::kLess:
      return Less(x[0], x[1]);
    case v1::Math::kEqual:
      return Equal(x[0], x[1]);
    case v1::Math::kWhere:
      return Select(Equal(x[0], 0), x[2], x[1]);
    case v1::Math::kNegative:
      return -x[0];
    case v1::Math::kAbs:
      return Abs(x[0]);
    case v1::Math::kSquare:
      return x[0] * x[0];
    case v1::Math::kSqrt:
      return Sqrt(x[0]);
    case v1::Math::kExp:
      return Exp(x[0]);
    case v1::Math::kLog:
      return Log(x[0]);
    case v1::Math::kSin:
      return Sin(x[0]);
    case v1::Math::kCos:
      return Cos(x[0]);
    case v1::Math::kErf:
      return Erf(x[0]);
    case v1::Math::KIND_NOT_SET:
      break;
  }
  return BadInput("names no function");
}

absl::StatusOr<Value> ReduceLayer(const v1::Reduction& options, Value x,
                                  LayerContext& layer) {
  const bool sums = options.has_sum() || options.has_mean();
  const v1::ReducedAxes& asked = options.has_sum()    ? options.sum()
                                 : options.has_mean() ? options.mean()
                                 : options.has_max()  ? options.max()
                                                      : options.min();
  std::vector<bool> reduced(x.rank());
  for (const int each : asked.axis()) {
    ABSL_ASSIGN_OR_RETURN(const int axis, AxisOf(x, each));
    if (reduced[axis]) return BadInput("lists the axis %d twice", each);
    reduced[axis] = true;
  }
  Value y = options.has_min() ? -x : x;
  Shape rest;
  for (int first = 0; first < x.rank();) {
    int end = first;
    while (end < x.rank() && reduced[end]) ++end;
    if (end > first)
      y = sums ? ReduceSum(y, first, end) : ReduceMax(y, first, end);
    if (end < x.rank()) rest.push_back(x.size(end));
    first = end + 1;
  }
  if (options.has_min()) y = -y;
  const int64_t terms = x.count() / y.count();
  if (options.has_mean()) y = y / static_cast<double>(terms);
  options.has_sum() ? layer.KeepsLinear() : layer.KeepsRange();
  return asked.keepdims() ? y : Reshape(y, rest);
}

absl::StatusOr<Value> ConstantLayer(const v1::ConstantTensor& options,
                                    Values /*x*/, LayerContext& layer) {
  Shape shape(options.shape().begin(), options.shape().end());
  if (shape.empty()) shape = {options.value_size()};
  const bool one = options.value_size() == 1;
  if (!one && ElementCount(shape) != options.value_size()) {
    return BadInput("has %d values, which do not fill the shape %s",
                    options.value_size(), ShapeText(shape));
  }
  const Value values =
      one ? Constant(layer.row().graph(), static_cast<float>(options.value(0)))
          : layer.FixedWeight("value", shape, options.value());
  return Broadcast(values, {shape, layer.row().scope()});
}

absl::StatusOr<Value> RescalingLayer(const v1::Rescaling& options, Value x,
                                     LayerContext& layer) {
  layer.KeepsMask();
  return x * options.scale() + options.offset();
}

absl::StatusOr<Value> FixedNormalization(const v1::Normalization& options,
                                         Value x, LayerContext& layer) {
  for (const int count : {options.mean_size(), options.variance_size()}) {
    if (count == 1 || count == x.size(-1)) continue;
    return BadInput(
        "has a list of %d values for an input of %s; give one, or one for each "
        "position of the last axis",
        count, ShapeText(x.shape()));
  }
  const Value mean =
      layer.FixedWeight("mean", {options.mean_size()}, options.mean());
  const Value variance = layer.FixedWeight(
      "variance", {options.variance_size()}, options.variance());
  const Value deviation = Max(Sqrt(variance), 1e-7);
  layer.KeepsMask();
  return Reshape(
      options.invert() ? x * deviation + mean : (x - mean) / deviation,
      x.shape());
}

const LayerKind kArithmeticLayers[] = {
    {v1::Layer::kMath, {1, 3}, MathLayer},
    {v1::Layer::kReduce, ReduceLayer},
    {v1::Layer::kConstant, {0, 0}, ConstantLayer},
    {v1::Layer::kRescaling, RescalingLayer},
    {v1::Layer::kNormalization, FixedNormalization}};

}  // namespace
}  // namespace lockstep
