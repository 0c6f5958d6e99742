#include "common/data/cells/cell.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"

namespace lockstep {
namespace {

constexpr std::string_view kMissing[] = {"?",    "NA",  "N/A", "n/a",  "#N/A",
                                         "<NA>", "NaN", "nan", "-nan", "NULL",
                                         "null", "NaT", "\\N"};

}  // namespace

CellSyntax CellSyntax::Of(const v1::CsvOptions& csv, bool decimal_comma) {
  CellSyntax syntax = {
      .decimal_comma = decimal_comma,
      .decimal_known =
          csv.has_decimal() && (csv.decimal() == ",") == decimal_comma,
      .not_missing = {csv.not_missing().begin(), csv.not_missing().end()}};
  if (csv.has_date_order()) syntax.date_order = csv.date_order();
  for (const std::string& text : csv.missing()) {
    // Numbers are matched by value, because -999 is also written -999.0.
    const std::string_view marker =
        syntax.more_missing.emplace_back(Trim(text));
    if (const double number = ParsePlainNumber(marker); !std::isnan(number))
      syntax.missing_numbers.push_back(number);
  }
  return syntax;
}

Cell CellSyntax::Parse(std::string_view text) const {
  text = Trim(text);
  if (text.empty() || std::ranges::count(more_missing, text) > 0) return {};
  Cell cell = {ParsePlainNumber(text, decimal_comma), text};
  if (!cell.IsNumber()) {
    if (std::ranges::count(kMissing, text) >
        std::ranges::count(not_missing, text))
      return {.missing_word = text};
    const auto formatted = ParseFormattedNumber(text, decimal_comma);
    if (!formatted || (formatted->doubtful && !decimal_known)) return cell;
    cell.number = formatted->value;
    cell.formatted = true;
    cell.unit = formatted->unit;
  }
  const auto rounded = static_cast<float>(cell.number);
  return std::ranges::count(missing_numbers, rounded) > 0 ? Cell() : cell;
}

std::string_view Trim(std::string_view text) {
  constexpr std::string_view kNoBreakSpace = "\xC2\xA0";
  const bool after_space = text.starts_with(' ');
  do {
    text = absl::StripAsciiWhitespace(text);
  } while (absl::ConsumePrefix(&text, kNoBreakSpace) ||
           absl::ConsumeSuffix(&text, kNoBreakSpace));
  const bool quoted = after_space && text.starts_with('"') &&
                      text.find('"', 1) == text.size() - 1;
  return quoted ? absl::StripAsciiWhitespace(text.substr(1, text.size() - 2))
                : text;
}

}  // namespace lockstep
