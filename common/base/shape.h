// The shapes of tensors, and the limit on their sizes.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace lockstep {

// The dimensions of one example or one parameter, without a batch dimension.
using Shape = std::vector<int64_t>;

// The most elements in one example at any layer.
inline constexpr int64_t kMaxElements = int64_t{1} << 28;
// The most weights in a model. It only keeps sizes from overflowing, and memory
// sets the real limit.
inline constexpr int64_t kMaxWeights = int64_t{1} << 38;

// Stops counting above kMaxWeights, so that no shape can overflow it.
inline int64_t ElementCount(const Shape& shape) {
  int64_t count = 1;
  for (const int64_t size : shape) {
    if (__builtin_mul_overflow(count, size, &count) || count > kMaxWeights)
      return kMaxWeights + 1;
  }
  return count;
}

inline std::string ShapeText(const Shape& shape) {
  return absl::StrCat("[", absl::StrJoin(shape, ", "), "]");
}

}  // namespace lockstep
