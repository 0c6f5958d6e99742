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

}  // namespace

RoundMetricSums::RoundMetricSums(const Metrics& metrics, int lanes,
                                 LaneRange held)
    : metrics_(metrics),
      lanes_(lanes),
      held_(held),
      subtrees_(Subtrees(held)),
      // This keeps a subtree's vector within 8 MiB for up to 256 lanes.
      quantiles_(std::clamp((1 << 19) / lanes, 2048, 8192)),
      lane_sums_(held.count * metrics.sum_count()),
      lane_scores_(held.count),
      subtree_sums_(subtrees_.size()) {}

void RoundMetricSums::Clear() {
  std::ranges::fill(lane_sums_, 0);
  if (!metrics_.Has(Metric::kAuc)) return;
  for (AucSketch& scores : lane_scores_) scores.Clear();
}

absl::Span<double> RoundMetricSums::LaneSums(int lane) {
  return absl::MakeSpan(lane_sums_)
      .subspan((lane - held_.first) * metrics_.sum_count(),
               metrics_.sum_count());
}

void RoundMetricSums::Add(const Scores& scores, const LaneLayout& layout) {
  for (int lane = held_.first; lane < held_.end(); ++lane) {
    metrics_.Add(scores, layout.Start(lane), layout.Start(lane + 1),
                 LaneSums(lane), lane_scores_[lane - held_.first]);
  }
}

void RoundMetricSums::Finish(int64_t rows) {
  absl::InlinedVector<SubtreeSum<double>, 16> sums;
  for (int lane = held_.first; lane < held_.end(); ++lane)
    sums.push_back({{lane, 1}, LaneSums(lane).data()});
  const int64_t size = metrics_.sum_count();
  AddSiblings(absl::MakeSpan(sums), size);

  if (metrics_.Has(Metric::kAuc)) {
    summary_size_ = AucSketch::SummarySize(
        (rows + lanes_ - 1) / lanes_ * metrics_.labels(), quantiles_);
  }
  for (size_t i = 0; i < subtrees_.size(); ++i) {
    subtree_sums_[i].assign(sums[i].values, sums[i].values + size);
    if (summary_size_ == 0) continue;
    subtree_sums_[i].resize(size + lanes_ * summary_size_);
    for (int lane = subtrees_[i].first; lane < subtrees_[i].end(); ++lane) {
      lane_scores_[lane - held_.first].Summarize(
          quantiles_,
          subtree(i).subspan(size + lane * summary_size_, summary_size_));
    }
  }
}

void RoundMetricSums::AddScoresTo(AucSketch& sketch) const {
  const absl::Span<const double> all = subtree_sums_[0];
  for (size_t at = metrics_.sum_count(); at < all.size(); at += summary_size_)
    sketch.AddSummary(quantiles_, all.subspan(at, summary_size_));
}

EpochMetricSums::EpochMetricSums(const Metrics& metrics,
                                 absl::Span<const double> saved)
    : metrics_(metrics), sums_(saved.begin(), saved.end()) {
  const size_t size = metrics.sum_count();
  if (saved.size() == size + 2 * kBins && saved.back() >= 0) {
    for (size_t bin = 0; bin < 2 * kBins; ++bin) {
      scores_.Add(bin >= kBins, (bin % kBins + 0.5F) / kBins,
                  static_cast<int64_t>(saved[kFirstBin + bin]));
    }
    sums_.erase(sums_.begin() + kFirstBin,
                sums_.begin() + kFirstBin + 2 * kBins);
  } else if (saved.size() > size) {
    scores_.Restore(saved.subspan(size));
  }
  sums_.resize(size);
}

void EpochMetricSums::Add(RoundMetricSums& step) {
  AddTo(sums_.data(), step.sums().data(), sums_.size());
  step.AddScoresTo(scores_);
}

void EpochMetricSums::Clear() {
  std::ranges::fill(sums_, 0);
  scores_.Clear();
}

std::map<std::string, double> EpochMetricSums::Read() const {
  return metrics_.Read(sums_, scores_);
}

std::vector<double> EpochMetricSums::Save() const {
  std::vector<double> saved = scores_.Save();
  saved.insert(saved.begin(), sums_.begin(), sums_.end());
  return saved;
}

}  // namespace lockstep
