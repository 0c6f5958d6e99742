// The limits on a whole model's graph. They hold for a job as they do for a
// model file, so that whatever can be trained can also be loaded.
#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "common/nn/model_graph.h"

namespace lockstep {

// `edges` counts the inputs of all nodes.
absl::Status CheckGraphSize(int64_t values, int64_t edges);

// Checks the size of the model's graph for prediction, and the memory that this
// needs for one row. It allocates no tensor.
absl::Status CheckGraphLimits(const ModelGraph& model);

}  // namespace lockstep
