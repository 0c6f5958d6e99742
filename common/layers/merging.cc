// Keras's merging layers, which join several values, and the sum that ends a
// `residual`. They treat masks as Keras 3 does.
#include <algorithm>

#include "common/layers/axes.h"
#include "common/layers/layer.h"
#include "common/nn/functional.h"

namespace lockstep {
namespace {

// A step is kept if any input keeps it, and an input without a mask keeps all.
Value AnyMask(size_t inputs, const LayerContext& layer) {
  Value any;
  for (size_t i = 0; i < inputs; ++i) {
    if (!layer.mask(i)) return {};
    any = any && any != layer.mask(i) ? Max(any, layer.mask(i)) : layer.mask(i);
  }
  return any;
}

absl::StatusOr<Value> AddLayer(const v1::Plain& /*options*/, Values x,
                               LayerContext& layer) {
  ABSL_RETURN_IF_ERROR(CheckBroadcast(x));
  layer.SetMask(AnyMask(x.size(), layer));
  layer.KeepsLinear();
  Value sum = x[0];
  for (const Value each : x.subspan(1)) sum = sum + each;
  return sum;
}

absl::StatusOr<Value> ResidualSum(const v1::Residual& /*options*/, Values x,
                                  LayerContext& layer) {
  if (x[0].shape() == x[1].shape()) return AddLayer({}, x, layer);
  return BadInput(
      "its layers turn %s into %s, so the two cannot be added; end them in the "
      "shape that they start from",
      ShapeText(x[0].shape()), ShapeText(x[1].shape()));
}

absl::StatusOr<Value> SubtractLayer(const v1::Plain& /*options*/, Values x,
                                    LayerContext& layer) {
  ABSL_RETURN_IF_ERROR(CheckBroadcast(x));
  layer.SetMask(AnyMask(x.size(), layer));
  layer.KeepsLinear();
  return x[0] - x[1];
}

absl::StatusOr<Value> AverageLayer(const v1::Plain& options, Values x,
                                   LayerContext& layer) {
  ABSL_ASSIGN_OR_RETURN(const Value sum, AddLayer(options, x, layer));
  layer.KeepsRange();
  return sum / static_cast<double>(x.size());
}

// A masked step counts as 1, and gives 0 if all the inputs mask it.
absl::StatusOr<Value> MultiplyLayer(const v1::Plain& /*options*/, Values x,
                                    LayerContext& layer) {
  ABSL_RETURN_IF_ERROR(CheckBroadcast(x));
  Value product;
  for (size_t i = 0; i < x.size(); ++i) {
    const Value mask = layer.mask(i);
    const Value factor = mask ? Select(WithUnitAxis(mask), x[i], 1) : x[i];
    product = product ? product * factor : factor;
  }
  const Value any = AnyMask(x.size(), layer);
  layer.SetMask(any);
  layer.KeepsRange();
  return any ? Select(WithUnitAxis(any), product, 0) : product;
}

// A masked step leaves the choice to the other inputs.
template <Value (*kChoose)(graph::Term, graph::Term)>
absl::StatusOr<Value> ChoosingLayer(const v1::Plain& /*options*/, Values x,
                                    LayerContext& layer) {
  ABSL_RETURN_IF_ERROR(CheckBroadcast(x));
  Value chosen = x[0];
  for (size_t i = 1; i < x.size(); ++i) {
    const Value mask = layer.mask(i);
    const Value next = mask ? Select(WithUnitAxis(mask), x[i], chosen) : x[i];
    if (const Value so_far = AnyMask(i, layer))
      chosen = Select(WithUnitAxis(so_far), chosen, next);
    chosen = kChoose(chosen, next);
  }
  layer.SetMask(AnyMask(x.size(), layer));
  layer.KeepsRange();
  return chosen;
}

absl::StatusOr<Value> ConcatenateLayer(const v1::Concatenate& options, Values x,
                                       LayerContext& layer) {
  ABSL_ASSIGN_OR_RETURN(const int axis, AxisOf(x[0], options.axis()));
  for (const Value each : x) {
    Shape shape = each.shape();
    if (each.rank() == x[0].rank()) shape[axis] = x[0].size(axis);
    if (shape == x[0].shape()) continue;
    return BadInput(
        "the shapes %s and %s may differ only on the axis %d; flatten or pool "
        "one of them first",
        ShapeText(x[0].shape()), ShapeText(each.shape()), options.axis());
  }
  layer.KeepsRange();
  if (axis == x[0].rank() - 1) {
    layer.SetMask(AnyMask(x.size(), layer));
  } else if (std::ranges::count(layer.place().masks, Value()) <
             std::ssize(layer.place().masks)) {
    std::vector<Value> masks(x.size());
    for (size_t i = 0; i < x.size(); ++i) {
      const Shape steps(x[i].shape().begin(), x[i].shape().end() - 1);
      masks[i] = layer.mask(i) ? layer.mask(i)
                               : Broadcast(Constant(x[i].graph(), 1),
                                           {steps, x[i].scope()});
    }
    layer.SetMask(Concat(masks, axis));
  }
  return Concat({x.begin(), x.end()}, axis);
}

absl::StatusOr<Value> DotLayer(const v1::Dot& options, Values x,
                               LayerContext& layer) {
  Value sides[2];
  Shape shape;
  for (int i = 0; i < 2; ++i) {
    ABSL_ASSIGN_OR_RETURN(
        const int axis,
        AxisOf(x[i], options.axes(std::min(i, options.axes_size() - 1))));
    const Value side = MoveAxis(x[i], axis, x[i].rank() - 1);
    shape.insert(shape.end(), side.shape().begin(), side.shape().end() - 1);
    sides[i] = Reshape(side, {side.count() / side.size(-1), side.size(-1)});
    if (options.normalize()) sides[i] = UnitLength(sides[i], 1, 1e-7);
  }
  if (sides[0].size(1) != sides[1].size(1)) {
    return BadInput(
        "the shapes %s and %s have %d and %d on its axes; make those equal",
        ShapeText(x[0].shape()), ShapeText(x[1].shape()), sides[0].size(1),
        sides[1].size(1));
  }
  if (!options.normalize()) layer.KeepsLinear();
  if (shape.empty()) return Reshape(ReduceSum(sides[0] * sides[1], 1, 2), {1});
  return Reshape(BatchMatMul(sides[0], sides[1], false, true), shape);
}

const LayerKind kMergingLayers[] = {
    {v1::Layer::kAdd, LayerKind::kTwoOrMore, AddLayer},
    {v1::Layer::kResidual, {2, 2}, ResidualSum},
    {v1::Layer::kSubtract, {2, 2}, SubtractLayer},
    {v1::Layer::kAverage, LayerKind::kTwoOrMore, AverageLayer},
    {v1::Layer::kMultiply, LayerKind::kTwoOrMore, MultiplyLayer},
    {v1::Layer::kMaximum, LayerKind::kTwoOrMore, ChoosingLayer<graph::Max>},
    {v1::Layer::kMinimum, LayerKind::kTwoOrMore, ChoosingLayer<graph::Min>},
    {v1::Layer::kConcatenate, LayerKind::kTwoOrMore, ConcatenateLayer},
    {v1::Layer::kDot, {2, 2}, DotLayer}};

}  // namespace
}  // namespace lockstep
