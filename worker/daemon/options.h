// The flags of lockstep-worker, and the checks that are made on them at start.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/data/paths/data_roots.h"
#include "common/files/scratch_file.h"
#include "common/os/resource_limits.h"
#include "common/rpc/credentials.h"
#include "worker/net/route.h"

namespace lockstep::worker {

struct WorkerOptions {
  std::string name;
  NetworkOptions network;
  std::string credentials_folder;
  std::vector<std::string> data_roots;
  std::string device = "cpu";
  int threads = UsableCores();
  int64_t memory_bytes = UsableMemory();
  int memory_shares = 1;
  std::string cache_folder = DefaultScratchFolder();
  int64_t cache_bytes = int64_t{8} << 30;

  // Whether `lockstep train` or the like started it, on the user's own machine.
  bool beside_user() const { return network.coordinator.starts_with("unix:"); }
};

// Whom a worker trusts, and what it may read.
struct Access {
  Credentials credentials;
  DataRoots roots;

  // Loads the credentials, and also checks the addresses in `options`.
  static absl::StatusOr<Access> Of(const WorkerOptions& options);
};

}  // namespace lockstep::worker
