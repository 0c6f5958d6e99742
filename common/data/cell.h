#pragma once

#include <cmath>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "proto/job.pb.h"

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
  // Beside the usual spellings of a gap, and in spite of them.
  std::vector<std::string> more_missing;
  std::vector<float> missing_numbers;
  std::vector<std::string> not_missing;
  std::optional<v1::DateOrder> date_order;

  // The gaps and dates of data.csv, which hold for Parquet too.
  static CellSyntax Of(const v1::CsvOptions& csv, bool decimal_comma);

  // The result points into `text`.
  Cell Parse(std::string_view text) const;
};

// Removes white space, no-break spaces too, from both ends. After a space, CSV
// takes quotes for part of the value, so then it removes those too.
std::string_view Trim(std::string_view text);

// Whether a word is a number in some other notation: 1,5 or $1,200 or (3%).
bool IsFormattedNumber(std::string_view word);

// Turns 3.0 into 3: tools write whole numbers that way once a column has a gap.
std::string_view WithoutZeroFraction(std::string_view text);

// Is equal for texts that name one category, such as 3.0 and 3, or True and
// TRUE.
std::string_view CategoryKey(std::string_view text);

}  // namespace lockstep
