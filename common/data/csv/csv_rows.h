// Arrow's CSV parser, set up the way that all of csv/ uses it. Every value is
// read as text, because Arrow would infer types from the first block alone and
// turn 007 into 7.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "arrow/array/array_binary.h"
#include "arrow/csv/options.h"
#include "arrow/csv/reader.h"
#include "common/data/reader/text_stream.h"

namespace lockstep {

inline constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
// The value of data.csv.delimiter that stands for any run of spaces and tabs.
inline constexpr std::string_view kRunOfSpaces = "\\s+";

// `csv` must have its delimiter set.
char DelimiterOf(const v1::CsvOptions& csv);
arrow::csv::ParseOptions ParseOptionsOf(const v1::CsvOptions& csv);

// Starts to parse `text`. With `names`, a blank line is a row, so that row
// numbers are right, and the last row is blank unless a quote was left open.
// Without `names` it skips blank lines, and the first row sets the number of
// columns. `on_ragged_row` gets each row that has another number.
arrow::Result<std::shared_ptr<arrow::csv::StreamingReader>> ReadCsvRows(
    TextStream text, const v1::CsvOptions& csv,
    const std::vector<std::string>& names,
    arrow::csv::InvalidRowHandler on_ragged_row);

// Turns a failure of that reader into an error for the user.
absl::Status CsvError(const std::string& path, const arrow::Status& status);

// Removes a byte-order mark and up to `count` lines from `text`, as the reader
// does for a title. Returns how many lines it removed.
int SkipLines(int count, std::string_view& text);

// A batch from ReadCsvRows(), with quick access to any cell.
class TextRows {
 public:
  explicit TextRows(std::shared_ptr<arrow::RecordBatch> batch);

  const arrow::RecordBatch& batch() const { return *batch_; }
  int64_t size() const { return batch_->num_rows(); }
  int columns() const { return std::ssize(columns_); }

  std::string_view Untrimmed(int64_t row, int column) const {
    return columns_[column]->GetView(row);
  }
  // The cell's text, trimmed.
  std::string_view At(int64_t row, int column) const;
  bool IsBlank(int64_t row) const;
  // A quick test that is never false if a cell of the column has one.
  bool MayHaveLineBreaks(int column) const;

 private:
  std::shared_ptr<arrow::RecordBatch> batch_;
  std::vector<const arrow::StringArray*> columns_;
};

}  // namespace lockstep
