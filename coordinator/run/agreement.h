#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "coordinator/state/effects.h"

namespace lockstep::coordinator {

// Replicas that reached one position with different states.
struct Disagreement {
  // Those outside a strict majority or, without one, all of them.
  std::vector<WorkerId> suspects;
  bool has_majority = false;
};

// Takes each worker's digest of its state at one position.
std::optional<Disagreement> CompareReplicas(
    const std::map<WorkerId, std::string>& digests);

}  // namespace lockstep::coordinator
