// The small path: rows that are dealt and shuffled one by one, in memory.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "common/data/loader/lane_rows.h"
#include "common/data/loader/streamed_rows.h"
#include "common/data/storage/storage.h"

namespace lockstep::worker {

class MemoryRows final : public LaneRows {
 public:
  // Has room for the `held` lanes' rows, all zero.
  MemoryRows(const v1::JobSpec& job, const v1::Plan& plan, LaneRange held);

  // Reads the files of a located plan. A seeded permutation deals the training
  // rows, so that a sorted file gives no lane a class of its own.
  static absl::StatusOr<std::unique_ptr<MemoryRows>> Load(
      const Storage& storage, const v1::JobSpec& job, const v1::Plan& plan,
      LaneRange held, const ReadOptions& options);

  // Where the row at `position` of the deal is kept, or null if elsewhere.
  float* Place(bool validation, int64_t position);

  bool Hold(const v1::JobSpec& job, LaneRange held) override;
  absl::StatusOr<bool> Prepare(const Stretch& stretch, bool wait) override;
  void Gather(int lane, int64_t begin,
              absl::Span<const float*> rows) const override;

 private:
  struct Lane {
    std::vector<float> train;
    std::vector<float> validation;
    std::vector<int32_t> order;
  };

  const uint64_t seed_;
  const int all_lanes_;
  const int64_t width_;
  LaneRange held_;
  std::vector<Lane> lanes_;
  bool validating_ = false;
  int64_t shuffled_pass_ = -1;
};

}  // namespace lockstep::worker
