// The first weights of a run whose encoding grew from that of its init_from
// model. A new category or word starts with the weights of the input for
// unknown values, so the grown model at first predicts as the old one did.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "common/formats/model_file.h"

namespace lockstep {

// The model's weights, laid out for the job's network on `encoding`. Fails if
// they cannot be made to fit it.
absl::StatusOr<std::vector<float>> GrownWeights(const Model& model,
                                                const v1::JobSpec& job,
                                                const v1::Encoding& encoding);

}  // namespace lockstep
