// The worker's second thread. It sends the heartbeats, takes the stop signals
// and answers systemd's watchdog. It does no other work, so it can still speak
// for the worker when the working thread is stuck.
#pragma once

#include <atomic>
#include <string>
#include <thread>

#include "absl/synchronization/mutex.h"
#include "absl/synchronization/notification.h"
#include "common/os/systemd_notifier.h"
#include "proto/worker.pb.h"
#include "worker/daemon/work_watch.h"
#include "worker/net/connections.h"

namespace lockstep::worker {

// After a stop signal the heartbeats say that the worker is leaving, and the
// coordinator saves its state and hangs up. A second signal, or kStopGrace
// without that, ends the process at once. Thread-safe.
class Supervisor {
 public:
  // Starts the thread. Call it on the working thread. `connections` and `watch`
  // must outlive it.
  Supervisor(Connections& connections, WorkWatch& watch);
  ~Supervisor();

  // Tells systemd that the worker has started.
  void Ready() { service_manager_.Ready(); }

  // Whether a stop signal has come.
  bool leaving() const { return leaving_; }

  // Sets why the machine is unfit for work, or with "" that it is fit, and
  // sends a heartbeat with that at once.
  void AnnounceFault(std::string fault);

 private:
  void Run();
  void SendHeartbeat(v1::Heartbeat heartbeat);

  Connections& connections_;
  WorkWatch& watch_;
  SystemdNotifier service_manager_;
  std::atomic<bool> leaving_ = false;
  // It is held while a heartbeat is queued, so that no heartbeat with an older
  // fault can follow one with a newer.
  absl::Mutex fault_mutex_;
  std::string fault_;
  absl::Notification finished_;
  std::thread thread_;
};

}  // namespace lockstep::worker
