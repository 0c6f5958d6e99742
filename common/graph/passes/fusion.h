// The pass that turns nodes into steps. It joins a node with the work that its
// kernel can take on, and elementwise nodes with each other. No bit changes.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "common/graph/passes/schedule.h"

namespace lockstep::graph {

// A Step whose values have no addresses yet.
struct FusedNodes {
  std::string name;
  Launcher launch;
  std::vector<Value> in;
  std::vector<Value> out;
  // If so, an output may take the place of an input of its own shape.
  bool elementwise = false;
  // If so, the output may take the place of the last input, which has the
  // activation's output for its gradient.
  bool overwrites_activated = false;
  // If so, it is no step, and only marks the end of a stage.
  bool is_exchange = false;
};

using FusedParts = std::array<std::vector<FusedNodes>, kPartCount>;

// Without `fuse`, each node but a view is a step of its own.
FusedParts Fuse(const Schedule& schedule, bool fuse);

}  // namespace lockstep::graph
