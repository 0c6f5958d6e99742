// Keras's Dropout. The mask is a function of each row's random key, so it does
// not depend on which worker computes the row.
#pragma once

#include "common/nn/layer.h"

namespace lockstep {

// In training, zeroes a share `rate` (below 1) of the values and scales up the
// rest. Layers with different `index` drop independently.
std::unique_ptr<Layer> NewDropout(const Shape& input, double rate, int index);

}  // namespace lockstep
