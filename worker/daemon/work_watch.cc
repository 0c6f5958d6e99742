#include "worker/daemon/work_watch.h"

#include <pthread.h>

#include <chrono>
#include <utility>

namespace lockstep::worker {

absl::Time SteadyNow() {
  return absl::UnixEpoch() +
         absl::FromChrono(std::chrono::steady_clock::now().time_since_epoch());
}

void WorkWatch::Begin() {
  // The first call finds the clock that counts this thread's use of a CPU.
  if (clockid_t clock = 0;
      pieces_ == 0 && pthread_getcpuclockid(pthread_self(), &clock) == 0)
    cpu_clock_ = clock;
  ++pieces_;
  busy_ = true;
}

v1::Heartbeat WorkWatch::Look(absl::Time now) {
  const bool busy = busy_;
  const int64_t pieces = pieces_;
  timespec reading = {};
  clock_gettime(cpu_clock_, &reading);
  const absl::Duration cpu = absl::DurationFromTimespec(reading);

  v1::Heartbeat heartbeat;
  heartbeat.set_worked(std::exchange(pieces_seen_, pieces) != pieces);
  const bool computed = std::exchange(cpu_seen_, cpu) != cpu;
  if (heartbeat.worked() || !busy) piece_since_ = now;
  if (heartbeat.worked() || !busy || computed) blocked_since_ = now;
  heartbeat.set_busy_seconds(absl::ToDoubleSeconds(now - piece_since_));
  heartbeat.set_blocked_seconds(absl::ToDoubleSeconds(now - blocked_since_));
  return heartbeat;
}

}  // namespace lockstep::worker
