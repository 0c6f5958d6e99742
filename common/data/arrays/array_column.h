// Reads the cells of an Arrow column in which each holds many numbers: a list,
// a Spark ML vector, or the bytes of a NumPy array or an image.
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

// Whether it is a list of numbers, perhaps nested, or a Spark ML vector.
bool IsArrayType(const arrow::DataType& type);

// Whether it has such a type, or holds bytes and its first value is a NumPy
// array, a PNG or a JPEG.
bool HoldsArrays(const arrow::Array& column);

// Decodes the cells of a column that HoldsArrays.
class ArrayColumn {
 public:
  // See DecodePng for `key_is_alpha`.
  ArrayColumn(std::shared_ptr<arrow::Array> column, bool key_is_alpha);

  // Returns false for a missing value. An error's message is worded to follow
  // the place of the cell, as in "is a damaged PNG image".
  absl::StatusOr<bool> Read(int64_t row, ArrayValue& value) const;

 private:
  absl::Status AppendList(const arrow::Array& lists, int64_t index,
                          size_t depth, ArrayValue& value) const;
  absl::Status ReadSparkVector(int64_t row, ArrayValue& value) const;

  const std::shared_ptr<arrow::Array> column_;
  const bool key_is_alpha_;
  // The innermost values of all the cells. They are floats if that loses
  // nothing, and otherwise doubles. It is null for a column of bytes.
  std::shared_ptr<arrow::Array> numbers_;
};

}  // namespace lockstep
