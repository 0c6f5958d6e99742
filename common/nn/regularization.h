// Regularizers and gradient clipping, as nodes of a model's graph.
#pragma once

#include <vector>

#include "common/graph/gradients.h"
#include "common/nn/model_graph.h"
#include "common/nn/optimizer.h"

namespace lockstep {

// What the weights' L1 and L2 regularizers add to the loss.
std::vector<graph::Objective> Penalties(ModelGraph& model);

// Clips the whole batch's gradients, one for each tensor.
void Clip(const DecayAndClipping& options, std::vector<Value>& gradients);

}  // namespace lockstep
