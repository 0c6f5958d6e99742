#include "common/nn/output_metrics.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <utility>

#include "common/kernels/formulas/scalar.h"
#include "common/kernels/portable/softmax.h"
#include "glog/logging.h"

namespace lockstep {
namespace {

// After the rows and the loss. From kMoments on, each column may have the sums
// of y, y^2 and the squared error.
enum : int64_t {
  kCorrect = OutputMetrics::kLossSum + 1,
  kAbsoluteErrorSum,
  kMoments
};

// The sum of term(0) to term(count - 1). It keeps eight running sums in a fixed
// order, so that an array of labels does not wait for one chain of additions.
template <typename Term>
double SumOfTerms(int64_t count, const Term& term) {
  if (count == 1) return term(0);
  constexpr int64_t kChains = 8;
  std::array<double, kChains> chains = {};
  int64_t i = 0;
  for (; i + kChains <= count; i += kChains) {
    for (int64_t j = 0; j < kChains; ++j) chains[j] += term(i + j);
  }
  for (; i < count; ++i) chains[0] += term(i);
  return std::accumulate(chains.begin(), chains.end(), 0.0);
}

// One term's part in the mean of `count`.
double PartOfMean(double term, int64_t count) {
  return count == 1 ? term : term / count;
}

ClassCounts CountsAt(absl::Span<const double> sums, size_t at) {
  return {sums[at], sums[at + 1], sums[at + 2]};
}

// These two take the three sums of each class.
ClassCounts PooledCounts(absl::Span<const double> sums) {
  std::array<double, 3> all = {};
  for (size_t at = 0; at < sums.size(); ++at) all[at % 3] += sums[at];
  return CountsAt(all, 0);
}

double MeanShare(double (ClassCounts::*share)() const, bool absent_too,
                 absl::Span<const double> sums) {
  double sum = 0;
  int64_t classes = 0;
  for (size_t at = 0; at < sums.size(); at += 3) {
    const ClassCounts counts = CountsAt(sums, at);
    sum += (counts.*share)();
    classes += absent_too || counts.predicted + counts.actual > 0;
  }
  return sum / std::max<int64_t>(classes, 1);
}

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
    case Metric::kMicroF1:
      return "micro_f1";
    case Metric::kMacroF1:
      return "macro_f1";
    case Metric::kEntityF1:
      return "entity_f1";
  }
  LOG(FATAL) << "unknown metric";
}

int64_t OutputMeaning::labels() const {
  int64_t count = 0;
  for (const LabelColumn& column : columns) count += column.values;
  return count;
}

int64_t OutputMeaning::PredictedClass(const float* logits) const {
  if (loss == Loss::kBinaryCrossEntropy) return logits[0] > 0 ? 1 : 0;
  return std::max_element(logits, logits + classes) - logits;
}

int64_t OutputMeaning::ActualClass(const float* labels) const {
  if (!soft_labels) return static_cast<int64_t>(labels[0]);
  if (loss == Loss::kBinaryCrossEntropy) return labels[0] > 0.5F ? 1 : 0;
  return std::max_element(labels, labels + classes) - labels;
}

void OutputMeaning::CountEntities(const float* logits, const float* labels,
                                  const float* counted,
                                  absl::Span<ClassCounts> types) const {
  std::vector<int> right;
  std::vector<int> guessed;
  for (int64_t at = 0; at < columns[0].values; ++at) {
    if (counted[at] == 0) continue;
    right.push_back(static_cast<int>(labels[at]));
    guessed.push_back(static_cast<int>(PredictedClass(logits + at * classes)));
  }
  const std::vector<Entity> actual = tags.Entities(right);
  for (const Entity& entity : actual) ++types[entity.type].actual;
  for (const Entity& entity : tags.Entities(guessed)) {
    ++types[entity.type].predicted;
    if (std::ranges::binary_search(actual, entity)) ++types[entity.type].hits;
  }
}

OutputMetrics::OutputMetrics(OutputMeaning meaning, std::vector<Metric> metrics)
    : meaning_(std::move(meaning)),
      metrics_(std::move(metrics)),
      labels_(meaning_.labels()) {
  for (const Metric metric : metrics_) wanted_ |= Bit(metric);
  const int64_t columns = meaning_.columns.size();
  const int64_t counted =
      meaning_.loss == Loss::kCrossEntropy ? meaning_.classes : columns;
  class_counts_ =
      kMoments + (Has(Metric::kMse) || Has(Metric::kRmse) || Has(Metric::kR2)
                      ? 3 * columns
                      : 0);
  top_k_ = class_counts_ +
           (Has(Metric::kPrecision) || Has(Metric::kRecall) || Has(Metric::kF1)
                ? 3 * counted
                : 0);
  every_class_ = top_k_ + (Has(Metric::kTopK) ? 1 : 0);
  const int64_t classes = meaning_.loss == Loss::kCrossEntropy
                              ? meaning_.classes
                              : std::max<int64_t>(meaning_.binary_classes, 2);
  entities_ =
      every_class_ +
      (Has(Metric::kMicroF1) || Has(Metric::kMacroF1) ? 3 * classes : 0);
  counts_ = entities_ + (Has(Metric::kEntityF1) ? 3 : 0);
  end_ = counts_ + (meaning_.masked ? columns : 0);
}

float OutputMetrics::Probability(const float* logits, int64_t of_class) const {
  if (meaning_.loss == Loss::kBinaryCrossEntropy)
    return scalar::Sigmoid(of_class == 1 ? logits[0] : -logits[0]);
  return SoftmaxScale::Of(logits, 2).Probability(logits[of_class]);
}

void OutputMetrics::Add(const Scores& scores, const OutputPlace& place,
                        int64_t begin, int64_t end, absl::Span<double> sums,
                        AucSketch* sketch) const {
  const bool errors = Has(Metric::kMae) || class_counts_ > kMoments;
  const bool choices =
      Has(Metric::kAccuracy) || Has(Metric::kAuc) || entities_ > class_counts_;
  const bool binary = meaning_.loss == Loss::kBinaryCrossEntropy;
  if (labels_ == 1 && !meaning_.masked && scores.weights.empty() && !choices &&
      class_counts_ == kMoments && !(errors && binary) &&
      !Has(Metric::kEntityF1))
    return AddSingleNumbers(scores, place, begin, end, sums);
  std::vector<float> probabilities(errors && binary ? labels_ : 0);
  for (int64_t row = begin; row < end; ++row) {
    const int64_t at = row * scores.label_width + place.first_label;
    const float* const labels = &scores.labels[at];
    if (std::isnan(labels[0])) continue;
    const float* const outputs =
        &scores.outputs[row * scores.width + place.first];
    const float* const counted =
        meaning_.masked ? &scores.counted[at] : nullptr;
    ++sums[kRows];
    if (counted) AddCounts(counted, sums);
    AddLosses(&scores.losses[at],
              scores.weights.empty() ? nullptr : &scores.weights[at], sums);
    for (size_t i = 0; i < probabilities.size(); ++i)
      probabilities[i] = scalar::Sigmoid(outputs[i]);
    if (errors)
      AddErrors(binary ? probabilities.data() : outputs, labels, counted, sums);
    if (choices) AddChoices(outputs, labels, counted, sums, sketch);
    if (Has(Metric::kEntityF1)) AddEntities(outputs, labels, counted, sums);
  }
}

void OutputMetrics::AddSingleNumbers(const Scores& scores,
                                     const OutputPlace& place, int64_t begin,
                                     int64_t end,
                                     absl::Span<double> sums) const {
  int64_t rows = 0;
  double loss = sums[kLossSum];
  double errors = sums[kAbsoluteErrorSum];
  for (int64_t row = begin; row < end; ++row) {
    const int64_t at = row * scores.label_width + place.first_label;
    const double label = scores.labels[at];
    if (std::isnan(label)) continue;
    ++rows;
    loss += scores.losses[at];
    errors +=
        std::abs(scores.outputs[row * scores.width + place.first] - label);
  }
  sums[kRows] += rows;
  sums[kLossSum] = loss;
  if (Has(Metric::kMae)) sums[kAbsoluteErrorSum] = errors;
}

void OutputMetrics::AddCounts(const float* counted,
                              absl::Span<double> sums) const {
  double* count = sums.data() + counts_;
  for (const LabelColumn& column : meaning_.columns) {
    *count++ += std::accumulate(counted, counted + column.values, 0.0);
    counted += column.values;
  }
}

void OutputMetrics::AddLosses(const float* losses, const float* weights,
                              absl::Span<double> sums) const {
  for (const LabelColumn& column : meaning_.columns) {
    const auto plain = [&](int64_t i) { return double{losses[i]}; };
    const auto weighted = [&](int64_t i) { return plain(i) * weights[i]; };
    sums[kLossSum] += PartOfMean(weights ? SumOfTerms(column.values, weighted)
                                         : SumOfTerms(column.values, plain),
                                 labels_);
    losses += column.values;
    if (weights) weights += column.values;
  }
}

void OutputMetrics::AddErrors(const float* predictions, const float* labels,
                              const float* counted,
                              absl::Span<double> sums) const {
  const auto unless_padding = [&](int64_t i, double value) {
    return counted && counted[i] == 0 ? 0 : value;
  };
  const auto label = [&](int64_t i) { return unless_padding(i, labels[i]); };
  const auto error = [&](int64_t i) {
    return unless_padding(i, predictions[i] - double{labels[i]});
  };
  double* moments = sums.data() + kMoments;
  for (const auto [scale, values] : meaning_.columns) {
    if (Has(Metric::kMae)) {
      const double size =
          SumOfTerms(values, [&](int64_t i) { return std::abs(error(i)); });
      // In the units of the first column's output.
      sums[kAbsoluteErrorSum] +=
          labels_ == 1 ? size
                       : size * scale / meaning_.columns[0].scale / labels_;
    }
    if (class_counts_ > kMoments) {
      *moments++ += SumOfTerms(values, label);
      *moments++ +=
          SumOfTerms(values, [&](int64_t i) { return label(i) * label(i); });
      *moments++ +=
          SumOfTerms(values, [&](int64_t i) { return error(i) * error(i); });
    }
    predictions += values;
    labels += values;
    if (counted) counted += values;
  }
}

void OutputMetrics::AddChoices(const float* outputs, const float* labels,
                               const float* counted, absl::Span<double> sums,
                               AucSketch* sketch) const {
  const int64_t stride = meaning_.labels_per_choice();
  const int64_t choices = labels_ / stride;
  int64_t column = 0;
  int64_t column_end = meaning_.columns[0].values;
  for (int64_t at = 0; at < labels_; at += stride) {
    while (at >= column_end) column_end += meaning_.columns[++column].values;
    if (counted && counted[at] == 0) continue;
    const float* const logits = outputs + at * meaning_.values_per_label();
    const int64_t predicted = meaning_.PredictedClass(logits);
    const int64_t actual = meaning_.ActualClass(labels + at);
    if (Has(Metric::kAccuracy) && predicted == actual)
      sums[kCorrect] += PartOfMean(1, choices);
    if (Has(Metric::kAuc)) {
      sketch->Add(actual == meaning_.positive,
                  Probability(logits, meaning_.positive));
    }
    if (top_k_ > class_counts_) CountClasses(column, predicted, actual, sums);
    if (entities_ > every_class_) CountEveryClass(at, predicted, actual, sums);
    if (Has(Metric::kTopK) &&
        std::count_if(logits, logits + meaning_.classes, [&](float other) {
          return other > logits[actual];
        }) < meaning_.top_k)
      sums[top_k_] += PartOfMean(1, choices);
  }
}

void OutputMetrics::CountClasses(int64_t column, int64_t predicted,
                                 int64_t actual,
                                 absl::Span<double> sums) const {
  const auto count = [&](int64_t of_class, int slot) {
    if (meaning_.loss == Loss::kCrossEntropy) {
      ++sums[class_counts_ + 3 * of_class + slot];
    } else {
      sums[class_counts_ + 3 * column + slot] += of_class == meaning_.positive;
    }
  };
  if (predicted == actual) count(actual, 0);
  count(predicted, 1);
  count(actual, 2);
}

void OutputMetrics::CountEveryClass(int64_t at, int64_t predicted,
                                    int64_t actual,
                                    absl::Span<double> sums) const {
  const int64_t several = meaning_.binary_classes;
  const auto count = [&](int64_t of_class, int slot) {
    if (several == 1) {
      ++sums[every_class_ + 3 * of_class + slot];
    } else if (of_class == meaning_.positive) {
      ++sums[every_class_ + 3 * (at % several) + slot];
    }
  };
  if (predicted == actual) count(actual, 0);
  count(predicted, 1);
  count(actual, 2);
}

void OutputMetrics::AddEntities(const float* outputs, const float* labels,
                                const float* counted,
                                absl::Span<double> sums) const {
  std::vector<ClassCounts> types(meaning_.tags.types().size());
  meaning_.CountEntities(outputs, labels, counted, absl::MakeSpan(types));
  for (const auto& [hits, predicted, actual] : types) {
    sums[entities_] += hits;
    sums[entities_ + 1] += predicted;
    sums[entities_ + 2] += actual;
  }
}

double OutputMetrics::CountedLabels(size_t column,
                                    absl::Span<const double> sums) const {
  return meaning_.masked ? sums[counts_ + column]
                         : sums[kRows] * meaning_.columns[column].values;
}

double OutputMetrics::CountedRows(absl::Span<const double> sums) const {
  if (!meaning_.masked) return sums[kRows];
  return std::accumulate(sums.data() + counts_, sums.data() + end_, 0.0) /
         labels_;
}

double OutputMetrics::Value(Metric metric, absl::Span<const double> sums,
                            const AucSketch* sketch) const {
  const double rows = CountedRows(sums);
  const std::vector<LabelColumn>& columns = meaning_.columns;
  // Each term is about the values of one column, whose share of the mean goes
  // by their number.
  const auto mean_over_labels = [&](const auto& term) {
    double sum = 0;
    for (size_t i = 0; i < columns.size(); ++i) {
      const double count = CountedLabels(i, sums);
      if (count == 0) continue;
      sum +=
          count / rows * term(&sums[kMoments + 3 * i], count, columns[i].scale);
    }
    return sum / labels_;
  };
  const auto every_class = sums.subspan(every_class_, entities_ - every_class_);
  switch (metric) {
    case Metric::kAccuracy:
      return sums[kCorrect] / rows;
    case Metric::kMae:
      return sums[kAbsoluteErrorSum] / rows * columns[0].scale;
    case Metric::kAuc:
      return sketch->Area();
    case Metric::kMse:
      return mean_over_labels(
          [](const double* moments, double count, double scale) {
            return moments[2] / count * scale * scale;
          });
    case Metric::kRmse:
      return std::sqrt(Value(Metric::kMse, sums, sketch));
    case Metric::kR2:
      return mean_over_labels(
          [](const double* moments, double count, double /*scale*/) {
            const double spread = moments[1] - moments[0] * moments[0] / count;
            return spread > 0 ? 1 - moments[2] / spread : 0;
          });
    case Metric::kPrecision:
      return MeanOverClasses(&ClassCounts::precision, /*absent_too=*/false,
                             sums);
    case Metric::kRecall:
      return MeanOverClasses(&ClassCounts::recall, /*absent_too=*/false, sums);
    case Metric::kF1:
      return MeanOverClasses(&ClassCounts::f1, meaning_.f1_counts_absent, sums);
    case Metric::kMicroF1:
      return PooledCounts(every_class).f1();
    case Metric::kMacroF1:
      return MeanShare(&ClassCounts::f1, meaning_.macro_counts_absent,
                       every_class);
    case Metric::kEntityF1:
      return CountsAt(sums, entities_).f1();
    case Metric::kTopK:
      break;
  }
  return sums[top_k_] / rows;
}

double OutputMetrics::MeanOverClasses(double (ClassCounts::*share)() const,
                                      bool absent_too,
                                      absl::Span<const double> sums) const {
  // Of two classes only the positive one counts, however many outputs they
  // have.
  const bool one =
      meaning_.loss == Loss::kCrossEntropy && meaning_.classes == 2;
  const int64_t first = class_counts_ + (one ? 3 * meaning_.positive : 0);
  return MeanShare(share, absent_too,
                   sums.subspan(first, one ? 3 : top_k_ - first));
}

}  // namespace lockstep
