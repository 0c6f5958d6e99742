// Early stopping: ends a run once its monitored metric has stopped improving.
//
// It fires in EarlyStopping::Observe, which Trainer::CheckEarlyStopping calls
// at the end of every epoch. Every worker has the same metrics, so all of them
// stop at the same epoch without any message. The coordinator learns of it from
// Outcome.stopped_early in their reports, and ends the run.
#pragma once

#include <cstdint>

#include "proto/job.pb.h"
#include "proto/model.pb.h"

namespace lockstep {

// Follows Keras's EarlyStopping. A job without the `early_stopping` key never
// stops early.
class EarlyStopping {
 public:
  explicit EarlyStopping(const v1::JobSpec& job);

  // Takes the epochs in order. Returns whether the caller should keep this
  // epoch's weights as the best so far.
  bool Observe(const v1::EpochReport& epoch);

  // Whether `patience` epochs have passed without an improvement.
  bool stopped() const { return stopped_; }
  // The last epoch whose weights were to be kept, or 0.
  int64_t kept_epoch() const {
    return options_.restore_best_weights() ? best_epoch_ : 0;
  }

 private:
  const bool enabled_;
  const v1::EarlyStopping options_;

  int64_t best_epoch_ = 0;
  double best_score_ = 0;  // Higher is better, whatever the metric.
  bool stopped_ = false;
};

}  // namespace lockstep
