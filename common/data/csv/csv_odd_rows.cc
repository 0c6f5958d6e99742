#include "common/data/csv/csv_odd_rows.h"

#include <algorithm>
#include <map>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/base/messages.h"
#include "common/data/cells/date_parser.h"

namespace lockstep {
namespace {

// A measure is a number or a date.
enum class Kind { kMissing, kMeasure, kWord };

Kind KindOf(std::string_view text, const CellSyntax& syntax) {
  const Cell cell = syntax.Parse(text);
  if (!cell.IsNumber() && !cell.IsWord()) return Kind::kMissing;
  return cell.IsNumber() || IsFormattedNumber(cell.text) ||
                 StartsWithDate(cell.text)
             ? Kind::kMeasure
             : Kind::kWord;
}

// Summarises what one column holds, from `first_row` on.
class ColumnProfile {
 public:
  ColumnProfile(const TextRows& rows, int64_t first_row, int column,
                const CellSyntax& syntax)
      : syntax_(syntax) {
    for (int64_t row = first_row; row < rows.size(); ++row) {
      if (rows.IsBlank(row)) continue;
      const std::string_view text = rows.Untrimmed(row, column);
      const Kind kind = KindOf(text, syntax);
      measures_ += kind == Kind::kMeasure ? 1 : 0;
      has_words_ |= kind == Kind::kWord;
      has_padding_ |= text.starts_with(' ');
      values_.insert(Trim(text));
    }
  }

  bool HasOnlyMeasures(int at_least) const {
    return !has_words_ && measures_ >= at_least;
  }
  bool Has(std::string_view text) const { return values_.contains(text); }

  // Returns 1 if `text` is much like the column's values, -1 if it is unlike
  // them, and 0 if there is no telling.
  int Likeness(std::string_view text) const {
    // Prose has a space after its commas, and commas at the ends of its lines.
    if (text.starts_with(' ') && !has_padding_) return -1;
    if (Trim(text).empty()) return Has("") ? 0 : -1;
    if (Has(Trim(text))) return 1;
    const Kind kind = KindOf(text, syntax_);
    if (!HasOnlyMeasures(1) || kind == Kind::kMissing) return 0;
    if (kind == Kind::kWord) return -1;
    // A column with a few numbers that recur holds classes, and `text` is not
    // one of those.
    return 10 * std::ssize(values_) < measures_ ? 0 : 1;
  }

 private:
  const CellSyntax& syntax_;
  absl::flat_hash_set<std::string_view> values_;
  int64_t measures_ = 0;
  bool has_words_ = false;
  bool has_padding_ = false;
};

// The cells that a value in `column` would be without its quotes, or none if
// they would not make whole rows.
std::vector<std::string_view> AsCells(std::string_view value, int column,
                                      int columns, char delimiter) {
  const std::vector<std::string_view> lines =
      absl::StrSplit(value, absl::ByAnyChar("\r\n"));
  std::vector<std::string_view> cells;
  for (size_t i = 0; lines.size() > 1 && i < lines.size(); ++i) {
    const bool last = i + 1 == lines.size();
    if (i > 0 && !last && Trim(lines[i]).empty()) continue;
    const int expected = i == 0 ? columns - 1 - column
                         : last ? column
                                : columns - 1;
    if (std::ranges::count(lines[i], delimiter) != expected) return {};
    for (const std::string_view cell : absl::StrSplit(lines[i], delimiter))
      cells.push_back(cell);
  }
  return cells;
}

// Recognises a header among the rows, with its names in any order and case.
class HeaderMatcher {
 public:
  explicit HeaderMatcher(const std::vector<std::string>& header);

  bool Matches(const TextRows& rows, int64_t row) const;

 private:
  absl::flat_hash_set<std::string> names_;
  size_t longest_ = 0;
};

HeaderMatcher::HeaderMatcher(const std::vector<std::string>& header) {
  // A row of data may well equal a header that has one name or only numbers, so
  // such a header matches nothing.
  if (header.size() < 2 || std::ranges::none_of(header, [](const auto& name) {
        return KindOf(name, {}) == Kind::kWord;
      }))
    return;
  for (const std::string& name : header) {
    names_.insert(absl::AsciiStrToLower(name));
    longest_ = std::max(longest_, name.size());
  }
}

bool HeaderMatcher::Matches(const TextRows& rows, int64_t row) const {
  absl::flat_hash_set<std::string> seen;
  for (int column = 0; column < rows.columns(); ++column) {
    std::string_view text = rows.At(row, column);
    // An appended file brings its byte-order mark along, and the parser does
    // not see a quote after that as one.
    if (absl::ConsumePrefix(&text, kByteOrderMark))
      text = absl::StripSuffix(absl::StripPrefix(text, "\""), "\"");
    if (text.size() > longest_) return false;
    const auto name = names_.find(absl::AsciiStrToLower(text));
    if (name == names_.end()) return false;
    seen.insert(*name);
  }
  return seen.size() == names_.size();
}

// If `row` is unlike the rows below it, as a row of units is, returns those of
// its words that stand above columns of numbers or dates. Otherwise none.
std::vector<std::string> UnitsIn(const TextRows& rows, int64_t row,
                                 const CellSyntax& syntax) {
  // A header may have yet more rows, so skip two if there are enough to spare.
  const int64_t below = row + (rows.size() - row > 10 ? 3 : 1);
  std::vector<int> worded;
  int measures = 0;
  for (int column = 0; column < rows.columns(); ++column) {
    const Kind kind = KindOf(rows.At(row, column), syntax);
    if (kind == Kind::kWord) worded.push_back(column);
    if (kind == Kind::kMeasure) ++measures;
  }
  // A row of units may have a few numbers: the unit of a ratio is 1.
  if (std::ssize(worded) <= 2 * measures) return {};
  std::vector<std::string> units;
  for (const int column : worded) {
    const ColumnProfile profile(rows, below, column, syntax);
    if (profile.Has(rows.At(row, column))) return {};
    if (profile.HasOnlyMeasures(3)) units.emplace_back(rows.At(row, column));
  }
  if (std::ssize(units) <= 2 * measures) units.clear();
  return units;
}

struct CellIndex {
  int64_t row;
  int column;
};

// Two stray quotes in one column make the rows between them one legal value.
// This finds the first value whose lines have exactly the delimiters of such
// rows and, between those, what the columns usually hold.
std::optional<CellIndex> FindSwallowedRows(const TextRows& rows,
                                           int64_t first_row, char delimiter,
                                           const CellSyntax& syntax) {
  std::map<int, ColumnProfile> profiles;
  const int columns = rows.columns();
  for (int column = 0; column < columns; ++column) {
    if (!rows.MayHaveLineBreaks(column)) continue;
    for (int64_t row = first_row; row < rows.size(); ++row) {
      const std::vector<std::string_view> cells =
          AsCells(rows.Untrimmed(row, column), column, columns, delimiter);
      // Prose matches a single delimiter by chance, so that alone shows
      // nothing.
      const int64_t line_breaks = std::ssize(cells) / columns;
      int64_t likeness = line_breaks * (columns - 1) > 1 ? 1 : 0;
      for (size_t i = 0; columns > 1 && i < cells.size(); ++i) {
        const int own = (column + i) % columns;
        likeness += profiles.try_emplace(own, rows, first_row, own, syntax)
                        .first->second.Likeness(cells[i]);
      }
      if (likeness > 0) return CellIndex{row, column};
    }
  }
  return std::nullopt;
}

}  // namespace

absl::Status CheckForOddRows(const CsvBlock& block, bool at_top,
                             const std::string& path, const CsvHeader& header,
                             const CellSyntax& syntax) {
  const TextRows& rows = block.rows;
  const int64_t first = block.data.front();
  if (header.csv.header()) {
    const HeaderMatcher matcher(header.first_row);
    for (const int64_t row : block.data) {
      if (!matcher.Matches(rows, row)) continue;
      return BadInput(
          "%s, row %d: repeats the header, as when files are joined; remove "
          "each repeated header, or list the files one by one",
          path, block.first_number + row);
    }
  }
  if (header.csv.header() && at_top) {
    if (const auto units = UnitsIn(rows, first, syntax); !units.empty()) {
      return BadInput(
          "%s, row %d: the whole row is no data, and may be units or a second "
          "header: it has %s where the rows below have numbers or dates; "
          "remove the row, or list such words under data.csv.missing if they "
          "mark gaps",
          path, block.first_number + first, QuotedList(units));
    }
  }
  if (header.csv.multiline()) return absl::OkStatus();
  const std::optional<CellIndex> cell =
      FindSwallowedRows(rows, first, DelimiterOf(header.csv), syntax);
  if (!cell) return absl::OkStatus();
  return StrayQuoteError(path, header, block.first_number + cell->row,
                         cell->column, rows.Untrimmed(cell->row, cell->column),
                         "and the text between looks like rows");
}

absl::Status StrayQuoteError(const std::string& path, const CsvHeader& header,
                             int64_t row, int column, std::string_view text,
                             std::string_view evidence) {
  // The row may have more cells than the file has columns.
  const std::string& name =
      header.columns[std::min<size_t>(column, header.columns.size() - 1)];
  return BadInput(
      "%s, row %d, column %s: a quote opens here and closes some lines "
      "below, %s: %s; remove the stray quotes or set data.csv.quoting: "
      "false, or set data.csv.multiline: true if it is one value",
      path, row, Quoted(name), evidence, Quoted(text));
}

}  // namespace lockstep
