#pragma once

#include <string>

#include "absl/status/status.h"

namespace lockstep::worker {

struct WorkerOptions {
  std::string coordinator;
  std::string name;
  std::string device = "cpu";
  int threads = 1;
};

// Works for the coordinator, and attaches again whenever the stream breaks.
// Returns OK after a stop signal, which must be held, and an error if the
// device is missing or the coordinator refuses this worker.
absl::Status Serve(const WorkerOptions& options);

}  // namespace lockstep::worker
