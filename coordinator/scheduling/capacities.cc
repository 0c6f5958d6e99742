#include "coordinator/scheduling/capacities.h"

#include <algorithm>

namespace lockstep::coordinator {

void Capacities::Limit(WorkerId worker, int lanes, const std::string& reason) {
  limits_[worker] = std::max(lanes, 0);
  reason_ = reason;
}

int Capacities::Of(WorkerId worker, int lanes, int most) const {
  const auto limit = limits_.find(worker);
  if (limit == limits_.end() || limit->second >= lanes) return lanes;
  return limit->second * most >= lanes ? limit->second : 0;
}

int Capacities::Needed(const WorkerTable& workers, int lanes, int most) const {
  int able = 0;
  int total = 0;
  int least = lanes;
  for (const auto& [id, worker] : workers) {
    const int own = worker.usable() ? Of(id, lanes, most) : 0;
    if (own == 0) continue;
    ++able;
    total += own;
    least = std::min(least, own);
  }
  return total < lanes ? 0 : std::min(able, (lanes + least - 1) / least);
}

}  // namespace lockstep::coordinator
