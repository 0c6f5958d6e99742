#pragma once

#include <chrono>
#include <string>
#include <string_view>

#include "absl/time/time.h"

namespace lockstep {

// Tells systemd how a daemon is doing. Without $NOTIFY_SOCKET it does nothing.
class ServiceManager {
 public:
  ServiceManager();

  void Ready() const { Send("READY=1"); }
  void Stopping() const { Send("STOPPING=1"); }
  // Call it often, and from one thread.
  void Alive();

 private:
  void Send(std::string_view state) const;

  std::string socket_;
  absl::Duration interval_ = absl::InfiniteDuration();
  std::chrono::steady_clock::time_point last_;
};

}  // namespace lockstep
