#include "common/data/series/series_index.h"

#include <algorithm>
#include <numeric>

#include "absl/status/status_macros.h"
#include "common/base/messages.h"
#include "common/data/series/time_steps.h"

namespace lockstep {

absl::Status SeriesIndex::Add(Batch& batch, int first_key) {
  ABSL_RETURN_IF_ERROR(keys_.Read(batch, first_key));
  series_of_.insert(series_of_.end(), keys_.ids().begin(), keys_.ids().end());
  sort_keys_.insert(sort_keys_.end(), keys_.sort_keys().begin(),
                    keys_.sort_keys().end());
  return absl::OkStatus();
}

absl::Span<const SortKey> SeriesIndex::SortKeysOf(int64_t row) const {
  const int each = keys_.window().order_by_size();
  return absl::MakeConstSpan(sort_keys_).subspan(row * each, each);
}

absl::Status SeriesIndex::Sort() {
  std::vector<int32_t> index_of_id(keys_.series());
  for (auto& [id, key] : keys_.Sorted()) {
    index_of_id[id] = series_.size();
    series_.push_back({std::move(key)});
  }
  for (int32_t& id : series_of_) id = index_of_id[id];
  std::vector<int32_t> order(rows());
  std::iota(order.begin(), order.end(), 0);
  const auto sort_key = [this](int32_t row) {
    return std::pair(series_of_[row], SortKeysOf(row));
  };
  std::ranges::stable_sort(order, std::less(), sort_key);

  TimeSteps steps;
  positions_.resize(rows());
  for (int32_t position = 0; position < rows(); ++position) {
    const int32_t row = order[position];
    positions_[row] = position;
    Series& series = series_[series_of_[row]];
    if (series.end == 0) {
      series.begin = position;
    } else if (!sort_keys_.empty() &&
               SortKeysOf(row) == SortKeysOf(order[position - 1])) {
      return BadInput(
          "data.window.order_by: %s and %s are at the same time of one series; "
          "remove one, add a finer column to this key, or name "
          "what tells the series apart under data.window.group_by",
          keys_.RowName(order[position - 1]), keys_.RowName(row));
    } else if (keys_.window().order_by_size() == 1) {
      steps.Add(sort_keys_[order[position - 1]], sort_keys_[row], row);
    }
    series.end = position + 1;
  }
  notes_ = steps.Notes(keys_);
  sort_keys_ = {};
  return absl::OkStatus();
}

}  // namespace lockstep
