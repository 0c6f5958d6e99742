// Chooses the embedding tables whose gradients are lists of rows
// (common/base/row_list.h), and compiles the optimizer's step for such rows.
// table_steps.h does that work in each step.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "common/graph/program.h"
#include "common/nn/model_graph.h"
#include "common/nn/optimizer.h"

namespace lockstep {

struct SparseTable {
  // The arrays that `update` is bound to. Its rows are those of a list.
  enum Array {
    kIds,
    kGradient,
    kRates,
    kClippingFactor,
    // For the weights and then for each slot: the table, and its new rows.
    kFirstPair
  };

  size_t parameter = 0;  // Its place among the model's.
  int64_t offset = 0;    // Among the weights.
  int64_t entries = 1;
  int64_t width = 1;
  // The ids in a row, for each gather that reads it. Each has a list of its
  // own, and their totals are added in this order.
  std::vector<int64_t> uses;

  // If set, a step changes only the rows of the list. Otherwise the list is
  // spread into a dense gradient, and only saves traffic.
  bool by_rows = false;
  graph::Program update;        // Under `by_rows`.
  int64_t gradient_offset = 0;  // Otherwise, among the dense gradients.
};

// What the choice depends on, besides the model and the optimizer. But for a
// clipped norm and for Parameter::lazy, it changes no bit.
struct Sparsity {
  // The most rows in a whole batch. With 0, only lazy tables get lists.
  int64_t batch_rows = 0;
  bool shares_lanes = false;  // Whether gradients travel.
};

// The nodes that gather from a table, from the last to the first.
std::vector<const graph::Node*> GathersFrom(Value table);

absl::StatusOr<std::vector<SparseTable>> ChooseSparseTables(
    const ModelGraph& model, const Optimizer& optimizer, Sparsity sparsity,
    const graph::CompileOptions& options);

}  // namespace lockstep
