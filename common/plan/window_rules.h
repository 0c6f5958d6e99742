// The planner's steps for a job with data.window, whose examples are windows of
// time series and not rows.
#pragma once

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "common/data/features/kind_detection.h"
#include "common/data/spec/data_spec.h"
#include "proto/scan.pb.h"

namespace lockstep {

// Sets the encoding's window, once the rows are counted. `order_by` is the
// evidence on those columns, and `columns` counts the features and labels.
absl::Status ChooseWindow(const v1::DataSpec& spec,
                          const KindDetector& detector,
                          absl::Span<const v1::ColumnEvidence> order_by,
                          int64_t columns, v1::Plan& plan);

// Replaces the plan's counts of the rows of `set` with those of its windows.
// Fails if training or validation would have none.
absl::Status TakeWindows(const v1::DataSpec& spec,
                         const v1::WindowCounts& counts, DataSet set,
                         v1::Plan& plan);

// Suggests order_by if the job lacks it, and a fitted feature tells the time.
void NoteUncheckedOrder(const v1::DataSpec& spec, v1::Plan& plan);

}  // namespace lockstep
