// Finds which tensor of an init_from model each tensor of a job starts from.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "common/formats/model_file.h"

namespace lockstep {

// Returns the saved model's tensors in the order of those in `wanted`, which is
// the job's graph on the saved model's encoding. A layer or a block that both
// jobs name is found by its name. Layers otherwise go in order, among those of
// one kind between the same inputs and outputs, so that branches may change
// places.
//
// Returns InvalidArgument unless the two have tensors of the same shapes.
absl::StatusOr<std::vector<Parameter>> MatchedTensors(const Model& saved,
                                                      const v1::JobSpec& job,
                                                      const ModelGraph& wanted);

}  // namespace lockstep
