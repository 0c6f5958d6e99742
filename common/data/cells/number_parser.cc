#include "common/data/cells/number_parser.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "unicode/uchar.h"
#include "unicode/unistr.h"
#include "unicode/utf8.h"

namespace lockstep {
namespace {

constexpr std::string_view kDecimalDigits = "0123456789";

// What stands before and after a number's digits.
struct Affixes {
  std::string signs;  // The characters of "+-()" that it has, in order.
  std::string_view unit;

  // Returns false if `text` is more than signs, spaces and one unit.
  bool Add(std::string_view text) {
    for (size_t at = 0; at < text.size();) {
      const size_t start = at;
      UChar32 c = 0;
      // NOLINTNEXTLINE(bugprone-inc-dec-in-conditions): ICU's macro.
      U8_NEXT(text.data(), at, text.size(), c);
      if (c == U'−') c = '-';
      if (c == '+' || c == '-' || c == '(' || c == ')') {
        signs += static_cast<char>(c);
      } else if (c == '%' || u_charType(c) == U_CURRENCY_SYMBOL) {
        if (!unit.empty()) return false;
        unit = text.substr(start, at - start);
      } else if (u_charType(c) != U_SPACE_SEPARATOR) {
        return false;
      }
    }
    return true;
  }
};

// Whether the digits are in groups of three, or in India's groups, as in
// 12,34,567.
bool AreThousands(const std::vector<std::string_view>& groups) {
  if (groups[0].empty() || groups[0].size() > 3 || groups[0][0] == '0' ||
      groups.back().size() != 3 || groups[1].size() < 2 || groups[1].size() > 3)
    return false;
  return std::all_of(
      groups.begin() + 1, groups.end() - 1,
      [&](std::string_view group) { return group.size() == groups[1].size(); });
}

}  // namespace

double ParsePlainNumber(std::string_view text, bool decimal_comma) {
  if (decimal_comma) {
    if (absl::StrContains(text, '.')) return NAN;
    std::string with_point(text);
    std::ranges::replace(with_point, ',', '.');
    return ParsePlainNumber(with_point);
  }
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  double value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (end != text.end() ||
      (error != std::errc() && !absl::SimpleAtod(text, &value)))
    return NAN;
  return std::isfinite(static_cast<float>(value)) ? value : NAN;
}

std::optional<FormattedNumber> ParseFormattedNumber(std::string_view text,
                                                    bool decimal_comma) {
  if (text.empty() || absl::ascii_isalpha(text[0])) return std::nullopt;
  const char point = decimal_comma ? ',' : '.';
  size_t begin = text.find_first_of(kDecimalDigits);
  if (begin == std::string_view::npos) return std::nullopt;
  if (begin > 0 && text[begin - 1] == point) --begin;
  const size_t end = text.find_last_of(kDecimalDigits) + 1;
  Affixes affixes;
  if (!affixes.Add(text.substr(0, begin)) || !affixes.Add(text.substr(end)))
    return std::nullopt;
  const bool negative = affixes.signs == "-" || affixes.signs == "()";
  // 65+ is an age band, and not a number.
  if (!negative && !affixes.signs.empty() &&
      (affixes.signs != "+" || text.find('+') > begin))
    return std::nullopt;

  const std::string_view digits = text.substr(begin, end - begin);
  const std::string_view whole = digits.substr(0, digits.find(point));
  std::vector<std::string_view> groups = {whole};
  const std::string_view other_point = decimal_comma ? "." : ",";
  for (const std::string_view mark :
       {other_point, {" "}, {"\u00A0"}, {"\u202F"}, {"\u2009"}, {"'"}, {"’"}}) {
    if (!absl::StrContains(whole, mark)) continue;
    groups = absl::StrSplit(whole, mark);
    if (!AreThousands(groups)) return std::nullopt;
    break;
  }
  const double value = ParsePlainNumber(
      absl::StrCat(absl::StrJoin(groups, ""), digits.substr(whole.size())),
      decimal_comma);
  if (std::isnan(value)) return std::nullopt;
  // Countries that put $ or £ first use a decimal point, so $1,234 is in no
  // doubt.
  const bool english =
      !decimal_comma && (text.find('$') < begin || text.find("£") < begin);
  return FormattedNumber{negative ? -value : value, affixes.unit,
                         groups.size() == 2 && whole == digits && !english &&
                             absl::StrContains(whole, other_point)};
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

}  // namespace lockstep
