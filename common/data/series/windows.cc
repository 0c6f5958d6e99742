#include "common/data/series/windows.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "common/base/messages.h"

namespace lockstep {

int64_t ValidationStart(const Series& series, double share) {
  return series.end - std::llround(share * (series.end - series.begin));
}

Windows CutWindows(const SeriesIndex& index, const v1::WindowOptions& options,
                   double validation_share,
                   absl::FunctionRef<bool(int64_t)> has_label_at) {
  std::vector<int32_t> labels_before(index.rows() + 1);
  for (int64_t at = 0; at < index.rows(); ++at)
    labels_before[at + 1] = labels_before[at] + has_label_at(at);

  Windows windows;
  v1::WindowCounts& counts = windows.counts;
  const int64_t horizon = options.horizon();
  int64_t too_short = 0;
  for (const Series& series : index.series()) {
    const int64_t split = ValidationStart(series, validation_share);
    counts.set_training_rows(counts.training_rows() + split - series.begin);
    counts.set_longest_series(
        std::max(counts.longest_series(), series.end - series.begin));
    too_short += series.end - series.begin < options.length() + horizon;
    for (int64_t label = series.begin + options.length();
         label + horizon <= series.end; label += options.stride()) {
      if (labels_before[label + horizon] - labels_before[label] < horizon) {
        counts.set_skipped(counts.skipped() + 1);
      } else if (label >= split || label + horizon <= split) {
        (label >= split ? windows.validation : windows.train)
            .push_back(label - options.length());
      }
    }
  }
  counts.set_train(windows.train.size());
  counts.set_validation(windows.validation.size());
  counts.set_series(index.series().size());
  counts.mutable_notes()->Add(index.notes().begin(), index.notes().end());
  if (too_short > 0) {
    counts.add_notes(absl::StrFormat(
        "%s of %s series %s too short for a window, which takes %s",
        Grouped(too_short), Grouped(counts.series()),
        too_short == 1 ? "is" : "are",
        Counted(options.length() + horizon, "row")));
  }
  return windows;
}

}  // namespace lockstep
