#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "arrow/array/array_binary.h"
#include "arrow/csv/options.h"
#include "arrow/csv/reader.h"
#include "common/data/csv/text_stream.h"

namespace lockstep {

inline constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
// As data.csv.delimiter: any run of spaces and tabs.
inline constexpr std::string_view kRunOfSpaces = "\\s+";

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

// What ReadCsvRows gives, with quick access to any cell.
class TextRows {
 public:
  explicit TextRows(std::shared_ptr<arrow::RecordBatch> batch);

  const arrow::RecordBatch& batch() const { return *batch_; }
  int64_t size() const { return batch_->num_rows(); }
  int columns() const { return std::ssize(columns_); }

  std::string_view Untrimmed(int64_t row, int column) const {
    return columns_[column]->GetView(row);
  }
  std::string_view At(int64_t row, int column) const;
  bool IsBlank(int64_t row) const;
  bool MayHaveLineBreaks(int column) const;

 private:
  std::shared_ptr<arrow::RecordBatch> batch_;
  std::vector<const arrow::StringArray*> columns_;
};

}  // namespace lockstep
