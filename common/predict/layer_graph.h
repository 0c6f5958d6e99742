// The graphs that a model's job gives beside the stored one: up to one of its
// layers, for `lockstep predict --layer`, or with its own loss.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/formats/model_file.h"

namespace lockstep {

struct LayerGraph {
  ModelGraph graph;         // It has all of the model's weights.
  std::vector<int> inputs;  // Those that the layer depends on, in order.
};

// It is built from the model's job, since the stored graph leaves out a
// classifier's last activation. Returns InvalidArgument for an unknown name.
absl::StatusOr<LayerGraph> GraphUpTo(const Model& model,
                                     const std::string& layer);

// The graph of a model whose job has the loss `graph`, which the stored one
// lacks.
absl::StatusOr<ModelGraph> GraphWithOwnLoss(const Model& model);

}  // namespace lockstep
