#include "common/job/training_rules.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <set>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/base/messages.h"
#include "common/job/job_rules.h"
#include "common/job/monitor.h"

namespace lockstep {
namespace {

// Whether the metric means anything for the outputs that the job's loss takes.
bool FitsLoss(v1::Metric::KindCase metric, const v1::JobSpec& job) {
  switch (metric) {
    case v1::Metric::kMae:
      return !job.loss().has_cross_entropy();
    case v1::Metric::kMse:
    case v1::Metric::kRmse:
    case v1::Metric::kR2:
      return !IsClassifier(job);
    case v1::Metric::kTopKAccuracy:
      return job.loss().has_cross_entropy();
    case v1::Metric::kAccuracy:
    case v1::Metric::kAuc:
    case v1::Metric::kPrecision:
    case v1::Metric::kRecall:
    case v1::Metric::kF1:
      return IsClassifier(job);
    case v1::Metric::KIND_NOT_SET:
      break;
  }
  return false;
}

absl::Status CheckMetrics(const v1::JobSpec& job) {
  std::set<std::string> seen;
  for (int i = 0; i < job.metrics_size(); ++i) {
    const std::string name = CaseName(job.metrics(i));
    if (!FitsLoss(job.metrics(i).kind_case(), job)) {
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
  const std::optional<v1::Metric::KindCase> known = FindMetric(monitored);
  return BadInput("%s.monitor: %s is never computed; %smonitor one of %s", key,
                  Quoted(monitor),
                  monitored.starts_with("val_") && !HasValidation(job)
                      ? "set data.validation or data.validation_split, or "
                  : known && FitsLoss(*known, job)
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

}  // namespace lockstep
