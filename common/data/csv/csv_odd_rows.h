// Catches rows of a CSV file that parse well but would spoil a model in
// silence: a repeated header, a row of units below the header, and several rows
// that two stray quotes have turned into one value.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "common/data/cells/cell.h"
#include "common/data/csv/csv_blocks.h"
#include "common/data/csv/csv_header.h"

namespace lockstep {

// Fails with InvalidArgument at the first such row of the block. `at_top` says
// that this is the file's first block of data.
absl::Status CheckForOddRows(const CsvBlock& block, bool at_top,
                             const std::string& path, const CsvHeader& header,
                             const CellSyntax& syntax);

// The error for a quote that opens in that cell and is followed by `text`.
// `evidence` is a clause that says why it is taken for a mistake.
absl::Status StrayQuoteError(const std::string& path, const CsvHeader& header,
                             int64_t row, int column, std::string_view text,
                             std::string_view evidence);

}  // namespace lockstep
