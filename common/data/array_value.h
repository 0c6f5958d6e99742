#pragma once

#include <vector>

#include "absl/status/status.h"
#include "common/data/limits.h"
#include "common/nn/shape.h"
#include "common/text/messages.h"

namespace lockstep {

// What one cell holds if it is a list, a vector, an array or an image.
struct ArrayValue {
  Shape shape;
  std::vector<float> values;  // Row-major, with NaN for a gap.
};

// Must come before memory is set aside for a shape that a file claims.
inline absl::Status CheckCellShape(const Shape& shape) {
  if (ElementCount(shape) <= kMaxCellValues &&
      (shape.empty() || shape.back() <= kMaxLastAxis))
    return absl::OkStatus();
  return BadInput(
      "has the shape %s, over the limit of %s values in a cell and %s along "
      "its last axis; make it smaller",
      ShapeText(shape), Grouped(kMaxCellValues), Grouped(kMaxLastAxis));
}

}  // namespace lockstep
