#include "common/job/training_rules.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <set>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "common/base/messages.h"
#include "common/job/job_rules.h"
#include "common/job/metric_rules.h"

namespace lockstep {
namespace {

template <typename Options>
absl::Status CheckOptimizer(const Options& options, bool decays_by_default) {
  if (options.has_clipnorm() + options.has_clipvalue() +
          options.has_global_clipnorm() >
      1) {
    return BadInput(
        "optimizer: takes only one of clipnorm, clipvalue and global_clipnorm");
  }
  if constexpr (requires { options.weight_decay(); }) {
    if (!options.exclude_from_weight_decay().empty() && !decays_by_default &&
        !options.has_weight_decay()) {
      return BadInput(
          "optimizer: exclude_from_weight_decay does nothing without "
          "weight_decay; add that, or use adamw");
    }
  }
  if (!options.use_ema() &&
      (options.has_ema_momentum() || options.has_ema_overwrite_frequency())) {
    return BadInput(
        "optimizer: its ema_ options do nothing without use_ema: true; add "
        "that, or remove them");
  }
  return absl::OkStatus();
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
        (DecayIn(each) != nullptr &&
         DecayIn(each)->has_steps() == DecayIn(each)->has_epochs()))
      return BadInput("%s: give its length either in steps or in epochs", key);
    if (each.has_reduce_on_plateau()) {
      ABSL_RETURN_IF_ERROR(
          CheckMonitor(job, key, each.reduce_on_plateau().monitor()));
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckCurves(const v1::TorchOptimizer& optimizer) {
  for (int i = 0; i < optimizer.curves_size(); ++i) {
    const v1::Curve& curve = optimizer.curves(i);
    if (curve.at_size() == curve.factors_size() && curve.at(0) == 0 &&
        std::ranges::adjacent_find(curve.at(), std::greater_equal()) ==
            curve.at().end())
      continue;
    return BadInput(
        "optimizer.torch.curves[%d].at: must rise from 0, with a number for "
        "each of the factors",
        i);
  }
  for (int i = 0; i < optimizer.groups_size(); ++i) {
    const v1::ParameterGroup& group = optimizer.groups(i);
    const int last =
        std::max(group.has_lr_curve() ? group.lr_curve() : -1,
                 group.has_momentum_curve() ? group.momentum_curve() : -1);
    if (last < optimizer.curves_size()) continue;
    return BadInput("optimizer.torch.groups[%d]: there is no curve %d", i,
                    last);
  }
  return absl::OkStatus();
}

absl::Status CheckTraining(const v1::JobSpec& job) {
  ABSL_RETURN_IF_ERROR(CheckMetrics(job));
  ABSL_RETURN_IF_ERROR(CheckSchedules(job));
  ABSL_RETURN_IF_ERROR(CheckCurves(job.optimizer().torch()));
  ABSL_RETURN_IF_ERROR(
      VisitOptimizer(job.optimizer(), [&](const auto& options) {
        return CheckOptimizer(options, job.optimizer().has_adamw());
      }));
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
  for (const v1::Curve& curve : job.optimizer().torch().curves()) {
    const int64_t has = *curve.at().rbegin() + 1;
    const int64_t needs = job.epochs() * (curve.by_epoch() ? 1 : per_epoch);
    if (needs <= has) continue;
    return BadInput(
        "epochs: the run would take %s, but the optimizer's scheduler covers "
        "only %s; lower epochs, or start a new run with a longer schedule",
        Counted(needs, curve.by_epoch() ? "epoch" : "step"), Grouped(has));
  }
  for (int i = 0; i < job.schedule_size(); ++i) {
    const v1::Decay* const decay = DecayIn(job.schedule(i));
    if (decay == nullptr || decay->alpha() > 0) continue;
    const double epochs = decay->has_steps()
                              ? static_cast<double>(decay->steps()) / per_epoch
                              : decay->epochs();
    if (epochs > job.epochs() - 1) continue;
    return BadInput(
        "schedule[%d].%s: brings the learning rate to 0 after %g of the "
        "%s, "
        "so the rest would learn nothing; give it `%s` or an `alpha` above 0 "
        "in a new run (init_from starts one from a trained model), or lower "
        "epochs to %g",
        i, CaseName(job.schedule(i)), epochs, Counted(job.epochs(), "epoch"),
        decay->has_steps() ? absl::StrCat("steps: ", job.epochs() * per_epoch)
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
    if (const v1::Decay* const decay = DecayIn(each);
        decay != nullptr && decay->alpha() == 0 &&
        epochs(*decay) < job.epochs()) {
      const std::string_view name =
          each.has_cosine() ? "cosine" : "linear decay";
      notes.push_back(absl::StrFormat(
          "the %s brings the learning rate to 0 after %g of the %s, and "
          "the rest learns nothing; to train longer, start a new run with a "
          "longer %s",
          name, epochs(*decay), Counted(job.epochs(), "epoch"), name));
    }
    if (each.has_warmup() && epochs(each.warmup()) > job.epochs())
      notes.emplace_back("the run ends before its warm-up does");
  }
  return notes;
}

}  // namespace lockstep
