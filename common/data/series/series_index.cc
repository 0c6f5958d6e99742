#include "common/data/series/series_index.h"

#include <algorithm>
#include <numeric>

#include "absl/status/status_macros.h"
#include "common/base/messages.h"

namespace lockstep {

absl::Status SeriesIndex::Add(Batch& batch, int first_key) {
  ABSL_RETURN_IF_ERROR(keys_.Read(batch, first_key));
  series_of_.insert(series_of_.end(), keys_.ids().begin(), keys_.ids().end());
  ranks_.insert(ranks_.end(), keys_.ranks().begin(), keys_.ranks().end());
  return absl::OkStatus();
}

absl::Span<const SeriesKeys::Rank> SeriesIndex::RanksOf(int64_t row) const {
  const int each = keys_.window().order_by_size();
  return absl::MakeConstSpan(ranks_).subspan(row * each, each);
}

absl::Status SeriesIndex::Sort() {
  std::vector<int32_t> place_of_id(keys_.series());
  for (auto& [id, key] : keys_.Sorted()) {
    place_of_id[id] = series_.size();
    series_.push_back({std::move(key)});
  }
  for (int32_t& id : series_of_) id = place_of_id[id];
  std::vector<int32_t> order(rows());
  std::iota(order.begin(), order.end(), 0);
  const auto sort_key = [this](int32_t row) {
    return std::pair(series_of_[row], RanksOf(row));
  };
  std::ranges::stable_sort(order, std::less(), sort_key);

  StepTally steps;
  positions_.resize(rows());
  for (int32_t position = 0; position < rows(); ++position) {
    const int32_t row = order[position];
    positions_[row] = position;
    Series& series = series_[series_of_[row]];
    if (series.end == 0) {
      series.begin = position;
    } else if (!ranks_.empty() &&
               RanksOf(row) == RanksOf(order[position - 1])) {
      return BadInput(
          "data.window.order_by: %s and %s are at the same time of one series; "
          "remove one, add a finer column to this key, or name "
          "what tells the series apart under data.window.group_by",
          keys_.Place(order[position - 1]), keys_.Place(row));
    } else if (keys_.window().order_by_size() == 1) {
      steps.Add(ranks_[order[position - 1]], ranks_[row], row);
    }
    series.end = position + 1;
  }
  notes_ = steps.Notes(keys_);
  ranks_ = {};
  return absl::OkStatus();
}

}  // namespace lockstep
