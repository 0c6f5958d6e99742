#include "common/train/learning_rate_schedule.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "common/job/monitor.h"
#include "common/job/training_rules.h"
#include "common/model/objective.h"

namespace lockstep {
namespace {

// Returns (1 + cos(pi * share)) / 2. It sums a Taylor series because the last
// bit of std::cos depends on the C library, and all workers must agree.
double HalfCosine(double share) {
  const double x = std::numbers::pi * (0.5 - share);
  double sine = 0;
  double term = x;
  for (int n = 2; n < 24; n += 2) {
    sine += term;
    term *= -x * x / (n * (n + 1));
  }
  return std::clamp((1 + sine) / 2, 0.0, 1.0);
}

}  // namespace

LearningRateSchedule::LearningRateSchedule(const v1::JobSpec& job,
                                           int64_t steps_per_epoch)
    : job_(job), steps_per_epoch_(steps_per_epoch) {
  for (const v1::Schedule& each : job.schedule()) {
    if (each.has_warmup())
      warmup_steps_ = Steps(each.warmup().steps(), each.warmup().epochs());
  }
}

double LearningRateSchedule::Steps(int64_t steps, double epochs) const {
  return steps > 0 ? steps
                   : std::max(std::round(epochs * steps_per_epoch_), 1.0);
}

double LearningRateSchedule::Factor(int64_t step) const {
  double factor =
      reduction_ * (step < warmup_steps_ ? step / warmup_steps_ : 1);
  for (const v1::Schedule& each : job_.schedule()) {
    if (const v1::Decay* const fall = DecayIn(each);
        fall != nullptr && step >= warmup_steps_) {
      const double span =
          std::max(Steps(fall->steps(), fall->epochs()) - warmup_steps_, 1.0);
      const double done = std::min((step - warmup_steps_) / span, 1.0);
      factor *=
          fall->alpha() + (1 - fall->alpha()) *
                              (each.has_cosine() ? HalfCosine(done) : 1 - done);
    } else if (each.has_by_epoch()) {
      const auto& factors = each.by_epoch().factors();
      factor *= factors[static_cast<int>(
          std::min<int64_t>(step / steps_per_epoch_, factors.size() - 1))];
    } else if (const v1::StepDecay& decay = each.step(); each.has_step()) {
      factor *= Power(decay.factor(),
                      static_cast<int64_t>(step / Steps(decay.every_steps(),
                                                        decay.every_epochs())));
    }
  }
  return factor;
}

void LearningRateSchedule::Observe(const v1::EpochReport& epoch) {
  const auto found = std::ranges::find_if(job_.schedule(),
                                          &v1::Schedule::has_reduce_on_plateau);
  if (found == job_.schedule().end()) return;
  const v1::ReduceOnPlateau& plateau = found->reduce_on_plateau();
  const double score = ScoreOf(epoch, plateau.monitor(), plateau.mode());
  if (cooling_ > 0) {
    --cooling_;
    waited_ = 0;
  }
  // The score of a metric that falls is minus the metric.
  const bool rises = ImprovesByRising(job_, plateau.monitor(), plateau.mode());
  if (plateau.relative()
          ? score > best_ * (1 + (rises ? 1 : -1) * plateau.min_delta())
          : score - plateau.min_delta() > best_) {
    best_ = score;
    waited_ = 0;
  } else if (const double least =
                 plateau.min_lr() / OptimizerOf(job_).learning_rate;
             cooling_ == 0 && ++waited_ >= plateau.patience() &&
             reduction_ > least) {
    reduction_ = std::max(reduction_ * plateau.factor(), least);
    cooling_ = plateau.cooldown();
    waited_ = 0;
  }
}

}  // namespace lockstep
