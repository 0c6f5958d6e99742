// Keras's Dense, on the last axis of its input.
#include "common/layers/layer.h"

namespace lockstep {
namespace {

absl::StatusOr<Value> Dense(const v1::Dense& options, Value x,
                            LayerContext& layer) {
  const int64_t units = options.units();
  Value y =
      MatMul(x, layer.Weight("kernel", {x.size(-1), units}, kGlorotUniform));
  if (options.use_bias()) y = y + layer.Weight("bias", {units});
  layer.KeepsMask();
  return layer.Activate(options.activation(), y);
}

const LayerKind kDenseLayer(v1::Layer::kDense, Dense);

}  // namespace
}  // namespace lockstep
