#include "common/train/early_stopping.h"

#include "common/job/monitor.h"

namespace lockstep {

EarlyStopping::EarlyStopping(const v1::JobSpec& job)
    : enabled_(job.has_early_stopping()), options_(job.early_stopping()) {}

bool EarlyStopping::Observe(const v1::EpochReport& epoch) {
  if (!enabled_ || epoch.epoch() <= options_.start_from_epoch()) return false;
  const double score = ScoreOf(epoch, options_.monitor(), options_.mode());
  if (best_epoch_ == 0 || score - options_.min_delta() > best_score_) {
    best_score_ = score;
    best_epoch_ = epoch.epoch();
    return options_.restore_best_weights();
  }
  // Early stopping fires here.
  stopped_ = epoch.epoch() - best_epoch_ >= options_.patience();
  return false;
}

}  // namespace lockstep
