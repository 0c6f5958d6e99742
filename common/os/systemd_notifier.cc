#include "common/os/systemd_notifier.h"

#include <pthread.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include "absl/time/time.h"

// conda-forge ships libsystemd without its headers. These two are part of its
// stable interface, in <systemd/sd-daemon.h>.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" int sd_notify(int unset_environment, const char* state);
extern "C" int sd_watchdog_enabled(int unset_environment, uint64_t* usec);
// NOLINTEND(readability-identifier-naming)

namespace lockstep {

SystemdNotifier::SystemdNotifier() {
  if (uint64_t limit = 0; sd_watchdog_enabled(0, &limit) > 0) {
    ping_interval_ =
        std::chrono::microseconds(std::min<uint64_t>(limit / 4, 1'000'000));
  }
  if (clockid_t work = 0; std::getenv("NOTIFY_SOCKET") &&
                          pthread_getcpuclockid(pthread_self(), &work) == 0)
    extender_ = std::thread([this, work] { ExtendStart(work); });
}

void SystemdNotifier::Ready() {
  EndStart();
  sd_notify(0, "READY=1");
}

void SystemdNotifier::Stopping() const { sd_notify(0, "STOPPING=1"); }

void SystemdNotifier::Alive() {
  const auto now = std::chrono::steady_clock::now();
  if (ping_interval_.count() == 0 || now - last_ping_ < ping_interval_) return;
  last_ping_ = now;
  sd_notify(0, "WATCHDOG=1");
}

void SystemdNotifier::ExtendStart(clockid_t work) const {
  absl::Duration used;
  do {
    timespec now = {};
    clock_gettime(work, &now);
    if (absl::DurationFromTimespec(now) == used) continue;
    used = absl::DurationFromTimespec(now);
    // Five minutes from now, as TimeoutStartSec in the units.
    sd_notify(0, "EXTEND_TIMEOUT_USEC=300000000");
  } while (!started_.WaitForNotificationWithTimeout(absl::Seconds(1)));
}

void SystemdNotifier::EndStart() {
  if (!extender_.joinable()) return;
  started_.Notify();
  extender_.join();
}

}  // namespace lockstep
