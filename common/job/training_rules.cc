#include "common/job/training_rules.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "common/base/messages.h"
#include "common/job/job_rules.h"
#include "proto/rules.pb.h"

namespace lockstep {
namespace {

bool Fits(std::string_view metric, const v1::JobSpec& job) {
  if (metric == "mae") return !job.loss().has_cross_entropy();
  if (metric == "mse" || metric == "rmse" || metric == "r2")
    return !IsClassifier(job);
  if (metric == "top_k_accuracy") return job.loss().has_cross_entropy();
  return IsClassifier(job) &&
         v1::Metric::descriptor()->FindFieldByName(metric) != nullptr;
}

absl::Status CheckMetrics(const v1::JobSpec& job) {
  std::set<std::string> seen;
  for (int i = 0; i < job.metrics_size(); ++i) {
    const std::string name = CaseName(job.metrics(i));
    if (!Fits(name, job)) {
      return BadInput("metrics[%d]: %s means nothing with the loss %s; use %s",
                      i, name, CaseName(job.loss()),
                      IsClassifier(job) ? "accuracy" : "mae");
    }
    if (!seen.insert(name).second)
      return BadInput("metrics[%d]: %s is listed twice", i, name);
  }
  return absl::OkStatus();
}

absl::Status CheckMonitor(const v1::JobSpec& job, std::string_view key,
                          std::string_view monitor) {
  std::vector<std::string> computed = {"loss"};
  for (const v1::Metric& metric : job.metrics())
    computed.push_back(CaseName(metric));
  for (int i = 0; HasValidation(job) && i <= job.metrics_size(); ++i)
    computed.push_back("val_" + computed[i]);
  const std::string monitored = MonitoredMetric(monitor);
  if (std::ranges::count(computed, monitored) > 0) return absl::OkStatus();
  return BadInput("%s.monitor: %s is never computed; %smonitor one of %s", key,
                  Quoted(monitor),
                  monitored.starts_with("val_") && !HasValidation(job)
                      ? "set data.validation or data.validation_split, or "
                  : Fits(absl::StripPrefix(monitored, "val_"), job)
                      ? "add it under metrics, or "
                      : Suggestion(monitored, computed),
                  absl::StrJoin(computed, ", "));
}

absl::Status CheckSchedules(const v1::JobSpec& job) {
  std::set<std::string> seen;
  for (int i = 0; i < job.schedule_size(); ++i) {
    const v1::Schedule& each = job.schedule(i);
    const std::string key =
        absl::StrFormat("schedule[%d].%s", i, CaseName(each));
    if (!seen.insert(CaseName(each)).second)
      return BadInput("%s: is listed twice", key);
    if ((each.warmup().has_steps() && each.warmup().has_epochs()) ||
        (each.step().has_every_steps() && each.step().has_every_epochs()) ||
        (each.has_cosine() &&
         each.cosine().has_steps() == each.cosine().has_epochs()))
      return BadInput("%s: give its length either in steps or in epochs", key);
    if (each.has_reduce_on_plateau()) {
      ABSL_RETURN_IF_ERROR(
          CheckMonitor(job, key, each.reduce_on_plateau().monitor()));
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckTraining(const v1::JobSpec& job) {
  ABSL_RETURN_IF_ERROR(CheckMetrics(job));
  ABSL_RETURN_IF_ERROR(CheckSchedules(job));
  if (job.data().has_positive_class() && !IsClassifier(job)) {
    return BadInput(
        "data.positive_class: the loss %s predicts a number; use "
        "binary_cross_entropy, or remove this key",
        CaseName(job.loss()));
  }
  if (VisitOptimizer(job.optimizer(), [](const auto& options) {
        return options.has_clipnorm() + options.has_clipvalue() +
               options.has_global_clipnorm();
      }) > 1) {
    return BadInput(
        "optimizer: takes only one of clipnorm, clipvalue and global_clipnorm");
  }
  if (job.checkpoint().has_keep_best()) {
    ABSL_RETURN_IF_ERROR(CheckMonitor(job, "checkpoint.keep_best",
                                      job.checkpoint().keep_best().monitor()));
  }
  return job.has_early_stopping() ? CheckMonitor(job, "early_stopping",
                                                 job.early_stopping().monitor())
                                  : absl::OkStatus();
}

absl::Status CheckScheduleLength(const v1::JobSpec& job, const v1::Plan& plan) {
  const int64_t per_epoch = StepsPerEpoch(job, plan.train_rows());
  for (int i = 0; i < job.schedule_size(); ++i) {
    const v1::Cosine& cosine = job.schedule(i).cosine();
    if (!job.schedule(i).has_cosine() || cosine.alpha() > 0) continue;
    const double epochs = cosine.has_steps()
                              ? static_cast<double>(cosine.steps()) / per_epoch
                              : cosine.epochs();
    if (epochs > job.epochs() - 1) continue;
    return BadInput(
        "schedule[%d].cosine: brings the learning rate to 0 after %g of the "
        "%s, "
        "so the rest would learn nothing; give it `%s` or an `alpha` above 0 "
        "in a new run (init_from starts one from a trained model), or lower "
        "epochs to %g",
        i, epochs, Counted(job.epochs(), "epoch"),
        cosine.has_steps() ? absl::StrCat("steps: ", job.epochs() * per_epoch)
                           : absl::StrCat("epochs: ", job.epochs()),
        std::ceil(epochs));
  }
  return absl::OkStatus();
}

std::vector<std::string> AllNotes(const v1::JobSpec& job,
                                  const v1::Plan& plan) {
  std::vector<std::string> notes(plan.notes().begin(), plan.notes().end());
  const double per_epoch = StepsPerEpoch(job, plan.train_rows());
  const auto epochs = [&](const auto& length) {
    return length.has_steps() ? length.steps() / per_epoch : length.epochs();
  };
  for (const v1::Schedule& each : job.schedule()) {
    if (each.has_cosine() && each.cosine().alpha() == 0 &&
        epochs(each.cosine()) < job.epochs()) {
      notes.push_back(absl::StrFormat(
          "the cosine brings the learning rate to 0 after %g of the %s, and "
          "the rest learns nothing; to train longer, start a new run with a "
          "longer cosine",
          epochs(each.cosine()), Counted(job.epochs(), "epoch")));
    }
    if (each.has_warmup() && epochs(each.warmup()) > job.epochs())
      notes.emplace_back("the run ends before its warm-up does");
  }
  constexpr int kFewRows = 4;
  if (job.batch_size() < kFewRows * plan.lanes() &&
      std::ranges::any_of(job.model(), &v1::Layer::has_batch_normalization)) {
    notes.push_back(
        absl::StrFormat("batch_normalization takes its statistics from a "
                        "lane's rows, and a lane has under %d, from which it "
                        "may learn nothing; raise batch_size, or lower lanes",
                        kFewRows));
  }
  return notes;
}

std::string MonitoredMetric(std::string_view monitor) {
  const std::string lower = absl::AsciiStrToLower(monitor);
  std::string_view name = lower;
  const bool validation = absl::ConsumePrefix(&name, "val_");
  const auto& metrics = *v1::Metric::descriptor();
  for (int i = 0; i < metrics.field_count(); ++i) {
    if (std::ranges::count(
            metrics.field(i)->options().GetExtension(v1::rule).alias(), name) >
        0)
      name = metrics.field(i)->name();
  }
  return absl::StrCat(validation ? "val_" : "", name);
}

double ScoreOf(const v1::EpochReport& epoch, std::string_view monitor,
               v1::EarlyStopping::Mode mode) {
  const std::string name = MonitoredMetric(monitor);
  const auto metric =
      std::ranges::find(epoch.metrics(), name, &v1::MetricValue::name);
  if (metric == epoch.metrics().end()) return -INFINITY;
  const bool is_error =
      name.ends_with("loss") || name.ends_with("mae") || name.ends_with("mse");
  return (mode == v1::EarlyStopping::MODE_AUTO
              ? is_error
              : mode == v1::EarlyStopping::MODE_MIN)
             ? -metric->value()
             : metric->value();
}

}  // namespace lockstep
