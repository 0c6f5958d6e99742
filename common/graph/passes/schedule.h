// The first pass: it drops dead code, puts each node into a part and a stage of
// the program, and finds the values that need no memory of their own.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "common/graph/passes/stages.h"
#include "common/graph/program.h"

namespace lockstep::graph {

// As in Program.
enum Part { kBefore, kRowsPart, kAfter, kPartCount };

// What a value lies in, before the workspace is laid out.
struct Home {
  enum Kind { kOwner, kArray, kSums, kStatistics };
  Kind kind = kOwner;
  // The id of the value that owns the memory, or the number of the array or of
  // the exchange.
  int id = 0;
  int64_t offset = 0;

  bool operator==(const Home&) const = default;
};

// The graph and the bindings must outlive it.
class Schedule {
 public:
  Schedule(const Graph& graph, const Bindings& bindings);

  const Graph& graph() const { return graph_; }
  const Bindings& bindings() const { return bindings_; }

  // The nodes that an output depends on, in order, without the inputs.
  const std::vector<const Node*>& nodes(Part part) const {
    return parts_[part];
  }
  // These two are for those nodes. Only the rows' part has several stages.
  Part part(const Node& node) const { return part_of_[node.id]; }
  int stage(const Node& node) const { return stages_.of_node[node.id]; }
  // Those of them that read the value, once for each time that they do.
  const std::vector<const Node*>& readers(Value value) const {
    return readers_[value.id()];
  }
  bool is_output(Value value) const { return is_output_[value.id()]; }
  // Whether the node only gives another name to memory that is already right.
  bool is_view(const Node& node) const { return is_view_[node.id]; }
  const Home& home(Value value) const { return homes_[value.id()]; }
  int64_t sum_floats() const { return sum_floats_; }
  int64_t exchange_floats(int exchange) const {
    return exchange_floats_[exchange];
  }

 private:
  void FindHomes(const Node& node, int64_t& sums_left);
  bool LieEndToEnd(const std::vector<Value>& values) const;

  const Graph& graph_;
  const Bindings& bindings_;
  std::array<std::vector<const Node*>, kPartCount> parts_;
  std::vector<Part> part_of_;
  Stages stages_;
  std::vector<std::vector<const Node*>> readers_;
  std::vector<bool> is_output_;
  std::vector<bool> is_view_;
  std::vector<Home> homes_;
  int64_t sum_floats_ = 0;
  std::vector<int64_t> exchange_floats_;
};

}  // namespace lockstep::graph
