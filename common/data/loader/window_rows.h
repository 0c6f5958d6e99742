#pragma once

#include <memory>
#include <vector>

#include "common/data/loader/lane_rows.h"
#include "common/data/series/series_table.h"

namespace lockstep::worker {

// The windows of time series, dealt and shuffled as MemoryRows does with rows.
// Any lane's windows may lie anywhere, so it holds all the series.
class WindowRows final : public LaneRows {
 public:
  // Reads the files of a located plan.
  static absl::StatusOr<std::unique_ptr<WindowRows>> Load(
      const Storage& storage, const v1::JobSpec& job, const v1::Plan& plan,
      LaneRange held, const Interrupted& interrupted);

  bool Hold(const v1::JobSpec& job, LaneRange held) override;
  absl::StatusOr<bool> Prepare(const Stretch& stretch, bool wait) override;
  void Gather(int lane, int64_t begin,
              absl::Span<const float*> rows) const override;

 private:
  WindowRows(const v1::JobSpec& job, const v1::Plan& plan);

  const uint64_t seed_;
  const int lanes_;
  const v1::Encoding encoding_;
  RowEncoder encoder_;
  SeriesTable train_table_;
  SeriesTable validation_table_;
  // In the order of the deal.
  std::vector<const float*> train_;
  std::vector<const float*> validation_;

  LaneRange held_;
  std::vector<std::vector<int32_t>> orders_;  // For each held lane.
  bool validating_ = false;
  int64_t shuffled_pass_ = -1;
};

}  // namespace lockstep::worker
