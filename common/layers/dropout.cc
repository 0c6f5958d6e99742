// Keras's Dropout. The mask is a function of each row's random key and of the
// layer's name, so it does not depend on which worker computes the row.
#include "common/layers/layer.h"

namespace lockstep {
namespace {

absl::StatusOr<Value> DropoutLayer(const v1::Dropout& options, Value x,
                                   LayerContext& layer) {
  layer.KeepsActivation();
  return IfTraining(Dropout(x, options.rate(), layer.place().name), x);
}

const LayerKind kDropoutLayer(v1::Layer::kDropout, DropoutLayer);

}  // namespace
}  // namespace lockstep
