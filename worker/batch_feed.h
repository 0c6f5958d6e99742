#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "common/kernels/lanes.h"
#include "common/nn/replica.h"
#include "worker/lane_rows.h"

namespace lockstep::worker {

// Writes one worker's part of each batch. What a step gets is a pure function
// of the seed and the step's number, so steps may be asked for in any order.
class BatchFeed {
 public:
  // `rows` has an entry for each held lane.
  BatchFeed(const v1::JobSpec& job, const v1::Plan& plan, LaneRange held,
            std::vector<LaneRows> rows);

  // The most rows that this worker gets in one batch.
  int64_t max_rows() const;

  // Steps count from 0 here.
  LaneLayout TrainingLayout(int64_t step) const;
  void FillTraining(int64_t step, const BatchSlots& slots);

  int64_t validation_batches() const;
  LaneLayout FillValidation(int64_t batch, const BatchSlots& slots) const;

  // Leaves the feed unusable.
  std::vector<LaneRows> TakeRows() { return std::move(rows_); }

 private:
  LaneLayout Layout(int64_t batch, int64_t rows) const;
  void Shuffle(int64_t pass);
  void Copy(const EncodedRows& rows, int64_t index, const BatchSlots& slots,
            int64_t slot) const;

  const uint64_t seed_;
  const int lanes_;
  const LaneRange held_;
  const int64_t width_;
  const int64_t train_rows_;
  const int64_t validation_rows_;
  const int64_t batch_size_;
  const int64_t steps_per_pass_;
  std::vector<LaneRows> rows_;
  int64_t shuffled_pass_ = -1;
  std::vector<std::vector<int32_t>> order_;  // For each held lane.
};

}  // namespace lockstep::worker
