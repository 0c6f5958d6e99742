// Tells systemd that a daemon is starting, ready, alive or stopping, through
// sd_notify(3). The units in deploy/systemd have Type=notify and a watchdog.
#pragma once

#include <chrono>
#include <ctime>
#include <thread>

#include "absl/synchronization/notification.h"

namespace lockstep {

// Outside systemd it does nothing. A message that cannot be sent is dropped.
class SystemdNotifier {
 public:
  // Until Ready(), it extends the start's time-out for as long as the calling
  // thread keeps using the CPU. So a start may be slow, but not stuck.
  SystemdNotifier();
  ~SystemdNotifier() { EndStart(); }

  void Ready();
  void Stopping() const;
  // Feeds the watchdog. Call it often, and from one thread. It limits its own
  // rate.
  void Alive();

 private:
  void ExtendStart(clockid_t work) const;
  void EndStart();

  std::chrono::microseconds ping_interval_{0};  // Zero without a watchdog.
  std::chrono::steady_clock::time_point last_ping_;
  absl::Notification started_;
  std::thread extender_;
};

}  // namespace lockstep
