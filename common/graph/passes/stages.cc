#include "common/graph/passes/stages.h"

#include <algorithm>
#include <ranges>

#include "common/graph/ops.h"

namespace lockstep::graph {

Stages FindStages(const Graph& graph, const std::vector<bool>& for_rows) {
  const size_t count = graph.nodes().size();
  Stages stages = {.of_node = std::vector<int>(count),
                   .is_statistic = std::vector<bool>(count)};
  // For each node, the most exchanges on any path to it.
  std::vector<int> earliest(count);
  for (const Node& node : graph.nodes()) {
    if (!for_rows[node.id] || node.outputs[0].scope() == Scope::kReplicated)
      continue;
    int& own = earliest[node.id];
    for (const Value input : node.inputs)
      own = std::max(own, earliest[input.node().id]);
    if (node.op == &kAllReduce) {
      stages.is_statistic[node.inputs[0].node().id] = true;
      ++own;
    }
    stages.exchanges = std::max(stages.exchanges, own);
    stages.of_node[node.id] = stages.exchanges;
  }

  for (const Node& node : std::views::reverse(graph.nodes())) {
    if (!for_rows[node.id]) continue;
    int& own = stages.of_node[node.id];
    if (stages.is_statistic[node.id]) own = earliest[node.id];
    for (const Value input : node.inputs) {
      int& needed_by = stages.of_node[input.node().id];
      needed_by = std::min(needed_by, own);
    }
  }
  return stages;
}

}  // namespace lockstep::graph
