// The worker process. One thread works: it takes messages from the network
// (worker/net), hands them to the Driver (worker/driver), and does the core's
// work on this machine (local_machine.h). A second thread sends the heartbeats
// and takes the signals (supervisor.h).
#pragma once

#include "absl/status/status.h"
#include "worker/daemon/options.h"

namespace lockstep::worker {

// Works for the coordinator, and attaches again whenever the stream breaks.
// Returns OK after a stop signal, and an error if the device is missing or the
// coordinator refuses this worker. Call HoldStopSignals() first.
absl::Status Serve(const WorkerOptions& options);

}  // namespace lockstep::worker
