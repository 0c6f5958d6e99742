#include "common/data/csv/csv_reader.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/status/status_macros.h"
#include "arrow/buffer.h"
#include "arrow/io/memory.h"
#include "arrow/io/transform.h"
#include "common/base/digest.h"
#include "common/data/csv/csv_blocks.h"
#include "common/data/csv/csv_odd_rows.h"
#include "common/data/csv/csv_outline.h"
#include "common/data/csv/csv_rows.h"
#include "common/data/csv/csv_sniffer.h"
#include "common/data/csv/csv_totals.h"
#include "common/data/paths/limits.h"

namespace lockstep {
namespace {

TextFormat TextFormatOf(const CsvHeader& header) {
  const v1::CsvOptions& csv = header.csv;
  const bool renamed = csv.header() && !csv.columns().empty();
  return {
      .delimiter = DelimiterOf(csv),
      .decimal_comma = csv.decimal() == ",",
      .has_header = csv.header(),
      .renamed_header = renamed ? header.first_row : std::vector<std::string>(),
      .first_column_unnamed = csv.header() && !header.first_row.empty() &&
                              header.first_row[0].empty(),
      .missing_column_hint = header.hint};
}

class CsvReader final : public TableReader {
 public:
  CsvReader(const Storage& storage, const v1::DataFile& file, CsvHeader header)
      : TableReader(file, header.columns, TextFormatOf(header)),
        storage_(storage),
        header_(std::move(header)),
        syntax_(CellSyntax::Of(csv(), text_format().decimal_comma)) {
    syntax_.decimal_known = header_.decimal_known;
  }

  ColumnType TypeOf(int /*column*/) const override { return ColumnType::kText; }
  std::optional<int64_t> TotalRow() const override { return total_row_; }

  absl::Status Outline(const OutlineOptions& options,
                       const Interrupted& interrupted,
                       v1::DataFile& outlined) override {
    if (columns().empty()) return absl::OkStatus();
    ABSL_RETURN_IF_ERROR(InspectWholeFile(
        interrupted, options.names_images ? kImagePieceBytes : kCsvPieceBytes));
    if (header_.detected.ByteSizeLong() > 0)
      *outlined.mutable_csv() = header_.detected;
    v1::Piece* last = outlined.add_pieces();
    // There is no seeking in a compressed or converted file, so cutting one
    // costs a copy of its text in every worker's cache. Only a file that is a
    // large share of the data is worth that.
    const int64_t max_uncut_bytes =
        IsCompressed(path()) || csv().has_encoding()
            ? std::max(kCsvPieceBytes / 4, options.data_set_bytes / 64)
            : 2 * kCsvPieceBytes;
    if (outlined.bytes() <= max_uncut_bytes && !options.names_images)
      return absl::OkStatus();
    for (const CsvOutline::Cut& cut : outline_->cuts) {
      if (cut.offset - last->begin() <
          std::max<int64_t>(options.data_set_bytes / kMaxPieces, 1))
        continue;
      last->set_end(cut.offset);
      last = outlined.add_pieces();
      last->set_begin(cut.offset);
      last->set_rows_before(cut.rows_before);
    }
    return absl::OkStatus();
  }

  absl::Status Scan(const std::vector<int>& wanted, const ScanOptions& options,
                    BatchVisitor visit) override {
    if (!IsPlanned(file()))
      ABSL_RETURN_IF_ERROR(InspectWholeFile(options.interrupted));
    const v1::Piece& piece = options.piece;
    ABSL_ASSIGN_OR_RETURN(
        TextStream text,
        OpenTextRange(storage_, file(), csv().encoding(), piece.begin(),
                      piece.end(), options.interrupted));
    // The digester is shared, because Arrow reads ahead on a thread that may
    // outlive a failed scan.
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

 private:
  const v1::CsvOptions& csv() const { return header_.csv; }

  // Outlines the file, and detects what its first rows cannot show: backslash
  // escapes further down, a stray quote, and a row of totals.
  absl::Status InspectWholeFile(const Interrupted& interrupted,
                                int64_t cut_bytes = kCsvPieceBytes) {
    if (outline_) return absl::OkStatus();
    ABSL_ASSIGN_OR_RETURN(
        outline_, OutlineCsv(storage_, file(), csv(), cut_bytes, interrupted));
    if (outline_->found_escapes) {
      header_.csv.set_backslash_escapes(true);
      header_.detected.set_backslash_escapes(true);
    }
    if (const auto& stray = outline_->stray; stray && !csv().multiline()) {
      return StrayQuoteError(path(), header_, stray->row, stray->column,
                             stray->text, "in the middle of a value");
    }
    if (csv().has_total_row()) return absl::OkStatus();
    ABSL_ASSIGN_OR_RETURN(const bool has_total, EndsInTotal(interrupted));
    if (has_total) {
      header_.csv.set_total_row(true);
      header_.detected.set_total_row(true);
    }
    return absl::OkStatus();
  }

  // Proving a total means parsing every value of the file. So for a large one
  // it first looks at the two ends, and goes on only if a row there stands out.
  absl::StatusOr<bool> EndsInTotal(const Interrupted& interrupted) const {
    const int width = std::ssize(columns());
    const auto add_up = [&](const TextStream& text, bool at_top,
                            TotalFinder& finder) {
      return ReadCsvBlocks(
          text, {.at_top = at_top}, path(), header_,
          [&](const CsvBlock& block) {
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
      // An error in the tail also leads to the full read, because only that can
      // give the number of the row.
      if (add_up(text, /*at_top=*/false, ends).ok() && ends.rows() > from_top &&
          !ends.MayHaveTotal())
        return false;
      ABSL_ASSIGN_OR_RETURN(text, OpenText(storage_, file(), csv().encoding()));
    }
    TotalFinder all(width, syntax_.decimal_comma);
    ABSL_RETURN_IF_ERROR(add_up(text, /*at_top=*/true, all));
    return all.EndsInTotal(path());
  }

  absl::Status ScanText(const TextStream& text, const std::vector<int>& wanted,
                        const ScanOptions& options, BatchVisitor visit) {
    const v1::Piece& piece = options.piece;
    // A piece with a checksum has passed the checks of the build that planned
    // it. A later build's stricter checks must not stop that run.
    const bool needs_checks = piece.checksum().empty();
    bool at_top = piece.begin() == 0;
    // The total is the last row of the last batch, and only the end of the text
    // shows which batch that is. So each is held until the next one comes.
    const bool has_total = csv().total_row() && !piece.has_end();
    std::optional<Batch> held;
    ABSL_RETURN_IF_ERROR(ReadCsvBlocks(
        text, {at_top, piece.rows_before()}, path(), header_,
        [&](const CsvBlock& block) -> absl::Status {
          if (needs_checks) {
            ABSL_RETURN_IF_ERROR(CheckForOddRows(
                block, std::exchange(at_top, false), path(), header_, syntax_));
          }
          ABSL_ASSIGN_OR_RETURN(Batch batch,
                                ToBatch(block, wanted, path(), syntax_));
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

  const Storage& storage_;
  CsvHeader header_;
  CellSyntax syntax_;
  std::optional<CsvOutline> outline_;  // Set by InspectWholeFile().
  std::optional<int64_t> total_row_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<TableReader>> OpenCsv(
    const Storage& storage, const v1::DataFile& file, const v1::CsvOptions& csv,
    absl::Span<const std::string> expected,
    absl::Span<const std::string> lists) {
  // A planned file carries the options that the first pass detected.
  v1::CsvOptions known = csv;
  known.MergeFrom(file.csv());
  ABSL_ASSIGN_OR_RETURN(CsvHeader header,
                        SniffCsv(storage, file, known, expected, lists));
  return std::make_unique<CsvReader>(storage, file, std::move(header));
}

}  // namespace lockstep
