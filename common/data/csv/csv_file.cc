#include "common/data/csv/csv_file.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "arrow/array.h"
#include "arrow/buffer.h"
#include "arrow/compute/api_vector.h"
#include "arrow/datum.h"
#include "arrow/io/memory.h"
#include "arrow/io/transform.h"
#include "common/base/digest.h"
#include "common/base/messages.h"
#include "common/data/csv/csv_header.h"
#include "common/data/csv/csv_odd_rows.h"
#include "common/data/csv/csv_outline.h"
#include "common/data/csv/csv_rows.h"
#include "common/data/csv/csv_totals.h"
#include "common/data/paths/limits.h"

namespace lockstep {
namespace {

// Some rows of a file.
struct Block {
  const TextRows& rows;
  // The number of the first.
  int64_t first_number;
  // Those that are neither blank nor the header.
  std::vector<int64_t> data;
};

using BlockVisitor = absl::FunctionRef<absl::Status(const Block&)>;

class CsvFile final : public TableFile {
 public:
  CsvFile(const Storage& storage, const v1::DataFile& file, CsvHeader header)
      : TableFile(storage, file, header.columns),
        header_(std::move(header)),
        syntax_(CellSyntax::Of(csv(), csv().decimal() == ",")) {
    syntax_.decimal_known = header_.decimal_known;
  }

  absl::Status Outline(int64_t data_set_bytes, const Interrupted& interrupted,
                       v1::DataFile& file) override {
    if (columns().empty()) return absl::OkStatus();
    ABSL_RETURN_IF_ERROR(Settle(interrupted));
    if (header_.settled.ByteSizeLong() > 0)
      *file.mutable_csv() = header_.settled;
    v1::Piece* last = file.add_pieces();
    // Cutting a file that has no offsets takes a copy in every reader's cache,
    // which only a large part of the data is worth.
    if (file.bytes() <= (IsCompressed(path()) || csv().has_encoding()
                             ? std::max(kCsvPieceBytes / 4, data_set_bytes / 64)
                             : 2 * kCsvPieceBytes))
      return absl::OkStatus();
    for (const CsvOutline::Cut& cut : outline_->cuts) {
      if (cut.offset - last->begin() <
          std::max<int64_t>(data_set_bytes / kMostPieces, 1))
        continue;
      last->set_end(cut.offset);
      last = file.add_pieces();
      last->set_begin(cut.offset);
      last->set_rows_before(cut.rows_before);
    }
    return absl::OkStatus();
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
  std::optional<int64_t> TotalRow() const override { return total_row_; }

 private:
  const v1::CsvOptions& csv() const { return header_.csv; }
  std::string MissingColumnHint() const override { return header_.hint; }

  // Settles the keys that take the whole file to tell.
  absl::Status Settle(const Interrupted& interrupted) {
    if (outline_) return absl::OkStatus();
    ABSL_ASSIGN_OR_RETURN(outline_,
                          OutlineCsv(storage(), file(), csv(), interrupted));
    v1::CsvOptions found;
    if (outline_->found_escapes) found.set_backslash_escapes(true);
    header_.csv.MergeFrom(found);
    if (const auto& stray = outline_->stray; stray && !csv().multiline()) {
      return StrayQuoteError(stray->row, stray->column, stray->text,
                             "in the middle of a value");
    }
    if (!csv().has_total_row()) {
      ABSL_ASSIGN_OR_RETURN(const bool total, EndsInTotal(interrupted));
      if (total) found.set_total_row(true);
    }
    header_.csv.MergeFrom(found);
    header_.settled.MergeFrom(found);
    return absl::OkStatus();
  }

  absl::StatusOr<bool> EndsInTotal(const Interrupted& interrupted) const {
    const int width = std::ssize(header_.columns);
    const auto add_up = [&](const TextStream& text, const v1::CsvOptions& here,
                            TotalFinder& finder) {
      return ReadBlocks(text, here, 0, [&](const Block& block) {
        for (const int64_t row : block.data)
          finder.Add(block.rows, row, block.first_number + row);
        return interrupted() ? absl::CancelledError() : absl::OkStatus();
      });
    };
    TextStream text = arrow::io::BufferReader::FromString(outline_->tail);
    if (outline_->tail_offset > 0) {
      TotalFinder ends(width, syntax_.decimal_comma);
      const TextRows top(header_.top);
      for (int64_t row = csv().header() ? 1 : 0; row < top.size(); ++row) {
        if (!top.IsBlank(row)) ends.Add(top, row, 0);
      }
      const int64_t from_top = ends.rows();
      // Only a read from the top can name the row of an error.
      if (add_up(text, BelowTop(), ends).ok() && ends.rows() > from_top &&
          !ends.MayHaveTotal())
        return false;
      ABSL_ASSIGN_OR_RETURN(text,
                            OpenText(storage(), file(), csv().encoding()));
    }
    TotalFinder all(width, syntax_.decimal_comma);
    ABSL_RETURN_IF_ERROR(add_up(text, csv(), all));
    return all.EndsInTotal(path());
  }

  v1::CsvOptions BelowTop() const {
    v1::CsvOptions below = csv();
    below.set_header(false);
    below.clear_skip_rows();
    return below;
  }

  absl::Status ScanStored(const std::vector<int>& wanted,
                          const ScanOptions& options,
                          BatchVisitor visit) override {
    if (!IsPlanned(file())) ABSL_RETURN_IF_ERROR(Settle(options.interrupted));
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
    ABSL_RETURN_IF_ERROR(ScanText(text, wanted, options, visit));
    const std::string digest = digester->Finish();
    if (options.checksum) *options.checksum = digest;
    const bool whole = piece.begin() == 0 && !piece.has_end();
    return outline_ && whole && digest != outline_->digest
               ? ChangedWhileReadError(path())
               : absl::OkStatus();
  }

  absl::Status ScanText(const TextStream& text, const std::vector<int>& wanted,
                        const ScanOptions& options, BatchVisitor visit) {
    const v1::Piece& piece = options.piece;
    // A piece with a checksum has passed the checks of the build that planned
    // it.
    const bool checks = piece.checksum().empty();
    const HeaderMatcher header(checks && csv().header()
                                   ? header_.first_row
                                   : std::vector<std::string>());
    bool at_top = piece.begin() == 0;
    // A batch waits for the next, to show whether it ends in the total.
    const bool has_total = csv().total_row() && !piece.has_end();
    std::optional<Batch> held;
    ABSL_RETURN_IF_ERROR(ReadBlocks(
        text, at_top ? csv() : BelowTop(), piece.rows_before(),
        [&](const Block& block) -> absl::Status {
          if (checks) {
            ABSL_RETURN_IF_ERROR(
                CheckRows(block, header, std::exchange(at_top, false)));
          }
          ABSL_ASSIGN_OR_RETURN(Batch batch, ToBatch(block, wanted));
          if (!has_total) return visit(batch);
          std::optional<Batch> before = std::exchange(held, std::move(batch));
          return before ? visit(*before) : absl::OkStatus();
        }));
    if (!held) return absl::OkStatus();
    Batch data = held->Slice(0, held->rows() - 1);
    Batch total = held->Slice(held->rows() - 1, 1);
    total_row_ = total.first_row();
    if (data.rows() > 0) ABSL_RETURN_IF_ERROR(visit(data));
    return options.with_total_row ? visit(total) : absl::OkStatus();
  }

  // Visits the blocks that have data.
  absl::Status ReadBlocks(const TextStream& text, const v1::CsvOptions& here,
                          const int64_t rows_above, BlockVisitor visit) const {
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
      const TextRows rows(*next);
      Block block = {rows, rows_before + 1};
      for (int64_t row = 0; row < rows.size(); ++row) {
        ends_blank = rows.IsBlank(row);
        if (!ends_blank && !std::exchange(header_ahead, false))
          block.data.push_back(row);
      }
      if (!block.data.empty()) ABSL_RETURN_IF_ERROR(visit(block));
      rows_before += rows.size();
    }
    if (ends_blank) return absl::OkStatus();
    return BadInput(
        "%s, row %d: a quote opens and never closes; close it, write a quote "
        "inside a value as \"\", or set data.csv.quoting: false",
        path(), rows_before);
  }

  absl::StatusOr<Batch> ToBatch(const Block& block,
                                const std::vector<int>& wanted) const {
    const auto chosen = *block.rows.batch().SelectColumns(wanted);
    const int64_t first = block.data.front();
    const int64_t count = std::ssize(block.data);
    Batch batch(chosen->Slice(first, count), path(), block.first_number + first,
                syntax_);
    if (block.data.back() - first < count) return batch;
    if (!wanted.empty()) {
      const auto taken = arrow::compute::Take(
          chosen, std::make_shared<arrow::Int64Array>(
                      count, arrow::Buffer::Wrap(block.data)));
      if (!taken.ok()) return TextError(path(), taken.status());
      batch = batch.With(taken->record_batch());
    }
    std::vector<int64_t> numbers = block.data;
    for (int64_t& number : numbers) number += block.first_number;
    batch.SetRowNumbers(std::move(numbers));
    return batch;
  }

  absl::Status CheckRows(const Block& block, const HeaderMatcher& header,
                         bool at_top) const {
    const TextRows& rows = block.rows;
    const int64_t first = block.data.front();
    for (const int64_t row : block.data) {
      if (!header.Matches(rows, row)) continue;
      return BadInput(
          "%s, row %d: repeats the header, as when files are joined; remove "
          "each repeated header, or list the files one by one",
          path(), block.first_number + row);
    }
    if (const std::vector<std::string> units =
            at_top && csv().header() ? UnitsIn(rows, first, syntax_)
                                     : std::vector<std::string>();
        !units.empty()) {
      return BadInput(
          "%s, row %d: the whole row is no data, and may be units or a second "
          "header: it has %s where the rows below have numbers or dates; "
          "remove the row, or list such words under data.csv.missing if they "
          "mark gaps",
          path(), block.first_number + first, QuotedList(units));
    }
    if (csv().multiline()) return absl::OkStatus();
    const auto cell = FindSwallowedRows(rows, first, Delimiter(), syntax_);
    return cell ? StrayQuoteError(block.first_number + cell->row, cell->column,
                                  rows.Untrimmed(cell->row, cell->column),
                                  "and the text between looks like rows")
                : absl::OkStatus();
  }

  absl::Status StrayQuoteError(int64_t row, int column, std::string_view text,
                               std::string_view sign) const {
    return BadInput(
        "%s, row %d, column %s: a quote opens here and closes some lines "
        "below, %s: %s; remove the stray quotes or set data.csv.quoting: "
        "false, or set data.csv.multiline: true if it is one value",
        path(), row,
        Quoted(header_.columns[std::min<size_t>(column,
                                                header_.columns.size() - 1)]),
        sign, Quoted(text));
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
        : absl::StrContains(row.text, "\\\"") && !csv().backslash_escapes()
            ? R"(. If \" stands for a quote, set data.csv.backslash_escapes: true)"
            : "");
  }

  CsvHeader header_;
  CellSyntax syntax_;
  std::optional<CsvOutline> outline_;
  std::optional<int64_t> total_row_;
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
