// Keras's Reshape and Flatten, which move no data.
#include <algorithm>

#include "common/layers/layer.h"

namespace lockstep {
namespace {

absl::StatusOr<Value> ReshapeLayer(const v1::Reshape& options, Value x,
                                   LayerContext& layer) {
  const Shape wanted(options.target_shape().begin(),
                     options.target_shape().end());
  Shape shape = wanted;
  const auto all_positive = [&] {
    return !shape.empty() && std::ranges::min(shape) > 0;
  };
  if (const auto free = std::ranges::find(shape, -1); free != shape.end()) {
    *free = 1;
    if (all_positive()) *free = x.count() / ElementCount(shape);
  }
  if (!all_positive() || ElementCount(shape) != x.count()) {
    return BadInput(
        "cannot turn %s into %s; the sizes must multiply to %d, and one of "
        "them may be -1",
        ShapeText(x.shape()), ShapeText(wanted), x.count());
  }
  layer.KeepsActivation();
  return Reshape(x, shape);
}

absl::StatusOr<Value> Flatten(const v1::Plain& /*options*/, Value x,
                              LayerContext& layer) {
  layer.KeepsActivation();
  return Reshape(x, {x.count()});
}

const LayerKind kReshapeLayers[] = {{v1::Layer::kReshape, ReshapeLayer},
                                    {v1::Layer::kFlatten, Flatten}};

}  // namespace
}  // namespace lockstep
