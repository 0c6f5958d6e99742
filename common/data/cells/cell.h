// Decides what the text of one cell is: a number, a word or a missing value.
// Every format's cells pass through here, so they read the same in all of them.
#pragma once

#include <cmath>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/data/cells/number_parser.h"
#include "proto/job.pb.h"

namespace lockstep {

// One parsed value of a table. It points into the text that it came from.
struct Cell {
  // NaN if the cell is not a number. Otherwise it is finite, even as a float32.
  double number = NAN;
  // Trimmed, and empty for a missing value.
  std::string_view text;
  // The word, such as NA, if that is how a missing value was written.
  std::string_view missing_word;
  // Whether the number is a FormattedNumber, and if so its unit.
  bool formatted = false;
  std::string_view unit;

  bool IsNumber() const { return !std::isnan(number); }
  bool IsPlainNumber() const { return IsNumber() && !formatted; }
  // Python's None is not a word: among numbers it is a missing value. It keeps
  // its text, because among words it is a fair category.
  bool IsWord() const { return !IsNumber() && !text.empty() && text != "None"; }
};

// What a file's schema says of a column, beyond the Arrow type that it is read
// as.
enum class Declared {
  kString,    // Text, in which NA is a value like any other.
  kCategory,  // Categories, even if they are numbers.
  kUtc,       // Timestamps in UTC, although their type has no zone.
};

// How one file writes its numbers, dates and missing values.
struct CellSyntax {
  bool decimal_comma = false;
  // Whether the decimal mark was set or proven, and is not just the default.
  // Only then is 1,234 read as a number.
  bool decimal_known = false;
  // The markers of data.csv.missing, and the values of those that are numbers.
  std::vector<std::string> more_missing;
  std::vector<float> missing_numbers;
  // The usual markers, such as NA, that are real values in this file.
  std::vector<std::string> not_missing;
  std::optional<v1::DateOrder> date_order;
  // By the column's name. CSV files and partitions declare nothing.
  std::map<std::string, Declared> declared;

  // Takes the options for missing values and dates, which hold for Parquet too.
  static CellSyntax Of(const v1::CsvOptions& csv, bool decimal_comma);

  Cell Parse(std::string_view text) const;
};

// Removes white space, including no-break spaces, from both ends. If the text
// starts with a space, it also removes quotes round it, because a CSV parser
// keeps those of the second value in `a, "b"`.
std::string_view Trim(std::string_view text);

}  // namespace lockstep
