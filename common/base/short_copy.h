// Copies one row of a table, for the loops that do so for every row.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>

namespace lockstep {

// For a dozen floats, a call of memcpy would cost more than the copy.
inline void CopyFewFloats(const float* from, int64_t count, float* to) {
  constexpr int64_t kBlock = 4;
  constexpr size_t kBytes = kBlock * sizeof(float);
  if (count < kBlock || count > 4 * kBlock) {
    std::copy_n(from, count, to);
    return;
  }
  // The blocks overlap unless there are just 16.
  for (int64_t block = 0; block < 4; ++block) {
    const int64_t at = std::min(block * kBlock, count - kBlock);
    std::memcpy(to + at, from + at, kBytes);
  }
}

}  // namespace lockstep
