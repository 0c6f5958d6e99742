#include "common/nn/metrics.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "glog/logging.h"

namespace lockstep {
namespace {

constexpr int64_t kAllRows = OutputMetrics::kRows;
constexpr int64_t kObjectiveSum = OutputMetrics::kLossSum;

}  // namespace

Metrics::Metrics(std::vector<Output> outputs, Own own)
    : outputs_(std::move(outputs)), own_(std::move(own)) {
  for (const OwnLoss::Term& term : own_.terms)
    term_sums_ += term.counted ? 2 : 1;
  const bool is_whole = outputs_.size() == 1 && outputs_[0].loss_weight == 1 &&
                        !outputs_[0].metrics.meaning().masked;
  first_sums_.push_back(is_whole ? 0 : kObjectiveSum + 1);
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
  for (int64_t at = begin * term_sums_; at < end * term_sums_; ++at)
    sums[first_sums_.back() + at % term_sums_] += scores.terms[at];
  AucSketch* sketch = sketches.data();
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const Output& output = outputs_[i];
    const absl::Span<double> own = sums.subspan(first_sums_[i]);
    const double before = own[OutputMetrics::kLossSum];
    output.metrics.Add(scores, scores.places[i], begin, end, own,
                       output.metrics.Has(Metric::kAuc) ? sketch++ : nullptr);
    if (first_sums_[0] == 0) return;
    // What a masked loss is divided by is known only at the end.
    if (output.metrics.meaning().masked) continue;
    sums[kObjectiveSum] +=
        output.loss_weight * (own[OutputMetrics::kLossSum] - before);
  }
  sums[kAllRows] += end - begin;
}

void Metrics::AddPenalty(double penalty, absl::Span<double> sums) {
  sums[kObjectiveSum] += penalty * sums[kAllRows];
}

double Metrics::Rows(absl::Span<const double> sums) { return sums[kAllRows]; }

double Metrics::MeanLoss(absl::Span<const double> sums) const {
  double objective = sums[kObjectiveSum];
  for (int i = 0; i < std::ssize(outputs_); ++i) {
    const Output& output = outputs_[i];
    if (!output.metrics.meaning().masked || !HasLabels(i, sums)) continue;
    objective += output.loss_weight * RowsOf(i, sums) *
                 output.metrics.MeanLoss(SumsOf(i, sums));
  }
  return objective / sums[kAllRows] + OwnMeanLoss(sums);
}

double Metrics::OwnMeanLoss(absl::Span<const double> sums) const {
  double loss = 0;
  const double* next = sums.data() + first_sums_.back();
  const double batches =
      std::max(sums[kAllRows] / static_cast<double>(own_.batch_rows), 1.0);
  for (const OwnLoss::Term& term : own_.terms) {
    const double sum = *next++ / (term.mean ? sums[kAllRows] : batches);
    double count = term.counted ? *next++ / batches + term.plus : 1;
    if (term.counted && term.least > 0)
      count = std::max<double>(count, term.least);
    loss += sum / (count == 0 ? 1 : count);
  }
  return loss;
}

double Metrics::RowsOf(int output, absl::Span<const double> sums) const {
  return SumsOf(output, sums)[OutputMetrics::kRows];
}

bool Metrics::HasLabels(int output, absl::Span<const double> sums) const {
  return outputs_[output].metrics.CountedRows(SumsOf(output, sums)) > 0;
}

bool Metrics::HasLabels(absl::Span<const double> sums) const {
  for (int i = 0; i < std::ssize(outputs_); ++i) {
    if (HasLabels(i, sums)) return true;
  }
  return false;
}

NamedValues Metrics::Read(absl::Span<const double> sums,
                          absl::Span<const AucSketch> sketches) const {
  NamedValues values = {{"loss", MeanLoss(sums)}};
  const AucSketch* next = sketches.data();
  for (int i = 0; i < std::ssize(outputs_); ++i) {
    const Output& output = outputs_[i];
    const absl::Span<const double> own = SumsOf(i, sums);
    const AucSketch* const sketch =
        output.metrics.Has(Metric::kAuc) ? next++ : nullptr;
    if (!HasLabels(i, sums)) continue;
    if (outputs_.size() > 1 && own_.terms.empty())
      values.emplace_back(output.prefix + "loss", output.metrics.MeanLoss(own));
    for (const Metric metric : output.metrics.metrics()) {
      values.emplace_back(absl::StrCat(output.prefix, MetricName(metric)),
                          output.metrics.Value(metric, own, sketch));
    }
  }
  return values;
}

}  // namespace lockstep
