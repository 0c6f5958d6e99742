#include "coordinator/core/recruiting.h"

#include <algorithm>

#include "coordinator/scheduling/shares.h"
#include "glog/logging.h"

namespace lockstep::coordinator {
namespace {

// After a restart, workers come back one by one. For this long, none gives up
// the state of one run merely because an older run has no worker yet.
constexpr absl::Duration kReturnTime = absl::Seconds(2);

}  // namespace

std::vector<int> SharesOf(const Executions& executions, int workers) {
  std::vector<Demand> demands;
  demands.reserve(executions.size());
  for (const auto& [run, execution] : executions)
    demands.push_back(execution.demand());
  return ShareWorkers(demands, workers);
}

void RecruitIdleWorkers(WorkerTable& workers, Executions& executions,
                        absl::Span<const int> shares, absl::Duration uptime) {
  CHECK_EQ(shares.size(), executions.size());
  for (const bool any_run : {false, true}) {
    for (auto& [id, worker] : workers) {
      if (worker.run != kNoRun || !worker.usable()) continue;
      const auto holds = [&](const auto& entry) {
        return entry.second.run().lineage == worker.lineage &&
               entry.second.run().active();
      };
      if (any_run && uptime < kReturnTime &&
          std::ranges::any_of(executions, holds)) {
        continue;
      }
      auto share = shares.begin();
      for (auto& entry : executions) {
        const Membership& membership = entry.second.membership();
        if (membership.Staying() < *share++ && (any_run || holds(entry)) &&
            membership.CapacityOf(worker) > 0) {
          entry.second.Recruit(worker);
          break;
        }
      }
    }
  }
}

}  // namespace lockstep::coordinator
