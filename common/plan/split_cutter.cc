#include "common/plan/split_cutter.h"

#include <algorithm>
#include <cmath>

#include "absl/status/status_macros.h"
#include "common/base/messages.h"
#include "common/data/features/kind_detection.h"
#include "common/data/pieces/piece_reader.h"
#include "common/data/statistics/number_summary.h"

namespace lockstep {

SplitCutter::SplitCutter(const DataConfig& config, v1::Plan& plan)
    : config_(config), plan_(plan) {
  if (config.spec.has_validation_by()) {
    key_ = "data.validation_split.by";
    column_ = config.spec.validation_by();
  } else if (config.spec.has_validation_last()) {
    key_ = "data.validation_split.last";
    column_ = config.spec.validation_last();
  }
}

absl::Status SplitCutter::StartSurvey(const TableFile& first,
                                      v1::SurveyTask& survey) {
  if (!is_needed()) return absl::OkStatus();
  if (const auto found = first.Find(std::vector{column_}); !found.ok())
    return BadInput("%s: %s", key_, found.status().message());
  if (config_.spec.has_validation_last()) survey.add_columns(column_);
  return absl::OkStatus();
}

absl::Status SplitCutter::MergeSurvey(const v1::ScanResult& result) {
  if (!config_.spec.has_validation_last()) return absl::OkStatus();
  if (result.evidence().empty()) return MismatchedResultError();
  MergeEvidence(*result.evidence().rbegin(), evidence_);
  return absl::OkStatus();
}

absl::Status SplitCutter::StartSample(v1::ScanTask& task) {
  v1::Feature& column = *plan_.mutable_split()->mutable_column();
  if (config_.spec.has_validation_last()) {
    ABSL_ASSIGN_OR_RETURN(column, KindDetector(config_.spec, config_.inputs[0])
                                      .DetectSortKey(key_, column_, evidence_));
  } else {
    column.set_column(column_);
    column.mutable_ids();
  }
  task.set_sample_split(true);
  *task.mutable_split() = plan_.split();
  task.set_labelled_rows(plan_.train().labelled_rows());
  return absl::OkStatus();
}

absl::Status SplitCutter::MergeSample(const v1::ScanResult& result) {
  if (result.key_wholes_size() != result.key_fractions_size())
    return MismatchedResultError();
  for (int i = 0; i < result.key_wholes_size(); ++i)
    sample_.emplace_back(result.key_wholes(i), result.key_fractions(i));
  return absl::OkStatus();
}

absl::Status SplitCutter::Cut() {
  std::ranges::sort(sample_);
  const double wanted = (1 - config_.spec.validation_split()) *
                        static_cast<double>(sample_.size());
  size_t best = 0;
  for (size_t i = 1; i < sample_.size(); ++i) {
    if (sample_[i] != sample_[i - 1] &&
        (best == 0 || std::abs(i - wanted) < std::abs(best - wanted)))
      best = i;
  }
  if (best == 0) {
    return BadInput(
        "%s: the column %s has one value in nearly all rows, so it cannot "
        "split them; name another",
        key_, Quoted(column_));
  }
  plan_.mutable_split()->set_whole(sample_[best].first);
  plan_.mutable_split()->set_fraction(sample_[best].second);
  return absl::OkStatus();
}

void SplitCutter::Count() {
  int64_t held_out = 0;
  for (const IndexedPiece& each : PiecesOf(plan_.train()))
    held_out += each.piece->split_rows();
  const int64_t rows = plan_.train().labelled_rows();
  plan_.set_validation_rows(held_out);
  plan_.set_train_rows(rows - held_out);
  const double asked = config_.spec.validation_split();
  const double share = static_cast<double>(held_out) / rows;
  if (std::abs(share - asked) <= asked / 4) return;
  plan_.add_notes(absl::StrFormat(
      "%s: sets aside %.3g%% of the rows, not %.3g%%, since those with the "
      "same %s stay together",
      key_, 100 * share, 100 * asked, Quoted(column_)));
}

}  // namespace lockstep
