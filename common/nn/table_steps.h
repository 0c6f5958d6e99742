// The part of a Replica's step that concerns its sparse tables
// (sparse_tables.h): it turns the backward pass's results into lists of rows,
// and updates only those rows. Its time follows the batch, and not the tables.
//
// A list's length is known only once the ids are, which a static graph cannot
// express. So the host sorts the ids, and the device does the arithmetic.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "common/base/row_list.h"
#include "common/graph/executor.h"
#include "common/kernels/buffer.h"
#include "common/nn/step_programs.h"

namespace lockstep {

// A failure stays with the device, whose Wait() reports it. The device and the
// programs must outlive this.
class TableSteps {
 public:
  // On the device.
  struct Model {
    float* weights = nullptr;
    float* slots = nullptr;
    int64_t weight_count = 0;
    int slot_count = 0;
    float* rates = nullptr;
  };

  TableSteps(Device& device, const StepPrograms& programs, const Model& model,
             int64_t max_rows, LaneRange held);

  // Puts its own arrays among those of the training program.
  void Bind(std::vector<float*>& arrays) const;

  // Makes the lists, after a backward pass.
  void Collect(const LaneLayout& layout);
  // One for each use of each table. Before Update(), those of the first subtree
  // must become the totals of all lanes.
  absl::Span<RowList> lists(size_t subtree) {
    return absl::MakeSpan(lists_[subtree]);
  }
  // `update_rest` runs the last part of the training program.
  void Update(absl::FunctionRef<void()> update_rest);

 private:
  struct Use {
    const SparseTable* table;
    int64_t ids_per_row;
    Mirror<float> ids;  // [rows, ids_per_row]
    Buffer<float> dy;   // [rows, ids_per_row, width]
  };

  void CollectList(const Use& use, const LaneLayout& layout, LaneRange subtree,
                   RowList& list);
  // Puts each block of the list's ids and rows on the device, or zeros in place
  // of the rows, and calls `run` with their number.
  void ForEachBlock(const RowList& list, bool zeros,
                    absl::FunctionRef<void(int64_t)> run);
  void Scatter(const SparseTable& table, int64_t count, const float* rows,
               float* to);
  void UpdateRows(size_t table, const RowList& list);
  void Spread(const SparseTable& table, const RowList& list, bool zeros);

  Device& device_;
  const std::vector<SparseTable>& tables_;
  const bool clips_norms_;
  const Model model_;
  const std::vector<LaneRange> subtrees_;
  std::vector<Use> uses_;
  std::vector<std::vector<RowList>> lists_;  // By subtree, and then by use.

  Mirror<float> norms_;
  Buffer<float> clipping_factors_;
  Buffer<float> dense_gradients_;  // Zero, except during Update().

  // For Collect(), as in SumUsesArgs.
  std::vector<uint64_t> keys_;
  std::vector<float> lane_of_place_;
  Mirror<float> starts_;
  Mirror<float> places_;
  Mirror<float> lanes_;
  Mirror<float> sums_;

  // For one block of Update().
  Mirror<float> block_ids_;
  Mirror<float> block_rows_;
  Buffer<float> new_rows_;  // For the weights, and then for each slot.
  Buffer<float> workspace_;
  std::vector<graph::Executor> updates_;  // For each table.
  std::vector<float*> update_arrays_;
};

}  // namespace lockstep
