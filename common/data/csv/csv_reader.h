// The TableReader for CSV and other delimited text. The rest of this folder is
// its parts, in the order in which they meet a file:
//
// 1. csv_sniffer.h and csv_layout.h read the first rows, and give a CsvHeader.
// 2. csv_outline.h passes over the bytes, to cut the file into pieces.
// 3. csv_totals.h looks for a last row of totals.
// 4. csv_blocks.h parses a piece's rows, and csv_odd_rows.h checks them.
//
// csv_rows.h and csv_quotes.h adapt Arrow's parser for all of those.
#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "common/data/reader/table_reader.h"
#include "common/data/storage/storage.h"

namespace lockstep {

// The file's extension picks the compression, and .tsv makes a tab the default
// delimiter. See SniffCsv() for `expected`. `storage` must outlive the result.
absl::StatusOr<std::unique_ptr<TableReader>> OpenCsv(
    const Storage& storage, const v1::DataFile& file, const v1::CsvOptions& csv,
    absl::Span<const std::string> expected,
    absl::Span<const std::string> lists);

}  // namespace lockstep
