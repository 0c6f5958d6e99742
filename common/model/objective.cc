#include "common/model/objective.h"

#include <vector>

#include "absl/strings/str_cat.h"
#include "common/job/job_rules.h"

namespace lockstep {

Loss LossOf(const v1::JobSpec& job) {
  const v1::Loss& loss = job.loss();
  if (loss.has_cross_entropy()) return {Loss::kCrossEntropy};
  if (loss.has_binary_cross_entropy()) return {Loss::kBinaryCrossEntropy};
  if (loss.has_huber())
    return {Loss::kHuber, static_cast<float>(loss.huber().delta())};
  return {loss.has_mae() ? Loss::kAbsoluteError : Loss::kSquaredError};
}

Optimizer OptimizerOf(const v1::JobSpec& job) {
  if (job.optimizer().has_sgd()) {
    const v1::Sgd& sgd = job.optimizer().sgd();
    return Optimizer::Sgd(sgd.learning_rate(), sgd.momentum(), sgd.nesterov());
  }
  if (job.optimizer().has_adadelta()) {
    const v1::Adadelta& adadelta = job.optimizer().adadelta();
    return Optimizer::Adadelta(adadelta.learning_rate(), adadelta.rho(),
                               adadelta.epsilon());
  }
  const v1::Adam& adam = job.optimizer().adam();
  return Optimizer::Adam(adam.learning_rate(), adam.beta_1(), adam.beta_2(),
                         adam.epsilon());
}

OutputMeaning MeaningOf(const v1::JobSpec& job, const v1::Label& label) {
  return {.loss = LossOf(job).kind,
          .classes = label.classes().values_size(),
          .label_scale = label.number().scale()};
}

Metrics MetricsOf(const v1::JobSpec& job, const v1::Label& label) {
  std::vector<Metric> metrics;
  for (const v1::Metric& metric : job.metrics()) {
    metrics.push_back(metric.has_accuracy() ? Metric::kAccuracy
                      : metric.has_mae()    ? Metric::kMae
                                            : Metric::kAuc);
  }
  return Metrics(MeaningOf(job, label), metrics);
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
