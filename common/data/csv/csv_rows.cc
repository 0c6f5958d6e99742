#include "common/data/csv/csv_rows.h"

#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "arrow/array.h"
#include "arrow/buffer.h"
#include "arrow/csv/parser.h"
#include "arrow/io/transform.h"
#include "common/base/messages.h"
#include "common/data/cells/cell.h"
#include "common/data/csv/csv_quotes.h"
#include "common/data/paths/limits.h"

namespace lockstep {
namespace {

template <typename Rewriter>
TextStream Rewritten(TextStream text, Rewriter rewriter) {
  return std::make_shared<arrow::io::TransformInputStream>(
      std::move(text),
      [rewriter](const std::shared_ptr<arrow::Buffer>& bytes) mutable {
        return arrow::Buffer::FromString(
            rewriter.Rewrite(std::string_view(*bytes)));
      });
}

}  // namespace

char DelimiterOf(const v1::CsvOptions& csv) {
  if (csv.delimiter() == kRunOfSpaces) return ' ';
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
  if (csv.backslash_escapes())
    text = Rewritten(std::move(text), Unescaper(csv));
  if (csv.delimiter() == kRunOfSpaces)
    text = Rewritten(std::move(text), SpaceSqueezer(csv));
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

absl::Status CsvError(const std::string& path, const arrow::Status& status) {
  // The parser reports each of the faults below as Invalid and with no detail,
  // so only its words tell them apart. They choose nothing but the advice, and
  // a fault whose words change in a later Arrow still gets the last message.
  if (!status.IsInvalid()) return TextError(path, status);
  const std::string& message = status.message();
  if (absl::StrContains(message, "UTF8")) {
    return BadInput(
        "%s is not UTF-8 text (%s); save it as \"CSV UTF-8\", or set "
        "data.csv.encoding, such as windows-1252 or utf-16",
        path, message);
  }
  if (absl::StrContains(message, "straddl")) {
    return BadInput(
        "%s has a row longer than the limit of %s bytes; is a quote left open?",
        path, Grouped(kMaxCsvRowBytes));
  }
  if (absl::StrContains(message, "Empty CSV") ||
      absl::StrContains(message, "Could not skip")) {
    return BadInput(
        "%s has no complete row; is it empty, is a quote left open, or is "
        "data.csv.skip_rows too high?",
        path);
  }
  return TextError(path, status);
}

int SkipLines(int count, std::string_view& text) {
  absl::ConsumePrefix(&text, kByteOrderMark);
  const auto* const top = reinterpret_cast<const uint8_t*>(text.data());
  const uint8_t* below = top;
  count = arrow::csv::SkipRows(top, text.size(), count, &below);
  text.remove_prefix(below - top);
  return count;
}

TextRows::TextRows(std::shared_ptr<arrow::RecordBatch> batch)
    : batch_(std::move(batch)) {
  // RecordBatch::columns() takes time for every column, so call it only once.
  for (const std::shared_ptr<arrow::Array>& column : batch_->columns())
    columns_.push_back(static_cast<const arrow::StringArray*>(column.get()));
}

std::string_view TextRows::At(int64_t row, int column) const {
  return Trim(Untrimmed(row, column));
}

bool TextRows::IsBlank(int64_t row) const {
  // A table of one column writes a missing value as "", to tell it from a blank
  // line.
  if (columns() == 1 && columns_[0]->IsValid(row) && Untrimmed(row, 0).empty())
    return false;
  for (int column = 0; column < columns(); ++column) {
    if (!At(row, column).empty()) return false;
  }
  return true;
}

bool TextRows::MayHaveLineBreaks(int column) const {
  if (columns_[column]->total_values_length() == 0) return false;
  const std::string_view all(*columns_[column]->value_data());
  return absl::StrContains(all, '\n') || absl::StrContains(all, '\r');
}

}  // namespace lockstep
