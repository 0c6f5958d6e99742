#include "common/nn/metrics.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "common/kernels/formulas/scalar.h"
#include "common/kernels/portable/softmax.h"
#include "glog/logging.h"

namespace lockstep {
namespace {

// The first of the metric sums. From kMoments on, each label may have the sums
// of y, y^2 and the squared error.
enum : int64_t { kRows, kLossSum, kCorrect, kAbsoluteErrorSum, kMoments };

}  // namespace

std::string_view MetricName(Metric metric) {
  switch (metric) {
    case Metric::kAccuracy:
      return "accuracy";
    case Metric::kMae:
      return "mae";
    case Metric::kAuc:
      return "auc";
    case Metric::kRmse:
      return "rmse";
    case Metric::kR2:
      return "r2";
    case Metric::kPrecision:
      return "precision";
    case Metric::kRecall:
      return "recall";
    case Metric::kF1:
      return "f1";
    case Metric::kTopK:
      return "top_k_accuracy";
    case Metric::kMse:
      return "mse";
  }
  LOG(FATAL) << "unknown metric";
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
  class_counts_ =
      kMoments + (Has(Metric::kMse) || Has(Metric::kRmse) || Has(Metric::kR2)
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

float Metrics::Probability(const float* logits, int64_t of_class) const {
  if (meaning_.loss == Loss::kBinaryCrossEntropy)
    return scalar::Sigmoid(of_class == 1 ? logits[0] : -logits[0]);
  return SoftmaxScale::Of(logits, 2).Probability(logits[of_class]);
}

void Metrics::Add(const Scores& scores, int64_t begin, int64_t end,
                  absl::Span<double> sums, AucSketch& sketch) const {
  // From here on, each label of a row counts as a row.
  const int64_t labels = meaning_.labels();
  const int64_t width = scores.width / labels;
  const auto outputs = [&](int64_t i) { return &scores.outputs[i * width]; };
  const auto accumulate = [&](int64_t slot, const auto& term) {
    double sum = sums[slot];
    for (int64_t i = begin * labels; i < end * labels; ++i)
      sum += labels == 1 ? term(i) : term(i) / labels;
    sums[slot] = sum;
  };
  sums[kRows] += end - begin;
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
      const double value = binary ? Probability(outputs(i), 1) : *outputs(i);
      const double error = std::abs(value - scores.labels[i]);
      return labels == 1 ? error : error * scales[i % labels] / scales[0];
    });
  }
  if (Has(Metric::kAuc)) {
    for (int64_t i = begin * labels; i < end * labels; ++i) {
      sketch.Add(scores.labels[i] == meaning_.positive,
                 Probability(outputs(i), meaning_.positive));
    }
  }
  for (int64_t i = begin * labels; end_ > kMoments && i < end * labels; ++i)
    AddDetails(outputs(i), scores.labels[i], i % labels, sums);
}

void Metrics::AddDetails(const float* outputs, float label, int64_t column,
                         absl::Span<double> sums) const {
  if (class_counts_ > kMoments) {
    double* const moments = &sums[kMoments + 3 * column];
    const double error = double{*outputs} - label;
    moments[0] += label;
    moments[1] += double{label} * label;
    moments[2] += error * error;
  }
  const auto actual = static_cast<int64_t>(label);
  if (top_k_ > class_counts_) {
    const int64_t predicted = meaning_.PredictedClass(outputs);
    const auto count = [&](int64_t of_class, int slot) {
      if (meaning_.loss == Loss::kCrossEntropy) {
        ++sums[class_counts_ + 3 * of_class + slot];
      } else {
        sums[class_counts_ + 3 * column + slot] +=
            of_class == meaning_.positive;
      }
    };
    if (predicted == actual) count(actual, 0);
    count(predicted, 1);
    count(actual, 2);
  }
  if (end_ > top_k_) {
    sums[top_k_] +=
        std::count_if(outputs, outputs + meaning_.classes, [&](float other) {
          return other > outputs[actual];
        }) < meaning_.top_k;
  }
}

void Metrics::AddPenalty(double penalty, absl::Span<double> sums) {
  sums[kLossSum] += penalty * sums[kRows];
}

double Metrics::Rows(absl::Span<const double> sums) { return sums[kRows]; }

double Metrics::MeanLoss(absl::Span<const double> sums) {
  return sums[kLossSum] / sums[kRows];
}

std::map<std::string, double> Metrics::Read(absl::Span<const double> sums,
                                            const AucSketch& sketch) const {
  std::map<std::string, double> values = {{"loss", MeanLoss(sums)}};
  for (const Metric metric : metrics_)
    values.emplace(MetricName(metric), Value(metric, sums, sketch));
  return values;
}

double Metrics::Value(Metric metric, absl::Span<const double> sums,
                      const AucSketch& sketch) const {
  const double rows = sums[kRows];
  const auto mean_over_labels = [&](const auto& term) {
    double sum = 0;
    for (int64_t i = 0; i < meaning_.labels(); ++i)
      sum += term(&sums[kMoments + 3 * i], meaning_.label_scales[i]);
    return sum / meaning_.labels();
  };
  switch (metric) {
    case Metric::kAccuracy:
      return sums[kCorrect] / rows;
    case Metric::kMae:
      return sums[kAbsoluteErrorSum] / rows * meaning_.label_scales[0];
    case Metric::kAuc:
      return sketch.Area();
    case Metric::kMse:
      return mean_over_labels([&](const double* moments, double scale) {
        return moments[2] / rows * scale * scale;
      });
    case Metric::kRmse:
      return std::sqrt(Value(Metric::kMse, sums, sketch));
    case Metric::kR2:
      return mean_over_labels([&](const double* moments, double /*scale*/) {
        const double spread = moments[1] - moments[0] * moments[0] / rows;
        return spread > 0 ? 1 - moments[2] / spread : 0;
      });
    case Metric::kPrecision:
      return MeanOverClasses(&ClassCounts::precision, /*absent_too=*/false,
                             sums);
    case Metric::kRecall:
      return MeanOverClasses(&ClassCounts::recall, /*absent_too=*/false, sums);
    case Metric::kF1:
      return MeanOverClasses(&ClassCounts::f1, meaning_.f1_counts_absent, sums);
    case Metric::kTopK:
      break;
  }
  return sums[top_k_] / rows;
}

double Metrics::MeanOverClasses(double (ClassCounts::*share)() const,
                                bool absent_too,
                                absl::Span<const double> sums) const {
  // Of two classes only the positive one counts, however many outputs they
  // have.
  const bool one =
      meaning_.loss == Loss::kCrossEntropy && meaning_.classes == 2;
  const int64_t first = class_counts_ + (one ? 3 * meaning_.positive : 0);
  double sum = 0;
  int64_t classes = 0;
  for (int64_t at = first; at < (one ? first + 3 : top_k_); at += 3) {
    const ClassCounts counts = {sums[at], sums[at + 1], sums[at + 2]};
    sum += (counts.*share)();
    classes += absent_too || counts.predicted + counts.actual > 0;
  }
  return sum / std::max<int64_t>(classes, 1);
}

}  // namespace lockstep
