#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "common/os/mailbox.h"
#include "coordinator/core.h"
#include "coordinator/store.h"

namespace lockstep::coordinator {

using Outbox = Mailbox<std::shared_ptr<const v1::CoordinatorMessage>>;

// Lets the server's threads take turns at the core, and carries out what it
// decides. Thread-safe.
class Daemon {
 public:
  static absl::StatusOr<std::unique_ptr<Daemon>> Open(
      const std::string& state_folder);

  // Calls `decide` with the core, and returns once its effects are durable.
  absl::Status Change(absl::FunctionRef<absl::StatusOr<Effects>(Core&)> decide);

  template <typename Look>
  auto Read(const Look& look) {
    const absl::MutexLock lock(mutex_);
    return look(std::as_const(core_));
  }

  // Waits until the journal has grown since `seen`, which it updates.
  void WaitForRecords(uint64_t& seen, absl::Duration timeout);

  // Messages for the worker go to `outbox` until it is detached.
  absl::StatusOr<WorkerId> Attach(const v1::Hello& hello, Outbox& outbox);
  void Detach(WorkerId worker);

  std::string ModelPath(RunId run) const { return store_->ModelPath(run); }

  // Not OK once a write has failed, after which nothing changes any more.
  absl::Status health();

 private:
  Daemon();
  absl::Status CarryOut(const Effects& effects);

  absl::Mutex mutex_;
  Core core_;
  std::unique_ptr<Store> store_;
  std::map<WorkerId, Outbox*> outboxes_;
  WorkerId last_worker_ = 0;
  uint64_t records_ = 0;
  absl::Status health_;
};

}  // namespace lockstep::coordinator
