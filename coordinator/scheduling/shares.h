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

// Divides `workers` among runs, oldest first. After each has what it asked for,
// the rest go round, one at a time.
std::vector<int> ShareWorkers(absl::Span<const Demand> demands, int workers);

}  // namespace lockstep::coordinator
