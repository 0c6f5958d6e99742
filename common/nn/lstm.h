#pragma once

#include "common/nn/recurrent.h"

namespace lockstep {

// Keras's LSTM, with its default activations, over an input of [steps, values].
LayerOr NewLstm(const Shape& input, const RecurrentOptions& options);

}  // namespace lockstep
