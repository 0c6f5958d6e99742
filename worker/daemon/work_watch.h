#pragma once

#include <atomic>
#include <cstdint>
#include <ctime>

#include "absl/time/time.h"
#include "proto/worker.pb.h"

namespace lockstep::worker {

// Never goes back, unlike the time of day.
absl::Time SteadyNow();

// Lets one thread tell how another's work is going.
class WorkWatch {
 public:
  // For the working thread, round each piece of work. A long piece calls
  // Begin() again for each part of it.
  void Begin();
  void End() { busy_ = false; }

  // For the watching thread, while the working thread exists.
  v1::Heartbeat Look(absl::Time now);

 private:
  std::atomic<bool> busy_ = false;
  std::atomic<int64_t> pieces_ = 0;
  std::atomic<clockid_t> cpu_clock_ = CLOCK_PROCESS_CPUTIME_ID;

  int64_t pieces_seen_ = 0;
  absl::Duration cpu_seen_;
  absl::Time piece_since_;
  absl::Time blocked_since_;
};

}  // namespace lockstep::worker
