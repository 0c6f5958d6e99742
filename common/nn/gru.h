#pragma once

#include "common/nn/recurrent.h"

namespace lockstep {

// Keras's GRU, with its default activations and reset_after.
LayerOr NewGru(const Shape& input, const RecurrentOptions& options);

}  // namespace lockstep
