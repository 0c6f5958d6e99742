#include "common/data/series/series_stream.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status_macros.h"
#include "common/base/messages.h"
#include "common/data/paths/limits.h"
#include "common/data/series/series_table.h"

namespace lockstep {

absl::Status OrderCheck::Add(Batch& batch, int first_key) {
  const int64_t first = keys_.rows();
  ABSL_RETURN_IF_ERROR(keys_.Read(batch, first_key));
  const size_t each = keys_.window().order_by_size();
  for (int64_t row = 0; each > 0 && row < batch.rows() && disorder_.empty();
       ++row) {
    const auto now =
        absl::MakeConstSpan(keys_.sort_keys()).subspan(row * each, each);
    const size_t at = keys_.ids()[row] * each;
    if (at == latest_.size()) {
      latest_.insert(latest_.end(), now.begin(), now.end());
    } else if (now <= absl::MakeConstSpan(latest_).subspan(at, each)) {
      disorder_ = keys_.RowName(first + row);
    } else {
      if (each == 1) steps_.Add(latest_[at], now[0], first + row);
      std::ranges::copy(now, &latest_[at]);
    }
  }
  return absl::OkStatus();
}

void SeriesStream::Trim(std::vector<float>& rows, int64_t more) const {
  const int64_t kept = std::min<int64_t>(std::ssize(rows), window_values_);
  std::vector<float> latest;
  // The spare room keeps the copying in proportion to the rows added.
  latest.reserve(kept + more + kept / 2);
  latest.assign(rows.end() - kept, rows.end());
  rows = std::move(latest);
}

absl::StatusOr<std::vector<const float*>> SeriesStream::Add(Batch& values,
                                                            Batch* labels) {
  // A series that had many rows in the last batch may get none in the next, so
  // its spare memory is freed now.
  for (const int32_t id : order_.keys().ids()) {
    if (recent_[id].capacity() > 2 * window_values_) Trim(recent_[id], 0);
  }
  ABSL_RETURN_IF_ERROR(order_.Add(values, encoder_.Columns().size()));
  if (!order_.disorder().empty())
    return BadInput("%s changed while it was read", values.file());
  const std::vector<int32_t>& ids = order_.keys().ids();
  recent_.resize(order_.keys().series());

  // Room for all the new rows is made first, so that no pointer to a row goes
  // stale.
  const int64_t width = encoder_.layout().width();
  absl::flat_hash_map<int32_t, int64_t> added;
  for (const int32_t id : ids) added[id] += width;
  for (const auto& [id, count] : added) {
    std::vector<float>& rows = recent_[id];
    needed_values_ +=
        std::clamp<int64_t>(window_values_ - std::ssize(rows), 0, count);
    if (rows.size() + count > rows.capacity()) Trim(rows, count);
  }
  if (needed_values_ > kMaxHeldValues) {
    return BadInput(
        "data.window: the latest rows of the first %s series pass the limit "
        "for memory (1 GiB); predict fewer series at a time",
        Grouped(std::ssize(recent_)));
  }

  std::vector<float*> packed(ids.size());
  std::vector<const float*> windows(ids.size());
  for (size_t i = 0; i < ids.size(); ++i) {
    std::vector<float>& rows = recent_[ids[i]];
    const int64_t before = std::ssize(rows);
    rows.resize(before + width, NAN);
    packed[i] = &rows[before];
    if (before >= window_values_) windows[i] = packed[i] - window_values_;
  }
  ABSL_RETURN_IF_ERROR(PackSeriesRows(encoder_, values, labels, packed));
  for (size_t i = 0; i < ids.size(); ++i) {
    if (packed[i] != recent_[ids[i]].data())
      encoder_.layout().CarryForward(packed[i] - width, packed[i]);
  }
  return windows;
}

std::vector<LastWindow> SeriesStream::LastWindows() const {
  std::vector<LastWindow> windows;
  for (auto& [id, key] : order_.keys().Sorted()) {
    const int64_t start = std::ssize(recent_[id]) - window_values_;
    windows.push_back(
        {std::move(key), start >= 0 ? &recent_[id][start] : nullptr});
  }
  return windows;
}

}  // namespace lockstep
