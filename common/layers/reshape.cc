// The layers that give values other places, and compute nothing.
#include <algorithm>
#include <ranges>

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

absl::StatusOr<Value> IdentityLayer(const v1::Plain& /*options*/, Value x,
                                    LayerContext& layer) {
  layer.KeepsActivation();
  layer.KeepsMask();
  return x;
}

absl::StatusOr<Value> PermuteLayer(const v1::Permute& options, Value x,
                                   LayerContext& layer) {
  std::vector<int64_t> axes(options.dims().begin(), options.dims().end());
  for (int64_t& axis : axes) --axis;
  if (!std::ranges::is_permutation(
          axes, std::views::iota(int64_t{0}, int64_t{x.rank()}))) {
    return BadInput("dims must list each of the axes 1 to %d of %s once",
                    x.rank(), ShapeText(x.shape()));
  }
  // A softmax must stay on the last axis to be left to the loss.
  layer.KeepsRange();
  return Transpose(x, axes);
}

absl::StatusOr<Value> RepeatVectorLayer(const v1::RepeatVector& options,
                                        Value x, LayerContext& layer) {
  if (x.rank() != 1) {
    return BadInput("needs a vector, but gets %s; flatten it first",
                    ShapeText(x.shape()));
  }
  layer.KeepsActivation();
  return Broadcast(x, {{options.n(), x.size(0)}, x.scope()});
}

absl::StatusOr<Value> SliceLayer(const v1::Slice& options, Value x,
                                 LayerContext& layer) {
  ABSL_ASSIGN_OR_RETURN(const int axis, AxisOf(x, options.axis()));
  const int64_t size = x.size(axis);
  const int64_t step = options.step();
  const auto from_start = [&](int64_t at) { return at < 0 ? at + size : at; };
  // Some of a softmax's values are not the softmax of some of its logits.
  layer.KeepsRange();
  if (options.has_index()) {
    if (options.has_start() || options.has_stop() || options.has_step())
      return BadInput("takes either index, or start, stop and step");
    const int64_t index = from_start(options.index());
    if (index < 0 || index >= size)
      return BadInput("the index %d is outside its axis", options.index());
    Shape shape = x.shape();
    shape.erase(shape.begin() + axis);
    return Reshape(Slice(x, axis, index, 1), shape);
  }
  if (step == 0) return BadInput("step must not be 0");
  const int64_t low = step > 0 ? 0 : -1;
  const int64_t high = low + size;
  const auto bound = [&](bool given, int64_t at, int64_t otherwise) {
    return given ? std::clamp(from_start(at), low, high) : otherwise;
  };
  const int64_t start =
      bound(options.has_start(), options.start(), step > 0 ? low : high);
  const int64_t stop =
      bound(options.has_stop(), options.stop(), step > 0 ? high : low);
  const int64_t count = (stop - start + step - (step > 0 ? 1 : -1)) / step;
  if (count < 1) return BadInput("takes nothing from an axis of %d", size);
  return Slice(x, axis, start, count, step);
}

const LayerKind kReshapeLayers[] = {
    {v1::Layer::kReshape, ReshapeLayer},
    {v1::Layer::kFlatten, Flatten},
    {v1::Layer::kIdentity, IdentityLayer},
    {v1::Layer::kPermute, PermuteLayer},
    {v1::Layer::kRepeatVector, RepeatVectorLayer},
    {v1::Layer::kSlice, SliceLayer}};

}  // namespace
}  // namespace lockstep
