// Index arithmetic without division, which a GPU has no instruction for.
#pragma once

#include <cstdint>

#include "common/kernels/portable/matmul.h"

namespace lockstep::cuda {

// Divides by multiplying with the reciprocal. That is exact while the index
// times the divisor stays below 2^64.
class Divisor {
 public:
  explicit Divisor(int64_t divisor)
      : divisor_(divisor),
        reciprocal_(divisor > 1 ? UINT64_MAX / divisor + 1 : 0) {}

  // Returns the remainder, and leaves the quotient in `index`.
  __device__ int TakeDigit(int64_t& index) const {
    const int64_t whole = index;
    if (reciprocal_ != 0) index = __umul64hi(index, reciprocal_);
    return static_cast<int>(whole - index * divisor_);
  }

 private:
  int64_t divisor_;
  uint64_t reciprocal_;
};

// An Axis, for kernels.
class FastAxis {
 public:
  explicit FastAxis(const Axis& axis)
      : axis_(axis),
        plain_(axis.IsPlain()),
        middle_(axis.middle_size),
        inner_(axis.inner_size) {}

  __device__ bool plain() const { return plain_; }
  __device__ int64_t plain_stride() const { return axis_.outer_stride; }

  __device__ int64_t Offset(int64_t index) const {
    if (plain_) return index * axis_.outer_stride;
    const int inner = inner_.TakeDigit(index);
    const int middle = middle_.TakeDigit(index);
    return index * axis_.outer_stride + middle * axis_.middle_stride +
           inner * axis_.inner_stride;
  }

 private:
  Axis axis_;
  bool plain_;
  Divisor middle_;
  Divisor inner_;
};

}  // namespace lockstep::cuda
