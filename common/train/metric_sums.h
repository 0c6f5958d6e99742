// The sums from which the loss and the metrics are computed. They are added
// across lanes in the same tree as the gradient, so a run's metrics do not
// depend on which workers hold its lanes. common/nn/metrics.h says what each
// sum means.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "common/base/lanes.h"
#include "common/nn/auc_sketch.h"
#include "common/nn/metrics.h"

namespace lockstep {

// One worker's part of the metrics of a round: a step, or a whole validation.
//
// It has one vector for each subtree of the lanes that the worker holds. The
// vector starts with the sums. AUC is not a sum, so each output with that
// metric adds a slot for each of the job's lanes, which holds a summary of that
// lane's scores if the lane is in the subtree, and zeros if not. Adding up all
// the vectors thus gives every worker every lane's summary.
class RoundMetricSums {
 public:
  // `metrics` must outlive it.
  RoundMetricSums(const Metrics& metrics, int lanes, LaneRange held);

  void Clear();
  void Add(const Scores& scores, const LaneLayout& layout);
  // Fills in the subtrees' vectors after the round's last batch. Over all
  // lanes, the round has at most `rows` rows.
  void Finish(int64_t rows);

  absl::Span<double> subtree(size_t index) {
    return absl::MakeSpan(subtree_sums_[index]);
  }

  // Call these three only once subtree(0) holds the total over all lanes.
  absl::Span<double> sums() { return subtree(0).first(metrics_.sum_count()); }
  void AddScoresTo(absl::Span<AucSketch> sketches) const;
  NamedValues Read();

 private:
  absl::Span<double> LaneSums(int lane);
  void AppendSummaries(int sketch);

  const Metrics& metrics_;
  const int lanes_;
  const LaneRange held_;
  const std::vector<LaneRange> subtrees_;
  const int64_t quantiles_;  // In the summary of one lane's scores.
  std::vector<double> lane_sums_;
  std::vector<std::vector<AucSketch>> lane_scores_;
  std::vector<int64_t> summary_sizes_;  // For each of a lane's sketches.
  std::vector<std::vector<double>> subtree_sums_;
};

// The metrics of an epoch's steps so far. They are part of the training state,
// since a run may be resumed in the middle of an epoch.
class EpochMetricSums {
 public:
  // `saved` is what Save() gave, or empty. `metrics` must outlive it.
  EpochMetricSums(const Metrics& metrics, absl::Span<const double> saved);

  // `step` must hold the total over all lanes.
  void Add(RoundMetricSums& step);
  void Clear();

  absl::Span<const double> sums() const { return sums_; }
  // The loss and each metric, by name.
  NamedValues Read() const;
  // What a checkpoint stores: the sums, and then the sketches for AUC.
  std::vector<double> Save() const;

 private:
  const Metrics& metrics_;
  std::vector<double> sums_;
  std::vector<AucSketch> scores_;
};

}  // namespace lockstep
