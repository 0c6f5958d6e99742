#include "common/data/csv/csv_layout.h"

#include <algorithm>
#include <atomic>
#include <optional>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "arrow/csv/parser.h"
#include "arrow/io/memory.h"
#include "common/base/messages.h"
#include "common/data/csv/csv_quotes.h"
#include "common/data/csv/csv_rows.h"
#include "common/data/paths/limits.h"
#include "common/data/reader/column_names.h"
#include "common/data/reader/table_reader.h"

namespace lockstep {
namespace {

// Refuses a file with too many columns by parsing one row. Arrow's reader would
// take seconds and gigabytes to get that far.
absl::Status CheckWidth(const std::string& path, std::string_view top,
                        const v1::CsvOptions& csv) {
  if (top.size() < kMaxColumns) return absl::OkStatus();
  SkipLines(csv.skip_rows(), top);
  arrow::csv::BlockParser parser(ParseOptionsOf(csv), /*num_cols=*/-1,
                                 /*first_row=*/1, /*max_num_rows=*/1);
  uint32_t parsed = 0;
  // Any other error will come up again when the rows are read.
  return parser.ParseFinal(top, &parsed).ok()
             ? CheckColumnCount(path, parser.num_cols())
             : absl::OkStatus();
}

// The result of parsing the top of a file with one set of options.
struct Candidate {
  CsvHeader header;
  bool has_ragged_rows = false;

  int64_t filled_cells() const {
    return std::ssize(header.first_row) -
           std::ranges::count(header.first_row, "");
  }
};

class LayoutSearch {
 public:
  LayoutSearch(const v1::DataFile& file, const CsvTop& top,
               const v1::CsvOptions& given, const v1::CsvOptions& defaults,
               absl::Span<const std::string> expected)
      : file_(file),
        top_(top.text),
        ends_file_(top.ends_file),
        given_(given),
        defaults_(defaults),
        expected_(expected) {}

  absl::StatusOr<Candidate> Choose() const {
    absl::StatusOr<Candidate> plain = Parse(defaults_);
    if (IsPlanned(file_)) return plain;
    // Exact names come first, because a title may hold the name of a column in
    // another case.
    for (const bool exact : {true, false}) {
      if (plain.ok() && Fits(*plain, exact)) return plain;
      std::vector<Candidate> fitting;
      for (const char delimiter : kDelimiters) {
        if (auto candidate = TryDelimiter(std::string(1, delimiter), exact))
          fitting.push_back(*std::move(candidate));
      }
      if (fitting.size() == 1) return fitting[0];
      if (!fitting.empty()) return plain;
    }
    // Spaces are the last resort, because names and texts have them too.
    for (const std::string_view spaces :
         {std::string_view(" "), kRunOfSpaces}) {
      const auto candidate = TryDelimiter(std::string(spaces), /*exact=*/false);
      if (candidate && IsTableOfSpaces(*candidate)) return *candidate;
    }
    return plain;
  }

 private:
  absl::StatusOr<Candidate> Parse(const v1::CsvOptions& csv) const {
    Candidate candidate = {.header = {.csv = csv}};
    CsvHeader& header = candidate.header;
    if (!csv.has_backslash_escapes() && !IsPlanned(file_)) {
      EscapeEvidence evidence(csv);
      evidence.Add(top_);
      if (evidence.HasEscapes(ends_file_))
        header.detected.set_backslash_escapes(true);
      header.csv.MergeFrom(header.detected);
    }
    const std::string& path = file_.path();
    ABSL_RETURN_IF_ERROR(CheckWidth(path, top_, csv));
    const auto ragged = std::make_shared<std::atomic<bool>>(false);
    const auto reader =
        ReadCsvRows(arrow::io::BufferReader::FromString(std::string(top_)),
                    header.csv, {}, [ragged](const auto&) {
                      *ragged = true;
                      return arrow::csv::InvalidRowResult::Skip;
                    });
    if (!reader.ok()) return CsvError(path, reader.status());
    while (true) {
      const auto next = (*reader)->Next();
      if (!next.ok()) return CsvError(path, next.status());
      if (!*next) return BadInput("%s has no rows", path);
      const TextRows rows(*next);
      int64_t row = 0;
      while (row < rows.size() && rows.IsBlank(row)) ++row;
      if (row == rows.size()) continue;

      candidate.has_ragged_rows = *ragged;
      header.top = rows.batch().Slice(row);
      for (int i = 0; i < rows.columns(); ++i) {
        const std::string_view text = rows.At(row, i);
        header.first_row.emplace_back(text);
        header.columns.push_back(i < csv.columns_size() ? csv.columns(i)
                                 : csv.header() && !text.empty()
                                     ? std::string(text)
                                     : absl::StrCat("_c", i));
      }
      return candidate;
    }
  }

  // Whether it has an expected column, or as many as data.csv.columns names.
  bool Fits(const Candidate& candidate, bool exact) const {
    const CsvHeader& header = candidate.header;
    if (!header.csv.columns().empty())
      return header.csv.columns_size() == header.columns.size();
    ColumnNames names(header.columns);
    if (exact) names.Reserve(header.columns);
    return expected_.empty() ||
           std::ranges::any_of(expected_, [&](const std::string& name) {
             return names.Find(name) != ColumnNames::kAbsent;
           });
  }

  // Tries that delimiter with ever longer titles, and returns the first
  // candidate that fits.
  std::optional<Candidate> TryDelimiter(const std::string& delimiter,
                                        bool exact) const {
    v1::CsvOptions csv = defaults_;
    csv.set_delimiter(delimiter);
    const bool is_default = DelimiterOf(csv) == DelimiterOf(defaults_);
    if (is_default) csv = defaults_;
    if ((given_.has_delimiter() && !is_default) ||
        !absl::StrContains(top_, DelimiterOf(csv)))
      return std::nullopt;
    const bool may_skip =
        !given_.has_skip_rows() && given_.header() && given_.columns().empty();
    // A title has fewer values than the header below it.
    int64_t fullest = 1;
    for (int title = 0; title <= (may_skip ? kMaxTitleLines : 0); ++title) {
      if (title > 0) csv.set_skip_rows(title);
      absl::StatusOr<Candidate> candidate = Parse(csv);
      if (!candidate.ok()) continue;
      if (candidate->filled_cells() > fullest && Fits(*candidate, exact)) {
        if (!is_default) candidate->header.detected.set_delimiter(delimiter);
        if (title > 0) candidate->header.detected.set_skip_rows(title);
        return *std::move(candidate);
      }
      fullest = std::max(fullest, candidate->filled_cells());
    }
    return std::nullopt;
  }

  // Splitting any line at its spaces may give an expected name by chance, so
  // the rows must also form a regular table.
  static bool IsTableOfSpaces(const Candidate& candidate) {
    const std::vector<std::string>& row = candidate.header.first_row;
    return !candidate.has_ragged_rows && candidate.header.top->num_rows() > 1 &&
           std::ranges::count(row.begin() + 1, row.end(), "") == 0 &&
           (!candidate.header.csv.header() ||
            std::ranges::none_of(row, [](const std::string& name) {
              return name.find_first_of(kDelimiters) != std::string::npos;
            }));
  }

  const v1::DataFile& file_;
  const std::string_view top_;
  const bool ends_file_;
  const v1::CsvOptions& given_;
  const v1::CsvOptions& defaults_;
  const absl::Span<const std::string> expected_;
};

}  // namespace

absl::StatusOr<CsvHeader> DetectLayout(const v1::DataFile& file,
                                       const CsvTop& top,
                                       const v1::CsvOptions& given,
                                       const v1::CsvOptions& defaults,
                                       absl::Span<const std::string> expected) {
  ABSL_ASSIGN_OR_RETURN(
      Candidate chosen,
      LayoutSearch(file, top, given, defaults, expected).Choose());
  return std::move(chosen.header);
}

}  // namespace lockstep
