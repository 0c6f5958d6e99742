// Rows for time series, where an example is a window. The windows are assigned
// to lanes and shuffled just as MemoryRows does with rows.
#pragma once

#include <memory>
#include <vector>

#include "common/data/loader/lane_rows.h"
#include "common/data/series/series_table.h"

namespace lockstep {

// A lane's windows may lie in any series, so every worker holds all of them.
class WindowRows final : public LaneRows {
 public:
  // Reads the files of a located plan.
  static absl::StatusOr<std::unique_ptr<WindowRows>> Load(
      const Storage& storage, const DataConfig& config, const v1::Plan& plan,
      LaneRange held, const Interrupted& interrupted);

  bool Hold(LaneRange held, PassCounts passes) override;
  absl::StatusOr<bool> Prepare(const Range& range, bool wait) override;
  void Gather(int lane, int64_t begin,
              absl::Span<const float*> rows) const override;

 private:
  WindowRows(const DataConfig& config, const v1::Plan& plan);

  const uint64_t seed_;
  const int lanes_;
  const v1::Encoding encoding_;
  RowEncoder encoder_;
  SeriesTable train_table_;
  SeriesTable validation_table_;
  // Each window's first row. Entry i belongs to lane i mod `lanes_`.
  std::vector<const float*> train_;
  std::vector<const float*> validation_;

  LaneRange held_;
  std::vector<std::vector<int32_t>> orders_;  // For each held lane.
  bool validating_ = false;
  int64_t shuffled_pass_ = -1;
};

}  // namespace lockstep
