#include "common/data/csv_file.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "arrow/array.h"
#include "arrow/buffer.h"
#include "arrow/csv/chunker.h"
#include "arrow/io/transform.h"
#include "common/data/csv_header.h"
#include "common/data/csv_rows.h"
#include "common/data/limits.h"
#include "common/nn/digest.h"
#include "common/text/messages.h"

namespace lockstep {
namespace {

constexpr int64_t kPieceBytes = 8 << 20;

// Two stray quotes in one column make the rows between them one legal value.
// It then has exactly the delimiters that those rows had.
bool SwallowsRows(std::string_view value, int column, int columns,
                  char delimiter) {
  std::vector<std::string_view> lines =
      absl::StrSplit(value, absl::ByAnyChar("\r\n"));
  if (lines.size() < 2) return false;
  lines.erase(
      std::remove_if(lines.begin() + 1, lines.end() - 1,
                     [](std::string_view line) { return Trim(line).empty(); }),
      lines.end() - 1);
  // Prose matches a single delimiter by chance.
  if ((std::ssize(lines) - 1) * (columns - 1) < 2) return false;
  for (size_t i = 0; i < lines.size(); ++i) {
    const int expected = i == 0                  ? columns - 1 - column
                         : i + 1 == lines.size() ? column
                                                 : columns - 1;
    if (std::ranges::count(lines[i], delimiter) != expected) return false;
  }
  return true;
}

class CsvFile final : public TableFile {
 public:
  CsvFile(const Storage& storage, const v1::DataFile& file, CsvHeader header)
      : TableFile(storage, file, header.columns),
        header_(std::move(header)),
        syntax_(CellSyntax::Of(csv(), csv().decimal() == ",")) {}

  absl::Status Outline(int64_t data_set_bytes, const Interrupted& interrupted,
                       v1::DataFile& file) override {
    if (columns().empty()) return absl::OkStatus();
    if (header_.settled.ByteSizeLong() > 0)
      *file.mutable_csv() = header_.settled;
    file.add_pieces();
    // Cutting a file that has no offsets takes a copy in every reader's cache,
    // which only a large part of the data is worth.
    const bool cut =
        IsCompressed(path()) || csv().has_encoding()
            ? file.bytes() > std::max(kPieceBytes / 4, data_set_bytes / 64)
            : file.bytes() > 2 * kPieceBytes;
    return cut ? CutAtRows(data_set_bytes / kMostPieces, interrupted, file)
               : absl::OkStatus();
  }

  bool IsRowIndex(const std::string& column) const override {
    return TableFile::IsRowIndex(column) ||
           (column == "_c0" && csv().header() && header_.first_row[0].empty());
  }
  std::vector<std::string> RenamedHeader() const override {
    return csv().header() && !csv().columns().empty()
               ? header_.first_row
               : std::vector<std::string>();
  }
  bool HasHeader() const override { return csv().header(); }
  char Delimiter() const override { return DelimiterOf(csv()); }
  bool HasDecimalComma() const override { return syntax_.decimal_comma; }

 private:
  const v1::CsvOptions& csv() const { return header_.csv; }
  std::string MissingColumnHint() const override { return header_.hint; }

  absl::Status CutAtRows(int64_t fewest_bytes, const Interrupted& interrupted,
                         v1::DataFile& file) {
    ABSL_ASSIGN_OR_RETURN(const TextStream text,
                          OpenText(storage(), file, csv().encoding()));
    const auto chunker = arrow::csv::MakeChunker(ParseOptionsOf(csv()));
    std::string pending;  // From the start of a row.
    int64_t offset = 0;
    int64_t rows = 0;
    while (!interrupted()) {
      const auto read = text->Read(kPieceBytes);
      if (!read.ok()) return TextError(path(), read.status());
      if ((*read)->size() < kPieceBytes) return absl::OkStatus();
      pending += std::string_view(**read);
      // The \n of a \r\n may be yet to come.
      std::string_view block = absl::StripSuffix(pending, "\r");
      if (offset == 0) rows = SkipLines(csv().skip_rows(), block);
      constexpr int64_t kAll = std::numeric_limits<int64_t>::max();
      int64_t not_found = kAll;
      std::shared_ptr<arrow::Buffer> rest;
      const arrow::Status cut =
          chunker->ProcessSkip(std::make_shared<arrow::Buffer>(""),
                               std::make_shared<arrow::Buffer>(block),
                               /*final=*/false, &not_found, &rest);
      if (!cut.ok()) return TextError(path(), cut);
      const int64_t whole = rest->data_as<char>() - pending.data();
      pending.erase(0, whole);
      offset += whole;
      rows += kAll - not_found;
      if (offset - file.pieces().rbegin()->begin() < fewest_bytes) continue;
      file.mutable_pieces()->rbegin()->set_end(offset);
      v1::Piece& next = *file.add_pieces();
      next.set_begin(offset);
      next.set_rows_before(rows);
    }
    return absl::CancelledError();
  }

  absl::Status ScanStored(const std::vector<int>& wanted,
                          const ScanOptions& options,
                          BatchVisitor visit) override {
    const v1::Piece& piece = options.piece;
    ABSL_ASSIGN_OR_RETURN(
        TextStream text,
        OpenTextRange(storage(), file(), csv().encoding(), piece.begin(),
                      piece.end(), options.interrupted));
    // Arrow reads ahead on a thread that may outlive a failed scan.
    const auto digester = std::make_shared<Digester>();
    text = std::make_shared<arrow::io::TransformInputStream>(
        text, [digester](const std::shared_ptr<arrow::Buffer>& bytes) {
          digester->Add(std::string_view(*bytes));
          return bytes;
        });
    v1::CsvOptions here = csv();
    if (piece.begin() > 0) {
      here.set_header(false);
      here.clear_skip_rows();
    }
    ABSL_RETURN_IF_ERROR(
        ScanText(text, here, piece.rows_before(), wanted, visit));
    if (options.checksum) *options.checksum = digester->Finish();
    return absl::OkStatus();
  }

  absl::Status ScanText(const TextStream& text, const v1::CsvOptions& here,
                        const int64_t rows_above,
                        const std::vector<int>& wanted, BatchVisitor visit) {
    absl::Status ragged;
    const auto reader = ReadCsvRows(
        text, here, header_.columns, [&](const arrow::csv::InvalidRow& row) {
          if (Trim(row.text).empty()) return arrow::csv::InvalidRowResult::Skip;
          ragged.Update(RaggedRowError(row, rows_above));
          return arrow::csv::InvalidRowResult::Error;
        });
    const auto error = [&](const arrow::Status& status) {
      return ragged.ok() ? TextError(path(), status) : ragged;
    };
    if (!reader.ok()) return error(reader.status());

    int64_t rows_before = rows_above + here.skip_rows();
    bool header_ahead = here.header();
    bool ends_blank = false;
    while (true) {
      const auto next = (*reader)->Next();
      if (!next.ok()) return error(next.status());
      if (!*next) break;
      const arrow::RecordBatch& rows = **next;
      ABSL_RETURN_IF_ERROR(CheckLineBreaks(rows, rows_before));
      const std::shared_ptr<arrow::RecordBatch> chosen =
          *rows.SelectColumns(wanted);
      // Each stretch between blank rows is a batch.
      for (int64_t begin = 0, row = 0; row <= rows.num_rows(); ++row) {
        if (row < rows.num_rows()) {
          ends_blank = IsBlank(rows, row);
          if (!ends_blank && !std::exchange(header_ahead, false)) continue;
        }
        if (row > begin) {
          Batch batch(chosen->Slice(begin, row - begin), path(),
                      rows_before + begin + 1, syntax_);
          ABSL_RETURN_IF_ERROR(visit(batch));
        }
        begin = row + 1;
      }
      rows_before += rows.num_rows();
    }
    if (ends_blank) return absl::OkStatus();
    return BadInput(
        "%s, row %d: a quote opens and never closes; close it, write a quote "
        "inside a value as \"\", or set data.csv.quoting: false",
        path(), rows_before);
  }

  absl::Status CheckLineBreaks(const arrow::RecordBatch& rows,
                               int64_t rows_before) const {
    for (int column = 0; !csv().multiline() && column < rows.num_columns();
         ++column) {
      const auto& texts =
          static_cast<const arrow::StringArray&>(*rows.columns()[column]);
      if (texts.total_values_length() == 0) continue;
      const std::string_view all(*texts.value_data());
      if (!absl::StrContains(all, '\n') && !absl::StrContains(all, '\r'))
        continue;
      for (int64_t row = 0; row < texts.length(); ++row) {
        if (!SwallowsRows(texts.GetView(row), column, rows.num_columns(),
                          Delimiter()))
          continue;
        return BadInput(
            "%s, row %d, column %s: a quote opens here and closes some lines "
            "below, and the text between looks like rows: %s; remove the stray "
            "quotes or set data.csv.quoting: false, or set data.csv.multiline: "
            "true if it is one value",
            path(), rows_before + row + 1, Quoted(columns()[column]),
            Quoted(texts.GetView(row)));
      }
    }
    return absl::OkStatus();
  }

  absl::Status RaggedRowError(const arrow::csv::InvalidRow& row,
                              int64_t rows_above) const {
    return BadInput(
        "%s, row %d: has %s where the first row has %d: %s; complete the row, "
        "close its quotes, and quote any value that holds the delimiter%s",
        path(), rows_above + row.number, Counted(row.actual_columns, "value"),
        row.expected_columns, Quoted(row.text),
        row.expected_columns == 1 ? header_.hint
        : absl::StrContains(row.text, std::string{Delimiter(), ' ', '"'})
            ? ", with no space before the quote"
            : "");
  }

  const CsvHeader header_;
  const CellSyntax syntax_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<TableFile>> OpenCsv(
    const Storage& storage, const v1::DataFile& file, const v1::CsvOptions& csv,
    absl::Span<const std::string> expected) {
  v1::CsvOptions known = csv;
  known.MergeFrom(file.csv());
  ABSL_ASSIGN_OR_RETURN(CsvHeader header,
                        ReadCsvHeader(storage, file, known, expected));
  return std::make_unique<CsvFile>(storage, file, std::move(header));
}

}  // namespace lockstep
