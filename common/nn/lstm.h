#pragma once

#include "common/nn/layer.h"

namespace lockstep {

struct LstmOptions {
  int units = 1;
  bool return_sequences = false;
};

// Keras's LSTM, with its default activations, over an input of [steps, values].
LayerOr NewLstm(const Shape& input, const LstmOptions& options);

}  // namespace lockstep
