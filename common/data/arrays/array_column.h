#pragma once

#include <cstdint>
#include <memory>
#include <utility>

#include "absl/status/statusor.h"
#include "common/data/arrays/array_value.h"

namespace arrow {
class Array;
class DataType;
}  // namespace arrow

namespace lockstep {

// Lists of numbers, also nested, and Spark ML vectors.
bool IsArrayType(const arrow::DataType& type);

// Those, or bytes whose first cell is a NumPy array, a PNG or a JPEG.
bool HoldsArrays(const arrow::Array& column);

// Decodes the cells of a column that HoldsArrays.
class ArrayColumn {
 public:
  // See DecodePng for `key_is_alpha`.
  ArrayColumn(std::shared_ptr<arrow::Array> column, bool key_is_alpha);

  // Returns false for a gap. An error completes "the cell ...".
  absl::StatusOr<bool> Read(int64_t row, ArrayValue& value) const;

 private:
  absl::Status AppendList(const arrow::Array& lists, int64_t index,
                          size_t depth, ArrayValue& value) const;
  absl::Status ReadSparkVector(int64_t row, ArrayValue& value) const;

  const std::shared_ptr<arrow::Array> column_;
  const bool key_is_alpha_;
  // The innermost values of all cells, as floats if that loses nothing and else
  // as doubles. Null for bytes.
  std::shared_ptr<arrow::Array> numbers_;
};

}  // namespace lockstep
