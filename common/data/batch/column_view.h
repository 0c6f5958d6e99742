// What the decoders in this folder take: the values of one column of a Batch,
// with all that is needed to interpret them and to name a bad one.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "common/data/cells/cell.h"

namespace arrow {
class Array;
class Field;
}  // namespace arrow

namespace lockstep {

// The indices of some of a batch's rows, in any order.
using Rows = absl::Span<const int>;

// Says which row of which file each row of a batch is. Row numbers count from
// 1, as a spreadsheet would show the file.
struct RowOrigin {
  std::string_view file;
  // The number of the first row or, with `numbers`, its index there.
  int64_t first = 0;
  // It is set only if the rows are not consecutive in the file.
  std::shared_ptr<const std::vector<int64_t>> numbers;

  int64_t Number(int64_t row) const {
    return numbers ? (*numbers)[first + row] : first + row;
  }
  // Names a cell, such as `flats.csv, row 4182, column "area"`.
  std::string Place(int64_t row, std::string_view column) const;
};

// It must not outlive its batch.
struct ColumnView {
  // The name and the type as the file has them.
  const arrow::Field& field;
  // The values without their wrapping, such as a dictionary or an extension.
  std::shared_ptr<arrow::Array> values;
  const CellSyntax& syntax;
  const RowOrigin& origin;

  std::string Place(int64_t row) const;
  // The error for a column whose type cannot be used, for the reason `why`.
  absl::Status TypeError(std::string_view why) const;
};

}  // namespace lockstep
