// Rows that parse but are no data, or not one row of it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/status/status.h"
#include "common/data/cells/cell.h"
#include "common/data/csv/csv_rows.h"

namespace lockstep {

// Knows a header again, in any order and case.
class HeaderMatcher {
 public:
  explicit HeaderMatcher(const std::vector<std::string>& header);

  bool Matches(const TextRows& rows, int64_t row) const;

 private:
  absl::flat_hash_set<std::string> names_;
  size_t longest_ = 0;
};

// The words of `row` that stand above columns of numbers or dates, if the whole
// row is unlike those below it, as one of units is. Otherwise none.
std::vector<std::string> UnitsIn(const TextRows& rows, int64_t row,
                                 const CellSyntax& syntax);

struct CellPlace {
  int64_t row;
  int column;
};

// Two stray quotes in one column make the rows between them one legal value.
// This finds the first value whose lines have just the delimiters of such rows,
// and between those what the columns usually hold.
std::optional<CellPlace> FindSwallowedRows(const TextRows& rows,
                                           int64_t first_row, char delimiter,
                                           const CellSyntax& syntax);

}  // namespace lockstep
