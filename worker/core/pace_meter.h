#pragma once

#include <optional>

#include "absl/time/time.h"
#include "proto/worker.pb.h"

namespace lockstep::worker {

// Splits the time of one generation's steps into reading, computing and
// waiting.
class PaceMeter {
 public:
  // Reading is a part of working.
  void AddWork(absl::Duration time) { working_ += time; }
  void AddReading(absl::Duration time) { reading_ += time; }

  // Returns a report several times a second. Validations do not count, and nor
  // does the first step, which waits for every worker to load.
  std::optional<v1::Pace> EndRound(bool was_step, absl::Duration duration);

 private:
  absl::Duration working_;
  absl::Duration reading_;
  int64_t steps_ = 0;
  absl::Duration unreported_;
  v1::Pace pace_;
};

}  // namespace lockstep::worker
