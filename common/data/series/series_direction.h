// Catches a time series that has its newest row first. A network would learn to
// predict the past from it, and nothing else would show that.
#pragma once

#include "absl/status/status.h"
#include "common/data/tables/table_file.h"

namespace lockstep {

// Under a data.window without order_by, rows count in the file's order. This
// fails if the file's dates, used or not, show that the newest come first.
absl::Status CheckOldestFirst(TableFile& file, const v1::DataSpec& spec,
                              const Interrupted& interrupted);

}  // namespace lockstep
