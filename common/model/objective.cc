#include "common/model/objective.h"

#include <vector>

#include "absl/strings/str_cat.h"
#include "common/data/features/row_layout.h"
#include "common/job/job_rules.h"
#include "common/job/training_rules.h"
#include "glog/logging.h"

namespace lockstep {
namespace {

Optimizer Make(const v1::Sgd& sgd) {
  return Optimizer::Sgd(sgd.learning_rate(), sgd.momentum(), sgd.nesterov());
}
Optimizer Make(const v1::Adam& adam) {
  return Optimizer::Adam(adam.learning_rate(), adam.beta_1(), adam.beta_2(),
                         adam.epsilon());
}
Optimizer Make(const v1::Adadelta& adadelta) {
  return Optimizer::Adadelta(adadelta.learning_rate(), adadelta.rho(),
                             adadelta.epsilon());
}
Optimizer Make(const v1::Rmsprop& rmsprop) {
  return Optimizer::Rmsprop(rmsprop.learning_rate(), rmsprop.rho(),
                            rmsprop.momentum(), rmsprop.epsilon());
}

Metric MetricOf(const v1::Metric& metric) {
  switch (metric.kind_case()) {
    case v1::Metric::kAccuracy:
      return Metric::kAccuracy;
    case v1::Metric::kMae:
      return Metric::kMae;
    case v1::Metric::kAuc:
      return Metric::kAuc;
    case v1::Metric::kRmse:
      return Metric::kRmse;
    case v1::Metric::kR2:
      return Metric::kR2;
    case v1::Metric::kPrecision:
      return Metric::kPrecision;
    case v1::Metric::kRecall:
      return Metric::kRecall;
    case v1::Metric::kF1:
      return Metric::kF1;
    case v1::Metric::kTopKAccuracy:
      return Metric::kTopK;
    case v1::Metric::kMse:
      return Metric::kMse;
    case v1::Metric::KIND_NOT_SET:
      break;
  }
  LOG(FATAL) << "the metric has no kind";
}

}  // namespace

Loss LossOf(const v1::JobSpec& job) {
  const v1::Loss& loss = job.loss();
  switch (loss.kind_case()) {
    case v1::Loss::kCrossEntropy:
      return {Loss::kCrossEntropy};
    case v1::Loss::kBinaryCrossEntropy:
      return {Loss::kBinaryCrossEntropy};
    case v1::Loss::kHuber:
      return {Loss::kHuber, static_cast<float>(loss.huber().delta())};
    case v1::Loss::kMae:
      return {Loss::kAbsoluteError};
    case v1::Loss::kMse:
      return {Loss::kSquaredError};
    case v1::Loss::KIND_NOT_SET:
      break;
  }
  LOG(FATAL) << "the job has no loss";
}

Optimizer OptimizerOf(const v1::JobSpec& job) {
  Optimizer optimizer =
      VisitOptimizer(job.optimizer(), [](const auto& options) {
        Optimizer made = Make(options);
        made.decay_and_clipping = {options.weight_decay(), options.clipnorm(),
                                   options.clipvalue(),
                                   options.global_clipnorm()};
        return made;
      });
  if (job.optimizer().has_adamw() &&
      !job.optimizer().adamw().has_weight_decay())
    optimizer.decay_and_clipping.weight_decay = 0.004;
  return optimizer;
}

StepOptions ScoringOptions(const v1::JobSpec& job, const v1::Encoding& encoding,
                           bool weighted) {
  StepOptions options = {.loss = LossOf(job), .weighted = weighted};
  // A window has several rows, so it is always unpacked.
  if (!encoding.has_window()) {
    const RowLayout layout(encoding, /*weight=*/false);
    options.segments.assign(layout.segments().begin(), layout.segments().end());
  }
  return options;
}

StepOptions TrainingOptions(const v1::JobSpec& job,
                            const v1::Encoding& encoding) {
  StepOptions options = ScoringOptions(job, encoding, IsWeighted(job.data()));
  options.optimizer = OptimizerOf(job);
  return options;
}

OutputMeaning MeaningOf(const v1::JobSpec& job, const v1::Encoding& encoding) {
  OutputMeaning meaning = {.loss = LossOf(job).kind,
                           .classes = encoding.label().classes().values_size(),
                           .label_scales = {},
                           .positive = PositiveIndex(encoding.label())};
  for (int64_t i = 0; i < TargetCount(job.data()); ++i)
    meaning.label_scales.push_back(LabelAt(encoding, i).number().scale());
  for (const v1::Metric& metric : job.metrics()) {
    if (metric.has_top_k_accuracy())
      meaning.top_k = metric.top_k_accuracy().k();
    meaning.f1_counts_absent |= metric.f1().count_absent();
  }
  return meaning;
}

Metrics MetricsOf(const v1::JobSpec& job, const v1::Encoding& encoding) {
  std::vector<Metric> metrics;
  for (const v1::Metric& metric : job.metrics())
    metrics.push_back(MetricOf(metric));
  return Metrics(MeaningOf(job, encoding), metrics);
}

void AppendMetrics(const v1::JobSpec& job,
                   const std::map<std::string, double>& values,
                   std::string_view prefix, MetricValues& list) {
  const auto append = [&](const std::string& name) {
    v1::MetricValue& metric = *list.Add();
    metric.set_name(absl::StrCat(prefix, name));
    metric.set_value(values.at(name));
  };
  append("loss");
  for (const v1::Metric& metric : job.metrics()) append(CaseName(metric));
}

}  // namespace lockstep
