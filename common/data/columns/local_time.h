// The time zone of a date column. Its weekdays and hours are those of one zone,
// where the rows happened, however each cell writes its timestamp.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/data/batch/batch.h"
#include "proto/scan.pb.h"

namespace lockstep {

// Sets the calendar's `zone` and `forms`, from data.time_zone or else from the
// one zone that the column has. Fails if it has several. Adds to `notes` if its
// zone is UTC, which may be only how the timestamps were stored.
absl::Status ChooseTimeZone(const v1::ColumnEvidence& evidence,
                            const v1::DataSpec& spec, v1::Feature& feature,
                            std::vector<std::string>& notes);

inline std::string CalendarZone(const v1::Calendar& calendar) {
  return calendar.has_zone() ? calendar.zone() : "UTC";
}

// The rows' timestamps in the calendar's zone. Fails for a cell whose local
// time is in doubt, such as one with a zone where training's had none.
absl::StatusOr<std::vector<Timestamp>> LocalTimestamps(
    Batch& batch, int column, Rows rows, const v1::Calendar& calendar);

}  // namespace lockstep
