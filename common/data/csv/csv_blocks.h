// Reads a CSV text a block of rows at a time, and tells the rows of data from
// the header and from blank lines. Rows are numbered as a spreadsheet would
// show them, so that an error can point to one.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "common/data/batch/batch.h"
#include "common/data/csv/csv_header.h"
#include "common/data/csv/csv_rows.h"

namespace lockstep {

struct CsvBlock {
  const TextRows& rows;
  // The row number of the first of `rows`.
  int64_t first_number;
  // The indices of the rows that are neither blank nor the header. Never empty.
  std::vector<int64_t> data;
};

// Where in its file a text starts.
struct CsvStart {
  // Only the top has the title lines and the header.
  bool at_top = true;
  int64_t rows_before = 0;
};

// Visits the blocks of `text` that have data. A row with too few or too many
// values is InvalidArgument, and so is a quote that never closes.
absl::Status ReadCsvBlocks(
    const TextStream& text, CsvStart start, const std::string& path,
    const CsvHeader& header,
    absl::FunctionRef<absl::Status(const CsvBlock&)> visit);

// The block's rows of data, with the `wanted` columns. `path` and `syntax` must
// outlive the result.
absl::StatusOr<Batch> ToBatch(const CsvBlock& block,
                              const std::vector<int>& wanted,
                              const std::string& path,
                              const CellSyntax& syntax);

}  // namespace lockstep
