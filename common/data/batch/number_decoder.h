// Decodes a column into doubles. Most of a table's values come this way, so a
// numeric Arrow column is copied directly, and only other types are parsed.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "common/data/batch/cell_decoder.h"
#include "common/data/batch/column_view.h"
#include "common/data/batch/placed_texts.h"

namespace lockstep {

// Its results last until its next call.
class NumberDecoder {
 public:
  // Gives a number for each of `rows`: NaN for a missing value, and 1 or 0 for
  // true or false. Any other word is a NotANumberError() with `other_fix`. It
  // uses `cells` if it has to parse.
  absl::StatusOr<absl::Span<const double>> Decode(const ColumnView& column,
                                                  Rows rows,
                                                  std::string_view other_fix,
                                                  CellDecoder& cells);

  // The units, such as % or $, of the last call's numbers, with "" for no unit.
  // A 0 does not count, because it is the same in any unit.
  const PlacedTexts& units() const { return units_; }

 private:
  std::vector<double> numbers_;
  PlacedTexts units_;
};

// Replaces the numbers that data.csv.missing lists with NaN. Returns the index
// of the first other number that is too large for a float32, if there is one.
// Number is float or double.
template <typename Number>
std::optional<size_t> MarkMissing(const CellSyntax& syntax,
                                  std::vector<Number>& numbers);

}  // namespace lockstep
