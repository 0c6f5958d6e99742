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

// The start of the tally. The bins of negative rows come before those of
// positive.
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
  constexpr std::string_view kNames[] = {
      "accuracy",  "mae",    "auc", "rmse",           "r2",
      "precision", "recall", "f1",  "top_k_accuracy", "mse"};
  return kNames[static_cast<int>(metric)];
}

int64_t OutputMeaning::PredictedClass(const float* logits) const {
  if (loss == Loss::kBinaryCrossEntropy) return logits[0] > 0 ? 1 : 0;
  return std::max_element(logits, logits + classes) - logits;
}

Metrics::Metrics(OutputMeaning meaning, std::vector<Metric> metrics)
    : meaning_(std::move(meaning)), metrics_(std::move(metrics)) {
  const int64_t counted = meaning_.loss == Loss::kCrossEntropy
                              ? meaning_.classes
                              : meaning_.labels();
  moments_ = kFirstBin + (Has(Metric::kAuc) ? 2 * kAucBins : 0);
  class_counts_ =
      moments_ + (Has(Metric::kMse) || Has(Metric::kRmse) || Has(Metric::kR2)
                      ? 3 * meaning_.labels()
                      : 0);
  top_k_ = class_counts_ +
           (Has(Metric::kPrecision) || Has(Metric::kRecall) || Has(Metric::kF1)
                ? 3 * counted
                : 0);
  end_ = top_k_ + (Has(Metric::kTopK) ? 1 : 0);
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
  // From here on, each label of a row counts as a row.
  const int64_t labels = meaning_.labels();
  const int64_t width = scores.width / labels;
  const auto outputs = [&](int64_t i) { return &scores.outputs[i * width]; };
  const auto accumulate = [&](int64_t slot, const auto& term) {
    double sum = tally[slot];
    for (int64_t i = begin * labels; i < end * labels; ++i)
      sum += labels == 1 ? term(i) : term(i) / labels;
    tally[slot] = sum;
  };
  tally[kRows] += end - begin;
  accumulate(kLossSum, [&](int64_t i) {
    const double loss = scores.losses[i];
    return scores.weights.empty() ? loss : loss * scores.weights[i];
  });
  if (Has(Metric::kAccuracy)) {
    accumulate(kCorrect, [&](int64_t i) {
      return meaning_.PredictedClass(outputs(i)) == scores.labels[i] ? 1.0
                                                                     : 0.0;
    });
  }
  if (Has(Metric::kMae)) {
    const bool binary = meaning_.loss == Loss::kBinaryCrossEntropy;
    // In the units of the first label's output.
    const std::vector<double>& scales = meaning_.label_scales;
    accumulate(kAbsoluteErrorSum, [&](int64_t i) {
      const double value =
          binary ? PositiveProbability(outputs(i)) : *outputs(i);
      const double error = std::abs(value - scores.labels[i]);
      return labels == 1 ? error : error * scales[i % labels] / scales[0];
    });
  }
  for (int64_t i = begin * labels; end_ > kFirstBin && i < end * labels; ++i)
    AddDetails(outputs(i), scores.labels[i], i % labels, tally);
}

void Metrics::AddDetails(const float* outputs, float label, int64_t column,
                         absl::Span<double> tally) const {
  if (moments_ > kFirstBin) {
    ++tally[kFirstBin + (label > 0 ? kAucBins : 0) +
            AucBin(PositiveProbability(outputs))];
  }
  if (class_counts_ > moments_) {
    double* const sums = &tally[moments_ + 3 * column];
    const double error = double{*outputs} - label;
    sums[0] += label;
    sums[1] += double{label} * label;
    sums[2] += error * error;
  }
  const auto actual = static_cast<int64_t>(label);
  if (top_k_ > class_counts_) {
    const int64_t predicted = meaning_.PredictedClass(outputs);
    const auto count = [&](int64_t of_class, int slot) {
      if (meaning_.loss == Loss::kCrossEntropy) {
        ++tally[class_counts_ + 3 * of_class + slot];
      } else {
        tally[class_counts_ + 3 * column + slot] += of_class;
      }
    };
    if (predicted == actual) count(actual, 0);
    count(predicted, 1);
    count(actual, 2);
  }
  if (end_ > top_k_) {
    tally[top_k_] +=
        std::count_if(outputs, outputs + meaning_.classes, [&](float other) {
          return other > outputs[actual];
        }) < meaning_.top_k;
  }
}

void Metrics::AddPenalty(double penalty, absl::Span<double> tally) {
  tally[kLossSum] += penalty * tally[kRows];
}

double Metrics::Rows(absl::Span<const double> tally) { return tally[kRows]; }

double Metrics::MeanLoss(absl::Span<const double> tally) {
  return tally[kLossSum] / tally[kRows];
}

std::map<std::string, double> Metrics::Read(absl::Span<const double> tally,
                                            std::string_view prefix) const {
  std::map<std::string, double> values = {
      {absl::StrCat(prefix, "loss"), MeanLoss(tally)}};
  for (const Metric metric : metrics_)
    values[absl::StrCat(prefix, MetricName(metric))] = Value(metric, tally);
  return values;
}

double Metrics::Value(Metric metric, absl::Span<const double> tally) const {
  const double rows = tally[kRows];
  const auto mean_over_labels = [&](const auto& term) {
    double sum = 0;
    for (int64_t i = 0; i < meaning_.labels(); ++i)
      sum += term(&tally[moments_ + 3 * i], meaning_.label_scales[i]);
    return sum / meaning_.labels();
  };
  switch (metric) {
    case Metric::kAccuracy:
      return tally[kCorrect] / rows;
    case Metric::kMae:
      return tally[kAbsoluteErrorSum] / rows * meaning_.label_scales[0];
    case Metric::kAuc:
      return Auc(tally.subspan(kFirstBin, kAucBins),
                 tally.subspan(kFirstBin + kAucBins, kAucBins));
    case Metric::kMse:
      return mean_over_labels([&](const double* sums, double scale) {
        return sums[2] / rows * scale * scale;
      });
    case Metric::kRmse:
      return std::sqrt(Value(Metric::kMse, tally));
    case Metric::kR2:
      return mean_over_labels([&](const double* sums, double /*scale*/) {
        const double spread = sums[1] - sums[0] * sums[0] / rows;
        return spread > 0 ? 1 - sums[2] / spread : 0;
      });
    case Metric::kPrecision:
      return MeanOverClasses(&ClassCounts::precision, tally);
    case Metric::kRecall:
      return MeanOverClasses(&ClassCounts::recall, tally);
    case Metric::kF1:
      return MeanOverClasses(&ClassCounts::f1, tally);
    case Metric::kTopK:
      break;
  }
  return tally[top_k_] / rows;
}

double Metrics::MeanOverClasses(double (ClassCounts::*share)() const,
                                absl::Span<const double> tally) const {
  // Of two classes only the positive one counts, however many outputs they
  // have.
  const bool skips_first =
      meaning_.loss == Loss::kCrossEntropy && meaning_.classes == 2;
  double sum = 0;
  int64_t classes = 0;
  for (int64_t at = class_counts_ + (skips_first ? 3 : 0); at < top_k_;
       at += 3) {
    const ClassCounts counts = {tally[at], tally[at + 1], tally[at + 2]};
    sum += (counts.*share)();
    classes += counts.predicted + counts.actual > 0;
  }
  return sum / std::max<int64_t>(classes, 1);
}

}  // namespace lockstep
