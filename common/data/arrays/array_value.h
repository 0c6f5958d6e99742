#pragma once

#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "common/base/shape.h"

namespace lockstep {

// What one cell holds if it is a list, a vector, an array or an image.
struct ArrayValue {
  Shape shape;
  std::vector<float> values;  // Row-major, with NaN for a gap.
  // The same before rounding, if the source can have more digits. Else empty.
  std::vector<double> wide;

  // Axis i of the result is axis axes[i] of this.
  void Transpose(absl::Span<const int64_t> axes);
};

// Must come before memory is set aside for a shape that a file claims.
absl::Status CheckCellShape(const Shape& shape);

}  // namespace lockstep
