#include "common/train/metric_sums.h"

#include <algorithm>

#include "absl/container/inlined_vector.h"
#include "common/base/lane_tree.h"

namespace lockstep {
namespace {

// Older checkpoints of a job with AUC have two histograms after their first
// four sums: one of the negative rows' probabilities, and one of the positive
// rows'. They are turned into a sketch when such a run is resumed.
constexpr size_t kFirstBin = 4;
constexpr size_t kBins = 199;

// It stands between two saved sketches, neither of which can hold it.
constexpr double kNextSketch = -3;

}  // namespace

RoundMetricSums::RoundMetricSums(const Metrics& metrics, int lanes,
                                 LaneRange held)
    : metrics_(metrics),
      lanes_(lanes),
      held_(held),
      subtrees_(Subtrees(held)),
      // This keeps a sketch's part of a subtree's vector within 8 MiB for up to
      // 256 lanes.
      quantiles_(std::clamp((1 << 19) / lanes, 2048, 8192)),
      lane_sums_(held.count * metrics.sum_count()),
      lane_scores_(held.count, std::vector<AucSketch>(metrics.sketch_count())),
      summary_sizes_(metrics.sketch_count()),
      subtree_sums_(subtrees_.size()) {}

void RoundMetricSums::Clear() {
  std::ranges::fill(lane_sums_, 0);
  for (std::vector<AucSketch>& lane : lane_scores_) {
    for (AucSketch& scores : lane) scores.Clear();
  }
}

absl::Span<double> RoundMetricSums::LaneSums(int lane) {
  return absl::MakeSpan(lane_sums_)
      .subspan((lane - held_.first) * metrics_.sum_count(),
               metrics_.sum_count());
}

void RoundMetricSums::Add(const Scores& scores, const LaneLayout& layout) {
  for (int lane = held_.first; lane < held_.end(); ++lane) {
    metrics_.Add(scores, layout.Start(lane), layout.Start(lane + 1),
                 LaneSums(lane),
                 absl::MakeSpan(lane_scores_[lane - held_.first]));
  }
}

void RoundMetricSums::Finish(int64_t rows) {
  absl::InlinedVector<SubtreeSum<double>, 16> sums;
  for (int lane = held_.first; lane < held_.end(); ++lane)
    sums.push_back({{lane, 1}, LaneSums(lane).data()});
  const int64_t size = metrics_.sum_count();
  AddSiblings(absl::MakeSpan(sums), size);

  for (size_t i = 0; i < subtrees_.size(); ++i)
    subtree_sums_[i].assign(sums[i].values, sums[i].values + size);
  for (int sketch = 0; sketch < metrics_.sketch_count(); ++sketch) {
    summary_sizes_[sketch] = AucSketch::SummarySize(
        (rows + lanes_ - 1) / lanes_ * metrics_.ScoresPerRow(sketch),
        quantiles_);
    AppendSummaries(sketch);
  }
}

void RoundMetricSums::AppendSummaries(int sketch) {
  const int64_t each = summary_sizes_[sketch];
  for (size_t i = 0; i < subtrees_.size(); ++i) {
    const int64_t first = subtree_sums_[i].size();
    subtree_sums_[i].resize(first + lanes_ * each);
    for (int lane = subtrees_[i].first; lane < subtrees_[i].end(); ++lane) {
      lane_scores_[lane - held_.first][sketch].Summarize(
          quantiles_, subtree(i).subspan(first + lane * each, each));
    }
  }
}

void RoundMetricSums::AddScoresTo(absl::Span<AucSketch> sketches) const {
  const absl::Span<const double> all = subtree_sums_[0];
  size_t at = metrics_.sum_count();
  for (size_t sketch = 0; sketch < sketches.size(); ++sketch) {
    const int64_t each = summary_sizes_[sketch];
    for (int lane = 0; lane < lanes_; ++lane, at += each)
      sketches[sketch].AddSummary(quantiles_, all.subspan(at, each));
  }
}

NamedValues RoundMetricSums::Read() {
  std::vector<AucSketch> sketches(metrics_.sketch_count());
  AddScoresTo(absl::MakeSpan(sketches));
  return metrics_.Read(sums(), sketches);
}

EpochMetricSums::EpochMetricSums(const Metrics& metrics,
                                 absl::Span<const double> saved)
    : metrics_(metrics),
      sums_(saved.begin(), saved.end()),
      // They are smaller than a validation's, because checkpoints hold them.
      scores_(metrics.sketch_count(), AucSketch(1 << 13)) {
  const size_t size = metrics.sum_count();
  if (scores_.size() == 1 && saved.size() == size + 2 * kBins &&
      saved.back() >= 0) {
    for (size_t bin = 0; bin < 2 * kBins; ++bin) {
      scores_[0].Add(bin >= kBins, (bin % kBins + 0.5F) / kBins,
                     static_cast<int64_t>(saved[kFirstBin + bin]));
    }
    sums_.erase(sums_.begin() + kFirstBin,
                sums_.begin() + kFirstBin + 2 * kBins);
  } else if (saved.size() > size) {
    saved.remove_prefix(size);
    for (AucSketch& sketch : scores_) {
      const size_t length =
          std::ranges::find(saved, kNextSketch) - saved.begin();
      sketch.Restore(saved.first(length));
      saved.remove_prefix(std::min(length + 1, saved.size()));
    }
  }
  sums_.resize(size);
}

void EpochMetricSums::Add(RoundMetricSums& step) {
  AddTo(sums_.data(), step.sums().data(), sums_.size());
  step.AddScoresTo(absl::MakeSpan(scores_));
}

void EpochMetricSums::Clear() {
  std::ranges::fill(sums_, 0);
  for (AucSketch& sketch : scores_) sketch.Clear();
}

NamedValues EpochMetricSums::Read() const {
  return metrics_.Read(sums_, scores_);
}

std::vector<double> EpochMetricSums::Save() const {
  std::vector<double> saved = sums_;
  for (size_t i = 0; i < scores_.size(); ++i) {
    if (i > 0) saved.push_back(kNextSketch);
    const std::vector<double> sketch = scores_[i].Save();
    saved.insert(saved.end(), sketch.begin(), sketch.end());
  }
  return saved;
}

}  // namespace lockstep
