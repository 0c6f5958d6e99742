// Accuracy, mean absolute error and the other metrics of one of a model's
// outputs. metrics.h joins those of all the outputs.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/types/span.h"
#include "common/nn/auc_sketch.h"
#include "common/nn/entities.h"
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
  kMse,
  kMicroF1,
  kMacroF1,
  kEntityF1
};

// As a job spells it.
std::string_view MetricName(Metric metric);

// Neighbouring labels of a row that the metrics pool: one number, or all of an
// array. So the sums of an image are as few as those of a number.
struct LabelColumn {
  // It turns a standardized output back into the label's own units.
  double scale = 1;
  int64_t values = 1;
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

// How one of a network's outputs is to be read.
struct OutputMeaning {
  Loss::Kind loss = Loss::kSquaredError;
  // Only the first `classes` outputs can win under kCrossEntropy.
  int64_t classes = 0;
  // A row's labels. Under a window, each step of the horizon has its own.
  std::vector<LabelColumn> columns = {{}};
  // Whether a classifier's labels are probabilities, one for each logit.
  bool soft_labels = false;
  int64_t top_k = 5;
  // With two classes, the one that precision, recall, f1 and auc are about.
  int64_t positive = 1;
  // Whether f1's mean has a 0 for each class that is neither there nor
  // predicted.
  bool f1_counts_absent = false;
  // Whether some labels may be padding, which no metric counts.
  bool masked = false;
  // Under a binary loss, the labels are about this many classes in turn. If it
  // is 1, micro_f1 and macro_f1 take yes and no for two classes.
  int64_t binary_classes = 1;
  bool macro_counts_absent = false;  // As f1_counts_absent, for macro_f1.
  TagScheme tags;                    // If the labels are the tags of words.

  int64_t labels() const;
  // A classifier makes one or more choices for a row. The labels of each start
  // this far after those of the choice before.
  int64_t labels_per_choice() const {
    return soft_labels && loss == Loss::kCrossEntropy ? classes : 1;
  }
  // How many of the network's values go with one label.
  int64_t values_per_label() const {
    return !soft_labels && loss == Loss::kCrossEntropy ? classes : 1;
  }

  // Both take the values of one choice. The first of equal values wins.
  int64_t PredictedClass(const float* logits) const;
  int64_t ActualClass(const float* labels) const;
  // Adds one row's entities to the counts of each of the tags' types.
  void CountEntities(const float* logits, const float* labels,
                     const float* counted, absl::Span<ClassCounts> types) const;
};

// Turns an output's scores into sum_count() sums, and those into metrics. Only
// auc is not a sum. It needs a sketch, which may otherwise be null.
class OutputMetrics {
 public:
  // The first two sums: the rows that have the label, and their losses.
  static constexpr int64_t kRows = 0;
  static constexpr int64_t kLossSum = 1;

  OutputMetrics(OutputMeaning meaning, std::vector<Metric> metrics);

  int64_t sum_count() const { return end_; }
  const OutputMeaning& meaning() const { return meaning_; }
  const std::vector<Metric>& metrics() const { return metrics_; }
  bool Has(Metric metric) const { return (wanted_ & Bit(metric)) != 0; }

  // Adds those of the rows [begin, end) that have the label, in order.
  void Add(const Scores& scores, const OutputPlace& place, int64_t begin,
           int64_t end, absl::Span<double> sums, AucSketch* sketch) const;

  // How many rows' worth of labels the sums have, without the padding.
  double CountedRows(absl::Span<const double> sums) const;
  // These two require that to be above 0.
  double MeanLoss(absl::Span<const double> sums) const {
    return sums[kLossSum] / CountedRows(sums);
  }
  double Value(Metric metric, absl::Span<const double> sums,
               const AucSketch* sketch) const;

 private:
  static uint32_t Bit(Metric metric) { return 1U << static_cast<int>(metric); }

  // The probability of one of two classes, with the bits that `predict` gives.
  float Probability(const float* logits, int64_t of_class) const;
  // How many labels of that column the sums have, without the padding.
  double CountedLabels(size_t column, absl::Span<const double> sums) const;
  // Add() for one label in a row, and no metric but `mae`. It keeps its sums in
  // registers, which a small network's step would otherwise wait for.
  void AddSingleNumbers(const Scores& scores, const OutputPlace& place,
                        int64_t begin, int64_t end,
                        absl::Span<double> sums) const;
  // Each of these four adds one row. `counted` is null without a mask.
  void AddCounts(const float* counted, absl::Span<double> sums) const;
  void AddLosses(const float* losses, const float* weights,
                 absl::Span<double> sums) const;
  void AddErrors(const float* predictions, const float* labels,
                 const float* counted, absl::Span<double> sums) const;
  void AddChoices(const float* outputs, const float* labels,
                  const float* counted, absl::Span<double> sums,
                  AucSketch* sketch) const;
  void CountClasses(int64_t column, int64_t predicted, int64_t actual,
                    absl::Span<double> sums) const;
  // For micro_f1 and macro_f1, the choice whose labels start `at`.
  void CountEveryClass(int64_t at, int64_t predicted, int64_t actual,
                       absl::Span<double> sums) const;
  void AddEntities(const float* outputs, const float* labels,
                   const float* counted, absl::Span<double> sums) const;

  double MeanOverClasses(double (ClassCounts::*share)() const, bool absent_too,
                         absl::Span<const double> sums) const;

  OutputMeaning meaning_;
  std::vector<Metric> metrics_;
  int64_t labels_;
  uint32_t wanted_ = 0;  // The Bit() of each of the metrics.
  // Where the last parts of the sums start. One that no metric needs is empty.
  int64_t class_counts_;  // A ClassCounts for each class or binary column.
  int64_t top_k_;
  int64_t every_class_;  // A ClassCounts for each class of macro_f1.
  int64_t entities_;     // One ClassCounts.
  int64_t counts_;  // Under a mask, each column's labels that are no padding.
  int64_t end_;
};

}  // namespace lockstep
