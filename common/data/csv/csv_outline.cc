#include "common/data/csv/csv_outline.h"

#include <algorithm>
#include <limits>
#include <memory>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "arrow/buffer.h"
#include "arrow/csv/chunker.h"
#include "arrow/csv/parser.h"
#include "common/base/digest.h"
#include "common/data/csv/csv_quotes.h"
#include "common/data/csv/csv_rows.h"
#include "common/data/paths/limits.h"

namespace lockstep {
namespace {

constexpr int64_t kTailBytes = 128 << 10;

// Counts the rows of a text that comes in blocks, and notes where they start.
class Outliner {
 public:
  Outliner(const v1::CsvOptions& csv, int64_t cut_bytes)
      : csv_(csv),
        cut_bytes_(cut_bytes),
        lexer_(csv),
        chunker_(arrow::csv::MakeChunker(ParseOptionsOf(csv))) {}

  // Every block but the last must have kCsvPieceBytes.
  void Add(std::string_view block) {
    const size_t filled = block.find_last_not_of(
        std::string{DelimiterOf(csv_), '"', ' ', '\t', '\r', '\n'});
    if (filled != std::string_view::npos) values_end_ = read_ + filled + 1;
    read_ += std::ssize(block);
    if (gave_up()) return;
    const bool full = block.size() == kCsvPieceBytes;
    if (block.size() > kTailBytes) {
      TakeAndCut(block.substr(0, block.size() - kTailBytes));
      block.remove_prefix(block.size() - kTailBytes);
      outline_.tail = unfinished_;
      outline_.tail_offset = offset_;
    }
    TakeAndCut(block);
    outline_.tail += block;
    if (full) outline_.cuts.push_back({offset_, rows_});
  }

  // Whether it has given up, at a row that is longer than the reader allows.
  bool gave_up() const { return unfinished_.size() > 3 * kMaxCsvRowBytes; }

  CsvOutline Finish() && {
    std::erase_if(outline_.cuts, [this](const CsvOutline::Cut& cut) {
      return cut.offset == 0 || cut.offset >= values_end_;
    });
    return std::move(outline_);
  }

 private:
  // Makes the cuts within a block, if they are to be that close.
  void TakeAndCut(std::string_view text) {
    for (; std::ssize(text) > cut_bytes_ && !gave_up();
         text.remove_prefix(cut_bytes_)) {
      TakeRows(text.substr(0, cut_bytes_));
      // The first piece needs the title lines, the header and the row below it.
      if (rows_ > csv_.skip_rows() + 1)
        outline_.cuts.push_back({offset_, rows_});
    }
    TakeRows(text);
  }

  void TakeRows(std::string_view text) {
    const size_t added = unfinished_.size();
    unfinished_ += text;
    // Arrow's chunker must not see escaped quotes. They are masked, and not
    // removed, so that no offset moves.
    masked_ += text;
    for (const size_t at : lexer_.Add(text)) masked_[added + at] = '_';
    if (lexer_.stray() && !outline_.stray) NoteStray(*lexer_.stray() - offset_);
    // The \n of a \r\n may be yet to come.
    const auto [rows, bytes] = WholeRows(absl::StripSuffix(masked_, "\r"));
    unfinished_.erase(0, bytes);
    masked_.erase(0, bytes);
    offset_ += bytes;
    rows_ += rows;
  }

  // Returns the number of whole rows at the start of `text`, and their size in
  // bytes. `text` must start at `offset_`.
  std::pair<int64_t, int64_t> WholeRows(std::string_view text) const {
    std::string_view below = text;
    const int title =
        SkipLines(std::max<int64_t>(csv_.skip_rows() - rows_, 0), below);
    constexpr int64_t kAll = std::numeric_limits<int64_t>::max();
    int64_t not_found = kAll;
    auto rest = std::make_shared<arrow::Buffer>(below);
    const auto whole = rest;
    // Skipping as many rows as possible counts them. It fails if there is none.
    if (!chunker_
             ->ProcessSkip(std::make_shared<arrow::Buffer>(""), whole,
                           /*final=*/false, &not_found, &rest)
             .ok())
      return {title, text.size() - below.size()};
    return {title + (kAll - not_found), text.size() - rest->size()};
  }

  // Finds the row and column of the stray quote at index `at` of `unfinished_`.
  void NoteStray(int64_t at) {
    if (at < 0) return;
    const std::string_view before = std::string_view(masked_).substr(0, at);
    const auto [rows, bytes] = WholeRows(before);
    arrow::csv::BlockParser parser(ParseOptionsOf(csv_));
    uint32_t parsed = 0;
    const bool counted =
        parser.ParseFinal(absl::StrCat(before.substr(bytes), "_"), &parsed)
            .ok();
    outline_.stray = {rows_ + rows + 1, counted ? parser.num_cols() - 1 : 0,
                      unfinished_.substr(at + 1, 1000)};
  }

  const v1::CsvOptions& csv_;
  const int64_t cut_bytes_;
  QuoteLexer lexer_;
  const std::unique_ptr<arrow::Chunker> chunker_;
  CsvOutline outline_;
  // The text from `offset_` on, where a row starts that has not ended yet.
  std::string unfinished_;
  std::string masked_;  // The same text, with escaped characters masked.
  int64_t offset_ = 0;
  int64_t rows_ = 0;
  int64_t read_ = 0;
  // The offset after the last byte of a value. Only blank rows follow it.
  int64_t values_end_ = 0;
};

}  // namespace

absl::StatusOr<CsvOutline> OutlineCsv(const Storage& storage,
                                      const v1::DataFile& file,
                                      const v1::CsvOptions& csv,
                                      int64_t cut_bytes,
                                      const Interrupted& interrupted) {
  ABSL_ASSIGN_OR_RETURN(const TextStream text,
                        OpenText(storage, file, csv.encoding()));
  Outliner outliner(csv, cut_bytes);
  EscapeEvidence evidence(csv);
  Digester digester;
  for (bool more = true; more;) {
    if (interrupted()) return absl::CancelledError();
    const auto read = text->Read(kCsvPieceBytes);
    if (!read.ok()) return TextError(file.path(), read.status());
    const std::string_view block(**read);
    outliner.Add(block);
    if (!csv.has_backslash_escapes()) evidence.Add(block);
    digester.Add(block);
    // The reader will refuse such a row, however much follows it.
    more = block.size() == kCsvPieceBytes && !outliner.gave_up();
  }
  if (evidence.HasEscapes(/*whole=*/true)) {
    // The rows were counted without escapes, so start again.
    v1::CsvOptions escaped = csv;
    escaped.set_backslash_escapes(true);
    ABSL_ASSIGN_OR_RETURN(
        CsvOutline outline,
        OutlineCsv(storage, file, escaped, cut_bytes, interrupted));
    outline.found_escapes = true;
    return outline;
  }
  CsvOutline outline = std::move(outliner).Finish();
  outline.digest = digester.Finish();
  return outline;
}

}  // namespace lockstep
