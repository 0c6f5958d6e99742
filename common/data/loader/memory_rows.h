// Rows for data that fits in memory. A worker reads the files once, keeps the
// rows of its own lanes, and shuffles each lane anew for every pass.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "common/data/loader/loader.h"
#include "common/data/storage/storage.h"

namespace lockstep {

class MemoryRows final : public LaneRows {
 public:
  // Has room for the `held` lanes' rows, all zero.
  MemoryRows(const DataConfig& config, const v1::Plan& plan, LaneRange held);

  // Reads the files of a located plan. A seeded permutation assigns the
  // training rows to the lanes, so that a sorted file gives no lane a class of
  // its own.
  static absl::StatusOr<std::unique_ptr<MemoryRows>> Load(
      const Storage& storage, const DataConfig& config, const v1::Plan& plan,
      LaneRange held, const ReadOptions& options);

  // The memory for the row at `position` of that permutation, or of the
  // validation rows. Null if its lane is not held.
  float* RowAt(bool validation, int64_t position);

  bool Hold(LaneRange held, PassCounts passes) override;
  absl::StatusOr<bool> Prepare(const Range& range, bool wait) override;
  void Gather(int lane, int64_t begin,
              absl::Span<const float*> rows) const override;

 private:
  struct Lane {
    std::vector<float> train;
    std::vector<float> validation;
    std::vector<int32_t> order;  // Of `train`, in the shuffled pass.
  };

  const uint64_t seed_;
  const int all_lanes_;
  const int64_t width_;
  LaneRange held_;
  std::vector<Lane> lanes_;
  bool validating_ = false;
  int64_t shuffled_pass_ = -1;
};

}  // namespace lockstep
