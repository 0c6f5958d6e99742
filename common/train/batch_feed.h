// Turns the rows of one worker's lanes into that worker's part of each batch.
// It stands between the loader (common/data/loader) and the Trainer.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "common/base/lanes.h"
#include "common/base/random.h"
#include "common/data/features/row_layout.h"
#include "common/data/loader/lane_rows.h"
#include "common/kernels/device.h"

namespace lockstep {

// What a step gets is a pure function of the seed and the step's number, so
// steps may be asked for in any order, and a resumed run needs no saved
// position. Errors are those of LaneRows::Prepare. Not thread-safe.
class BatchFeed {
 public:
  // `rows` must outlive the feed. So must any `device`, on whose cores it fills
  // a large batch.
  BatchFeed(const v1::JobSpec& job, const v1::Plan& plan, LaneRange held,
            LaneRows& rows, Device* device = nullptr);

  // The most rows that this worker gets in one batch.
  int64_t max_rows() const { return MaxRows(batch_size_, lanes_, held_.count); }
  static int64_t MaxRows(int64_t batch_rows, int lanes, int held_lanes);

  // Where each lane's rows lie in the batch of `step`, which counts from 0.
  LaneLayout TrainingLayout(int64_t step) const;
  // Writes that batch into `slots` and returns true. Without `wait`, it returns
  // false and writes nothing if the rows are still being read.
  absl::StatusOr<bool> FillTraining(int64_t step, bool wait,
                                    const BatchSlots& slots);

  int64_t validation_batches() const;
  // Writes one validation batch into `slots`. Epochs count from 0, and every
  // epoch gets the same rows.
  absl::StatusOr<LaneLayout> FillValidation(int64_t epoch, int64_t batch,
                                            const BatchSlots& slots);

 private:
  // The weights of one output's classes.
  struct ClassWeights {
    // Its place among an example's labels, and how many it has.
    int64_t first = 0;
    int64_t count = 1;
    // Whether each class has a label, which is weighted where it is 1.
    bool multiple = false;
    std::vector<float> weights;

    // Sets the weights of one example's labels.
    void Apply(const float* labels, float* of_labels) const;
  };

  LaneLayout Layout(int64_t batch, int64_t rows) const;
  LaneRows::Range RangeOf(bool validation, int64_t pass, int64_t batch) const;
  absl::StatusOr<bool> Fill(bool validation, int64_t pass, int64_t batch,
                            bool wait, const BatchSlots& slots);
  void FillLane(int lane, int64_t first, const LaneLayout& layout,
                const Random& keys, const BatchSlots& slots);

  const uint64_t seed_;
  const int lanes_;
  const LaneRange held_;
  const RowLayout row_layout_;
  std::vector<ClassWeights> class_weights_;
  const int64_t train_rows_;
  const int64_t validation_rows_;
  const int64_t batch_size_;
  const int64_t steps_per_pass_;
  LaneRows& rows_;
  Device* const device_;
  std::vector<const float*> packed_;  // The packed row for each slot.
};

}  // namespace lockstep
