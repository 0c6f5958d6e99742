#pragma once

#include "absl/status/status.h"
#include "worker/daemon/options.h"

namespace lockstep::worker {

// Works for the coordinator, and attaches again whenever the stream breaks.
// Returns OK after a stop signal, which must be held, and an error if the
// device is missing or the coordinator refuses this worker.
absl::Status Serve(const WorkerOptions& options);

}  // namespace lockstep::worker
