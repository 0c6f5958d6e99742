#include "common/graph/gradients.h"

#include <algorithm>

#include "common/graph/op.h"
#include "common/graph/ops.h"
#include "glog/logging.h"

namespace lockstep::graph {
namespace {

// Sums an elementwise op's gradient over all that `input` was broadcast to.
Value SumBackTo(Value input, Value gradient) {
  const bool over_batch = gradient.has_rows() && !input.has_rows();
  // The axes in front of a bias go into its lane's chain, as a kernel's do.
  const int chained =
      over_batch && input.rank() > 0 ? gradient.rank() - input.rank() : 0;
  const auto was_broadcast = [&](int axis) {
    return axis >= chained && gradient.size(axis) > 1 &&
           input.size(axis - gradient.rank()) == 1;
  };
  for (int end = gradient.rank(); end > 0; --end) {
    int first = end;
    while (was_broadcast(first - 1)) --first;
    gradient = ReduceSum(gradient, first, end);
  }
  if (over_batch) gradient = SumOverBatch(gradient, chained);
  return Reshape(gradient, input.shape());
}

// For each node, whether it depends on any of `inputs`.
std::vector<bool> NodesAfter(const Graph& graph,
                             const std::vector<Value>& inputs) {
  std::vector<bool> reached(graph.nodes().size());
  for (const Value input : inputs) reached[input.node().id] = true;
  for (const Node& node : graph.nodes()) {
    for (const Value input : node.inputs)
      reached[node.id] = reached[node.id] || reached[input.node().id];
  }
  return reached;
}

}  // namespace

std::vector<Value> Gradients(const std::vector<Objective>& terms,
                             const std::vector<Value>& inputs) {
  Graph& graph = terms.at(0).value.graph();
  const std::vector<bool> wanted = NodesAfter(graph, inputs);
  std::vector<Value> sums(graph.value_count());
  const auto add = [&](Value value, Value gradient) {
    Value& sum = sums[value.id()];
    sum = sum ? sum + gradient : gradient;
  };
  for (const Objective& term : terms)
    add(term.value, Broadcast(term.weight, term.value.type()));

  for (int id = std::ssize(wanted) - 1; id >= 0 && graph.status().ok(); --id) {
    const Node& node = graph.nodes()[id];
    Backward backward = {node, node.outputs[0], sums[node.outputs[0].id()]};
    if (!backward.dy || !wanted[id]) continue;
    if (node.op->gradient == nullptr) {
      CHECK(node.op != &kIfTraining && backward.y.scope() != Scope::kLaneSum)
          << node.op->name << " cannot be differentiated";
      continue;
    }
    for (int i = std::ssize(node.inputs) - 1; i >= 0; --i) {
      const Value input = node.inputs[i];
      if (!wanted[input.node().id] || !graph.status().ok()) continue;
      Value gradient = node.op->gradient(backward, i);
      if (!gradient) continue;
      if (node.op->function) gradient = SumBackTo(input, gradient);
      CHECK(!graph.status().ok() || (gradient.shape() == input.shape() &&
                                     gradient.has_rows() == input.has_rows()))
          << "the gradient of " << node.op->name << " is unlike its input";
      add(input, gradient);
    }
  }

  std::vector<Value> gradients;
  gradients.reserve(inputs.size());
  for (const Value input : inputs) {
    const Value sum = sums[input.id()];
    gradients.push_back(sum ? sum
                            : Broadcast(Constant(graph, 0), input.type()));
  }
  return gradients;
}

}  // namespace lockstep::graph
