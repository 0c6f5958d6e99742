// Measures where the time of a worker's steps goes, for the Pace messages from
// which the coordinator decides how many lanes each worker should hold.
#pragma once

#include <cstdint>
#include <optional>

#include "absl/time/time.h"
#include "proto/worker.pb.h"

namespace lockstep::worker {

// Covers one generation. Whatever part of a round is not spent reading or
// waiting counts as computing.
class PaceMeter {
 public:
  // Time that the current round spent getting its rows.
  void AddReading(absl::Duration time) { reading_ += time; }
  // Time that it spent on sums, or waiting for them or for a checkpoint.
  void AddWaiting(absl::Duration time) { waiting_ += time; }

  // Ends a round that took `duration`, and returns a Pace several times a
  // second. Validations do not count, and nor does the first step, which waits
  // for every worker to load.
  std::optional<v1::Pace> EndRound(bool was_step, absl::Duration duration);

 private:
  absl::Duration reading_;
  absl::Duration waiting_;
  int64_t steps_ = 0;
  // The steps since the last Pace, and how long they took.
  v1::Pace pace_;
  absl::Duration unreported_;
};

}  // namespace lockstep::worker
