// Activations as layers of their own. Dense and convolution layers can instead
// fuse an Activation into their MatMul.
#pragma once

#include "common/nn/layer.h"

namespace lockstep {

std::unique_ptr<Layer> NewActivation(const Shape& input, Activation activation);

std::unique_ptr<Layer> NewUnfusedActivation(const Shape& input,
                                            UnfusedActivation activation);

// Acts on the last dimension of its input.
std::unique_ptr<Layer> NewSoftmax(const Shape& input);

}  // namespace lockstep
