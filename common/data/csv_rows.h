#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "arrow/csv/options.h"
#include "arrow/csv/reader.h"
#include "common/data/text_stream.h"

namespace lockstep {

// `csv` must have its delimiter set.
char DelimiterOf(const v1::CsvOptions& csv);
arrow::csv::ParseOptions ParseOptionsOf(const v1::CsvOptions& csv);

// Reads every value as text. Without `names` it passes over blank lines and
// takes the number of columns from the first row. Its rows end in a blank one,
// unless a quote was left open.
arrow::Result<std::shared_ptr<arrow::csv::StreamingReader>> ReadCsvRows(
    TextStream text, const v1::CsvOptions& csv,
    const std::vector<std::string>& names,
    arrow::csv::InvalidRowHandler on_ragged_row);

// Drops a byte-order mark and so many lines, as the reader does, and returns
// how many there were.
int SkipLines(int count, std::string_view& text);

// Trimmed.
std::string_view TextAt(const arrow::RecordBatch& rows, int64_t row,
                        int column);
bool IsBlank(const arrow::RecordBatch& rows, int64_t row);

}  // namespace lockstep
