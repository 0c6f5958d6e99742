#include "common/data/csv_header.h"

#include <algorithm>
#include <filesystem>
#include <optional>
#include <set>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "arrow/buffer.h"
#include "arrow/csv/parser.h"
#include "arrow/io/memory.h"
#include "common/data/cell.h"
#include "common/data/csv_rows.h"
#include "common/data/limits.h"
#include "common/data/table_file.h"
#include "common/text/messages.h"

namespace lockstep {
namespace {

constexpr std::string_view kDelimiters = ";\t|,";
constexpr int kLongestTitle = 20;

// Whole lines, enough for a title, a header and some rows.
absl::StatusOr<std::string> ReadTop(const Storage& storage,
                                    const v1::DataFile& file,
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
    if (bytes.empty()) return top;
    top += bytes;
    lines += std::max(std::ranges::count(bytes, '\n'),
                      std::ranges::count(bytes, '\r'));
  }
  if (const size_t end = top.find_last_of("\r\n"); end != std::string::npos)
    top.resize(end + 1);
  return top;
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
  std::shared_ptr<arrow::RecordBatch> rows;

  int64_t filled_cells() const {
    return std::ssize(header.first_row) -
           std::ranges::count(header.first_row, "");
  }
};

absl::StatusOr<Reading> Read(const std::string& path, std::string_view top,
                             const v1::CsvOptions& csv) {
  ABSL_RETURN_IF_ERROR(CheckWidth(path, top, csv));
  const auto reader = ReadCsvRows(
      arrow::io::BufferReader::FromString(std::string(top)), csv, {},
      [](const auto&) { return arrow::csv::InvalidRowResult::Skip; });
  if (!reader.ok()) return TextError(path, reader.status());
  while (true) {
    const auto rows = (*reader)->Next();
    if (!rows.ok()) return TextError(path, rows.status());
    if (!*rows) return BadInput("%s has no rows", path);
    int64_t row = 0;
    while (row < (*rows)->num_rows() && IsBlank(**rows, row)) ++row;
    if (row == (*rows)->num_rows()) continue;

    Reading reading = {.header = {.csv = csv}, .rows = (*rows)->Slice(row)};
    for (int i = 0; i < (*rows)->num_columns(); ++i) {
      const std::string_view text = TextAt(**rows, row, i);
      reading.header.first_row.emplace_back(text);
      reading.header.columns.push_back(i < csv.columns_size() ? csv.columns(i)
                                       : csv.header() && !text.empty()
                                           ? std::string(text)
                                           : absl::StrCat("_c", i));
    }
    return reading;
  }
}

bool Fits(const Reading& reading, const std::set<std::string_view>& expected) {
  const CsvHeader& header = reading.header;
  if (!header.csv.columns().empty())
    return header.csv.columns_size() == header.columns.size();
  return expected.empty() ||
         std::ranges::any_of(header.columns, [&](const std::string& column) {
           return expected.contains(column);
         });
}

// The one other delimiter or length of title that fits, if there is just one.
std::optional<Reading> FindOtherReading(
    const std::string& path, std::string_view top, const v1::CsvOptions& given,
    const v1::CsvOptions& usual, const std::set<std::string_view>& expected) {
  const bool may_skip =
      !given.has_skip_rows() && given.header() && given.columns().empty();
  std::vector<Reading> fitting;
  for (const char delimiter : kDelimiters) {
    v1::CsvOptions csv = usual;
    csv.set_delimiter(std::string(1, delimiter));
    if ((given.has_delimiter() && delimiter != DelimiterOf(usual)) ||
        !absl::StrContains(top, delimiter))
      continue;
    // A title has fewer values than the header below it.
    int64_t fullest = 1;
    for (int title = 0; title <= (may_skip ? kLongestTitle : 0); ++title) {
      if (title > 0) csv.set_skip_rows(title);
      absl::StatusOr<Reading> reading = Read(path, top, csv);
      if (!reading.ok()) continue;
      if (reading->filled_cells() > fullest && Fits(*reading, expected)) {
        if (delimiter != DelimiterOf(usual))
          reading->header.settled.set_delimiter(csv.delimiter());
        if (title > 0) reading->header.settled.set_skip_rows(title);
        fitting.push_back(*std::move(reading));
        break;
      }
      fullest = std::max(fullest, reading->filled_cells());
    }
  }
  return fitting.size() == 1 ? std::optional(fitting[0]) : std::nullopt;
}

// What the numbers with one kind of mark show.
struct MarkEvidence {
  bool is_decimal = false;
  std::string_view doubtful;  // Like 1.234, where it may group thousands.
};

MarkEvidence WeighMark(const arrow::RecordBatch& rows, char mark) {
  const CellSyntax syntax = {.decimal_comma = mark == ','};
  MarkEvidence evidence;
  for (int column = 0; column < rows.num_columns(); ++column) {
    for (int64_t row = 0; row < rows.num_rows(); ++row) {
      const std::string_view text = TextAt(rows, row, column);
      const std::string_view digits = absl::StripPrefix(text, "-");
      const size_t at = digits.find(mark);
      if (at == std::string_view::npos || !syntax.Parse(text).IsNumber())
        continue;
      if (at < 1 || at > 3 || digits.size() != at + 4 || digits[0] == '0')
        return {.is_decimal = true};
      evidence.doubtful = text;
    }
  }
  return evidence;
}

absl::Status SettleDecimalMark(const std::string& path,
                               const arrow::RecordBatch& rows,
                               CsvHeader& header) {
  if (header.csv.has_decimal() || DelimiterOf(header.csv) == ',')
    return absl::OkStatus();
  const MarkEvidence points = WeighMark(rows, '.');
  if (points.is_decimal) return absl::OkStatus();
  if (WeighMark(rows, ',').is_decimal) {
    header.csv.set_decimal(",");
    header.settled.set_decimal(",");
  } else if (!points.doubtful.empty() && DelimiterOf(header.csv) == ';') {
    return BadInput(
        R"(%s: the point in %s may be a decimal mark or group thousands; set data.csv.decimal: "." if it is the first, and else remove it)",
        path, Quoted(points.doubtful));
  }
  return absl::OkStatus();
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
  if (std::ranges::count(row, "") + 1 == std::ssize(row))
    return ". If the file starts with a title, set data.csv.skip_rows";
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
  ABSL_ASSIGN_OR_RETURN(const std::string top, ReadTop(storage, file, csv));
  if (Trim(top).empty()) return CsvHeader{.csv = usual};

  const std::set<std::string_view> names(expected.begin(), expected.end());
  absl::StatusOr<Reading> reading = Read(path, top, usual);
  if (!reading.ok() || !Fits(*reading, names)) {
    if (auto other = FindOtherReading(path, top, csv, usual, names))
      reading = *std::move(other);
  }
  ABSL_RETURN_IF_ERROR(reading.status());
  CsvHeader& header = reading->header;
  ABSL_RETURN_IF_ERROR(SettleDecimalMark(path, *reading->rows, header));
  header.hint = Hint(header);
  ABSL_RETURN_IF_ERROR(CheckNamedColumns(path, header));
  return std::move(header);
}

}  // namespace lockstep
