#pragma once

#include <cmath>
#include <cstdint>

#include "absl/types/span.h"
#include "common/data/exact_sum.h"
#include "proto/scan.pb.h"

namespace lockstep {

// The mean and deviation of some numbers, to the same bits in whatever order
// and groups they come.
class NumberStatistics {
 public:
  // Passes over NaN. The others must be finite.
  void Add(absl::Span<const float> numbers);
  void Add(float number);
  void Merge(const v1::NumberSums& sums);

  int64_t count() const { return count_; }
  v1::NumberSums Sums() const;
  v1::Scaling Standardised() const;

 private:
  void AddInBins(absl::Span<const float> numbers);

  int64_t count_ = 0;
  ExactSum sum_;
  ExactSum squares_;
  float least_ = INFINITY;
  float greatest_ = -INFINITY;
};

}  // namespace lockstep
