#pragma once

#include <cmath>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/data/cells/number_text.h"
#include "proto/job.pb.h"

namespace lockstep {

// One value of a table, read the same way whatever format it came in.
struct Cell {
  double number = NAN;    // Finite as a float32, or NaN if there is none.
  std::string_view text;  // Trimmed. Empty in a gap.
  // Of a gap that is written as a usual word, such as NA.
  std::string_view gap_word;
  // Whether the number is a FormattedNumber, and its unit.
  bool formatted = false;
  std::string_view unit;

  bool IsNumber() const { return !std::isnan(number); }
  bool IsPlainNumber() const { return IsNumber() && !formatted; }
  // Python's "None" is a gap among numbers, but a fair category among words.
  bool IsWord() const { return !IsNumber() && !text.empty() && text != "None"; }
};

// What a file's schema says of a column, beyond the Arrow type that it is read
// as.
enum class Declared { kString, kCategory, kUtc };

// How a file writes its numbers and gaps.
struct CellSyntax {
  bool decimal_comma = false;
  // Whether that is more than the default, so that 1,234 is in no doubt.
  bool decimal_known = false;
  // Beside the usual spellings of a gap, and in spite of them.
  std::vector<std::string> more_missing;
  std::vector<float> missing_numbers;
  std::vector<std::string> not_missing;
  std::optional<v1::DateOrder> date_order;
  // By column. CSV and the names of folders declare nothing.
  std::map<std::string, Declared> declared;

  // The gaps and dates of data.csv, which hold for Parquet too.
  static CellSyntax Of(const v1::CsvOptions& csv, bool decimal_comma);

  // The result points into `text`.
  Cell Parse(std::string_view text) const;
};

// Removes white space, no-break spaces too, from both ends. After a space, CSV
// takes quotes for part of the value, so then it removes those too.
std::string_view Trim(std::string_view text);

// Turns 3.0 into 3: tools write whole numbers that way once a column has a gap.
std::string_view WithoutZeroFraction(std::string_view text);

// Is equal for texts that tools write for one value, such as 3.0 and 3, or True
// and TRUE.
std::string_view CategoryKey(std::string_view text);

}  // namespace lockstep
