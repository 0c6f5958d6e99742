// The GRU layer, over an input of [steps, values].
#pragma once

#include "common/nn/layers/recurrent.h"

namespace lockstep {

// It matches Keras's with its default activations and reset_after.
LayerOr NewGru(const Shape& input, const RecurrentOptions& options);

}  // namespace lockstep
