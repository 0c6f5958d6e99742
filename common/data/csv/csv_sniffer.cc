#include "common/data/csv/csv_sniffer.h"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "arrow/buffer.h"
#include "arrow/io/interfaces.h"
#include "arrow/record_batch.h"
#include "common/base/messages.h"
#include "common/data/cells/cell.h"
#include "common/data/csv/csv_layout.h"
#include "common/data/csv/csv_rows.h"
#include "common/data/paths/limits.h"

namespace lockstep {
namespace {

absl::StatusOr<CsvTop> ReadTop(const Storage& storage, const v1::DataFile& file,
                               const v1::CsvOptions& csv) {
  ABSL_ASSIGN_OR_RETURN(const TextStream text,
                        OpenText(storage, file, csv.encoding()));
  std::string top;
  for (int64_t lines = 0;
       lines < int64_t{csv.skip_rows()} + 4 * kMaxTitleLines &&
       top.size() < 3 * kMaxCsvRowBytes;) {
    const auto read = text->Read(std::max<int64_t>(top.size(), 128 << 10));
    if (!read.ok()) return TextError(file.path(), read.status());
    const std::string_view bytes(**read);
    if (bytes.empty()) return CsvTop{std::move(top), /*ends_file=*/true};
    top += bytes;
    lines += std::max(std::ranges::count(bytes, '\n'),
                      std::ranges::count(bytes, '\r'));
  }
  if (const size_t end = top.find_last_of("\r\n"); end != std::string::npos)
    top.resize(end + 1);
  return CsvTop{std::move(top)};
}

// What a file's numbers show about a point or a comma as their decimal mark.
struct MarkEvidence {
  // Whether some number can only be read with that decimal mark.
  bool is_decimal = false;
  // A number such as 1.234, in which the mark may also group thousands.
  std::string_view doubtful;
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
      // 1,234 is a number with either decimal mark. 1,234,567 and 1,234.5 are
      // numbers with only one.
      const auto other = ParseFormattedNumber(text, mark != ',');
      if (!other) return {.is_decimal = true};
      if (other->doubtful) evidence.doubtful = text;
    }
  }
  return evidence;
}

// The sample of rows, without the columns of those names.
std::shared_ptr<arrow::RecordBatch> WithoutColumns(
    const CsvHeader& header, absl::Span<const std::string> names) {
  if (names.empty() || !header.top) return header.top;
  std::vector<int> kept;
  for (int i = 0; i < header.top->num_columns(); ++i) {
    const auto is_named = [&](const std::string& name) {
      return i < std::ssize(header.columns) &&
             absl::EqualsIgnoreCase(name, header.columns[i]);
    };
    if (std::ranges::none_of(names, is_named)) kept.push_back(i);
  }
  return *header.top->SelectColumns(kept);
}

absl::Status DetectDecimalMark(const v1::DataFile& file, const TextRows& rows,
                               CsvHeader& header) {
  if (header.csv.has_decimal()) return absl::OkStatus();
  const MarkEvidence points = WeighMark(rows, '.');
  if (points.is_decimal || DelimiterOf(header.csv) == ',' || IsPlanned(file))
    return absl::OkStatus();
  if (WeighMark(rows, ',').is_decimal) {
    header.csv.set_decimal(",");
    header.detected.set_decimal(",");
  } else if (!points.doubtful.empty() && DelimiterOf(header.csv) == ';') {
    return BadInput(
        R"(%s: the point in %s may be a decimal mark or group thousands; set data.csv.decimal: "." if it is the first, and "," if it is the second)",
        file.path(), Quoted(points.doubtful));
  }
  return absl::OkStatus();
}

// Whether the first rows prove that the other mark groups thousands, as the
// number 1,234.5 does. A 12.5 in one column proves nothing about a 1,234 in
// another, unless commas are the delimiter: a decimal comma would then need
// quotes.
bool ShowsThousands(const TextRows& rows, const CsvHeader& header) {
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

// Guesses which option is wrong, in case an expected column is absent.
std::string MissingColumnHint(const CsvHeader& header) {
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

// Checks that data.csv.columns fits the file.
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

absl::StatusOr<CsvHeader> SniffCsv(const Storage& storage,
                                   const v1::DataFile& file,
                                   const v1::CsvOptions& csv,
                                   absl::Span<const std::string> expected,
                                   absl::Span<const std::string> lists) {
  const std::string& path = file.path();
  v1::CsvOptions defaults = csv;
  if (!csv.has_delimiter()) {
    const std::filesystem::path name = absl::AsciiStrToLower(path);
    const bool tabs =
        (IsCompressed(path) ? name.stem() : name).extension() == ".tsv";
    defaults.set_delimiter(tabs ? "\t" : ",");
  }
  ABSL_ASSIGN_OR_RETURN(const CsvTop top, ReadTop(storage, file, csv));
  if (Trim(top.text).empty()) return CsvHeader{.csv = defaults};

  ABSL_ASSIGN_OR_RETURN(CsvHeader header,
                        DetectLayout(file, top, csv, defaults, expected));
  const TextRows rows(WithoutColumns(header, lists));
  ABSL_RETURN_IF_ERROR(DetectDecimalMark(file, rows, header));
  header.decimal_known = (csv.has_decimal() && !file.csv().has_decimal()) ||
                         ShowsThousands(rows, header);
  header.hint = MissingColumnHint(header);
  ABSL_RETURN_IF_ERROR(CheckNamedColumns(path, header));
  return header;
}

}  // namespace lockstep
