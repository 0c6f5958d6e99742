#include "common/nn/metrics.h"

#include "absl/strings/str_cat.h"
#include "glog/logging.h"

namespace lockstep {
namespace {

constexpr int64_t kAllRows = OutputMetrics::kRows;
constexpr int64_t kObjectiveSum = OutputMetrics::kLossSum;

}  // namespace

Metrics::Metrics(std::vector<Output> outputs)
    : outputs_(std::move(outputs)),
      first_sums_(1, outputs_.size() == 1 ? 0 : kObjectiveSum + 1) {
  for (const Output& output : outputs_) {
    first_sums_.push_back(first_sums_.back() + output.metrics.sum_count());
    if (!output.metrics.Has(Metric::kAuc)) continue;
    const OutputMeaning& meaning = output.metrics.meaning();
    scores_per_row_.push_back(meaning.labels() / meaning.labels_per_choice());
  }
}

void Metrics::Add(const Scores& scores, int64_t begin, int64_t end,
                  absl::Span<double> sums,
                  absl::Span<AucSketch> sketches) const {
  CHECK(scores.places.size() == outputs_.size());
  AucSketch* sketch = sketches.data();
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const Output& output = outputs_[i];
    const absl::Span<double> own = sums.subspan(first_sums_[i]);
    const double objective = sums[kObjectiveSum];
    const double before = own[OutputMetrics::kLossSum];
    output.metrics.Add(scores, scores.places[i], begin, end, own,
                       output.metrics.Has(Metric::kAuc) ? sketch++ : nullptr);
    if (outputs_.size() == 1 && output.loss_weight == 1) return;
    sums[kObjectiveSum] =
        objective +
        output.loss_weight * (own[OutputMetrics::kLossSum] - before);
  }
  if (outputs_.size() > 1) sums[kAllRows] += end - begin;
}

void Metrics::AddPenalty(double penalty, absl::Span<double> sums) {
  sums[kObjectiveSum] += penalty * sums[kAllRows];
}

double Metrics::Rows(absl::Span<const double> sums) { return sums[kAllRows]; }

double Metrics::MeanLoss(absl::Span<const double> sums) {
  return sums[kObjectiveSum] / sums[kAllRows];
}

double Metrics::RowsOf(int output, absl::Span<const double> sums) const {
  return sums[first_sums_[output] + OutputMetrics::kRows];
}

NamedValues Metrics::Read(absl::Span<const double> sums,
                          absl::Span<const AucSketch> sketches) const {
  NamedValues values = {{"loss", MeanLoss(sums)}};
  const AucSketch* next = sketches.data();
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const Output& output = outputs_[i];
    const absl::Span<const double> own = sums.subspan(first_sums_[i]);
    const AucSketch* const sketch =
        output.metrics.Has(Metric::kAuc) ? next++ : nullptr;
    if (Rows(own) == 0) continue;
    if (outputs_.size() > 1)
      values.emplace_back(output.prefix + "loss", MeanLoss(own));
    for (const Metric metric : output.metrics.metrics()) {
      values.emplace_back(absl::StrCat(output.prefix, MetricName(metric)),
                          output.metrics.Value(metric, own, sketch));
    }
  }
  return values;
}

}  // namespace lockstep
