// Cuts the rows' work into stages, for the schedule. Between two stages the
// workers exchange *statistics*: the lane sums whose totals rows read.
#pragma once

#include <vector>

#include "common/graph/graph.h"

namespace lockstep::graph {

struct Stages {
  int exchanges = 0;  // Exchange i follows stage i.
  // Both are by the node's id. A statistic goes in the exchange after its
  // stage.
  std::vector<int> of_node;
  std::vector<bool> is_statistic;
};

// `for_rows` marks the rows' work and all that it depends on. Other nodes, and
// expressions of weights, get the stage 0.
//
// Each statistic goes in the first exchange that it can be ready for, which
// makes the fewest exchanges. Any other node keeps its place in the graph's
// order unless a statistic needs it sooner, so that no value lives longer than
// it must. The other lane sums thus stay in the graph's order.
Stages FindStages(const Graph& graph, const std::vector<bool>& for_rows);

}  // namespace lockstep::graph
