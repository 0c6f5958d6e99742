// The state behind the auc metric, which unlike the others is not a sum over
// rows.
#pragma once

#include <array>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/types/span.h"

namespace lockstep {

// The area under the ROC curve of any number of scores, in bounded memory.
//
// It keeps a quantile sketch of each class (Munro and Paterson's): a score on
// level i stands for 2^i rows, and a full level is sorted and passes every
// other score up. Only ranks count, so neither the share of positives nor the
// range of the scores matters. The area is exact until a class has `level_size`
// rows, and from then on off by about 1 / `level_size` at most. The same calls
// in the same order give the same bits.
class AucSketch {
 public:
  explicit AucSketch(int64_t level_size = 1 << 16) : level_size_(level_size) {}

  // A score below 0, or NaN, counts as 0.
  void Add(bool positive, float score, int64_t rows = 1);
  void Clear();

  // Ties count as a half. It is 0 unless both classes have rows.
  double Area() const;

  // A summary has each class's rows and at most so many `quantiles` of their
  // scores, which moves the area by at most 1 / `quantiles`.
  static int64_t SummarySize(int64_t rows, int64_t quantiles);
  void Summarize(int64_t quantiles, absl::Span<double> summary) const;
  void AddSummary(int64_t quantiles, absl::Span<const double> summary);

  // The whole state. It is empty, or ends in a negative number.
  std::vector<double> Save() const;
  void Restore(absl::Span<const double> saved);

 private:
  using Levels = std::vector<std::vector<float>>;

  void Compact(Levels& levels, size_t level) const;
  // Each score of a class with its rows, from the lowest.
  std::vector<std::pair<float, int64_t>> Ranked(bool positive) const;

  int64_t level_size_;
  std::array<Levels, 2> classes_ = {Levels(1), Levels(1)};
};

}  // namespace lockstep
