#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/data/paths/data_roots.h"
#include "common/os/allowance.h"
#include "common/os/scratch_file.h"
#include "common/rpc/credentials.h"

namespace lockstep::worker {

struct WorkerOptions {
  std::string coordinator;
  std::string name;
  // Where it listens for other workers, where they reach that, and where it
  // serves metrics. Each may be empty.
  std::string listen;
  std::string advertise;
  std::string metrics;
  std::string credentials_folder;
  bool insecure = false;
  std::vector<std::string> data_roots;
  std::string device = "cpu";
  int threads = UsableCores();
  int64_t memory_bytes = UsableMemory();
  std::string cache_folder = DefaultScratchFolder();
  int64_t cache_bytes = int64_t{8} << 30;
};

// Whom a worker trusts, and what it may read.
struct Access {
  Credentials credentials;
  DataRoots roots;

  // Also checks the addresses.
  static absl::StatusOr<Access> Of(const WorkerOptions& options);
};

}  // namespace lockstep::worker
