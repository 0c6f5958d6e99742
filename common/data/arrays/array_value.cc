#include "common/data/arrays/array_value.h"

#include "common/base/messages.h"
#include "common/data/paths/limits.h"

namespace lockstep {
namespace {

// Puts `values` into the row-major order of `shape`. Before that, one step
// along axis i is strides[i] values.
template <typename Value>
void Rearrange(const Shape& shape, const Shape& strides,
               std::vector<Value>& values) {
  const std::vector<Value> stored = values;
  for (int64_t to = 0; to < std::ssize(stored); ++to) {
    int64_t from = 0;
    int64_t rest = to;
    for (int64_t axis = std::ssize(shape) - 1; axis >= 0; --axis) {
      from += rest % shape[axis] * strides[axis];
      rest /= shape[axis];
    }
    values[to] = stored[from];
  }
}

}  // namespace

void ArrayValue::Transpose(absl::Span<const int64_t> axes) {
  Shape moved;
  Shape strides;
  for (const int64_t axis : axes) {
    moved.push_back(shape[axis]);
    strides.push_back(ElementCount({shape.begin() + axis + 1, shape.end()}));
  }
  shape = moved;
  Rearrange(shape, strides, values);
  Rearrange(shape, strides, wide);
}

absl::Status CheckCellShape(const Shape& shape) {
  if (ElementCount(shape) <= kMaxCellValues &&
      (shape.empty() || shape.back() <= kMaxLastAxis))
    return absl::OkStatus();
  return BadInput(
      "has the shape %s, over the limit of %s values in a cell and %s along "
      "its last axis; make it smaller",
      ShapeText(shape), Grouped(kMaxCellValues), Grouped(kMaxLastAxis));
}

}  // namespace lockstep
