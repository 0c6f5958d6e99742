#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/types/span.h"
#include "common/kernels/arguments.h"
#include "common/nn/replica.h"

namespace lockstep {

enum class Metric { kAccuracy, kMae, kAuc };

std::string_view MetricName(Metric metric);

// How a network's outputs are to be read.
struct OutputMeaning {
  Loss::Kind loss = Loss::kSquaredError;
  // Only the first `classes` outputs can win under kCrossEntropy.
  int64_t classes = 0;
  // One unit of a regression's output, in the label's own units.
  double label_scale = 1;

  // Of a row of logits. The first of equal outputs wins.
  int64_t PredictedClass(const float* logits) const;
};

// Turns scores into a tally of sums and counts, and a tally into metrics.
// Tallies of different rows combine by adding them element by element.
class Metrics {
 public:
  Metrics(const OutputMeaning& meaning, std::vector<Metric> metrics);

  int64_t tally_size() const;

  // Adds the rows [begin, end), in order.
  void Add(const Scores& scores, int64_t begin, int64_t end,
           absl::Span<double> tally) const;

  static double Rows(absl::Span<const double> tally);
  static double MeanLoss(absl::Span<const double> tally);

  // "loss" and each metric, with `prefix` before the names.
  std::map<std::string, double> Read(absl::Span<const double> tally,
                                     std::string_view prefix = "") const;

 private:
  bool Has(Metric metric) const;
  // The probability of class 1 of two.
  float PositiveProbability(const float* logits) const;

  OutputMeaning meaning_;
  std::vector<Metric> metrics_;
};

}  // namespace lockstep
