// Lets the supervising thread see whether the working thread is idle, computing
// or blocked. The heartbeats carry that, so that the coordinator can tell a
// slow worker from one that is stuck.
#pragma once

#include <atomic>
#include <cstdint>
#include <ctime>

#include "absl/time/time.h"
#include "proto/worker.pb.h"

namespace lockstep::worker {

// A clock that never goes back, unlike the time of day.
absl::Time SteadyNow();

// Two threads share it, and each may call only its own methods.
class WorkWatch {
 public:
  // The working thread calls these before and after each piece of work. A long
  // piece calls Begin() again for each part of it, to show progress.
  void Begin();
  void End() { busy_ = false; }

  // The supervising thread calls this, while the working thread exists.
  v1::Heartbeat Look(absl::Time now);

 private:
  std::atomic<bool> busy_ = false;
  std::atomic<int64_t> pieces_ = 0;
  std::atomic<clockid_t> cpu_clock_ = CLOCK_PROCESS_CPUTIME_ID;

  // What Look() saw last time.
  int64_t pieces_seen_ = 0;
  absl::Duration cpu_seen_;
  absl::Time piece_since_;
  absl::Time blocked_since_;
};

}  // namespace lockstep::worker
