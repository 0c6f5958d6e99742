// The loss and the metrics of all of a model's outputs. Each is computed from
// sums over rows, which the lanes add up as they do gradients, so a metric does
// not depend on the number of workers either.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/types/span.h"
#include "common/nn/auc_sketch.h"
#include "common/nn/output_metrics.h"
#include "common/nn/own_loss.h"
#include "common/nn/scores.h"

namespace lockstep {

using NamedValues = std::vector<std::pair<std::string, double>>;

// Turns scores into metric sums, and those into metrics. The sums are an array
// of sum_count() doubles that the caller owns, and the sums of different rows
// combine by adding them element by element. Only auc is not a sum, and has one
// of sketch_count() sketches beside them for each output that asks for it.
//
// The sums start with the rows and the whole loss, and those of the outputs
// follow in order. Each output's start with its own rows and loss, so a lone
// output whose loss is the whole one has no others before it. Those of a
// model's own loss come last.
class Metrics {
 public:
  struct Output {
    OutputMetrics metrics;
    std::string prefix;  // Before the name of each of its metrics.
    double loss_weight = 1;
  };

  // The loss that a model computes itself, if it has one.
  struct Own {
    std::vector<OwnLoss::Term> terms;  // They need no values.
    // It is reported for a batch of at most this many rows, each like the mean.
    int64_t batch_rows;
  };

  explicit Metrics(std::vector<Output> outputs, Own own = {{}, 1});

  int64_t sum_count() const { return first_sums_.back() + term_sums_; }
  int sketch_count() const { return std::ssize(scores_per_row_); }
  // The most scores that one row adds to that sketch.
  int64_t ScoresPerRow(int sketch) const { return scores_per_row_[sketch]; }

  // Adds the rows [begin, end), in order.
  void Add(const Scores& scores, int64_t begin, int64_t end,
           absl::Span<double> sums, absl::Span<AucSketch> sketches) const;
  // Adds the regularizers' `penalty` to the loss of each row in `sums`.
  static void AddPenalty(double penalty, absl::Span<double> sums);

  static double Rows(absl::Span<const double> sums);
  // The objective: the outputs' losses times their weights, as a mean over all
  // rows, with 0 for a label that is missing. Padding is left out of the mean.
  double MeanLoss(absl::Span<const double> sums) const;
  // The rows that have that output's label.
  double RowsOf(int output, absl::Span<const double> sums) const;
  // Whether any of those labels is no padding.
  bool HasLabels(int output, absl::Span<const double> sums) const;
  // Whether that holds for any output. If not, the loss means nothing.
  bool HasLabels(absl::Span<const double> sums) const;

  // "loss", and then each output's own loss, if there are several, and its
  // metrics. Those are over the rows that have its label. Without HasLabels()
  // they are left out, since any number in their place could pass for the best.
  NamedValues Read(absl::Span<const double> sums,
                   absl::Span<const AucSketch> sketches) const;

 private:
  absl::Span<const double> SumsOf(int output,
                                  absl::Span<const double> sums) const {
    return sums.subspan(first_sums_[output]);
  }

  double OwnMeanLoss(absl::Span<const double> sums) const;

  std::vector<Output> outputs_;
  Own own_;
  int64_t term_sums_ = 0;
  std::vector<int64_t> first_sums_;  // For each output, and then the end.
  std::vector<int64_t> scores_per_row_;
};

}  // namespace lockstep
