#pragma once

#include <cstdint>
#include <forward_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "common/data/arrays/array_value.h"
#include "common/data/batch/arrow_types.h"
#include "common/data/batch/placed_texts.h"
#include "common/data/cells/cell.h"
#include "proto/plan.pb.h"

namespace arrow {
class RecordBatch;
}  // namespace arrow

namespace lockstep {

// Of the rules by which cells are read, for Encoding.version.
inline constexpr int kEncodingVersion = 2;

// Some of a batch's rows, in any order.
using Rows = absl::Span<const int>;

// Consecutive rows of one file, with the columns that were asked for. Whatever
// the file's format, a value reads the same. A span that it returns lasts until
// the next call, and an error names the cell.
class Batch {
 public:
  // `first_row` counts from 1, as a spreadsheet would show the file. `file` and
  // `syntax` must outlive the batch.
  Batch(std::shared_ptr<arrow::RecordBatch> values, std::string_view file,
        int64_t first_row, const CellSyntax& syntax);

  int64_t rows() const;

  std::vector<int> AllRows() const;
  const std::shared_ptr<arrow::RecordBatch>& values() const { return values_; }

  // Up to `count` rows from `begin` on.
  Batch Slice(int64_t begin, int64_t count) const;
  // The same rows with other columns.
  Batch With(std::shared_ptr<arrow::RecordBatch> values) const;
  Batch Only(const std::vector<int>& columns) const;

  // Reads cells as a model with that Encoding.version was trained on them.
  void UseRules(int version) { version_ = version; }

  // Whether the file declares the column to hold strings or categories. NA and
  // 2.0 are then values as they stand.
  bool IsTyped(int column) const;
  bool IsCategorical(int column) const;
  // That of a column of timestamps. Empty if it has none.
  std::string ZoneOf(int column) const;
  // Also kArray for bytes that start like an array or an image.
  ColumnType TypeOf(int column) const;

  // Of every row. Fails for a type such as a list.
  absl::StatusOr<absl::Span<const Cell>> Cells(int column);
  // The same with the text as it was written, which is empty in a gap.
  absl::StatusOr<std::vector<std::string_view>> Texts(int column);
  // NaN for a gap, and 1 and 0 for flags. `other_fix` is as for
  // NotANumberError.
  absl::StatusOr<absl::Span<const double>> Numbers(
      int column, Rows rows, std::string_view other_fix = "");
  // Those of the last Numbers() other than 0. No unit counts as one too.
  const PlacedTexts& units() const { return units_; }
  // As the calendar writes them, though data.csv.date_order comes before its
  // order. See LocalTimestamps() for its clock.
  absl::StatusOr<std::vector<Timestamp>> Timestamps(
      int column, Rows rows, const v1::Calendar& calendar);
  // Calls visit(i, value) for each rows[i] that is no gap.
  absl::Status Arrays(
      int column, Rows rows,
      absl::FunctionRef<absl::Status(int, const ArrayValue&)> visit) const;

  const CellSyntax& syntax() const { return *syntax_; }
  std::string_view file() const { return file_; }
  // For rows between which some were left out: a number for each, in place of
  // those from `first_row` on.
  void SetRowNumbers(std::vector<int64_t> numbers);
  int64_t RowNumber(int64_t row) const {
    return row_numbers_ ? (*row_numbers_)[first_row_ + row] : first_row_ + row;
  }
  int64_t first_row() const { return RowNumber(0); }
  // `flats.csv, row 4182, column "area"`
  std::string Place(int64_t row, int column) const;

 private:
  std::shared_ptr<arrow::Array> Column(int column) const;
  absl::Status TypeError(int column, std::string_view why) const;
  std::optional<Declared> DeclaredAs(int column) const;
  // With `typed`, the usual words for a gap are none.
  absl::StatusOr<absl::Span<const Cell>> ReadCells(int column, bool typed);
  absl::StatusOr<std::vector<Timestamp>> StoredTimestamps(int column,
                                                          Rows rows) const;

  std::shared_ptr<arrow::RecordBatch> values_;
  std::string_view file_;
  int64_t first_row_;  // An index into `row_numbers_`, if there are any.
  std::shared_ptr<const std::vector<int64_t>> row_numbers_;
  const CellSyntax* syntax_;
  int version_ = kEncodingVersion;
  // What `cells_` point into.
  std::shared_ptr<arrow::Array> texts_;
  std::forward_list<std::string> respelled_;
  std::vector<Cell> cells_;
  std::vector<double> numbers_;
  PlacedTexts units_;
};

using BatchVisitor = absl::FunctionRef<absl::Status(Batch&)>;

// For a word where a number belongs. `other_fix` is offered after the usual
// ones.
absl::Status NotANumberError(std::string_view place, std::string_view text,
                             std::string_view other_fix = "");

// With a `limit`, each number must be a gap or an id below it.
template <typename Number>
absl::Status CheckIds(absl::Span<const Number> numbers, int64_t limit,
                      absl::FunctionRef<std::string(size_t)> place_of);

// For a cell whose shape is not that of the `others`.
absl::Status ShapeError(std::string_view place, const Shape& shape,
                        const Shape& others);

}  // namespace lockstep
