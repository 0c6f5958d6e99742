#include "common/data/statistics/id_counts.h"

#include <algorithm>
#include <utility>

#include "common/data/paths/limits.h"
#include "common/data/statistics/number_summary.h"

namespace lockstep {

IdCounts::Count& IdCounts::CountOf(std::string_view id) {
  const auto [entry, is_new] = counts_.try_emplace(id);
  if (is_new) bytes_ += std::ssize(id);
  return entry->second;
}

void IdCounts::AddRow(absl::Span<const std::string_view> ids) {
  ++rows_;
  for (const std::string_view id : ids) {
    Count& count = CountOf(id);
    if (std::exchange(count.last_row, rows_) != rows_) ++count.rows;
  }
}

void IdCounts::Save(v1::ColumnSums& sums) const {
  for (const auto& [id, count] : counts_) {
    sums.add_ids(id);
    sums.add_id_rows(count.rows);
  }
}

absl::Status IdCounts::Merge(const v1::ColumnSums& sums) {
  if (sums.ids_size() != sums.id_rows_size()) return MismatchedResultError();
  for (int i = 0; i < sums.ids_size(); ++i)
    CountOf(sums.ids(i)).rows += sums.id_rows(i);
  return absl::OkStatus();
}

bool IdCounts::overflows() const {
  return std::ssize(counts_) > kMaxIds || bytes_ > kMaxIdBytes;
}

std::vector<IdCounts::Entry> IdCounts::Sorted() const {
  std::vector<Entry> entries;
  entries.reserve(counts_.size());
  for (const auto& [id, count] : counts_) entries.push_back({id, count.rows});
  std::ranges::sort(entries, {}, [](const Entry& entry) {
    return std::pair(-entry.rows, entry.id);
  });
  return entries;
}

}  // namespace lockstep
