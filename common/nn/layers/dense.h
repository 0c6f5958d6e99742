// Keras's Dense: activation(x * kernel + bias).
#pragma once

#include "common/nn/layer.h"

namespace lockstep {

struct DenseOptions {
  int units = 1;
  Activation activation;
  bool use_bias = true;
};

// Acts on the last dimension of its input.
std::unique_ptr<Layer> NewDense(const Shape& input,
                                const DenseOptions& options);

}  // namespace lockstep
