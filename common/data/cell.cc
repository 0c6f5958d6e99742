#include "common/data/cell.h"

#include <algorithm>
#include <charconv>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "unicode/uchar.h"
#include "unicode/unistr.h"

namespace lockstep {
namespace {

constexpr std::string_view kMissing[] = {"?",    "NA",  "N/A", "n/a",  "#N/A",
                                         "<NA>", "NaN", "nan", "-nan", "NULL",
                                         "null", "NaT", "\\N"};

float ParseNumber(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  double value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (end != text.end() ||
      (error != std::errc() && !absl::SimpleAtod(text, &value)))
    return NAN;
  // Going through double gives the same float as a Parquet double does.
  const auto rounded = static_cast<float>(value);
  return std::isfinite(rounded) ? rounded : NAN;
}

float ParseWithComma(std::string_view text) {
  // There, 1.234 may well mean a thousand and more.
  if (absl::StrContains(text, '.')) return NAN;
  std::string with_point(text);
  std::ranges::replace(with_point, ',', '.');
  return ParseNumber(with_point);
}

}  // namespace

CellSyntax CellSyntax::Of(const v1::CsvOptions& csv, bool decimal_comma) {
  CellSyntax syntax = {
      .decimal_comma = decimal_comma,
      .not_missing = {csv.not_missing().begin(), csv.not_missing().end()}};
  if (csv.has_date_order()) syntax.date_order = csv.date_order();
  for (const std::string& text : csv.missing()) {
    // By value, since -999 is also written -999.0.
    const std::string_view marker =
        syntax.more_missing.emplace_back(Trim(text));
    if (const float number = ParseNumber(marker); !std::isnan(number))
      syntax.missing_numbers.push_back(number);
  }
  return syntax;
}

Cell CellSyntax::Parse(std::string_view text) const {
  text = Trim(text);
  if (text.empty() || std::ranges::count(more_missing, text) > 0) return {};
  const float number = decimal_comma ? ParseWithComma(text) : ParseNumber(text);
  const bool gap = std::isnan(number)
                       ? std::ranges::count(kMissing, text) >
                             std::ranges::count(not_missing, text)
                       : std::ranges::count(missing_numbers, number) > 0;
  return gap ? Cell() : Cell{number, text};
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

bool IsFormattedNumber(std::string_view word) {
  // Bytes beyond ASCII stand for currency signs, typeset minus signs and thin
  // spaces, of which a number has few.
  const auto is_foreign = [](char c) { return (c & 0x80) != 0; };
  const size_t first = word.find_first_of("0123456789");
  if (first == std::string_view::npos ||
      std::ranges::count_if(word, is_foreign) > 9)
    return false;
  const icu::UnicodeString characters = std::ranges::any_of(word, is_foreign)
                                            ? icu::UnicodeString::fromUTF8(word)
                                            : "";
  for (int i = 0; i < characters.length(); ++i) {
    if (u_isalpha(characters.char32At(i))) return false;
  }
  const size_t last = word.find_last_of("0123456789");
  for (size_t i = 0; i < word.size(); ++i) {
    const std::string_view allowed =
        i < first || i > last ? "+-($%) ,." : "0123456789,.' ";
    if (!is_foreign(word[i]) && !absl::StrContains(allowed, word[i]))
      return false;
  }
  return true;
}

std::string_view WithoutZeroFraction(std::string_view text) {
  const size_t first_digit = text.starts_with('-') ? 1 : 0;
  const size_t point = text.find_first_not_of("0123456789", first_digit);
  const bool whole = point != first_digit && point != std::string_view::npos &&
                     text[point] == '.' && point + 1 < text.size() &&
                     text.find_last_not_of('0') == point;
  return whole ? text.substr(0, point) : text;
}

std::string_view CategoryKey(std::string_view text) {
  for (const std::string_view truth : {"true", "false"}) {
    if (absl::EqualsIgnoreCase(text, truth)) return truth;
  }
  return WithoutZeroFraction(text);
}

}  // namespace lockstep
