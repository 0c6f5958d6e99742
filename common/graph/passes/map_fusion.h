// Gathers elementwise nodes into Map kernels, for the fusion pass.
#pragma once

#include <map>
#include <vector>

#include "common/graph/passes/fusion.h"

namespace lockstep::graph {

// Nodes of one shape that feed each other form a group. A group waits for more
// nodes until something else needs one of its values, and then becomes a step,
// which writes only the values that are needed outside it.
class MapFuser {
 public:
  // Finished groups go to `steps`. Without `fuse`, each has one node.
  MapFuser(const Schedule& schedule, bool fuse, std::vector<FusedNodes>& steps);

  // Takes the next node, which is elementwise.
  void Add(const Node& node);
  // Finishes any groups that hold these values.
  void Finish(const std::vector<Value>& values);
  void FinishAll();

 private:
  using Group = std::vector<const Node*>;  // In the graph's order.

  void FinishGroup(int id);
  FusedNodes Assemble(const Group& group) const;

  const Schedule& schedule_;
  const bool fuse_;
  std::vector<FusedNodes>& steps_;
  // The open groups, by the id of their last node.
  std::map<int, Group> groups_;
  // For each value: its open group or -1, and how many of its readers have been
  // added.
  std::vector<int> group_of_;
  std::vector<size_t> reads_;
};

}  // namespace lockstep::graph
