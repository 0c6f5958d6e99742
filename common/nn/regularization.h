// Regularizers and gradient clipping, as nodes of a model's graph.
#pragma once

#include <vector>

#include "common/graph/gradients.h"
#include "common/nn/model_graph.h"
#include "common/nn/optimizer.h"

namespace lockstep {

// What the weights' L1 and L2 regularizers add to the loss.
std::vector<graph::Objective> Penalties(ModelGraph& model);

Value NormOf(Value gradient);

// What each tensor's gradient is multiplied by, given their norms, under
// clipnorm or global_clipnorm.
std::vector<Value> ClippingFactors(const DecayAndClipping& options,
                                   const std::vector<Value>& norms);

// Clips some or all of a gradient. `factor` is the tensor's, or no value.
Value Clipped(const DecayAndClipping& options, Value gradient, Value factor);

}  // namespace lockstep
