// Decides whether `lockstep train` can go on with a run that is already in the
// state folder. It can if that gives the same bits as a new run would, which
// takes the same job and the same data.
#pragma once

#include <optional>

#include "absl/status/statusor.h"
#include "client/remote/coordinator_client.h"
#include "client/runs/submission.h"

namespace lockstep::client {

// Returns a run of the same job on the same data, with no more epochs than the
// job asks for. If there is none, it says on stderr why the nearest run of that
// name does not qualify. Returns InvalidArgument if a run with work left would
// qualify but for files that were edited in place: starting afresh without a
// word would throw its progress away.
absl::StatusOr<std::optional<v1::Run>> FindEarlierRun(
    const CoordinatorClient& client, const Submission& submission);

// The job under which `run` goes on. While it has work left, it keeps the
// versions of the Delta tables that it began with.
v1::JobSpec JobToResume(v1::JobSpec job, const v1::Run& run);

// Returns InvalidArgument, naming the file, unless this machine finds the run's
// files under the paths of `job`. Reads large files that may have been edited.
absl::Status CheckDataUnchanged(const CoordinatorClient& client,
                                const v1::JobSpec& job, const v1::Run& run);

}  // namespace lockstep::client
