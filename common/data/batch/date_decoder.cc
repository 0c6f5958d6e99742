#include "common/data/batch/date_decoder.h"

#include <optional>

#include "absl/status/status_macros.h"
#include "arrow/array.h"
#include "common/data/batch/arrow_types.h"
#include "common/data/batch/cell_errors.h"
#include "common/data/cells/date_parser.h"
#include "common/data/cells/time_zone.h"

namespace lockstep {

absl::StatusOr<std::vector<Timestamp>> ConvertDates(
    const ColumnView& column, Rows rows, const std::string& zone_name) {
  std::vector<Timestamp> timestamps(rows.size());
  if (const auto periods = Periods::Of(column.field)) {
    const auto& numbers = static_cast<const arrow::Int64Array&>(*column.values);
    for (size_t i = 0; i < rows.size(); ++i) {
      if (numbers.IsValid(rows[i]))
        timestamps[i] = periods->StartOf(numbers.Value(rows[i]));
    }
    return timestamps;
  }
  const auto zone =
      zone_name.empty() ? std::nullopt : TimeZone::Find(zone_name);
  if (!zone_name.empty() && !zone)
    return column.TypeError("its time zone is unknown");
  for (size_t i = 0; i < rows.size(); ++i) {
    Timestamp& timestamp = timestamps[i] = TimestampAt(*column.values, rows[i]);
    if (zone && timestamp.second)
      timestamp.offset = zone->OffsetAt(timestamp.UnixSeconds());
  }
  return timestamps;
}

absl::StatusOr<std::vector<Timestamp>> ParseDates(const ColumnView& column,
                                                  Rows rows,
                                                  const v1::Calendar& calendar,
                                                  CellDecoder& cells) {
  std::optional<v1::DateOrder> order = column.syntax.date_order;
  if (!order && calendar.has_order()) order = calendar.order();
  ABSL_ASSIGN_OR_RETURN(const auto parsed,
                        cells.Cells(column, /*typed=*/false));
  std::vector<Timestamp> timestamps(rows.size());
  for (size_t i = 0; i < rows.size(); ++i) {
    const Cell& cell = parsed[rows[i]];
    if (!cell.IsWord() && !cell.IsNumber()) continue;
    std::optional<Timestamp> timestamp;
    if (calendar.spreadsheet() && cell.IsNumber())
      timestamp = Timestamp::FromSpreadsheet(cell.number);
    if (calendar.dotted_times()) timestamp = ParseDottedTime(cell.text);
    if (!timestamp) timestamp = ParseTimestamp(cell.text, order);
    if (!timestamp)
      return NotADateError(column.Place(rows[i]), cell.text, order);
    timestamps[i] = *timestamp;
  }
  return timestamps;
}

}  // namespace lockstep
