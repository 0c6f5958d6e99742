#pragma once

#include <cmath>
#include <cstdint>

#include "absl/types/span.h"
#include "common/data/statistics/exact_sum.h"
#include "proto/scan.pb.h"

namespace lockstep {

// The mean and deviation of some numbers, to the same bits in whatever order
// and groups they come.
class NumberStatistics {
 public:
  // Passes over NaN. The others must be finite as float32.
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
  v1::Scaling Standardised() const;
  // Only divides by `scale`.
  v1::Scaling Divided(float scale) const;

 private:
  void AddInBins(absl::Span<const float> numbers);
  // Whether float32 would leave under a thousand values between the extremes.
  bool AreClose() const;

  int64_t count_ = 0;
  // Of the numbers as float32.
  ExactSum sum_;
  ExactSum squares_;
  double least_ = INFINITY;
  double greatest_ = -INFINITY;
  // What that rounding took from the two sums. Whole only while AreClose().
  ExactSum lost_sum_;
  ExactSum lost_squares_;
};

}  // namespace lockstep
