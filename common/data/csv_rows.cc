#include "common/data/csv_rows.h"

#include <utility>

#include "absl/strings/strip.h"
#include "arrow/array.h"
#include "arrow/buffer.h"
#include "arrow/csv/parser.h"
#include "arrow/io/transform.h"
#include "common/data/cell.h"
#include "common/data/limits.h"

namespace lockstep {

char DelimiterOf(const v1::CsvOptions& csv) {
  return csv.delimiter() == "\\t" ? '\t' : csv.delimiter()[0];
}

arrow::csv::ParseOptions ParseOptionsOf(const v1::CsvOptions& csv) {
  return {.delimiter = DelimiterOf(csv),
          .quoting = csv.quoting(),
          .newlines_in_values = true};
}

arrow::Result<std::shared_ptr<arrow::csv::StreamingReader>> ReadCsvRows(
    TextStream text, const v1::CsvOptions& csv,
    const std::vector<std::string>& names,
    arrow::csv::InvalidRowHandler on_ragged_row) {
  // Arrow lets an open quote swallow the rest of the file. A blank line added
  // at the end shows whether that happened: it is swallowed too.
  text = std::make_shared<arrow::io::TransformInputStream>(
      std::move(text),
      [ended = false](const std::shared_ptr<arrow::Buffer>& bytes) mutable {
        return bytes->size() > 0 || std::exchange(ended, true)
                   ? bytes
                   : arrow::Buffer::FromString("\n\n");
      });
  const arrow::csv::ReadOptions read = {
      .use_threads = false,
      .block_size = kMaxCsvRowBytes,
      .skip_rows = csv.skip_rows(),
      .column_names = names,
      .autogenerate_column_names = names.empty()};
  arrow::csv::ParseOptions parse = ParseOptionsOf(csv);
  parse.ignore_empty_lines = names.empty();
  parse.invalid_row_handler = std::move(on_ragged_row);
  return arrow::csv::StreamingReader::Make(
      arrow::io::default_io_context(), text, read, parse,
      {.default_column_type = arrow::utf8(),
       .null_values = {""},
       .strings_can_be_null = true,
       .quoted_strings_can_be_null = false});
}

int SkipLines(int count, std::string_view& text) {
  absl::ConsumePrefix(&text, "\xEF\xBB\xBF");
  const auto* const top = reinterpret_cast<const uint8_t*>(text.data());
  const uint8_t* below = top;
  count = arrow::csv::SkipRows(top, text.size(), count, &below);
  text.remove_prefix(below - top);
  return count;
}

std::string_view TextAt(const arrow::RecordBatch& rows, int64_t row,
                        int column) {
  return Trim(static_cast<const arrow::StringArray&>(*rows.columns()[column])
                  .GetView(row));
}

bool IsBlank(const arrow::RecordBatch& rows, int64_t row) {
  // A table of one column writes its gaps as "", to tell them from blank lines.
  if (const auto& first =
          static_cast<const arrow::StringArray&>(*rows.columns()[0]);
      rows.num_columns() == 1 && first.IsValid(row) &&
      first.GetView(row).empty())
    return false;
  for (int column = 0; column < rows.num_columns(); ++column) {
    if (!TextAt(rows, row, column).empty()) return false;
  }
  return true;
}

}  // namespace lockstep
