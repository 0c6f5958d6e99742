// Gathers packed rows into the batches and lanes that they would have as a
// run's validation rows. A loss that reads the other rows of a lane then gives
// `lockstep evaluate` what it gave the run.
#pragma once

#include <cstdint>
#include <vector>

#include "common/base/lanes.h"

namespace lockstep {

class LaneBatches {
 public:
  LaneBatches(int64_t batch_size, int lanes, int64_t width)
      : batch_size_(batch_size), width_(width), layout_{lanes, {0, lanes}} {}

  // Copies the row. The batch must not be full.
  void Add(const float* packed) {
    packed_.insert(packed_.end(), packed, packed + width_);
    ++layout_.batch_rows;
  }
  bool is_full() const { return layout_.batch_rows == batch_size_; }

  const LaneLayout& layout() const { return layout_; }
  // The batch's rows, lane by lane.
  std::vector<const float*> Rows() const {
    std::vector<const float*> rows;
    const int lanes = layout_.lanes;
    for (int lane = 0; lane < lanes; ++lane) {
      for (int64_t row = (lane + lanes - layout_.phase) % lanes;
           row < layout_.batch_rows; row += lanes)
        rows.push_back(&packed_[row * width_]);
    }
    return rows;
  }

  void StartNext() {
    layout_.phase = (layout_.phase + layout_.batch_rows) % layout_.lanes;
    layout_.batch_rows = 0;
    packed_.clear();
  }

 private:
  const int64_t batch_size_;
  const int64_t width_;
  LaneLayout layout_;
  std::vector<float> packed_;
};

}  // namespace lockstep
