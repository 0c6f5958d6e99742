#include "common/data/csv/csv_blocks.h"

#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "arrow/array.h"
#include "arrow/buffer.h"
#include "arrow/compute/api_vector.h"
#include "arrow/datum.h"
#include "common/base/messages.h"

namespace lockstep {
namespace {

absl::Status RaggedRowError(const arrow::csv::InvalidRow& row,
                            int64_t rows_before, const std::string& path,
                            const CsvHeader& header) {
  return BadInput(
      "%s, row %d: has %s where the first row has %d: %s; complete the row, "
      "close its quotes, and quote any value that holds the delimiter%s",
      path, rows_before + row.number, Counted(row.actual_columns, "value"),
      row.expected_columns, Quoted(row.text),
      row.expected_columns == 1 ? header.hint
      : absl::StrContains(row.text,
                          std::string{DelimiterOf(header.csv), ' ', '"'})
          ? ", with no space before the quote"
      : absl::StrContains(row.text, "\\\"") && !header.csv.backslash_escapes()
          ? R"(. If \" stands for a quote, set data.csv.backslash_escapes: true)"
          : "");
}

}  // namespace

absl::Status ReadCsvBlocks(
    const TextStream& text, CsvStart start, const std::string& path,
    const CsvHeader& header,
    absl::FunctionRef<absl::Status(const CsvBlock&)> visit) {
  v1::CsvOptions csv = header.csv;
  if (!start.at_top) {
    csv.set_header(false);
    csv.clear_skip_rows();
  }
  absl::Status ragged;
  const auto reader = ReadCsvRows(
      text, csv, header.columns, [&](const arrow::csv::InvalidRow& row) {
        if (Trim(row.text).empty()) return arrow::csv::InvalidRowResult::Skip;
        ragged.Update(RaggedRowError(row, start.rows_before, path, header));
        return arrow::csv::InvalidRowResult::Error;
      });
  const auto error = [&](const arrow::Status& status) {
    return ragged.ok() ? CsvError(path, status) : ragged;
  };
  if (!reader.ok()) return error(reader.status());

  int64_t rows_before = start.rows_before + csv.skip_rows();
  bool header_ahead = csv.header();
  bool ends_blank = false;
  while (true) {
    const auto next = (*reader)->Next();
    if (!next.ok()) return error(next.status());
    if (!*next) break;
    const TextRows rows(*next);
    CsvBlock block = {rows, rows_before + 1};
    for (int64_t row = 0; row < rows.size(); ++row) {
      ends_blank = rows.IsBlank(row);
      if (!ends_blank && !std::exchange(header_ahead, false))
        block.data.push_back(row);
    }
    if (!block.data.empty()) ABSL_RETURN_IF_ERROR(visit(block));
    rows_before += rows.size();
  }
  // ReadCsvRows() appends a blank row, which only an open quote can swallow.
  if (ends_blank) return absl::OkStatus();
  return BadInput(
      "%s, row %d: a quote opens and never closes; close it, write a quote "
      "inside a value as \"\", or set data.csv.quoting: false",
      path, rows_before);
}

absl::StatusOr<Batch> ToBatch(const CsvBlock& block,
                              const std::vector<int>& wanted,
                              const std::string& path,
                              const CellSyntax& syntax) {
  const auto chosen = *block.rows.batch().SelectColumns(wanted);
  const int64_t first = block.data.front();
  const int64_t count = std::ssize(block.data);
  Batch batch(chosen->Slice(first, count), path, block.first_number + first,
              syntax);
  if (block.data.back() - first < count) return batch;
  // There are blank rows in between, so the rows of data must be copied out.
  if (!wanted.empty()) {
    const auto taken = arrow::compute::Take(
        chosen, std::make_shared<arrow::Int64Array>(
                    count, arrow::Buffer::Wrap(block.data)));
    if (!taken.ok()) return CsvError(path, taken.status());
    batch = batch.With(taken->record_batch());
  }
  std::vector<int64_t> numbers = block.data;
  for (int64_t& number : numbers) number += block.first_number;
  batch.SetRowNumbers(std::move(numbers));
  return batch;
}

}  // namespace lockstep
