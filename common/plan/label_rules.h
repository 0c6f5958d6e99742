// What the first pass settles about the labels: a classifier's classes and
// their weights, or a regression's scaling. These depend on the network and the
// loss, which is why they are here and not in common/data.
#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "common/data/batch/placed_texts.h"
#include "common/data/statistics/number_statistics.h"
#include "common/data/statistics/value_counts.h"
#include "proto/scan.pb.h"

namespace lockstep {

// The classes that the survey finds in data.train. A regression has none.
class LabelCounts {
 public:
  // Fails if there are more classes than the limit.
  absl::Status Merge(const v1::ScanResult& result);
  // Call it after the last Merge(). It joins the spellings of each class, with
  // a note in the plan, and fails for a label that may be a missing value.
  absl::Status Finish(const v1::DataSpec& spec, bool merge_spellings,
                      v1::Plan& plan);

  const ValueCounts& rows() const { return rows_; }
  // Whether the class changes from row to row far less often than it would if
  // that many `rows` were shuffled.
  bool AreSorted(double rows) const;

 private:
  ValueCounts rows_;
  PlacedTexts doubtful_;
  int64_t changes_ = 0;
};

// Adds the labels to an encoding that has its features. A classifier has
// `classes`, and a regression has `targets`, one for each label.
absl::Status FitLabel(const v1::JobSpec& job, const ValueCounts& classes,
                      absl::Span<const NumberStatistics> targets,
                      v1::Encoding& encoding);

// Settles each class's weight in the loss and, if there are two classes, which
// is the positive one.
absl::Status WeighClasses(const v1::JobSpec& job, const ValueCounts& classes,
                          v1::Plan& plan);

}  // namespace lockstep
