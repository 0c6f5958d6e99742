// How kernels read an array that is broadcast, sliced or transposed.
#pragma once

#include <cstdint>

#include "common/base/portable.h"

namespace lockstep {

// Maps an index to an offset. The index is read as digits, the innermost first,
// each with its own stride. The default maps each index to itself.
struct StridedIndex {
  static constexpr int kMaxAxes = 6;

  int axes = 1;
  int32_t sizes[kMaxAxes] = {};  // The last axis has no end, and so no size.
  int32_t strides[kMaxAxes] = {1};

  LOCKSTEP_PORTABLE int64_t Offset(int64_t index) const {
    int64_t offset = 0;
    for (int axis = 0; axis + 1 < axes; ++axis) {
      offset += index % sizes[axis] * strides[axis];
      index /= sizes[axis];
    }
    return offset + index * strides[axes - 1];
  }
  bool IsContiguous() const { return axes == 1 && strides[0] == 1; }
  // Whether every index has the offset 0.
  bool IsUniform() const { return axes == 1 && strides[0] == 0; }
};

}  // namespace lockstep
