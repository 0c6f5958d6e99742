// Parses numbers from text, both as programs write them and as spreadsheets
// format them. CellSyntax::Parse() calls it for each cell.
#pragma once

#include <optional>
#include <string_view>

namespace lockstep {

// Parses a number such as -1234.5 or 1e-3. Returns NaN if the text is not one,
// or is too large for a float32.
double ParsePlainNumber(std::string_view text, bool decimal_comma = false);

struct FormattedNumber {
  double value = 0;
  // "%", a currency sign, or empty. It points into the text.
  std::string_view unit;
  // Whether the other decimal mark would make it another number, as with 1,234.
  bool doubtful = false;
};

// Parses a number such as 1,234.50, $12 or 45%, which is 45. Both (3) and 3-
// are -3.
std::optional<FormattedNumber> ParseFormattedNumber(std::string_view text,
                                                    bool decimal_comma);

// A loose test of whether `word` looks like a number in some notation: it has
// only digits, signs and separators. It may be true of a word that
// ParseFormattedNumber() refuses, and so tells a bad number from a category.
bool IsFormattedNumber(std::string_view word);

}  // namespace lockstep
