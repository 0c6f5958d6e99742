#include "common/nn/metrics.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/kernels/scalar_math.h"

namespace lockstep {
namespace {

// Keras's 200 AUC thresholds are i / 199, with the outer two moved just past 0
// and 1. Bin i counts the probabilities that exceed threshold i and no more.
constexpr int kAucBins = 199;

// The tally's layout. The bins of negative rows come before those of positive.
enum : int64_t { kRows, kLossSum, kCorrect, kAbsoluteErrorSum, kFirstBin };

int AucBin(float probability) {
  static constexpr auto kInnerThresholds = [] {
    std::array<float, kAucBins - 1> thresholds;
    for (int i = 1; i < kAucBins; ++i) {
      thresholds[i - 1] = static_cast<float>(static_cast<double>(i) / kAucBins);
    }
    return thresholds;
  }();
  return std::ranges::lower_bound(kInnerThresholds, probability) -
         kInnerThresholds.begin();
}

// The area under the ROC curve, with straight lines between the thresholds.
double Auc(absl::Span<const double> negative,
           absl::Span<const double> positive) {
  double negatives = 0;
  double positives = 0;
  double area = 0;
  for (int bin = kAucBins - 1; bin >= 0; --bin) {
    area += negative[bin] * (positives + positive[bin] / 2);
    negatives += negative[bin];
    positives += positive[bin];
  }
  return area == 0 ? 0 : area / (negatives * positives);
}

}  // namespace

std::string_view MetricName(Metric metric) {
  constexpr std::string_view kNames[] = {"accuracy", "mae", "auc"};
  return kNames[static_cast<int>(metric)];
}

int64_t OutputMeaning::PredictedClass(const float* logits) const {
  if (loss == Loss::kBinaryCrossEntropy) return logits[0] > 0 ? 1 : 0;
  return std::max_element(logits, logits + classes) - logits;
}

Metrics::Metrics(const OutputMeaning& meaning, std::vector<Metric> metrics)
    : meaning_(meaning), metrics_(std::move(metrics)) {}

int64_t Metrics::tally_size() const {
  return kFirstBin + (Has(Metric::kAuc) ? 2 * kAucBins : 0);
}

bool Metrics::Has(Metric metric) const {
  return std::ranges::count(metrics_, metric) > 0;
}

float Metrics::PositiveProbability(const float* logits) const {
  return scalar::Sigmoid(
      meaning_.loss == Loss::kCrossEntropy ? logits[1] - logits[0] : logits[0]);
}

void Metrics::Add(const Scores& scores, int64_t begin, int64_t end,
                  absl::Span<double> tally) const {
  const auto outputs = [&](int64_t row) {
    return &scores.outputs[row * scores.width];
  };
  const auto accumulate = [&](int64_t slot, const auto& term) {
    double sum = tally[slot];
    for (int64_t row = begin; row < end; ++row) sum += term(row);
    tally[slot] = sum;
  };
  tally[kRows] += end - begin;
  accumulate(kLossSum, [&](int64_t row) {
    const double loss = scores.losses[row];
    return scores.weights.empty() ? loss : loss * scores.weights[row];
  });
  if (Has(Metric::kAccuracy)) {
    accumulate(kCorrect, [&](int64_t row) {
      return meaning_.PredictedClass(outputs(row)) == scores.labels[row];
    });
  }
  if (Has(Metric::kMae)) {
    const bool binary = meaning_.loss == Loss::kBinaryCrossEntropy;
    accumulate(kAbsoluteErrorSum, [&](int64_t row) {
      const double value =
          binary ? PositiveProbability(outputs(row)) : *outputs(row);
      return std::abs(value - scores.labels[row]);
    });
  }
  if (Has(Metric::kAuc)) {
    for (int64_t row = begin; row < end; ++row) {
      const int64_t first = kFirstBin + (scores.labels[row] > 0 ? kAucBins : 0);
      ++tally[first + AucBin(PositiveProbability(outputs(row)))];
    }
  }
}

double Metrics::Rows(absl::Span<const double> tally) { return tally[kRows]; }

double Metrics::MeanLoss(absl::Span<const double> tally) {
  return tally[kLossSum] / tally[kRows];
}

std::map<std::string, double> Metrics::Read(absl::Span<const double> tally,
                                            std::string_view prefix) const {
  std::map<std::string, double> values = {
      {absl::StrCat(prefix, "loss"), MeanLoss(tally)}};
  for (const Metric metric : metrics_) {
    double& value = values[absl::StrCat(prefix, MetricName(metric))];
    switch (metric) {
      case Metric::kAccuracy:
        value = tally[kCorrect] / tally[kRows];
        break;
      case Metric::kMae:
        value = tally[kAbsoluteErrorSum] / tally[kRows] * meaning_.label_scale;
        break;
      case Metric::kAuc:
        value = Auc(tally.subspan(kFirstBin, kAucBins),
                    tally.subspan(kFirstBin + kAucBins));
        break;
    }
  }
  return values;
}

}  // namespace lockstep
