// Calendar features show one clock: that of the place where the rows happened.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/data/batch/batch.h"
#include "proto/scan.pb.h"

namespace lockstep {

// Sets the calendar's zone and forms, from data.time_zone or else from the one
// zone that the column has. Adds to `notes` if that may not be the local one.
absl::Status ChooseClock(const v1::ColumnEvidence& evidence,
                         const v1::DataSpec& spec, v1::Feature& feature,
                         std::vector<std::string>& notes);

// The rows' moments on the calendar's clock. Refuses one that it cannot place.
absl::StatusOr<std::vector<Timestamp>> LocalTimestamps(
    Batch& batch, int column, Rows rows, const v1::Calendar& calendar);

}  // namespace lockstep
