// What the top of a CSV file says about the rest.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "common/data/storage/storage.h"

namespace arrow {
class RecordBatch;
}

namespace lockstep {

// Whether a first pass has outlined the file. What it left open then has its
// default, so that a run reads its files the same way for as long as it lasts.
inline bool IsPlanned(const v1::DataFile& file) {
  return !file.pieces().empty();
}

struct CsvHeader {
  // The job's options, with the delimiter and what else the file settles.
  v1::CsvOptions csv;
  // Only those that the file settles, where they are not the default.
  v1::CsvOptions settled;
  // Whether the job or the first rows leave no doubt about 1,234 or 1.234.
  bool decimal_known = false;
  // Empty if the file has nothing but white space.
  std::vector<std::string> first_row;
  std::vector<std::string> columns;
  // Some rows from `first_row` on.
  std::shared_ptr<arrow::RecordBatch> top;
  // A guess at why the columns are not the expected ones, to end a message.
  std::string hint;
};

// Settles a key that `csv` leaves open only on proof: a delimiter or a title
// when just that way of reading finds one of the `expected` columns,
// decimal commas when a comma cannot be a thousands mark, and backslash escapes
// when the first rows have them.
absl::StatusOr<CsvHeader> ReadCsvHeader(const Storage& storage,
                                        const v1::DataFile& file,
                                        const v1::CsvOptions& csv,
                                        absl::Span<const std::string> expected);

}  // namespace lockstep
