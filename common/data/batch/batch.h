// The unit in which rows travel from a file's reader to the code that surveys
// or encodes them. It wraps an Arrow record batch, and hands each request for a
// column's values to one of the decoders in this folder. So nothing above it
// needs Arrow, and a value reads the same whatever the file's format.
#pragma once

#include <cstdint>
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
#include "common/data/batch/cell_decoder.h"
#include "common/data/batch/column_view.h"
#include "common/data/batch/number_decoder.h"
#include "common/data/batch/placed_texts.h"
#include "common/data/cells/cell.h"
#include "common/data/cells/timestamp.h"
#include "proto/plan.pb.h"

namespace arrow {
class RecordBatch;
}  // namespace arrow

namespace lockstep {

// The Encoding.version of new models: the version of the rules by which cells
// are read. A stored model keeps the rules that it was trained with, and
// docs/formats.md lists how they differ.
inline constexpr int kEncodingVersion = 2;

// Consecutive rows of data from one file, with the columns that were asked for.
//
// Not thread-safe. The spans and views that it returns last until the next call
// that decodes a column. A bad cell is InvalidArgument, and the error names it.
class Batch {
 public:
  // `first_row` counts from 1, as a spreadsheet would show the file. `file` and
  // `syntax` must outlive the batch.
  Batch(std::shared_ptr<arrow::RecordBatch> values, std::string_view file,
        int64_t first_row, const CellSyntax& syntax);

  int64_t rows() const;
  // 0, 1, 2 and so on, for the calls that take Rows.
  std::vector<int> AllRows() const;
  const std::shared_ptr<arrow::RecordBatch>& values() const { return values_; }
  const CellSyntax& syntax() const { return *syntax_; }

  // Up to `count` rows from `begin` on.
  Batch Slice(int64_t begin, int64_t count) const;
  // The same rows with other columns, or with some of their own.
  Batch With(std::shared_ptr<arrow::RecordBatch> values) const;
  Batch Only(const std::vector<int>& columns) const;

  // Makes it read cells by the rules of that Encoding.version.
  void SetEncodingVersion(int version) { version_ = version; }

  // Also kArray for bytes that start like a NumPy array or an image.
  ColumnType TypeOf(int column) const;
  // Whether the file's schema declares the column to hold strings or
  // categories. NA and 2.0 are then values as they stand.
  bool IsTyped(int column) const;
  // Whether it declares categories, as pandas does for a Categorical.
  bool IsCategorical(int column) const;
  // From this size on, a whole number in a column of floats may be a neighbour
  // that was rounded. It is infinite for any other type.
  double LeastInexact(int column) const;
  // The time zone that the schema gives a column of timestamps, or empty.
  std::string ZoneOf(int column) const;

  // The cell of every row. It fails for a type such as a list.
  absl::StatusOr<absl::Span<const Cell>> Cells(int column);
  // The text of every row as it was written. It is empty for a missing value.
  absl::StatusOr<std::vector<std::string_view>> Texts(int column);
  // See NumberDecoder for these two.
  absl::StatusOr<absl::Span<const double>> Numbers(
      int column, Rows rows, std::string_view other_fix = "");
  const PlacedTexts& units() const { return numbers_.units(); }
  // See date_decoder.h. Those that came with a zone are in UTC.
  absl::StatusOr<std::vector<Timestamp>> Timestamps(
      int column, Rows rows, const v1::Calendar& calendar);
  // Calls visit(i, value) for each rows[i] that is not missing.
  absl::Status Arrays(
      int column, Rows rows,
      absl::FunctionRef<absl::Status(int, const ArrayValue&)> visit) const;

  std::string_view file() const { return origin_.file; }
  // The number that a row has in the file.
  int64_t RowNumber(int64_t row) const { return origin_.Number(row); }
  int64_t first_row() const { return RowNumber(0); }
  // Gives each row its number, for a batch from which blank rows were removed.
  void SetRowNumbers(std::vector<int64_t> numbers);
  // Names a cell, such as `flats.csv, row 4182, column "area"`.
  std::string Place(int64_t row, int column) const;

 private:
  ColumnView View(int column) const;
  std::optional<Declared> DeclaredAs(int column) const;

  std::shared_ptr<arrow::RecordBatch> values_;
  RowOrigin origin_;
  const CellSyntax* syntax_;
  int version_ = kEncodingVersion;
  // They keep their buffers from column to column.
  CellDecoder cells_;
  NumberDecoder numbers_;
};

using BatchVisitor = absl::FunctionRef<absl::Status(Batch&)>;

}  // namespace lockstep
