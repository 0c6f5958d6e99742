#include "common/graph/passes/schedule.h"

#include <algorithm>

#include "common/graph/ops.h"
#include "glog/logging.h"

namespace lockstep::graph {
namespace {

bool WorksOnRows(const Node& node) {
  const Value result = node.outputs[0];
  return result.has_rows() || result.scope() == Scope::kLaneSum;
}

}  // namespace

Schedule::Schedule(const Graph& graph, const Bindings& bindings)
    : graph_(graph),
      bindings_(bindings),
      part_of_(graph.nodes().size()),
      readers_(graph.value_count()),
      is_output_(graph.value_count()),
      is_view_(graph.nodes().size()),
      homes_(graph.value_count()) {
  std::vector<Value> outputs;
  for (const Binding& output : bindings.outputs) {
    CHECK(output.value.scope() != Scope::kLaneSum);
    outputs.push_back(output.value);
    is_output_[output.value.id()] = true;
  }
  for (const Binding& input : bindings.inputs) {
    CHECK(input.value.node().op == &kInput);
    homes_[input.value.id()] = {Home::kArray, input.array, input.offset};
  }

  const std::vector<bool> live = NodesBehind(graph, outputs);
  std::vector<Value> row_work;
  for (const Node& node : graph.nodes()) {
    if (!live[node.id]) continue;
    for (const Value input : node.inputs) readers_[input.id()].push_back(&node);
    if (WorksOnRows(node)) row_work.push_back(node.outputs[0]);
  }

  const std::vector<bool> for_rows = NodesBehind(graph, row_work);
  stages_ = FindStages(graph, for_rows);
  exchange_floats_.resize(stages_.exchanges);
  for (const Value result : row_work) {
    if (result.scope() == Scope::kLaneSum &&
        !stages_.is_statistic[result.node().id])
      sum_floats_ += result.count();
  }

  int64_t sums_left = sum_floats_;
  for (const Node& node : graph.nodes()) {
    if (!live[node.id]) continue;
    if (node.op == &kInput) {
      CHECK(home(node.outputs[0]).kind == Home::kArray) << "unbound input";
      continue;
    }
    FindHomes(node, sums_left);
    const bool replicated = node.outputs[0].scope() == Scope::kReplicated;
    part_of_[node.id] = !for_rows[node.id] ? kAfter
                        : replicated       ? kBefore
                                           : kRowsPart;
    parts_[part(node)].push_back(&node);
  }
  std::ranges::stable_sort(parts_[kRowsPart], {},
                           [&](const Node* node) { return stage(*node); });
}

void Schedule::FindHomes(const Node& node, int64_t& sums_left) {
  const Op& op = *node.op;
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    const Value output = node.outputs[i];
    homes_[output.id()] = {Home::kOwner, output.id()};
    if (i < op.overwrites.size() && op.overwrites[i] > 0) {
      const Value input = node.inputs[op.overwrites[i]];
      CHECK_EQ(readers(input).size(), 1);
      homes_[output.id()] = home(input);
    }
  }
  Home& result = homes_[node.outputs[0].id()];
  if (stages_.is_statistic[node.id]) {
    int64_t& floats = exchange_floats_[stage(node)];
    result = {Home::kStatistics, stage(node), floats};
    floats += node.outputs[0].count();
  } else if (node.outputs[0].scope() == Scope::kLaneSum) {
    sums_left -= node.outputs[0].count();
    result = {Home::kSums, 0, sums_left};
  }
  // An output is no view of an array, since another output may replace that.
  if (op.view == nullptr ||
      (is_output(node.outputs[0]) && home(node.inputs[0]).kind == Home::kArray))
    return;
  if (const auto offset = op.view(node); offset && LieEndToEnd(node.inputs)) {
    is_view_[node.id] = true;
    result = home(node.inputs[0]);
    result.offset += *offset;
  }
}

bool Schedule::LieEndToEnd(const std::vector<Value>& values) const {
  Home next = home(values[0]);
  for (const Value value : values) {
    if (home(value) != next) return false;
    next.offset += value.count();
  }
  return true;
}

}  // namespace lockstep::graph
