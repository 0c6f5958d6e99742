#include "common/os/resource_limits.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/str_split.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

// Reads a file's first two numbers. Zero stands for "max", and for a file that
// is not there.
std::pair<int64_t, int64_t> NumbersIn(const fs::path& path) {
  std::pair<int64_t, int64_t> numbers;
  std::ifstream(path) >> numbers.first >> numbers.second;
  return numbers;
}

template <typename Number>
void Tighten(std::optional<Number>& limit, Number other) {
  if (other > 0) limit = std::min(limit.value_or(other), other);
}

void AddGroup(const fs::path& group, CgroupLimits& limits) {
  auto [quota, period] = NumbersIn(group / "cpu.max");
  if (period == 0) {
    quota = NumbersIn(group / "cpu.cfs_quota_us").first;
    period = NumbersIn(group / "cpu.cfs_period_us").first;
  }
  if (period > 0) Tighten(limits.cores, static_cast<double>(quota) / period);
  for (const char* name : {"memory.max", "memory.limit_in_bytes"})
    Tighten(limits.bytes, NumbersIn(group / name).first);
}

}  // namespace

CgroupLimits CgroupLimits::Read(const fs::path& root) {
  CgroupLimits limits;
  std::ifstream memberships(root / "proc/self/cgroup");
  for (std::string line; std::getline(memberships, line);) {
    // A line is ID:CONTROLLERS:PATH. Version 2 leaves the controllers empty.
    const std::vector<std::string> parts =
        absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (parts.size() != 3) continue;
    fs::path group = root / "sys/fs/cgroup" / parts[1];
    AddGroup(group, limits);
    for (const fs::path& name : fs::path(parts[2]).relative_path())
      AddGroup(group /= name, limits);
  }
  return limits;
}

int UsableCores() {
  cpu_set_t set;
  const int cores = sched_getaffinity(0, sizeof set, &set) == 0
                        ? CPU_COUNT(&set)
                        : static_cast<int>(std::thread::hardware_concurrency());
  return std::max(1, static_cast<int>(std::min<double>(
                         cores, CgroupLimits::Read().cores.value_or(cores))));
}

int64_t UsableMemory() {
  const int64_t installed = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  return std::min(installed, CgroupLimits::Read().bytes.value_or(installed));
}

int64_t ResidentMemory() {
  return NumbersIn("/proc/self/statm").second * sysconf(_SC_PAGESIZE);
}

}  // namespace lockstep
