#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "common/base/lanes.h"
#include "common/nn/auc_sketch.h"
#include "common/nn/metrics.h"

namespace lockstep::worker {

// One worker's part of the metrics of a round: a step, or a whole validation.
//
// A subtree's tally has the metric sums and then, for auc, a place for each of
// the job's lanes, with a summary of its scores or else zeros. Adding up the
// tallies thus gives every worker every summary, whoever holds the lanes.
class RoundTally {
 public:
  // The metrics must outlive it.
  RoundTally(const Metrics& metrics, int lanes, LaneRange held);

  void Clear();
  void Add(const Scores& scores, const LaneLayout& layout);
  // Fills in the tallies. The round has at most so many `rows` in all lanes.
  void Finish(int64_t rows);

  absl::Span<double> tally(size_t subtree) {
    return absl::MakeSpan(tallies_[subtree]);
  }

  // These two are for when tally(0) holds the sum over all lanes.
  absl::Span<double> sums() { return tally(0).first(metrics_.tally_size()); }
  void AddScoresTo(AucSketch& sketch) const;

 private:
  absl::Span<double> LaneSums(int lane);

  const Metrics& metrics_;
  const int lanes_;
  const LaneRange held_;
  const std::vector<LaneRange> subtrees_;
  const int64_t quantiles_;
  std::vector<double> lane_sums_;
  std::vector<AucSketch> lane_scores_;
  int64_t summary_size_ = 0;
  std::vector<std::vector<double>> tallies_;
};

// The metrics of an epoch's steps so far.
class EpochTally {
 public:
  // `saved` is what Save() gave, or empty. The metrics must outlive it.
  EpochTally(const Metrics& metrics, absl::Span<const double> saved);

  void Add(RoundTally& step);
  void Clear();

  absl::Span<const double> sums() const { return sums_; }
  std::map<std::string, double> Read() const;
  // The sums, and then the sketch for auc.
  std::vector<double> Save() const;

 private:
  const Metrics& metrics_;
  std::vector<double> sums_;
  // Smaller than validation's, since checkpoints hold it.
  AucSketch scores_{1 << 13};
};

}  // namespace lockstep::worker
