#pragma once

#include <cmath>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep {

// One value of a table, read the same way whatever format it came in.
struct Cell {
  float number = NAN;     // Finite, or NaN if the cell holds no number.
  std::string_view text;  // Trimmed. Empty in a gap.

  bool IsNumber() const { return !std::isnan(number); }
  // Python's "None" is a gap among numbers, but a fair category among words.
  bool IsWord() const { return !IsNumber() && !text.empty() && text != "None"; }
};

// How a file writes its numbers and gaps.
struct CellSyntax {
  bool decimal_comma = false;
  std::vector<std::string> more_missing;

  // The result points into `text`.
  Cell Parse(std::string_view text) const;
};

// Removes white space, no-break spaces too, from both ends.
std::string_view Trim(std::string_view text);

// Turns 3.0 into 3: tools write whole numbers that way once a column has a gap.
std::string_view WithoutZeroFraction(std::string_view text);

// Is equal for texts that name one category, such as 3.0 and 3, or True and
// TRUE.
std::string_view CategoryKey(std::string_view text);

}  // namespace lockstep
