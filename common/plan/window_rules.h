#pragma once

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "proto/scan.pb.h"

namespace lockstep {

// Sets the encoding's window, once the rows are counted. `order_by` is the
// evidence on those columns, and `features` how many there may be.
absl::Status ChooseWindow(const v1::DataSpec& spec,
                          absl::Span<const v1::ColumnEvidence> order_by,
                          int64_t features, v1::Plan& plan);

// Puts the windows of data.train, or of data.validation if they are `apart`, in
// place of the plan's rows. Fails if a part has none.
absl::Status TakeWindows(const v1::JobSpec& job, const v1::WindowCounts& counts,
                         bool apart, v1::Plan& plan);

// Once the features are fitted.
void NoteUncheckedOrder(const v1::DataSpec& spec, v1::Plan& plan);

}  // namespace lockstep
