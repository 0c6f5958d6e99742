#include "common/plan/window_rules.h"

#include <algorithm>
#include <string>

#include "absl/status/status_macros.h"
#include "common/base/messages.h"
#include "common/data/series/series_table.h"

namespace lockstep {

absl::Status ChooseWindow(const v1::DataSpec& spec,
                          const KindDetector& detector,
                          absl::Span<const v1::ColumnEvidence> order_by,
                          int64_t columns, v1::Plan& plan) {
  ABSL_RETURN_IF_ERROR(CheckSeriesSize(
      plan.train().labelled_rows() + plan.train().unlabelled_rows(), columns));
  v1::WindowEncoding& window = *plan.mutable_encoding()->mutable_window();
  window.set_length(spec.window().length());
  window.set_horizon(spec.window().horizon());
  *window.mutable_group_by() = spec.window().group_by();
  for (int i = 0; i < std::ssize(order_by); ++i) {
    ABSL_ASSIGN_OR_RETURN(
        *window.add_order_by(),
        detector.DetectSortKey("data.window.order_by",
                               spec.window().order_by(i), order_by[i]));
  }
  window.set_carry_forward(true);
  if (spec.merge_spellings()) window.set_merge_spellings(true);
  return absl::OkStatus();
}

absl::Status TakeWindows(const v1::DataSpec& spec,
                         const v1::WindowCounts& counts, DataSet set,
                         v1::Plan& plan) {
  const std::string_view key = AllDataPaths(spec)[set].key;
  const int64_t span = spec.window().length() + spec.window().horizon();
  if (counts.longest_series() < span) {
    return BadInput(
        "data.window: a window and its horizon take %s, but the longest series "
        "of %s has %s; lower data.window.length, or add rows",
        Counted(span, "row"), key, Grouped(counts.longest_series()));
  }
  if (counts.train() + counts.validation() == 0 && counts.skipped() > 0) {
    return BadInput("%s: no window is followed by %s with a label", key,
                    Counted(spec.window().horizon(), "row"));
  }
  if (counts.train() == 0 ||
      (spec.validation_split() > 0 && counts.validation() == 0)) {
    return BadInput(
        "data.validation_split: the last %g of each series leaves no window "
        "for %s%s; change the share, lower data.window.%s, or add rows",
        spec.validation_split(),
        counts.train() == 0 ? "training" : "validation",
        counts.skipped() > 0 ? " that has its labels" : "",
        spec.window().stride() > 1 ? "stride" : "length");
  }
  v1::DataFiles& files = MutablePlannedFiles(plan, set);
  files.set_labelled_rows(counts.train() + counts.validation());
  files.set_unlabelled_rows(counts.skipped());
  for (const std::string& note : counts.notes())
    plan.add_notes(set == kValidationSet ? "data.validation, " + note : note);
  if (set == kValidationSet) return absl::OkStatus();
  plan.set_train_rows(counts.train());
  plan.set_validation_rows(counts.validation());
  plan.set_series(counts.series());
  return absl::OkStatus();
}

void NoteUncheckedOrder(const v1::DataSpec& spec, v1::Plan& plan) {
  const auto& features = plan.encoding().features();
  const auto time =
      std::ranges::find_if(features, [](const v1::Feature& feature) {
        return KindOf(feature).traits().is_time;
      });
  if (!spec.has_window() || !spec.window().order_by().empty() ||
      time == features.end())
    return;
  plan.add_notes(absl::StrFormat(
      "the rows are taken in the file's order, unchecked; if %s says when a "
      "row is, name it under data.window.order_by",
      Quoted(time->column())));
}

}  // namespace lockstep
