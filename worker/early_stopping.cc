#include "worker/early_stopping.h"

#include <algorithm>

#include "common/job/job_rules.h"
#include "glog/logging.h"

namespace lockstep::worker {

EarlyStopping::EarlyStopping(const v1::JobSpec& job)
    : enabled_(job.has_early_stopping()),
      options_(job.early_stopping()),
      monitored_(MonitoredMetric(job)),
      higher_is_better_(options_.mode() == v1::EarlyStopping::MODE_AUTO
                            ? monitored_.ends_with("accuracy") ||
                                  monitored_.ends_with("auc")
                            : options_.mode() == v1::EarlyStopping::MODE_MAX) {}

bool EarlyStopping::Observe(const v1::EpochReport& epoch) {
  if (!enabled_ || epoch.epoch() <= options_.start_from_epoch()) return false;
  const auto metric =
      std::ranges::find(epoch.metrics(), monitored_, &v1::MetricValue::name);
  CHECK(metric != epoch.metrics().end());
  const double score = higher_is_better_ ? metric->value() : -metric->value();
  if (best_epoch_ == 0 || score - options_.min_delta() > best_) {
    best_ = score;
    best_epoch_ = epoch.epoch();
    return options_.restore_best_weights();
  }
  stopped_ = epoch.epoch() - best_epoch_ >= options_.patience();
  return false;
}

}  // namespace lockstep::worker
