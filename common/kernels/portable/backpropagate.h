// The last step of the kernels that write a gradient.
#pragma once

#include <cstdint>

#include "common/kernels/formulas/scalar.h"

namespace lockstep::scalar {

// Carries the gradient of element `index` back through the activation, if there
// is one.
LOCKSTEP_PORTABLE float Backpropagate(
    const ActivationGradient& activation_gradient, int64_t index,
    float gradient) {
  if (activation_gradient.output == nullptr) return gradient;
  return ActivationDerivative(activation_gradient.activation,
                              activation_gradient.output[index], gradient);
}

}  // namespace lockstep::scalar
