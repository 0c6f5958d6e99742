#include "common/data/csv/csv_header.h"

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <optional>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "arrow/buffer.h"
#include "arrow/csv/parser.h"
#include "arrow/io/memory.h"
#include "common/base/messages.h"
#include "common/data/batch/column_names.h"
#include "common/data/cells/cell.h"
#include "common/data/csv/csv_quotes.h"
#include "common/data/csv/csv_rows.h"
#include "common/data/paths/limits.h"
#include "common/data/tables/table_file.h"

namespace lockstep {
namespace {

constexpr std::string_view kDelimiters = ";\t|,";
constexpr int kLongestTitle = 20;

// Whole lines, enough for a title, a header and some rows.
struct Top {
  std::string text;
  bool ends_file = false;
};

absl::StatusOr<Top> ReadTop(const Storage& storage, const v1::DataFile& file,
                            const v1::CsvOptions& csv) {
  ABSL_ASSIGN_OR_RETURN(const TextStream text,
                        OpenText(storage, file, csv.encoding()));
  std::string top;
  for (int64_t lines = 0;
       lines < int64_t{csv.skip_rows()} + 4 * kLongestTitle &&
       top.size() < 3 * kMaxCsvRowBytes;) {
    const auto read = text->Read(std::max<int64_t>(top.size(), 128 << 10));
    if (!read.ok()) return TextError(file.path(), read.status());
    const std::string_view bytes(**read);
    if (bytes.empty()) return Top{std::move(top), /*ends_file=*/true};
    top += bytes;
    lines += std::max(std::ranges::count(bytes, '\n'),
                      std::ranges::count(bytes, '\r'));
  }
  if (const size_t end = top.find_last_of("\r\n"); end != std::string::npos)
    top.resize(end + 1);
  return Top{std::move(top)};
}

// Arrow's reader would take seconds and gigabytes to find this out.
absl::Status CheckWidth(const std::string& path, std::string_view top,
                        const v1::CsvOptions& csv) {
  if (top.size() < kMaxColumns) return absl::OkStatus();
  SkipLines(csv.skip_rows(), top);
  arrow::csv::BlockParser parser(ParseOptionsOf(csv), /*num_cols=*/-1,
                                 /*first_row=*/1, /*max_num_rows=*/1);
  uint32_t parsed = 0;
  // Reading the rows will meet any other error again.
  return parser.ParseFinal(top, &parsed).ok()
             ? CheckColumnCount(path, parser.num_cols())
             : absl::OkStatus();
}

// One way of reading the top of a file.
struct Reading {
  CsvHeader header;
  bool has_ragged_rows = false;

  int64_t filled_cells() const {
    return std::ssize(header.first_row) -
           std::ranges::count(header.first_row, "");
  }
};

// Finds the way in which the top of a file has the expected columns.
class TopReader {
 public:
  TopReader(const v1::DataFile& file, const Top& top,
            const v1::CsvOptions& given, const v1::CsvOptions& usual,
            absl::Span<const std::string> expected)
      : file_(file),
        top_(top.text),
        ends_file_(top.ends_file),
        given_(given),
        usual_(usual),
        expected_(expected) {}

  absl::StatusOr<Reading> Choose() const {
    absl::StatusOr<Reading> plain = Read(usual_);
    if (IsPlanned(file_)) return plain;
    // A title may have a column's name in another case.
    for (const bool exact : {true, false}) {
      if (plain.ok() && Fits(*plain, exact)) return plain;
      std::vector<Reading> fitting;
      for (const char delimiter : kDelimiters) {
        if (auto reading = BelowTitle(std::string(1, delimiter), exact))
          fitting.push_back(*std::move(reading));
      }
      if (fitting.size() == 1) return fitting[0];
      if (!fitting.empty()) return plain;
    }
    for (const std::string_view spaces :
         {std::string_view(" "), kRunOfSpaces}) {
      const auto reading = BelowTitle(std::string(spaces), /*exact=*/false);
      if (reading && IsTableOfSpaces(*reading)) return *reading;
    }
    return plain;
  }

 private:
  absl::StatusOr<Reading> Read(const v1::CsvOptions& csv) const {
    Reading reading = {.header = {.csv = csv}};
    CsvHeader& header = reading.header;
    if (!csv.has_backslash_escapes() && !IsPlanned(file_)) {
      EscapeEvidence evidence(csv);
      evidence.Add(top_);
      if (evidence.HasEscapes(ends_file_))
        header.settled.set_backslash_escapes(true);
      header.csv.MergeFrom(header.settled);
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
    if (!reader.ok()) return TextError(path, reader.status());
    while (true) {
      const auto next = (*reader)->Next();
      if (!next.ok()) return TextError(path, next.status());
      if (!*next) return BadInput("%s has no rows", path);
      const TextRows rows(*next);
      int64_t row = 0;
      while (row < rows.size() && rows.IsBlank(row)) ++row;
      if (row == rows.size()) continue;

      reading.has_ragged_rows = *ragged;
      header.top = rows.batch().Slice(row);
      for (int i = 0; i < rows.columns(); ++i) {
        const std::string_view text = rows.At(row, i);
        header.first_row.emplace_back(text);
        header.columns.push_back(i < csv.columns_size() ? csv.columns(i)
                                 : csv.header() && !text.empty()
                                     ? std::string(text)
                                     : absl::StrCat("_c", i));
      }
      return reading;
    }
  }

  bool Fits(const Reading& reading, bool exact) const {
    const CsvHeader& header = reading.header;
    if (!header.csv.columns().empty())
      return header.csv.columns_size() == header.columns.size();
    ColumnNames names(header.columns);
    if (exact) names.Reserve(header.columns);
    return expected_.empty() ||
           std::ranges::any_of(expected_, [&](const std::string& name) {
             return names.Find(name) != ColumnNames::kAbsent;
           });
  }

  // The reading with that delimiter and the shortest title that fits.
  std::optional<Reading> BelowTitle(const std::string& delimiter,
                                    bool exact) const {
    v1::CsvOptions csv = usual_;
    csv.set_delimiter(delimiter);
    const bool is_usual = DelimiterOf(csv) == DelimiterOf(usual_);
    if (is_usual) csv = usual_;
    if ((given_.has_delimiter() && !is_usual) ||
        !absl::StrContains(top_, DelimiterOf(csv)))
      return std::nullopt;
    const bool may_skip =
        !given_.has_skip_rows() && given_.header() && given_.columns().empty();
    // A title has fewer values than the header below it.
    int64_t fullest = 1;
    for (int title = 0; title <= (may_skip ? kLongestTitle : 0); ++title) {
      if (title > 0) csv.set_skip_rows(title);
      absl::StatusOr<Reading> reading = Read(csv);
      if (!reading.ok()) continue;
      if (reading->filled_cells() > fullest && Fits(*reading, exact)) {
        if (!is_usual) reading->header.settled.set_delimiter(delimiter);
        if (title > 0) reading->header.settled.set_skip_rows(title);
        return *std::move(reading);
      }
      fullest = std::max(fullest, reading->filled_cells());
    }
    return std::nullopt;
  }

  // Names and texts have spaces too, so a name among them proves too little.
  static bool IsTableOfSpaces(const Reading& reading) {
    const std::vector<std::string>& row = reading.header.first_row;
    return !reading.has_ragged_rows && reading.header.top->num_rows() > 1 &&
           std::ranges::count(row.begin() + 1, row.end(), "") == 0 &&
           (!reading.header.csv.header() ||
            std::ranges::none_of(row, [](const std::string& name) {
              return name.find_first_of(kDelimiters) != std::string::npos;
            }));
  }

  const v1::DataFile& file_;
  const std::string_view top_;
  const bool ends_file_;
  const v1::CsvOptions& given_;
  const v1::CsvOptions& usual_;
  const absl::Span<const std::string> expected_;
};

// What the numbers with one kind of mark show.
struct MarkEvidence {
  bool is_decimal = false;
  std::string_view doubtful;  // Like 1.234, where it may group thousands.
};

MarkEvidence WeighMark(const TextRows& rows, char mark) {
  const CellSyntax syntax = {.decimal_comma = mark == ','};
  MarkEvidence evidence;
  for (int column = 0; column < rows.columns(); ++column) {
    for (int64_t row = 0; row < rows.size(); ++row) {
      const std::string_view text = rows.At(row, column);
      if (text.find_first_of(".,") == std::string_view::npos ||
          !syntax.Parse(text).IsNumber())
        continue;
      // 1,234 reads with either mark, and 1,234,567 and 1,234.5 with one.
      const auto other = ParseFormattedNumber(text, mark != ',');
      if (!other) return {.is_decimal = true};
      if (other->doubtful) evidence.doubtful = text;
    }
  }
  return evidence;
}

absl::Status SettleDecimalMark(const v1::DataFile& file, CsvHeader& header) {
  if (header.csv.has_decimal()) return absl::OkStatus();
  const TextRows rows(header.top);
  const MarkEvidence points = WeighMark(rows, '.');
  if (points.is_decimal || DelimiterOf(header.csv) == ',' || IsPlanned(file))
    return absl::OkStatus();
  if (WeighMark(rows, ',').is_decimal) {
    header.csv.set_decimal(",");
    header.settled.set_decimal(",");
  } else if (!points.doubtful.empty() && DelimiterOf(header.csv) == ';') {
    return BadInput(
        R"(%s: the point in %s may be a decimal mark or group thousands; set data.csv.decimal: "." if it is the first, and "," if it is the second)",
        file.path(), Quoted(points.doubtful));
  }
  return absl::OkStatus();
}

// One column's 12.5 proves nothing of another's 1,234, except between commas,
// where a decimal comma would need quotes. A number such as 1,234.5 does.
bool ShowsThousands(const CsvHeader& header) {
  const TextRows rows(header.top);
  if (DelimiterOf(header.csv) == ',' && WeighMark(rows, '.').is_decimal)
    return true;
  const CellSyntax syntax = {.decimal_comma = header.csv.decimal() == ","};
  for (int column = 0; column < rows.columns(); ++column) {
    for (int64_t row = 0; row < rows.size(); ++row) {
      const std::string_view text = rows.At(row, column);
      if (absl::StrContains(text, syntax.decimal_comma ? '.' : ',') &&
          syntax.Parse(text).IsNumber())
        return true;
    }
  }
  return false;
}

bool HasNumber(const std::vector<std::string>& row) {
  return std::ranges::any_of(row, [](const std::string& value) {
    return CellSyntax().Parse(value).IsNumber();
  });
}

std::string Hint(const CsvHeader& header) {
  const std::vector<std::string>& row = header.first_row;
  for (const char other : kDelimiters) {
    if (other == DelimiterOf(header.csv) || !absl::StrContains(row[0], other))
      continue;
    const std::string typed = other == '\t' ? "\\t" : std::string(1, other);
    return absl::StrFormat(
        R"(. If "%s" separates the values, set data.csv.delimiter: "%s")",
        typed, typed);
  }
  if (std::ranges::count(row, "") + 1 == std::ssize(row)) {
    return absl::StrCat(
        ". If the file starts with a title, set data.csv.skip_rows",
        row.size() == 1 && absl::StrContains(row[0], ' ')
            ? R"(, and if spaces separate the values, data.csv.delimiter: " ", or '\s+' for runs of them)"
            : "");
  }
  return header.csv.header() && HasNumber(row)
             ? ". If the file has no header, set data.csv.header: false, and "
               "if it starts with a title, data.csv.skip_rows"
             : "";
}

absl::Status CheckNamedColumns(const std::string& path,
                               const CsvHeader& header) {
  const int count = std::ssize(header.columns);
  const int named = header.csv.columns_size();
  if (named > 0 && named != count) {
    return BadInput(
        "%s has %s, but data.csv.columns names %d; name each column once%s",
        path, Counted(count, "column"), named,
        named + 1 == count && header.first_row.back().empty()
            ? ", also the empty one after the last delimiter"
            : header.hint);
  }
  if (named > 0 && !header.csv.has_header() && HasNumber(header.first_row)) {
    return BadInput(
        "%s starts with a row of data, which would be dropped as its header; "
        "set data.csv.header: false, or true if it is one",
        path);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<CsvHeader> ReadCsvHeader(
    const Storage& storage, const v1::DataFile& file, const v1::CsvOptions& csv,
    absl::Span<const std::string> expected) {
  const std::string& path = file.path();
  v1::CsvOptions usual = csv;
  if (!csv.has_delimiter()) {
    const std::filesystem::path name = absl::AsciiStrToLower(path);
    const bool tabs =
        (IsCompressed(path) ? name.stem() : name).extension() == ".tsv";
    usual.set_delimiter(tabs ? "\t" : ",");
  }
  ABSL_ASSIGN_OR_RETURN(const Top top, ReadTop(storage, file, csv));
  if (Trim(top.text).empty()) return CsvHeader{.csv = usual};

  absl::StatusOr<Reading> reading =
      TopReader(file, top, csv, usual, expected).Choose();
  ABSL_RETURN_IF_ERROR(reading.status());
  CsvHeader& header = reading->header;
  ABSL_RETURN_IF_ERROR(SettleDecimalMark(file, header));
  header.decimal_known = (csv.has_decimal() && !file.csv().has_decimal()) ||
                         ShowsThousands(header);
  header.hint = Hint(header);
  ABSL_RETURN_IF_ERROR(CheckNamedColumns(path, header));
  return std::move(header);
}

}  // namespace lockstep
