#include "worker/daemon/supervisor.h"

#include <cstdlib>
#include <utility>

#include "common/os/signals.h"
#include "glog/logging.h"

namespace lockstep::worker {

Supervisor::Supervisor(Connections& connections, WorkWatch& watch)
    : connections_(connections), watch_(watch), thread_([this] { Run(); }) {}

Supervisor::~Supervisor() {
  finished_.Notify();
  thread_.join();
}

void Supervisor::Run() {
  constexpr absl::Duration kHeartbeatInterval = absl::Seconds(1);
  constexpr absl::Duration kPollInterval = absl::Milliseconds(50);
  absl::Time next_heartbeat = SteadyNow();
  absl::Time give_up = absl::InfiniteFuture();
  while (!finished_.HasBeenNotified()) {
    const bool signalled = WaitForStopSignal(kPollInterval);
    const absl::Time now = SteadyNow();
    service_manager_.Alive();
    if ((signalled && leaving_) || now > give_up) {
      LOG(ERROR) << "stopping without handing the work over";
      std::_Exit(1);
    }
    if (signalled) {
      leaving_ = true;
      service_manager_.Stopping();
      give_up = now + kStopGrace;
    } else if (now < next_heartbeat) {
      continue;
    }
    next_heartbeat = now + kHeartbeatInterval;
    SendHeartbeat(watch_.Look(now));
  }
}

void Supervisor::AnnounceFault(std::string fault) {
  {
    const absl::MutexLock lock(fault_mutex_);
    fault_ = std::move(fault);
  }
  SendHeartbeat({});
}

void Supervisor::SendHeartbeat(v1::Heartbeat heartbeat) {
  const absl::MutexLock lock(fault_mutex_);
  heartbeat.set_leaving(leaving_);
  heartbeat.set_fault(fault_);
  v1::WorkerMessage message;
  *message.mutable_heartbeat() = std::move(heartbeat);
  connections_.Send(std::move(message));
}

}  // namespace lockstep::worker
