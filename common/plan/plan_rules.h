// What follows for a plan once its rows are counted and its columns fitted.
#pragma once

#include "absl/status/status.h"
#include "common/data/statistics/number_statistics.h"
#include "common/data/statistics/value_counts.h"
#include "proto/plan.pb.h"

namespace lockstep {

// Sets the rows for training, and those that data.validation_split sets aside.
absl::Status CountSplit(const v1::JobSpec& job, v1::Plan& plan);

// The label's encoding depends on the network's last layer. A classifier has
// `classes`, and a regression `targets`.
absl::Status FitLabel(const v1::JobSpec& job, const ValueCounts& classes,
                      absl::Span<const NumberStatistics> targets,
                      v1::Encoding& encoding);

// Settles what each class counts for: its weight in the loss and, of two, which
// is the positive one.
absl::Status WeighClasses(const v1::JobSpec& job, const ValueCounts& classes,
                          v1::Plan& plan);

// Decides whether the rows are streamed, and in what sizes. `label_changes`
// says how often the class changes from one row to the next.
absl::Status ChooseStreaming(const v1::JobSpec& job, const ValueCounts& classes,
                             int64_t label_changes, v1::Plan& plan);

// Refuses a run that would waste its epochs, or whose files would not open.
absl::Status CheckPlan(const v1::JobSpec& job, const v1::Plan& plan);

}  // namespace lockstep
