// How many cores and how much memory this process may use. The machine's own
// figures would ignore the limits of a container or a systemd service.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

namespace lockstep {

// The tightest limits among this process's control groups (cgroup version 1 or
// 2) and their ancestors.
struct CgroupLimits {
  std::optional<double> cores;
  std::optional<int64_t> bytes;

  // Tests pass another `root`, which holds proc/ and sys/.
  static CgroupLimits Read(const std::filesystem::path& root = "/");
};

// Both respect a container's or a service's limits. Threads beyond a CPU limit
// would stall each other, so a fraction of a core is not counted.
int UsableCores();
int64_t UsableMemory();

// The bytes of memory that this process has in use.
int64_t ResidentMemory();

}  // namespace lockstep
