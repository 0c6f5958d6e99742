#pragma once

#include <optional>

#include "absl/status/statusor.h"
#include "client/remote/coordinator_client.h"
#include "client/runs/submission.h"

namespace lockstep::client {

// InvalidArgument, naming the file, unless this machine finds the run's files
// under the job's paths. It reads large files that may have been edited.
// Returns why a new run might read other rows all the same, or nothing.
absl::StatusOr<std::string> CheckData(const CoordinatorClient& client,
                                      const v1::JobSpec& job,
                                      const v1::Run& run);

// The run in a state folder that `lockstep train` should go on with: one of the
// same job on the same data, with no more epochs. Without one, it says on
// stderr why any earlier run of the name does not do. It is InvalidArgument if
// that run has work left and its files have changed in place.
absl::StatusOr<std::optional<v1::Run>> FindEarlierRun(
    const CoordinatorClient& client, const Submission& submission);

}  // namespace lockstep::client
