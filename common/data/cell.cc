#include "common/data/cell.h"

#include <algorithm>
#include <charconv>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"

namespace lockstep {
namespace {

constexpr std::string_view kMissing[] = {"?",    "NA",   "N/A",  "n/a",
                                         "#N/A", "<NA>", "NaN",  "nan",
                                         "-nan", "NULL", "null", "\\N"};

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

Cell CellSyntax::Parse(std::string_view text) const {
  text = Trim(text);
  if (text.empty() || std::ranges::count(more_missing, text) > 0) return {};
  const float number = decimal_comma ? ParseWithComma(text) : ParseNumber(text);
  if (std::isnan(number) && std::ranges::count(kMissing, text) > 0) return {};
  return {number, text};
}

std::string_view Trim(std::string_view text) {
  constexpr std::string_view kNoBreakSpace = "\xC2\xA0";
  do {
    text = absl::StripAsciiWhitespace(text);
  } while (absl::ConsumePrefix(&text, kNoBreakSpace) ||
           absl::ConsumeSuffix(&text, kNoBreakSpace));
  return text;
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
