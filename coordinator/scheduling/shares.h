// Divides the cluster's workers among its runs. A worker serves one run at a
// time.
#pragma once

#include <vector>

#include "absl/types/span.h"

namespace lockstep::coordinator {

// The workers that one run can use.
struct Demand {
  int fewest = 1;  // With fewer it gets none.
  int asked = 1;   // It gets this many before any later run gets one.
  int most = 1;    // Zero for a run that wants none.
};

// Returns how many of the `workers` each run gets. `demands` go from the oldest
// run to the newest. Once each has what it asked for, the remaining workers are
// handed out round-robin.
std::vector<int> ShareWorkers(absl::Span<const Demand> demands, int workers);

}  // namespace lockstep::coordinator
