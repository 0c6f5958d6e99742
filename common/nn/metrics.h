// Accuracy, mean absolute error and the other metrics. Each is computed from
// sums over rows, which the lanes add up as they do gradients, so a metric does
// not depend on the number of workers either.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/types/span.h"
#include "common/nn/auc_sketch.h"
#include "common/nn/loss.h"
#include "common/nn/scores.h"

namespace lockstep {

enum class Metric {
  kAccuracy,
  kMae,
  kAuc,
  kRmse,
  kR2,
  kPrecision,
  kRecall,
  kF1,
  kTopK,
  kMse
};

// As a job spells it.
std::string_view MetricName(Metric metric);

// How a network's outputs are to be read.
struct OutputMeaning {
  Loss::Kind loss = Loss::kSquaredError;
  // Only the first `classes` outputs can win under kCrossEntropy.
  int64_t classes = 0;
  // For each of a row's labels, the scale that turns its standardized output
  // back into the label's own units.
  std::vector<double> label_scales = {1};
  int64_t top_k = 5;
  // With two classes, the one that precision, recall, f1 and auc are about.
  int64_t positive = 1;
  // Whether f1's mean has a 0 for each class that is neither there nor
  // predicted.
  bool f1_counts_absent = false;

  int64_t labels() const { return label_scales.size(); }

  // Takes the logits of one label. The first of equal outputs wins.
  int64_t PredictedClass(const float* logits) const;
};

// How one class fared. Each share is 0 if it has nothing to divide by.
struct ClassCounts {
  double hits = 0;
  double predicted = 0;
  double actual = 0;

  double precision() const { return hits == 0 ? 0 : hits / predicted; }
  double recall() const { return hits == 0 ? 0 : hits / actual; }
  double f1() const { return hits == 0 ? 0 : 2 * hits / (predicted + actual); }
};

// Turns scores into metric sums, and those into metrics. The sums are an array
// of sum_count() doubles that the caller owns, and the sums of different rows
// combine by adding them element by element. Only auc is not a sum, and has a
// sketch beside them.
class Metrics {
 public:
  Metrics(OutputMeaning meaning, std::vector<Metric> metrics);

  int64_t sum_count() const { return end_; }
  int64_t labels() const { return meaning_.labels(); }
  bool Has(Metric metric) const;

  // Adds the rows [begin, end), in order.
  void Add(const Scores& scores, int64_t begin, int64_t end,
           absl::Span<double> sums, AucSketch& sketch) const;
  // Adds the regularizers' `penalty` to the loss of each row in `sums`.
  static void AddPenalty(double penalty, absl::Span<double> sums);

  static double Rows(absl::Span<const double> sums);
  static double MeanLoss(absl::Span<const double> sums);

  // The value of "loss" and of each metric, by name.
  std::map<std::string, double> Read(absl::Span<const double> sums,
                                     const AucSketch& sketch) const;

 private:
  // The probability of one of two classes, with the bits that `predict` gives.
  float Probability(const float* logits, int64_t of_class) const;
  // Adds one label of one row to the sums that only some metrics need.
  void AddDetails(const float* outputs, float label, int64_t column,
                  absl::Span<double> sums) const;

  double Value(Metric metric, absl::Span<const double> sums,
               const AucSketch& sketch) const;
  double MeanOverClasses(double (ClassCounts::*share)() const, bool absent_too,
                         absl::Span<const double> sums) const;

  OutputMeaning meaning_;
  std::vector<Metric> metrics_;
  // Where the last parts of the sums start. One that no metric needs is empty.
  int64_t class_counts_;  // A ClassCounts for each class, or each binary label.
  int64_t top_k_;
  int64_t end_;
};

}  // namespace lockstep
