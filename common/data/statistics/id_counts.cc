#include "common/data/statistics/id_counts.h"

#include <algorithm>

#include "absl/status/status_macros.h"
#include "common/data/statistics/number_summary.h"
#include "common/files/spool.h"

namespace lockstep {
namespace {

constexpr size_t kRunsPerTier = 12;
// What an entry of the hash map takes, beside a long id's own bytes.
constexpr int64_t kEntryBytes = 80;

}  // namespace

absl::Status IdCounts::AddRow(absl::Span<const std::string_view> ids) {
  ++rows_;
  for (const std::string_view id : ids) {
    const auto [entry, is_new] = held_.try_emplace(id);
    if (is_new) held_bytes_ += kEntryBytes + std::ssize(id);
    Count& count = entry->second;
    if (std::exchange(count.last_row, rows_) != rows_) ++count.rows;
  }
  if (held_bytes_ <= held_limit_) return absl::OkStatus();
  const std::string run = HeldAsRun();
  held_.clear();
  held_bytes_ = 0;
  return AddRun(0, [&](IdVisitor add) { return MergeIdRuns({run}, add); });
}

std::string IdCounts::HeldAsRun() const {
  std::vector<std::pair<std::string_view, int64_t>> entries;
  entries.reserve(held_.size());
  for (const auto& [id, count] : held_) entries.emplace_back(id, count.rows);
  std::ranges::sort(entries);
  IdRunWriter run;
  for (const auto& [id, rows] : entries) run.Add(id, rows);
  return std::move(run.bytes());
}

absl::Status IdCounts::AddRun(
    size_t tier, absl::FunctionRef<absl::Status(IdVisitor)> write) {
  const int64_t small_run = held_limit_ / 64;
  Spool spool(folder_, small_run);
  IdRunWriter run;
  const auto flush = [&] {
    return spool.Append(std::exchange(run.bytes(), {}));
  };
  ABSL_RETURN_IF_ERROR(write([&](std::string_view id, int64_t rows) {
    run.Add(id, rows);
    return std::ssize(run.bytes()) > small_run ? flush() : absl::OkStatus();
  }));
  ABSL_RETURN_IF_ERROR(flush());
  tiers_.resize(std::max(tiers_.size(), tier + 1));
  ABSL_ASSIGN_OR_RETURN(SharedBytes stored, std::move(spool).Finish());
  if (!stored.empty()) tiers_[tier].push_back(std::move(stored));
  if (tiers_[tier].size() < kRunsPerTier) return absl::OkStatus();

  const std::vector<SharedBytes> full = std::exchange(tiers_[tier], {});
  std::vector<std::string_view> runs(full.size());
  std::ranges::transform(full, runs.begin(), ViewOf);
  return AddRun(tier + 1,
                [&](IdVisitor add) { return MergeIdRuns(runs, add); });
}

void IdCounts::Save(v1::ColumnSums& sums) const {
  absl::Cord runs(HeldAsRun());
  sums.add_id_run_bytes(runs.size());
  for (const std::vector<SharedBytes>& tier : tiers_) {
    for (const SharedBytes& run : tier) {
      runs.Append(CordOf(run));
      sums.add_id_run_bytes(run.size());
    }
  }
  sums.set_id_runs(runs);
}

absl::Status IdCounts::Merge(const v1::ColumnSums& sums,
                             absl::FunctionRef<bool(std::string_view)> wanted) {
  return AddRun(0, [&](IdVisitor add) {
    return ForEachIn(sums, [&](std::string_view id, int64_t rows) {
      return wanted(id) ? add(id, rows) : absl::OkStatus();
    });
  });
}

absl::Status IdCounts::Merge(const v1::ColumnSums& sums) {
  return Merge(sums, [](std::string_view /*id*/) { return true; });
}

absl::Status IdCounts::ForEach(IdVisitor visit) const {
  v1::ColumnSums sums;
  Save(sums);
  return ForEachIn(sums, visit);
}

absl::Status IdCounts::ForEachIn(const v1::ColumnSums& sums, IdVisitor visit) {
  std::vector<absl::Cord> parts;
  size_t offset = 0;
  for (const size_t bytes : sums.id_run_bytes()) {
    if (bytes > sums.id_runs().size() - offset) return MismatchedResultError();
    parts.push_back(sums.id_runs().Subcord(offset, bytes));
    offset += bytes;
  }
  // This copies only what has come over the network in pieces.
  std::vector<std::string_view> runs(parts.size());
  std::ranges::transform(parts, runs.begin(), &absl::Cord::Flatten);
  return MergeIdRuns(runs, visit);
}

}  // namespace lockstep
