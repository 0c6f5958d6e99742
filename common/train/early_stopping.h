#pragma once

#include <cstdint>

#include "proto/job.pb.h"
#include "proto/model.pb.h"

namespace lockstep::worker {

// Keras's EarlyStopping. A job without the key never stops early.
class EarlyStopping {
 public:
  explicit EarlyStopping(const v1::JobSpec& job);

  // Takes the epochs in order. Returns whether to keep this one's weights.
  bool Observe(const v1::EpochReport& epoch);

  bool stopped() const { return stopped_; }
  // The last epoch whose weights were to be kept, or 0.
  int64_t kept_epoch() const {
    return options_.restore_best_weights() ? best_epoch_ : 0;
  }

 private:
  const bool enabled_;
  const v1::EarlyStopping options_;

  int64_t best_epoch_ = 0;
  double best_ = 0;
  bool stopped_ = false;
};

}  // namespace lockstep::worker
