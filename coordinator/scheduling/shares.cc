#include "coordinator/scheduling/shares.h"

#include <algorithm>

namespace lockstep::coordinator {

std::vector<int> ShareWorkers(absl::Span<const Demand> demands, int workers) {
  std::vector<int> shares(demands.size());
  for (size_t i = 0; i < demands.size(); ++i) {
    if (workers >= demands[i].fewest)
      shares[i] = std::min({demands[i].asked, demands[i].most, workers});
    workers -= shares[i];
  }
  for (int before = -1; workers != before;) {
    before = workers;
    for (size_t i = 0; i < demands.size() && workers > 0; ++i) {
      if (shares[i] == 0 || shares[i] == demands[i].most) continue;
      ++shares[i];
      --workers;
    }
  }
  return shares;
}

}  // namespace lockstep::coordinator
