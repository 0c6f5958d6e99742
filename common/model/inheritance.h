#pragma once

#include "absl/status/statusor.h"
#include "common/model/model_file.h"

namespace lockstep {

// The encoding that a job with init_from takes over from `model`. It is
// InvalidArgument if the job's layers do not fit the model's weights, or if the
// job asks for other preprocessing.
absl::StatusOr<v1::Encoding> InheritedEncoding(const v1::JobSpec& job,
                                               const Model& model);

}  // namespace lockstep
