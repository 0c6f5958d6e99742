#include "common/graph/strides.h"

#include <utility>
#include <vector>

namespace lockstep::graph {

Shape StridesOf(const Shape& shape) {
  Shape strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis > 1; --axis)
    strides[axis - 2] = strides[axis - 1] * shape[axis - 1];
  return strides;
}

std::optional<StridedIndex> IndexOf(const Shape& sizes, const Shape& strides,
                                    std::optional<int64_t> row_stride) {
  std::vector<std::pair<int64_t, int64_t>> axes;  // Sizes and strides.
  const auto add = [&](int64_t size, int64_t stride) {
    if (!axes.empty() && stride == axes.back().first * axes.back().second) {
      axes.back().first *= size;
    } else {
      axes.emplace_back(size, stride);
    }
  };
  for (size_t axis = sizes.size(); axis > 0; --axis) {
    if (sizes[axis - 1] > 1) add(sizes[axis - 1], strides[axis - 1]);
  }
  if (row_stride) add(1, *row_stride);
  if (axes.size() > StridedIndex::kMaxAxes) return std::nullopt;
  StridedIndex index;
  for (size_t i = 0; i < axes.size(); ++i) {
    if (!std::in_range<int32_t>(axes[i].second) ||
        (i + 1 < axes.size() && !std::in_range<int32_t>(axes[i].first)))
      return std::nullopt;
    index.axes = static_cast<int>(i) + 1;
    index.sizes[i] = static_cast<int32_t>(axes[i].first);
    index.strides[i] = static_cast<int32_t>(axes[i].second);
  }
  return index;
}

std::optional<StridedIndex> BroadcastIndex(const Type& operand,
                                           const Type& result) {
  Shape strides = StridesOf(operand.shape);
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    if (operand.shape[axis] == 1) strides[axis] = 0;
  }
  strides.insert(strides.begin(), result.shape.size() - strides.size(), 0);
  std::optional<int64_t> row_stride;
  if (result.has_rows())
    row_stride = operand.has_rows() ? ElementCount(operand.shape) : 0;
  return IndexOf(result.shape, strides, row_stride);
}

}  // namespace lockstep::graph
