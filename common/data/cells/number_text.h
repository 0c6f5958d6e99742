// Numbers as files and spreadsheets write them.
#pragma once

#include <optional>
#include <string_view>

namespace lockstep {

// Such as -1234.5 or 1e-3. NaN if the text is none, or too large for float32.
double ParsePlainNumber(std::string_view text, bool decimal_comma = false);

struct FormattedNumber {
  double value = 0;
  // "%", a currency sign, or empty. It points into the text.
  std::string_view unit;
  // Like 1,234, which the other decimal mark reads as another number.
  bool doubtful = false;
};

// Such as 1,234.50, $12, 45% (which is 45), or (3) and 3- for -3.
std::optional<FormattedNumber> ParseFormattedNumber(std::string_view text,
                                                    bool decimal_comma);

// Whether a word has only digits and the marks of some notation for numbers.
bool IsFormattedNumber(std::string_view word);

}  // namespace lockstep
