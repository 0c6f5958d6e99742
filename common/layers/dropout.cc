// Keras's Dropout and SpatialDropout. What they drop is a function of each
// row's random key and of the layer's name, so it does not depend on which
// worker computes the row.
#include "common/layers/layer.h"

namespace lockstep {
namespace {

absl::StatusOr<Value> DropoutLayer(const v1::Dropout& options, Value x,
                                   LayerContext& layer) {
  layer.KeepsActivation();
  layer.KeepsMask();
  return DropInTraining(x, options.rate(), layer.place().name);
}

// It drops whole channels.
template <int kAxes>
absl::StatusOr<Value> SpatialDropout(const v1::Dropout& options, Value x,
                                     LayerContext& layer) {
  if (x.rank() != kAxes + 1) {
    return BadInput(
        "needs an input of [%s, channels], but gets %s; use dropout",
        kAxes == 1 ? "steps" : "height, width", ShapeText(x.shape()));
  }
  layer.KeepsActivation();
  layer.KeepsMask();
  const Value ones =
      Broadcast(Constant(x.graph(), 1), {{x.size(-1)}, x.scope()});
  return IfTraining(x * Dropout(ones, options.rate(), layer.place().name), x);
}

const LayerKind kDropoutLayers[] = {
    {v1::Layer::kDropout, DropoutLayer},
    {v1::Layer::kSpatialDropout1D, SpatialDropout<1>},
    {v1::Layer::kSpatialDropout2D, SpatialDropout<2>}};

}  // namespace

Value DropInTraining(Value x, double rate, std::string_view name) {
  return rate == 0 ? x : IfTraining(Dropout(x, rate, name), x);
}

}  // namespace lockstep
