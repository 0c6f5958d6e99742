// For `lockstep predict --layer`: a model's graph up to one of its layers.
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

}  // namespace lockstep
