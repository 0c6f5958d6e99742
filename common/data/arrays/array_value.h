// The decoded form of a cell that holds a list, a vector, an array or an image.
// Every decoder in this folder fills one.
#pragma once

#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "common/base/shape.h"

namespace lockstep {

struct ArrayValue {
  Shape shape;
  std::vector<float> values;  // Row-major, with NaN for a missing value.
  // The same values before rounding to float, if their type has more digits.
  // Otherwise it is empty.
  std::vector<double> wide;

  // Axis i of the result is axis axes[i] of this.
  void Transpose(absl::Span<const int64_t> axes);
};

// Checks a shape against the limits. A small file can claim a huge shape, so
// call this before allocating for one.
absl::Status CheckCellShape(const Shape& shape);

}  // namespace lockstep
