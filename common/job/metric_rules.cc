#include "common/job/metric_rules.h"

#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/base/messages.h"
#include "common/job/job_rules.h"
#include "common/job/monitor.h"
#include "common/job/outputs.h"

namespace lockstep {
namespace {

// Whether the metric means anything for the values that the loss takes.
bool FitsLoss(v1::Metric::KindCase metric, const v1::Loss& loss) {
  if (loss.has_graph()) return false;
  switch (metric) {
    case v1::Metric::kMae:
    case v1::Metric::kMse:
    case v1::Metric::kRmse:
      return !PicksOneClass(loss);
    case v1::Metric::kR2:
      return !PicksOneClass(loss) && !HasClassLabels(loss);
    case v1::Metric::kTopKAccuracy:
      return PicksOneClass(loss);
    case v1::Metric::kAccuracy:
    case v1::Metric::kAuc:
    case v1::Metric::kPrecision:
    case v1::Metric::kRecall:
    case v1::Metric::kF1:
    case v1::Metric::kMicroF1:
    case v1::Metric::kMacroF1:
      return IsClassifier(loss);
    case v1::Metric::kEntityF1:
      return PicksOneClass(loss);
    case v1::Metric::KIND_NOT_SET:
      break;
  }
  return false;
}

absl::Status CheckMetricsOf(const JobOutput& output) {
  const v1::Output& spec = output.spec;
  std::set<std::string> seen;
  for (int i = 0; i < spec.metrics_size(); ++i) {
    const std::string key = output.Key(absl::StrCat("metrics[", i, "]"));
    const std::string name = CaseName(spec.metrics(i));
    if (spec.loss().has_graph()) {
      return BadInput(
          "%s: the output's values are not paired with labels, so it has no "
          "metrics; remove this one",
          key);
    }
    if (!FitsLoss(spec.metrics(i).kind_case(), spec.loss())) {
      return BadInput("%s: %s means nothing with the loss %s; use %s", key,
                      name, CaseName(spec.loss()),
                      IsClassifier(spec.loss()) ? "accuracy" : "mae");
    }
    if (!seen.insert(name).second)
      return BadInput("%s: %s is listed twice", key, name);
    if (spec.metrics(i).has_auc() && HasClassIndices(spec.loss())) {
      return BadInput(
          "%s: auc needs one score for each step; use accuracy or f1, or "
          "binary_cross_entropy with soft_labels",
          key);
    }
    if (spec.metrics(i).has_auc() && PicksOneClass(spec.loss()) &&
        HasSoftLabels(spec.loss()) && spec.label_size() != 2) {
      return BadInput(
          "%s: auc needs two classes, and so two columns of soft labels; use "
          "accuracy",
          key);
    }
  }
  return absl::OkStatus();
}

// The names of the output's metrics, and of its columns of predictions.
std::vector<std::string> NamesGivenBy(const JobOutput& output) {
  const v1::Output& spec = output.spec;
  std::vector<std::string> names = {output.MetricName("loss")};
  for (const v1::Metric& metric : spec.metrics())
    names.push_back(output.MetricName(CaseName(metric)));
  const std::string prediction = "prediction_" + spec.name();
  if (spec.label_size() < 2 || PicksOneClass(spec.loss())) {
    names.push_back(prediction);
    return names;
  }
  for (const std::string& label : spec.label())
    names.push_back(absl::StrCat(prediction, "_", label));
  return names;
}

// A monitor ignores letter case, so names must differ by more than that.
absl::Status CheckOutputNames(const std::vector<JobOutput>& outputs) {
  std::map<std::string, int> owners;
  for (const JobOutput& output : outputs) {
    const std::string key = output.Key("name");
    if (absl::StartsWithIgnoreCase(output.MetricName(""), "val_")) {
      return BadInput(
          "%s: %s would make its metrics look like those of validation; set "
          "`name` to a word that does not start with val_",
          key, Quoted(output.spec.name()));
    }
    if (outputs.size() == 1) break;
    if (output.spec.name().empty()) {
      return BadInput(
          "%s: each of several outputs needs a name for its metrics and "
          "predictions; set `input` or `name`",
          key);
    }
    for (const std::string& name : NamesGivenBy(output)) {
      const int owner =
          owners.emplace(absl::AsciiStrToLower(name), output.listed_at)
              .first->second;
      if (owner == output.listed_at) continue;
      return BadInput(
          "%s: this output and outputs[%d] would both give %s; set `name` to "
          "another word for one of them",
          key, owner, Quoted(name));
    }
  }
  return absl::OkStatus();
}

// The key under which the job could list the monitored metric, or empty.
std::string KeyThatLacks(const v1::JobSpec& job, std::string_view monitor) {
  const auto& kinds = *v1::Metric::descriptor();
  for (const JobOutput& output : OutputsOf(job)) {
    for (int i = 0; i < kinds.field_count(); ++i) {
      const std::string name = output.MetricName(kinds.field(i)->name());
      const auto kind =
          static_cast<v1::Metric::KindCase>(kinds.field(i)->number());
      if (FitsLoss(kind, output.spec.loss()) &&
          FindMonitored(monitor, {name, "val_" + name}))
        return output.Key("metrics");
    }
  }
  return "";
}

}  // namespace

absl::Status CheckMetrics(const v1::JobSpec& job) {
  const std::vector<JobOutput> outputs = OutputsOf(job);
  for (const JobOutput& output : outputs)
    ABSL_RETURN_IF_ERROR(CheckMetricsOf(output));
  return CheckOutputNames(outputs);
}

absl::Status CheckMonitor(const v1::JobSpec& job, std::string_view key,
                          std::string_view monitor) {
  const std::vector<std::string> computed = ReportedMetrics(job);
  if (FindMonitored(monitor, computed)) return absl::OkStatus();
  std::string advice = Suggestion(absl::AsciiStrToLower(monitor), computed);
  if (absl::StartsWithIgnoreCase(monitor, "val_") && !HasValidation(job)) {
    advice = "set data.validation or data.validation_split, or ";
  } else if (const std::string lacks = KeyThatLacks(job, monitor);
             !lacks.empty()) {
    advice = absl::StrCat("add it under ", lacks, ", or ");
  }
  return BadInput("%s.monitor: %s is never computed; %smonitor one of %s", key,
                  Quoted(monitor), advice, absl::StrJoin(computed, ", "));
}

absl::Status CheckValidationIsNotMonitored(const v1::JobSpec& job, int output) {
  std::map<std::string, std::string> monitors;
  if (job.has_early_stopping())
    monitors["early_stopping"] = job.early_stopping().monitor();
  if (job.checkpoint().has_keep_best())
    monitors["checkpoint.keep_best"] = job.checkpoint().keep_best().monitor();
  for (int i = 0; i < job.schedule_size(); ++i) {
    if (!job.schedule(i).has_reduce_on_plateau()) continue;
    monitors[absl::StrCat("schedule[", i, "].reduce_on_plateau")] =
        job.schedule(i).reduce_on_plateau().monitor();
  }
  const JobOutput own = OutputsOf(job)[output];
  std::set<std::string> names = {"val_" + own.MetricName("loss")};
  for (const v1::Metric& metric : own.spec.metrics())
    names.insert("val_" + own.MetricName(CaseName(metric)));
  for (const auto& [key, monitor] : monitors) {
    if (!names.contains(MonitoredMetric(job, monitor))) continue;
    return BadInput(
        "%s.monitor: no validation row has the label of %s, so %s is never "
        "computed; validate on rows that have it, or monitor val_loss",
        key, Quoted(own.spec.name()), Quoted(monitor));
  }
  return absl::OkStatus();
}

}  // namespace lockstep
