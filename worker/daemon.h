#pragma once

#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "common/os/scratch_file.h"

namespace lockstep::worker {

struct WorkerOptions {
  std::string coordinator;
  std::string name;
  // Where it listens for other workers, and where they reach that. Both may be
  // empty.
  std::string listen;
  std::string advertise;
  std::string device = "cpu";
  int threads = 1;
  std::string cache_folder = DefaultScratchFolder();
  int64_t cache_bytes = int64_t{8} << 30;
};

// Works for the coordinator, and attaches again whenever the stream breaks.
// Returns OK after a stop signal, which must be held, and an error if the
// device is missing or the coordinator refuses this worker.
absl::Status Serve(const WorkerOptions& options);

}  // namespace lockstep::worker
