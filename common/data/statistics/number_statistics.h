// The mean and deviation of some numbers, from which a column's scaling
// follows.
#pragma once

#include <cmath>
#include <cstdint>

#include "absl/types/span.h"
#include "common/data/statistics/exact_sum.h"
#include "proto/scan.pb.h"

namespace lockstep {

// The results have the same bits in whatever order and groups the numbers come,
// because the sums are exact. Not thread-safe.
class NumberStatistics {
 public:
  // Ignores NaN. The others must be finite as float32.
  void Add(absl::Span<const float> numbers);
  void Add(absl::Span<const double> numbers);
  void Add(float number);
  void Merge(const v1::NumberSums& sums);

  int64_t count() const { return count_; }
  double least() const { return least_; }
  double greatest() const { return greatest_; }
  v1::NumberSums Sums() const;
  // Whether they differ by more than the errors of their own arithmetic.
  bool Vary() const;
  // Brings them to a mean of 0 and a deviation of 1.
  v1::Scaling Standardised() const;
  // Only divides by `scale`.
  v1::Scaling Divided(float scale) const;

 private:
  void AddInBins(absl::Span<const float> numbers);
  // Whether float32 has fewer than a thousand values between the extremes, as
  // with Unix times within a day. The scaling then needs an origin.
  bool AreClose() const;

  int64_t count_ = 0;
  // The sums of the numbers once they are rounded to float32.
  ExactSum sum_;
  ExactSum squares_;
  double least_ = INFINITY;
  double greatest_ = -INFINITY;
  // What that rounding took from the two sums. They are kept up only while
  // AreClose(), which never becomes true again once it is false.
  ExactSum lost_sum_;
  ExactSum lost_squares_;
};

}  // namespace lockstep
