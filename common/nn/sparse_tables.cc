#include "common/nn/sparse_tables.h"

#include <numeric>
#include <ranges>
#include <utility>

#include "absl/status/status_macros.h"
#include "common/base/messages.h"
#include "common/nn/regularization.h"

namespace lockstep {
namespace {

graph::Program CompileUpdate(const Parameter& parameter,
                             const Optimizer& optimizer,
                             const graph::CompileOptions& options) {
  graph::Graph graph;
  graph::Bindings bindings;
  const auto input = [&](const graph::Type& type, int array, int offset = 0) {
    return bindings.inputs.emplace_back(graph.Input(type), array, offset).value;
  };
  const Value ids = input({{}, graph::Scope::kRow}, SparseTable::kIds);
  std::vector<Value> rates(optimizer.rate_count());
  for (int i = 0; i < optimizer.rate_count(); ++i)
    rates[i] = input({}, SparseTable::kRates, i);
  std::vector<Value> rows;  // Of the weights, and then of each slot.
  rows.reserve(1 + optimizer.slots);
  for (int i = 0; i <= optimizer.slots; ++i) {
    rows.push_back(
        Gather(input({parameter.shape}, SparseTable::kFirstPair + 2 * i), ids));
  }
  const DecayAndClipping& clipping = optimizer.decay_and_clipping;
  const Value gradient = input(rows[0].type(), SparseTable::kGradient);
  const Value factor = clipping.clips_norms()
                           ? input({}, SparseTable::kClippingFactor)
                           : Value();
  rows[0] = parameter.is_counts()
                ? rows[0] + gradient
                : optimizer.AddStep(parameter, rates, rows[0],
                                    Clipped(clipping, gradient, factor),
                                    absl::MakeSpan(rows).subspan(1));
  for (int i = 0; i <= optimizer.slots; ++i)
    bindings.outputs.push_back({rows[i], SparseTable::kFirstPair + 2 * i + 1});
  return Compile(graph, bindings, options);
}

}  // namespace

std::vector<const graph::Node*> GathersFrom(Value table) {
  std::vector<const graph::Node*> gathers;
  for (const graph::Node& node : std::views::reverse(table.graph().nodes())) {
    if (node.op == &graph::kGather && node.inputs[0] == table)
      gathers.push_back(&node);
  }
  return gathers;
}

absl::StatusOr<std::vector<SparseTable>> ChooseSparseTables(
    const ModelGraph& model, const Optimizer& optimizer, Sparsity sparsity,
    const graph::CompileOptions& options) {
  const std::vector<bool> is_table = model.Tables();
  std::vector<SparseTable> tables;
  int64_t dense_floats = 0;
  for (size_t i = 0; i < is_table.size(); ++i) {
    const Parameter& parameter = model.parameters()[i];
    if (!is_table[i] || !(parameter.trainable || parameter.is_counts()) ||
        model.updates()[i] || parameter.is_regularized())
      continue;
    SparseTable table = {
        .parameter = i,
        .offset = parameter.offset,
        .entries = parameter.shape[0],
        .width = parameter.shape[1],
        .by_rows = parameter.lazy || optimizer.RestsAtZero(parameter)};
    for (const graph::Node* gather : GathersFrom(model.weights()[i]))
      table.uses.push_back(gather->inputs[1].room());
    const int64_t batch_ids =
        sparsity.batch_rows * std::reduce(table.uses.begin(), table.uses.end());
    const bool gains = batch_ids > 0 && batch_ids < table.entries &&
                       (table.by_rows || sparsity.shares_lanes);
    if (!parameter.lazy && !gains) continue;
    if (batch_ids > kMaxTableRows) {
      return BadInput("a batch has over %s ids for %s; lower batch_size",
                      Grouped(kMaxTableRows), parameter.LayerName());
    }
    if (table.by_rows) {
      table.update = CompileUpdate(parameter, optimizer, options);
    } else {
      table.gradient_offset = dense_floats;
      dense_floats += table.entries * table.width;
    }
    tables.push_back(std::move(table));
  }
  return tables;
}

}  // namespace lockstep
