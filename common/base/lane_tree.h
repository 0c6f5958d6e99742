// Adds partial sums in the order of the lane tree that lanes.h describes.
// Whoever combines the gradients or metric sums of several lanes goes through
// it.
#pragma once

#include <cstddef>

#include "absl/types/span.h"
#include "common/base/lanes.h"

namespace lockstep {

// The sum of `size` values over one subtree of lanes, in host memory.
template <typename T>
struct SubtreeSum {
  LaneRange lanes;
  T* values;
};

// sum += term. It works in blocks, which GCC vectorizes even at -O2.
template <typename T>
void AddTo(T* __restrict sum, const T* __restrict term, size_t size) {
  constexpr size_t kBlock = 16;
  size_t i = 0;
  for (; i + kBlock <= size; i += kBlock) {
    for (size_t j = 0; j < kBlock; ++j) sum[i + j] += term[i + j];
  }
  for (; i < size; ++i) sum[i] += term[i];
}

// Whether two neighbouring subtrees are the halves of one.
inline bool AreSiblings(LaneRange left, LaneRange right) {
  return left.count == right.count && left.first % (2 * left.count) == 0;
}

// Adds neighbours as the lane tree does, until no two are siblings. `sums` must
// be in lane order without gaps. Each result replaces the values of its
// leftmost part, and the results move to the front: returns how many there are.
template <typename T>
size_t AddSiblings(absl::Span<SubtreeSum<T>> sums, size_t size) {
  size_t count = 0;
  for (size_t next = 0; next < sums.size(); ++next) {
    sums[count++] = sums[next];
    for (; count > 1; --count) {
      SubtreeSum<T>& left = sums[count - 2];
      const SubtreeSum<T>& right = sums[count - 1];
      if (!AreSiblings(left.lanes, right.lanes)) break;
      AddTo(left.values, right.values, size);
      left.lanes.count *= 2;
    }
  }
  return count;
}

}  // namespace lockstep
