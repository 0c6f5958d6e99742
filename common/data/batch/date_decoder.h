// Decodes a column into Timestamps. A column of one of Arrow's date and time
// types is converted, and any other goes through cells/date_parser.h.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/data/batch/cell_decoder.h"
#include "common/data/batch/column_view.h"
#include "common/data/cells/timestamp.h"
#include "proto/plan.pb.h"

namespace lockstep {

// Converts `rows` of a column whose type is ColumnType::kTimestamp. `zone_name`
// is the column's time zone, or empty if it has none.
absl::StatusOr<std::vector<Timestamp>> ConvertDates(
    const ColumnView& column, Rows rows, const std::string& zone_name);

// Parses `rows` of any other column, in the spelling that the first pass
// recorded in `calendar`. The file's data.csv.date_order overrides its order.
absl::StatusOr<std::vector<Timestamp>> ParseDates(const ColumnView& column,
                                                  Rows rows,
                                                  const v1::Calendar& calendar,
                                                  CellDecoder& cells);

}  // namespace lockstep
