// Reads the first rows of a CSV file, to learn its columns and to detect the
// options that the job does not set. What takes the whole file to detect is in
// csv_outline.h and csv_totals.h.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "common/data/csv/csv_header.h"
#include "common/data/storage/storage.h"

namespace lockstep {

// A wrong guess would train on wrong values in silence, so an option that `csv`
// leaves unset is detected only on proof:
//
// - a delimiter or title lines, if no other choice finds an `expected` column;
// - decimal commas, if a number has a comma that cannot group thousands, and
//   is not in one of the columns of `lists`, where 6,22 is two labels;
// - backslash escapes, if the first rows have them.
absl::StatusOr<CsvHeader> SniffCsv(const Storage& storage,
                                   const v1::DataFile& file,
                                   const v1::CsvOptions& csv,
                                   absl::Span<const std::string> expected,
                                   absl::Span<const std::string> lists);

}  // namespace lockstep
