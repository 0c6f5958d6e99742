#pragma once

#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "common/base/lanes.h"
#include "common/data/features/row_layout.h"
#include "common/data/loader/lane_rows.h"
#include "common/nn/replica.h"

namespace lockstep::worker {

// Writes one worker's part of each batch. What a step gets is a pure function
// of the seed and the step's number, so steps may be asked for in any order.
class BatchFeed {
 public:
  BatchFeed(const v1::JobSpec& job, const v1::Plan& plan, LaneRange held,
            std::unique_ptr<LaneRows> rows);

  // The most rows that this worker gets in one batch.
  int64_t max_rows() const;

  // Steps count from 0 here. Without `wait`, it returns false and writes
  // nothing if the rows are still being read.
  LaneLayout TrainingLayout(int64_t step) const;
  absl::StatusOr<bool> FillTraining(int64_t step, bool wait,
                                    const BatchSlots& slots);

  int64_t validation_batches() const;
  // Epochs count from 0, and all get the same rows.
  absl::StatusOr<LaneLayout> FillValidation(int64_t epoch, int64_t batch,
                                            const BatchSlots& slots);

  // Leaves the feed unusable.
  std::unique_ptr<LaneRows> TakeRows() { return std::move(rows_); }

 private:
  LaneLayout Layout(int64_t batch, int64_t rows) const;
  absl::StatusOr<bool> Fill(bool validation, int64_t pass, int64_t batch,
                            bool wait, const BatchSlots& slots);

  const uint64_t seed_;
  const int lanes_;
  const LaneRange held_;
  const RowLayout row_layout_;
  const std::vector<float> class_weights_;
  const int64_t train_rows_;
  const int64_t validation_rows_;
  const int64_t batch_size_;
  const int64_t steps_per_pass_;
  std::unique_ptr<LaneRows> rows_;
  std::vector<const float*> packed_;  // For each slot.
};

}  // namespace lockstep::worker
