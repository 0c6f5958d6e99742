// The graph in a model file. Anyone may have written that file, so reading it
// checks everything before a tensor is allocated.
#pragma once

#include "absl/status/statusor.h"
#include "common/nn/model_graph.h"
#include "common/tensors/safetensors.h"

namespace lockstep {

// Adds the model's graph for prediction to the file's metadata.
absl::Status PutGraph(const ModelGraph& model, Safetensors& file);

// Returns InvalidArgument if the graph is damaged, has an op that this release
// does not know, or breaks a limit. A graph that it returns is safe to run on
// any input, with any weights.
absl::StatusOr<ModelGraph> GetGraph(const Safetensors& file);

}  // namespace lockstep
