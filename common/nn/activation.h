#pragma once

#include "common/nn/layer.h"

namespace lockstep {

std::unique_ptr<Layer> NewActivation(const Shape& input, Activation activation);

std::unique_ptr<Layer> NewCurve(const Shape& input, Curve curve);

// Acts on the last dimension of its input.
std::unique_ptr<Layer> NewSoftmax(const Shape& input);

}  // namespace lockstep
