#include "common/data/columns/column_kind.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "common/base/messages.h"
#include "common/data/cells/date_parser.h"

namespace lockstep {

absl::Status ColumnKind::Survey(const SurveyedCells& /*cells*/,
                                v1::ColumnEvidence& /*evidence*/) const {
  return absl::OkStatus();
}

void ColumnKind::MergeEvidence(const v1::ColumnEvidence& /*later*/,
                               v1::ColumnEvidence& /*evidence*/) const {}

const ColumnKind::ColumnList* ColumnKind::ListedColumns(
    const v1::InputSpec& /*input*/) const {
  return nullptr;
}

std::string ColumnKind::Contents(const v1::ColumnEvidence& /*evidence*/) const {
  return absl::StrCat(traits_.name, "s");
}

std::vector<std::string> ColumnKind::Sources(
    const ColumnEncoding& column) const {
  return {column.feature.column()};
}

Shape ColumnKind::ShapeAlone(const ColumnEncoding& /*column*/) const {
  return {};
}

std::vector<float> ColumnKind::FillValues(
    const ColumnEncoding& /*column*/) const {
  return {};
}

std::string ColumnKind::UnseenNote(const ColumnEncoding& column,
                                   const v1::Unseen& unseen) const {
  return absl::StrFormat(
      "column %s: training never saw the value of %s, such as %s",
      Quoted(column.feature.column()), Counted(unseen.count(), "row"),
      Quoted(unseen.value()));
}

absl::StatusOr<std::vector<SortKey>> ColumnKind::SortKeys(
    const v1::Feature& feature, Batch& /*batch*/, int /*column*/) const {
  return BadInput("data.window.order_by: the column %s has no order in time",
                  Quoted(feature.column()));
}

bool ColumnKind::IsSound(const ColumnEncoding& /*column*/) const {
  return true;
}

std::unique_ptr<ColumnGrowth> ColumnKind::NewGrowth(
    const ColumnEncoding& /*column*/,
    const std::string& /*scratch_folder*/) const {
  return nullptr;
}

std::optional<std::string_view> ColumnKind::ConflictingKey(
    const ColumnEncoding& /*column*/, const v1::DataSpec& /*spec*/) const {
  return std::nullopt;
}

bool HoldsDates(const v1::ColumnEvidence& evidence) {
  if (evidence.timestamps() ||
      2 * evidence.dates() > evidence.words() + evidence.numbers())
    return true;
  // Most rows may have one placeholder, such as 0000-00-00. Then it is still
  // true that most of the different values are dates.
  const auto& words = evidence.distinct_words();
  return evidence.numbers() == 0 &&
         2 * std::ranges::count_if(words, StartsWithDate) > words.size();
}

}  // namespace lockstep
