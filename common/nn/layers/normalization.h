// Keras's LayerNormalization and BatchNormalization. Both act on the last axis
// of their input.
#pragma once

#include <memory>

#include "common/nn/layer.h"

namespace lockstep {

std::unique_ptr<Layer> NewLayerNormalization(const Shape& input,
                                             double epsilon);

// In training each lane has statistics of its own, so that no worker waits for
// another's. The moving averages weight the lanes by their rows.
std::unique_ptr<Layer> NewBatchNormalization(const Shape& input, double epsilon,
                                             double momentum);

}  // namespace lockstep
