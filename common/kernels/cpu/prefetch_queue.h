// Spreads the prefetches of a matrix multiplication among its arithmetic. In
// one burst they would stall the core as the loads themselves would.
#pragma once

#include <cstdint>

#include "hwy/base.h"

namespace lockstep::cpu {

inline constexpr int64_t kLineFloats = 16;

// Evenly spaced cache lines.
struct Lines {
  static Lines Over(const float* first, int64_t floats) {
    return {first, kLineFloats, (floats + kLineFloats - 1) / kLineFloats};
  }

  HWY_INLINE void Prefetch() const {
    const float* line = first;
    for (int64_t i = 0; i < count; ++i, line += stride)
      __builtin_prefetch(line, /*rw=*/0, /*locality=*/2);
  }

  const float* first;
  int64_t stride;
  int64_t count;
};

class PrefetchQueue {
 public:
  // A tile calls Issue() once for so many terms.
  static constexpr int kTermsPerIssue = 16;

  // Drops what is left, and expects so many calls of Issue().
  void Reset(int64_t issues) {
    next_ = size_ = 0;
    issues_ = issues;
  }

  // Beyond its capacity, it drops them.
  HWY_INLINE void Add(Lines lines) {
    if (size_ < kCapacity) queue_[size_++] = lines;
  }

  // Returns whether any are left.
  HWY_INLINE bool Issue() {
    if (next_ == size_) return false;
    --issues_;
    do {
      queue_[next_++].Prefetch();
    } while (next_ < size_ && size_ - next_ > issues_ * kMostAtOnce);
    return next_ < size_;
  }

 private:
  static constexpr int64_t kCapacity = 128;
  static constexpr int64_t kMostAtOnce = 2;

  int64_t next_ = 0;
  int64_t size_ = 0;
  int64_t issues_ = 0;
  Lines queue_[kCapacity];
};

}  // namespace lockstep::cpu
