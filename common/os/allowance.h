// How much of the machine this process may use.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

namespace lockstep {

// The tightest limits of a process's control groups, of version 1 or 2.
struct GroupLimits {
  std::optional<double> cores;
  std::optional<int64_t> bytes;

  // `root` holds proc/ and sys/.
  static GroupLimits Read(const std::filesystem::path& root = "/");
};

// Both respect a container's or a service's limits. Threads beyond a CPU limit
// would stall each other, so a part of a core is not counted.
int UsableCores();
int64_t UsableMemory();

int64_t ResidentMemory();

}  // namespace lockstep
