#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "common/data/cell.h"

namespace arrow {
class Array;
class RecordBatch;
}  // namespace arrow

namespace lockstep {

// Consecutive rows of one file, with the columns that were asked for.
class Batch {
 public:
  // `first_row` counts from 1, as a spreadsheet would show the file. `file` and
  // `syntax` must outlive the batch.
  Batch(std::shared_ptr<arrow::RecordBatch> values, std::string_view file,
        int64_t first_row, const CellSyntax& syntax);

  int64_t rows() const;
  const std::shared_ptr<arrow::RecordBatch>& values() const { return values_; }

  // Up to `count` rows from `begin` on.
  Batch Slice(int64_t begin, int64_t count) const;

  // The result lasts until the next call. Without `with_text`, a cell that
  // holds a number may lack its text. Fails for a type such as a list.
  absl::StatusOr<absl::Span<const Cell>> Cells(int column, bool with_text);

  // `flats.csv, row 4182, column "area"`
  std::string Place(int64_t row, int column) const;

 private:
  absl::Status ReadNumbers(const arrow::Array& column);
  absl::Status ReadTexts(const arrow::Array& column);

  std::shared_ptr<arrow::RecordBatch> values_;
  std::string_view file_;
  int64_t first_row_;
  const CellSyntax& syntax_;
  std::shared_ptr<arrow::Array> texts_;  // What `cells_` point into.
  std::vector<Cell> cells_;
};

using BatchVisitor = absl::FunctionRef<absl::Status(Batch&)>;

// For a word where a number belongs. `other_fix` is offered after the usual
// ones.
absl::Status NotANumberError(std::string_view place, std::string_view text,
                             std::string_view other_fix = "");

}  // namespace lockstep
